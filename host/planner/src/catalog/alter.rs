//! Applies `ALTER TABLE` to a table's definition.

use std::collections::HashSet;

use crate::syntax::{Change, CreateTable, Name, Position, overlay};
use crate::{Span, SqlError};

pub fn apply(table: &mut CreateTable, change: Change) -> Result<(), SqlError> {
    match change {
        Change::Set(options) => overlay(&mut table.options, options),
        Change::Reset(keys) => table.options.retain(|option| !keys.contains(&option.key)),
        Change::Rename(name) => table.declaration.name.table = name,
        Change::RenameColumn(old, new) => {
            let index = index_of(table, &old)?;
            let keys = table.primary_key.iter_mut().chain(&mut table.partitioned_by);
            keys.filter(|name| name.text == old.text).for_each(|name| *name = new.clone());
            table.columns[index].name = new;
        }
        Change::Define { parts, positions, replaces } => {
            define(table, *parts, positions, replaces)?
        }
        Change::DropColumns(names) => {
            let mut unknown: HashSet<&str> = names.iter().map(|name| &*name.text).collect();
            table.columns.retain(|column| !unknown.remove(&*column.name.text));
            for name in names.iter().filter(|name| unknown.contains(&*name.text)) {
                index_of(table, name)?;
            }
        }
        Change::DropPrimaryKey(span) => {
            expect(!table.primary_key.is_empty(), true, "primary key", &span)?;
            table.primary_key.clear();
        }
        Change::DropWatermark(span) => {
            expect(table.watermark.take().is_some(), true, "watermark", &span)?;
        }
        Change::Distribution(span) => table.distribution = Some(span),
    }
    Ok(())
}

fn define(
    table: &mut CreateTable,
    parts: CreateTable,
    positions: Vec<Option<Position>>,
    replaces: bool,
) -> Result<(), SqlError> {
    for (column, position) in parts.columns.into_iter().zip(positions) {
        let mut index = table.columns.len();
        if replaces {
            index = index_of(table, &column.name)?;
            table.columns.remove(index);
        }
        let index = match position {
            None => index,
            Some(Position::First) => 0,
            Some(Position::After(name)) => index_of(table, &name)? + 1,
        };
        table.columns.insert(index, column);
    }
    if let Some(first) = parts.primary_key.first() {
        expect(!table.primary_key.is_empty(), replaces, "primary key", &first.span)?;
        table.primary_key = parts.primary_key;
    }
    if let Some((column, ..)) = &parts.watermark {
        expect(table.watermark.is_some(), replaces, "watermark", &column.span)?;
        table.watermark = parts.watermark;
    }
    Ok(())
}

fn expect(exists: bool, should_exist: bool, what: &str, span: &Span) -> Result<(), SqlError> {
    match (exists, should_exist) {
        (true, false) => Err(SqlError::at(span.clone(), format!("the table already has a {what}"))
            .advise("change it with MODIFY")),
        (false, true) => Err(SqlError::at(span.clone(), format!("the table has no {what}"))),
        _ => Ok(()),
    }
}

fn index_of(table: &CreateTable, name: &Name) -> Result<usize, SqlError> {
    let known = table.columns.iter().map(|column| column.name.text.as_str());
    (known.clone().position(|known| known == name.text)).ok_or_else(|| {
        SqlError::unknown(name.span.clone(), "column", &name.text, &Vec::from_iter(known))
    })
}
