//! Fits a query to its sink, and makes the statement.

use std::collections::HashMap;
use std::sync::Arc;

use mqflow_expr::Cast;
use mqflow_expr::{Typed, coercion, logic};
use mqflow_types::{Field, SqlType};

use super::flow::Step;
use super::{Arm, QueryPlanner, enforcers};
use crate::bind::{Binder, Output};
use crate::graph::{Statement, Write};
use crate::syntax::{Dml, Name, TableName};
use crate::{Column, SqlError, Table};

impl QueryPlanner<'_> {
    pub fn statement(&self, dml: &Dml) -> Result<Statement, SqlError> {
        let sink = dml.sink.as_ref().map(|name| self.sink(name)).transpose();
        let sink = self.context.noted(sink);
        let relation = self.context.noted(self.outermost(&dml.query, true));
        let (sink, relation) = (sink?, relation?);
        let output: Vec<Field> = match &sink {
            Some(table) => {
                table.columns.iter().filter(is_written).map(|c| c.field.clone()).collect()
            }
            None => relation.fields().into_iter().map(shown).collect(),
        };
        let mut arms = Vec::new();
        for mut arm in relation.arms {
            arm.flow.settle()?;
            let mut values: Vec<Typed> = match &sink {
                Some(table) => self.fit(&mut arm, table, &output, dml)?,
                None => {
                    arm.columns.into_iter().map(|c| c.value.or_typed(&SqlType::STRING)).collect()
                }
            };
            arm.flow.hoist(&mut values);
            arms.push((arm.flow, values));
        }
        let (zone, rules) = (self.context.settings.zone, self.context.settings.rules);
        let write = Write {
            table: sink,
            zone,
            on_conflict: dml.on_conflict,
            rules,
            span: dml.span.clone(),
        };
        Ok(Statement { write, columns: output, arms })
    }

    fn sink(&self, name: &TableName) -> Result<Arc<Table>, SqlError> {
        self.hinted(self.catalog.table(name, "INSERT")?, &name.table)
    }

    /// A value for each of the fields that the sink writes.
    fn fit(
        &self,
        arm: &mut Arm,
        table: &Table,
        fields: &[Field],
        dml: &Dml,
    ) -> Result<Vec<Typed>, SqlError> {
        let (settings, sink) = (self.context.settings, table.name.as_str());
        let sink_span = dml.sink.as_ref().map_or(&dml.span, |name| &name.table.span).clone();
        let mut given = self.partition_values(table, fields, dml)?;
        let targets = targets(fields, &dml.columns, &given)?;
        if targets.len() != arm.columns.len() {
            let names: Vec<&str> = targets.iter().map(|at| fields[*at].name.as_str()).collect();
            let (given, needed) = (arm.columns.len(), names.len());
            let message = format!("the query has {given} columns, but `{sink}` takes {needed}");
            return Err(SqlError::at(sink_span, message)
                .advise(format!("select, in this order: {}", names.join(", "))));
        }
        if settings.drop_nulls {
            arm.pin_volatile_columns();
        }
        for (target, column) in targets.into_iter().zip(arm.columns.drain(..)) {
            given[target] = Some(column);
        }
        let (mut values, mut tests, mut texts) = (Vec::new(), Vec::new(), Vec::new());
        for (field, column) in fields.iter().zip(given) {
            let mut value = match column {
                Some(column) => self.assign(column, field)?,
                None if field.nullable => Typed::null(&field.sql_type),
                None => {
                    let message = format!("the NOT NULL column `{}` gets no value", field.name);
                    return Err(
                        SqlError::at(sink_span, message).advise("add it to the column list")
                    );
                }
            };
            if !field.nullable && settings.drop_nulls {
                texts.push(format!("`{}` IS NOT NULL", field.name));
                tests.push(logic::is_not_null(value.clone()));
            } else if !field.nullable {
                value = enforcers::reject_nulls(value, sink, &field.name);
            }
            values.push(enforcers::enforce_length(value, sink, field, settings));
        }
        if !tests.is_empty() {
            let value = if tests.len() == 1 { tests.remove(0) } else { logic::and(tests) };
            arm.flow.steps.push(Step::Filter { value, text: texts.join(" AND ") });
        }
        Ok(values)
    }

    /// For each field, the value that the `PARTITION` clause gives it.
    fn partition_values(
        &self,
        table: &Table,
        fields: &[Field],
        dml: &Dml,
    ) -> Result<Vec<Option<Output>>, SqlError> {
        let mut given = vec![None; fields.len()];
        for (Name { text, span }, expression) in &dml.partition {
            let fault = |message| SqlError::at(span.clone(), message);
            let index = fields.iter().position(|field| field.name == *text);
            let Some(index) = index.filter(|_| table.partitioned_by.contains(text)) else {
                return Err(fault(format!("`{}` is not PARTITIONED BY `{text}`", table.name)));
            };
            let value = Binder::new(self.context, &[]).bind_whole(expression)?;
            let (from, to) = (value.sql_type.clone(), &fields[index].sql_type);
            let cast = Cast::new(&from, to, self.context.settings.zone)
                .ok_or_else(|| fault(format!("the column `{text}` is {to}, but this is {from}")))?;
            let value = Output::new(text, span.clone(), cast.keeping_length().bind(value));
            if given[index].replace(value).is_some() {
                return Err(fault(format!("the column `{text}` is listed twice")));
            }
        }
        Ok(given)
    }

    fn assign(&self, column: Output, field: &Field) -> Result<Typed, SqlError> {
        let (from, to) = (&column.value.sql_type, &field.sql_type);
        match Cast::new(from, to, self.context.settings.zone) {
            Some(cast) if coercion::is_assignable(from, to) => {
                Ok(cast.keeping_length().bind(column.value))
            }
            cast => {
                let message = format!("the column `{}` is {to}, but this is {from}", field.name);
                let order = "columns are matched by position, not by name";
                Err(SqlError::at(column.span, message).advise(match cast {
                    Some(_) => format!("write CAST(… AS {to}); {order}"),
                    None => order.to_owned(),
                }))
            }
        }
    }
}

fn is_written(column: &&Column) -> bool {
    !column.metadata.as_ref().is_some_and(|metadata| metadata.is_virtual)
}

/// A column of a bare SELECT.
fn shown(field: Field) -> Field {
    if field.sql_type == SqlType::Null {
        Field { sql_type: SqlType::STRING, ..field }
    } else {
        field
    }
}

/// For each column of the query, the index of the field that it goes to.
fn targets(
    fields: &[Field],
    listed: &[Name],
    fixed: &[Option<Output>],
) -> Result<Vec<usize>, SqlError> {
    let free = |index: usize| fixed[index].is_none().then_some(index);
    if listed.is_empty() {
        return Ok((0..fields.len()).filter_map(free).collect());
    }
    let known: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();
    let mut indexes: HashMap<&str, _> =
        known.iter().copied().zip((0..fields.len()).map(free)).collect();
    let target = |Name { text, span }: &Name| match indexes.get_mut(text.as_str()) {
        None => Err(SqlError::unknown(span.clone(), "writable column", text, &known)),
        Some(index) => index.take().ok_or_else(|| {
            SqlError::at(span.clone(), format!("the column `{text}` is listed twice"))
        }),
    };
    listed.iter().map(target).collect()
}
