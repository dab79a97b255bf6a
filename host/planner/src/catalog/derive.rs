//! Completes a table's definition from another table, or from a query.

use std::collections::{HashMap, HashSet};

use mqflow_types::{Field, SqlType};

use super::TableEntry;
use crate::syntax::{ColumnDefinition, ColumnKind, CreateTable, Feature, Like, Merge, Name};
use crate::{Span, SqlError};

/// `CREATE TABLE … LIKE base`.
pub fn inherit(table: &mut CreateTable, base: &TableEntry, like: &Like) -> Result<(), SqlError> {
    let base = &base.definition;
    let takes = |feature| like.merge(feature) != Merge::Excluding;
    let overwrite = |feature: Feature, span: &Span, what: &str| match like.merge(feature) {
        Merge::Including => Err(clash(span, what).advise(feature.advice())),
        Merge::Excluding | Merge::Overwriting => Ok(()),
    };

    let inherited = base.columns.iter().filter(|column| feature_of(column).is_none_or(takes));
    let mut columns: Vec<ColumnDefinition> = inherited.cloned().collect();
    let indexes: HashMap<String, usize> =
        columns.iter().map(|it| it.name.text.clone()).zip(0..).collect();
    for own in table.columns.drain(..) {
        let Some(old) = indexes.get(&own.name.text).map(|index| &mut columns[*index]) else {
            columns.push(own);
            continue;
        };
        let what = format!("the column `{}`", own.name.text);
        match feature_of(&own).filter(|feature| feature_of(old) == Some(*feature)) {
            Some(feature) => overwrite(feature, &own.name.span, &what)?,
            None => return Err(clash(&own.name.span, &what)),
        }
        *old = own;
    }
    table.columns = columns;

    if takes(Feature::Constraints) && !base.primary_key.is_empty() {
        match table.primary_key.first() {
            Some(own) => {
                return Err(clash(&own.span, "a primary key").advise(Feature::Constraints.advice()));
            }
            None => table.primary_key.clone_from(&base.primary_key),
        }
    }
    if takes(Feature::Partitions) && !base.partitioned_by.is_empty() {
        if let Some(own) = table.partitioned_by.first() {
            return Err(clash(&own.span, "partitions").advise(Feature::Partitions.advice()));
        }
        table.partitioned_by.clone_from(&base.partitioned_by);
    }
    if let Some((column, ..)) = base.watermark.as_ref().filter(|_| takes(Feature::Watermarks)) {
        match &table.watermark {
            Some((own, ..)) if own.text != column.text => {
                return Err(clash(&own.span, "a watermark").advise("add EXCLUDING WATERMARKS"));
            }
            Some((own, ..)) => overwrite(Feature::Watermarks, &own.span, "a watermark")?,
            None => table.watermark.clone_from(&base.watermark),
        }
    }
    let own: HashMap<String, Span> =
        table.options.iter().map(|it| (it.key.clone(), it.key_span.clone())).collect();
    for option in base.options.iter().filter(|_| takes(Feature::Options)) {
        match own.get(&option.key) {
            Some(span) => {
                overwrite(Feature::Options, span, &format!("the option '{}'", option.key))?;
            }
            None => table.options.push(option.clone()),
        }
    }
    Ok(())
}

fn clash(span: &Span, what: &str) -> SqlError {
    SqlError::at(span.clone(), format!("the table after LIKE already has {what}"))
}

/// A physical column has none: it is always inherited.
fn feature_of(column: &ColumnDefinition) -> Option<Feature> {
    match &column.kind {
        ColumnKind::Computed(_) => Some(Feature::Generated),
        ColumnKind::Stored { metadata, .. } => metadata.as_ref().map(|_| Feature::Metadata),
    }
}

/// `CREATE TABLE … AS`: the query's columns follow those that only the table declares. Returns
/// their names.
pub fn add_query_columns(
    table: &mut CreateTable,
    fields: Vec<Field>,
) -> Result<Vec<Name>, SqlError> {
    let span = table.declaration.name.table.span.clone();
    let mut names = Vec::new();
    let mut queried: HashSet<&str> = fields.iter().map(|field| &*field.name).collect();
    let is_queried = |own: &mut ColumnDefinition| queried.remove(&*own.name.text);
    let own = table.columns.extract_if(.., is_queried).map(|own| (own.name.text.clone(), own));
    let mut own: HashMap<String, ColumnDefinition> = own.collect();
    for declared in fields {
        let name = Name { text: declared.name.clone(), span: span.clone() };
        let column = match own.remove(&name.text) {
            Some(column) => column,
            None if declared.sql_type == SqlType::Null => {
                let message = format!("the column `{}` is a bare NULL", name.text);
                return Err(SqlError::at(span, message).advise("give it a type with CAST"));
            }
            None => {
                let kind = ColumnKind::Stored { declared, metadata: None };
                ColumnDefinition { name: name.clone(), kind, extras: None, comment: None }
            }
        };
        table.columns.push(column);
        names.push(name);
    }
    Ok(names)
}
