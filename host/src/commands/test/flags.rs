//! What the user says on the command line.

use std::collections::BTreeSet;
use std::path::PathBuf;

use mqflow_runtime::failure::{Failure, Outcome, suggestion};
use mqflow_types::SessionZone;

use crate::cli::JobArgs;
use crate::commands::times;

#[derive(clap::Args)]
#[group(id = "test")]
pub struct Args {
    #[command(flatten)]
    pub job: JobArgs,

    /// Read this table from a file of messages in its format, one a line
    #[arg(long = "input", value_name = "TABLE=FILE", num_args = 1.., value_parser = table_file)]
    pub inputs: Vec<TableFile>,

    /// This table must end with the rows of a file: JSON lines, in any order
    #[arg(long = "expect", value_name = "TABLE=FILE", num_args = 1.., value_parser = table_file)]
    pub expected: Vec<TableFile>,

    /// Write the files of --expect, in place of checking them
    #[arg(long, requires = "expected")]
    pub update: bool,

    /// The time at which the clock stands; UTC unless it has an offset
    #[arg(long, value_name = "TIME", default_value = "2025-01-01 00:00:00", value_parser = millis)]
    pub now: i64,

    /// A schema of the registry: an Avro or a .proto file. Repeat the ID for the files that it needs
    #[arg(long = "schema", value_name = "ID=FILE", value_parser = schema_file)]
    pub schemas: Vec<(u32, PathBuf)>,
}

#[derive(Clone)]
pub struct TableFile {
    pub table: String,
    pub path: PathBuf,
}

/// Each of `files` must name one of `tables`, which the script reads or writes, as `verb` says.
pub fn check_names(
    flag: &str,
    files: &[TableFile],
    verb: &str,
    tables: &BTreeSet<&str>,
) -> Outcome<()> {
    let Some(TableFile { table, .. }) = files.iter().find(|it| !tables.contains(&*it.table)) else {
        return Ok(());
    };
    Err(Failure::invalid(format_args!(
        "{flag} names `{table}`, but the script {verb} no such table"
    ))
    .with_help(suggestion(table, tables.iter().copied(), &format!("it {verb}"))))
}

fn halves(pair: &str) -> Option<(&str, PathBuf)> {
    let (name, path) = pair.split_once('=')?;
    let name = name.trim().trim_matches('`');
    (!name.is_empty() && !path.is_empty()).then(|| (name, path.into()))
}

fn table_file(pair: &str) -> Result<TableFile, &'static str> {
    let (table, path) = halves(pair).ok_or("write TABLE=FILE, and name the script first")?;
    Ok(TableFile { table: table.into(), path })
}

fn schema_file(pair: &str) -> Result<(u32, PathBuf), &'static str> {
    let file = halves(pair).and_then(|(id, path)| Some((id.parse().ok()?, path)));
    file.filter(|(id, _)| *id > 0).ok_or("write ID=FILE, with the registry's number, from 1 up")
}

fn millis(time: &str) -> Result<i64, &'static str> {
    let nanos = times::instant(time.trim(), SessionZone::UTC);
    let millis = nanos.and_then(|nanos| i64::try_from(nanos.div_euclid(1_000_000)).ok());
    // Up to the end of the year 9999.
    millis.filter(|millis| (0..253_402_300_800_000).contains(millis)).ok_or(
        "write a time from 1970 on, such as '2025-06-30 12:00:00' or 2025-06-30T20:00:00+08:00",
    )
}
