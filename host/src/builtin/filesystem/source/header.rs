//! The lines at the top of a file that hold no data.

use std::collections::HashSet;

use mqflow_connector_api::{Host, Result, Table};
use mqflow_formats::CsvRows;
use mqflow_runtime::tables::SKIP_HEADER;

use super::framing::{Content, Framing};
use super::position::FilePosition;
use super::records::Records;
use crate::builtin::filesystem::file_columns;

/// How far below a title its header is looked for.
const MOST_TITLE_ROWS: usize = 20;

pub struct Header {
    skip: bool,
    columns: Vec<String>,
    host: Host,
}

impl Header {
    pub fn new(table: &Table, host: Host) -> Result<Self> {
        let columns = Vec::from_iter(
            file_columns(table).iter().map(|at| table.columns[*at].name.to_lowercase()),
        );
        Ok(Self { skip: table.options.boolean(SKIP_HEADER)?, columns, host })
    }

    /// Whether the file's current record, which starts on `line`, is to be left out.
    pub fn takes(&self, file: &mut Records, line: u64, framing: &Framing) -> Result<bool> {
        if file.position.past_header {
            return Ok(false);
        }
        if let Content::Csv(rows) = &framing.content {
            if line == 1 && names_delimiter(file, rows)? {
                return Ok(true);
            }
            let Some(fields) = rows.fields(file.record()) else { return Ok(true) };
            let names = names(&fields);
            if self.skip && !self.is_header(&names) {
                // No row has left the file yet, so after an outage it can be read from its start.
                let below = rows_below(file, line, framing, rows)
                    .inspect_err(|_| file.position = FilePosition::default())?;
                if self.is_above_header(&names, &file.file.id, line, below) {
                    return Ok(true);
                }
            }
            self.compare_with_columns(&names, &file.file.id, line);
        } else if file.record().trim_ascii().is_empty() {
            return Ok(self.skip);
        }
        file.position.past_header = true;
        Ok(self.skip)
    }

    /// Whether a row names most of the table's columns.
    fn is_header(&self, names: &[String]) -> bool {
        let names: HashSet<&String> = names.iter().collect();
        2 * self.columns.iter().filter(|column| names.contains(column)).count() > self.columns.len()
    }

    /// Whether a row is too empty to pass for a header or for data.
    fn is_title(&self, names: &[String]) -> bool {
        let filled = names.iter().filter(|name| !name.is_empty()).count();
        filled < self.columns.len() && (filled <= 1 || names.len() < self.columns.len())
    }

    /// Whether only titles stand between this row and a header. Warns where that is in doubt.
    fn is_above_header(&self, names: &[String], file: &str, line: u64, below: Vec<Row>) -> bool {
        let Some(at) = below.iter().position(|row| self.is_header(&row.names)) else {
            if self.is_title(names)
                && !names.iter().any(|name| self.columns.contains(name))
                && let Some(next) = below.iter().find(|row| !self.is_title(&row.names))
            {
                self.host.warn(format_args!(
                    "{file}, line {line} looks like a title, but is taken for the header, so line \
                     {} is read as a row; if that is the header, remove the lines above it, or \
                     name the table's columns as it does",
                    next.line
                ));
            }
            return false;
        };
        let header = below[at].line;
        if let Some(data) = below[..at].iter().find(|row| !self.is_title(&row.names)) {
            self.host.warn(format_args!(
                "{file}, line {header} looks like the header, but is read as a row, as line {} \
                 above it may be data; remove the lines above the header",
                data.line
            ));
            return false;
        }
        if at == 0 {
            self.host.info(format_args!(
                "{file}: the header is in line {header}; the title above it is left out"
            ));
        }
        true
    }

    fn compare_with_columns(&self, names: &[String], file: &str, line: u64) {
        let is_moved = |(index, name): (usize, &String)| {
            self.columns.contains(name) && self.columns.get(index) != Some(name)
        };
        if self.skip && names.iter().enumerate().any(is_moved) {
            self.host.warn(format_args!(
                "{file}, line {line}: the header has the columns in another order than the table, \
                 but fields are read by position; declare the columns in the file's order"
            ));
        } else if !self.skip && self.columns.iter().all(|column| names.contains(column)) {
            self.host.warn(format_args!(
                "{file}, line {line} looks like a header, but is read as a row; \
                 set '{SKIP_HEADER}' = 'true'"
            ));
        }
    }
}

struct Row {
    line: u64,
    names: Vec<String>,
}

fn names(fields: &[String]) -> Vec<String> {
    fields.iter().map(|it| it.trim().to_lowercase()).collect()
}

/// The first rows after `line`, read apart so that `file` stays where it is. A pipe cannot be read
/// twice, and a lasting fault is left for the reader to report.
fn rows_below(file: &Records, line: u64, framing: &Framing, csv: &CsvRows) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let mut read = || -> Result<()> {
        let mut ahead = Records::resume(file.file.clone(), FilePosition::default(), framing)?;
        let mut left = MOST_TITLE_ROWS + 1;
        while left > 0
            && let Some(at) = ahead.advance(framing)?
        {
            let Some(fields) = csv.fields(ahead.record()) else { continue };
            left -= 1;
            rows.extend((at > line).then(|| Row { line: at, names: names(&fields) }));
        }
        Ok(())
    };
    match (!file.file.is_pipe()).then(&mut read) {
        Some(Err(error)) if error.is_retryable() => Err(error),
        _ => Ok(rows),
    }
}

/// Whether the record is Excel's `sep=;`. One that contradicts the table is an error.
fn names_delimiter(file: &Records, rows: &CsvRows) -> Result<bool> {
    match file.record().split_at_checked("sep=".len()) {
        Some((key, &[named])) if key.eq_ignore_ascii_case(b"sep=") => {
            if char::from(named) == rows.delimiter() {
                return Ok(true);
            }
            let named = named.escape_ascii();
            Err(file
                .fault(1, &format!("`sep={named}` names another delimiter than the table's"))
                .with_help(format_args!("set 'csv.field-delimiter' = '{named}'")))
        }
        _ => Ok(false),
    }
}
