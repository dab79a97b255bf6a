//! A declared table: its stored and computed columns, key and watermark.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use mqflow_expr::Typed;
use mqflow_types::{Field, SqlType};

use crate::bind::{Binder, Output, StatementContext};
use crate::syntax::{ColumnKind, CreateTable, Name};
use crate::{Column, SqlError, Table};

pub struct TableEntry {
    pub table: Arc<Table>,
    pub(super) definition: CreateTable,
    /// The one that was current at its creation.
    database: String,
}

impl TableEntry {
    pub fn new(
        name: String,
        mut definition: CreateTable,
        context: &StatementContext<'_>,
    ) -> Result<Self, SqlError> {
        if let Some(span) = definition.distribution.take() {
            let message = format!("the distribution of table `{name}` has no effect");
            context.warn(
                SqlError::at(span, message)
                    .advise("its connector's options decide where a row goes"),
            );
        }
        let (table, database) = (Arc::new(describe(name, &definition)?), context.database.clone());
        let entry = Self { table, definition, database };
        entry.check_watermark(&entry.outputs(context)?, context)?;
        Ok(entry)
    }

    /// The name of the watermark's column, and its expression over `columns`.
    pub fn watermark(
        &self,
        columns: &[Output],
        context: &StatementContext<'_>,
    ) -> Result<Option<(&str, Typed)>, SqlError> {
        let Some((name, expression, _)) = &self.definition.watermark else { return Ok(None) };
        let bind = || Binder::new(context, columns).bind(expression);
        Ok(Some((&name.text, context.with_functions_of(&self.database, bind)?)))
    }

    /// Every column, computed ones included, in terms of the stored ones. Bound anew for each
    /// statement, as the time zone may have changed.
    pub fn outputs(&self, context: &StatementContext<'_>) -> Result<Vec<Output>, SqlError> {
        let stored: Vec<Output> = (self.table.columns.iter().enumerate())
            .map(|(index, column)| {
                Output::new(
                    &column.field.name,
                    column.span.clone(),
                    Typed::column(index, &column.field),
                )
            })
            .collect();
        let binder = Binder::new(context, &stored);
        let mut remaining = stored.iter().cloned();
        let outputs = self.definition.columns.iter().filter_map(|column| match &column.kind {
            ColumnKind::Stored { .. } => remaining.next().map(Ok),
            ColumnKind::Computed(expression) => Some(binder.bind_whole(expression).map(|value| {
                let Name { text, span } = column.name.clone();
                Output::new(text, span, value)
            })),
        });
        context.with_functions_of(&self.database, || context.each(outputs))
    }

    fn check_watermark(
        &self,
        columns: &[Output],
        context: &StatementContext<'_>,
    ) -> Result<(), SqlError> {
        let Some((name, expression, _)) = &self.definition.watermark else { return Ok(()) };
        let binder = Binder::new(context, columns);
        let check = |value: Typed, span| match value.sql_type {
            SqlType::Timestamp(0..=3) | SqlType::TimestampLtz(0..=3) => Ok(()),
            other => Err(SqlError::at(
                span,
                format!(
                    "a watermark needs a TIMESTAMP or TIMESTAMP_LTZ of precision 0 to 3, not {other}"
                ),
            )),
        };
        check(binder.column(&name.text, name.span.clone())?, name.span.clone())?;
        check(binder.bind(expression)?, context.span_of(expression))
    }
}

fn describe(name: String, definition: &CreateTable) -> Result<Table, SqlError> {
    let mut names = HashSet::new();
    let mut columns = Vec::new();
    for column in &definition.columns {
        let Name { text, span } = column.name.clone();
        if !names.insert(&column.name.text) {
            return Err(SqlError::at(span, format!("the column `{text}` is declared twice")));
        }
        if let ColumnKind::Stored { declared, metadata } = &column.kind {
            if declared.sql_type.contains(&SqlType::Bitmap) {
                return Err(SqlError::unsupported(span, "a stored column of the type BITMAP")
                    .advise("declare BYTES, and use BITMAP_TO_BYTES or BITMAP_FROM_BYTES"));
            }
            let field = Field { name: text, ..declared.clone() };
            columns.push(Column { field, span, metadata: metadata.clone() });
        }
    }
    let span = definition.declaration.name.table.span.clone();
    if names.is_empty() {
        return Err(SqlError::at(span, format!("the table `{name}` declares no columns")));
    }
    for index in physical_indexes(&columns, &definition.primary_key, "the primary key")? {
        columns[index].field.nullable = false;
    }
    physical_indexes(&columns, &definition.partitioned_by, "PARTITIONED BY")?;
    let [primary_key, partitioned_by] = [&definition.primary_key, &definition.partitioned_by]
        .map(|names| names.iter().map(|name| name.text.clone()).collect());
    let (has_watermark, options) = (definition.watermark.is_some(), definition.options.clone());
    Ok(Table { name, span, columns, primary_key, partitioned_by, has_watermark, options })
}

fn physical_indexes(
    columns: &[Column],
    names: &[Name],
    clause: &str,
) -> Result<Vec<usize>, SqlError> {
    let physical = || columns.iter().enumerate().filter(|(_, column)| column.metadata.is_none());
    let mut indexes: HashMap<&str, Option<usize>> =
        physical().map(|(index, column)| (column.field.name.as_str(), Some(index))).collect();
    let index_of = |Name { text, span }: &Name| {
        let Some(index) = indexes.get_mut(text.as_str()) else {
            let known = Vec::from_iter(physical().map(|(_, column)| column.field.name.as_str()));
            return Err(SqlError::unknown(span.clone(), "physical column", text, &known));
        };
        index
            .take()
            .ok_or_else(|| SqlError::at(span.clone(), format!("`{text}` is in {clause} twice")))
    };
    names.iter().map(index_of).collect()
}
