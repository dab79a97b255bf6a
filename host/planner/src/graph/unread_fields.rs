//! Finds the fields of a table's ROW columns that nothing reads.

use std::collections::HashSet;

use mqflow_expr::Expr;
use mqflow_types::SqlType;

use crate::Table;

/// Each as its column and its place in that. `values` are all that is computed from the table.
pub fn of<'e>(table: &Table, values: impl Iterator<Item = &'e Expr>) -> Vec<(usize, usize)> {
    let (mut read, mut pending) = (HashSet::new(), Vec::from_iter(values));
    while let Some(value) = pending.pop() {
        match (value, value.as_field()) {
            (_, Some((Expr::Column(column), field))) => _ = read.insert((*column, Some(field))),
            (Expr::Column(column), _) => _ = read.insert((*column, None)),
            _ => pending.extend(value.operands()),
        }
    }
    let mut unread = Vec::new();
    for (column, declared) in table.columns.iter().enumerate() {
        if let SqlType::Row(fields) = &declared.field.sql_type
            && !read.contains(&(column, None))
        {
            let fields = (0..fields.len()).filter(|field| !read.contains(&(column, Some(*field))));
            unread.extend(fields.map(|field| (column, field)));
        }
    }
    unread
}
