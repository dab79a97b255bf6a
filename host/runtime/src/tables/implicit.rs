//! The tables that a script uses without declaring them.

use std::sync::Arc;

use mqflow_planner::{Column, Property, Span, Table};
use mqflow_types::Field;

pub const RESULT_TABLE: &str = "(result)";

/// Where a bare SELECT's rows go.
pub fn result_table(span: &Span, fields: &[Field]) -> Arc<Table> {
    let columns = fields.iter().map(|field| Column {
        field: field.clone(),
        span: span.clone(),
        metadata: None,
    });
    let options = [("connector", "print"), ("sink.parallelism", "1")];
    implicit_table(RESULT_TABLE, span, columns.collect(), &options)
}

/// What a SELECT without FROM reads.
pub fn one_row_table() -> Arc<Table> {
    let options = [("connector", "datagen"), ("number-of-rows", "1"), ("scan.parallelism", "1")];
    implicit_table("(one row)", &(0..0), Vec::new(), &options)
}

fn implicit_table(
    name: &str,
    span: &Span,
    columns: Vec<Column>,
    options: &[(&str, &str)],
) -> Arc<Table> {
    let property = |(key, value): &(&str, &str)| Property {
        key: (*key).into(),
        value: (*value).into(),
        key_span: span.clone(),
        value_span: span.clone(),
    };
    let options = options.iter().map(property).collect();
    Arc::new(Table {
        name: name.into(),
        span: span.clone(),
        columns,
        has_watermark: false,
        primary_key: Vec::new(),
        partitioned_by: Vec::new(),
        options,
    })
}
