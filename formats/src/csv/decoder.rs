//! CSV messages into columns.

use mqflow_connector_api::{Column, Options, Result};
use mqflow_types::{Field, SqlType};

use super::cell::CellCodec;
use super::runs::Runs;
use super::scanner::{Grammar, Malformed, Scanner, starts_with};
use super::syntax::Syntax;
use super::{
    ALLOW_TRAILING_COMMA, Csv, DISABLE_QUOTE, ELEMENT_DELIMITER, EMPTY_AS_NULL,
    FAIL_ON_MISSING_COLUMNS, FIELD_DELIMITER, IGNORE_EXTRA_FIELDS, IGNORE_PARSE_ERRORS,
    NULL_LITERAL, TRIM_SPACES,
};
use crate::column_builder::{BatchBuilder, ColumnBuilder};
use crate::diagnostics::{Warnings, excerpt};
use crate::json::Refusal;
use crate::message_size::check_size;
use crate::{DecodeError, DecodeRequest, Decoded, Decoder, DropLogging, Dropped, parse};

/// Boxed, to keep the result of a good value small.
type Outcome<T = ()> = Result<T, Box<DecodeError>>;

pub struct CsvDecoder {
    table: Table,
    batch: BatchBuilder,
    notes: Notes,
    scratch: String,
    runs: Option<Runs>,
    /// How many have come since the last `finish`.
    messages: usize,
}

/// What the columns and options ask for.
struct Table {
    codecs: Vec<Codec>,
    grammar: Grammar,
    options: Options,
    ignore_errors: bool,
    /// Whether a value that is missing or does not fit its column becomes NULL.
    forgiving: bool,
    ignore_extra: bool,
    trailing_comma: bool,
    fail_on_missing: bool,
    empty_as_null: bool,
}

/// What reading changes, apart from the columns.
#[derive(Default)]
struct Notes {
    warnings: Warnings,
    dropped: Vec<Dropped>,
    buffer: Vec<u8>,
}

enum Codec {
    Simple(Cell),
    Array(Cell),
    Row { path: String, cells: Vec<Cell> },
}

struct Cell {
    path: String,
    /// Keeps the warning about a substitute apart from the one about a bad value.
    substitute_topic: String,
    sql_type: SqlType,
    codec: CellCodec,
}

impl Codec {
    fn new(Field { name, sql_type, .. }: &Field) -> Self {
        let cell = |path: String, sql_type: &SqlType| Cell {
            substitute_topic: format!("{path} changes"),
            path,
            sql_type: sql_type.clone(),
            codec: CellCodec::new(sql_type),
        };
        match sql_type {
            SqlType::Array(element) => Self::Array(cell(format!("{name}[]"), element)),
            SqlType::Row(parts) => {
                let cells =
                    parts.iter().map(|it| cell(format!("{name}.{}", it.name), &it.sql_type));
                Self::Row { path: name.clone(), cells: cells.collect() }
            }
            simple => Self::Simple(cell(name.clone(), simple)),
        }
    }

    fn path(&self) -> &str {
        match self {
            Self::Simple(Cell { path, .. })
            | Self::Array(Cell { path, .. })
            | Self::Row { path, .. } => path,
        }
    }
}

impl CsvDecoder {
    pub fn new(request: &DecodeRequest<'_>, syntax: Syntax, options: Options) -> Result<Self> {
        let ignore_errors = options.boolean(IGNORE_PARSE_ERRORS)?;
        let table = Table {
            codecs: request.fields.iter().map(Codec::new).collect(),
            grammar: Grammar::new(syntax, &options)?,
            ignore_errors,
            forgiving: ignore_errors && !request.strict,
            ignore_extra: options.boolean(IGNORE_EXTRA_FIELDS)?,
            trailing_comma: options.boolean(ALLOW_TRAILING_COMMA)?,
            fail_on_missing: options.boolean(FAIL_ON_MISSING_COLUMNS)?,
            empty_as_null: options.boolean(EMPTY_AS_NULL)?,
            options,
        };
        let batch = BatchBuilder::new(request.fields, request.used);
        let runs = Runs::new(request.fields, &table.grammar, table.empty_as_null);
        Ok(Self {
            table,
            batch,
            runs,
            notes: Notes::default(),
            scratch: String::new(),
            messages: 0,
        })
    }
}

impl Decoder for CsvDecoder {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize, DecodeError> {
        let Self { table, batch, notes, scratch, messages, .. } = self;
        let (message, index) = (message.unwrap_or_default(), *messages);
        *messages += 1;
        check_size(message).map_err(|it| *table.fault(None, it.cause, it.help))?;
        batch.append(message.len(), |rows| {
            table.read_message(message, index, rows, scratch, notes).map_err(|fault| *fault)
        })
    }

    fn decode_run(&mut self, messages: &Column, from: usize) -> usize {
        let taken = self.runs.as_mut().map_or(0, |it| it.decode(messages, from, &mut self.batch));
        self.messages += taken;
        taken
    }

    fn finish(&mut self) -> Decoded {
        self.messages = 0;
        Decoded {
            columns: self.batch.finish(),
            warnings: self.notes.warnings.take(),
            dropped: std::mem::take(&mut self.notes.dropped),
            ..Decoded::default()
        }
    }
}

impl Notes {
    fn drop_row(&mut self, message: usize, error: DecodeError) {
        match self.dropped.last_mut() {
            Some(last) if last.message == message => last.rows += 1,
            _ => {
                let logging = DropLogging::OnceAMinute;
                self.dropped.push(Dropped { message, rows: 1, error, logging });
            }
        }
    }
}

impl Table {
    fn read_message(
        &self,
        message: &[u8],
        index: usize,
        rows: &mut ColumnBuilder,
        scratch: &mut String,
        notes: &mut Notes,
    ) -> Outcome {
        let text = simdutf8::basic::from_utf8(message).map_err(|_| self.not_utf8(message))?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let scanner = &mut Scanner::new(&self.grammar, text);
        let one_row = self.grammar.syntax.format == Csv::OneRow;
        while scanner.next_row() {
            let (start, before) = (scanner.rest, rows.len());
            match self.read_row(scanner, rows, scratch, notes) {
                Ok(()) => {
                    if starts_with(start, self.grammar.syntax.delimiter) {
                        self.warn_if_all_empty(&start[..start.len() - scanner.rest.len()], notes);
                    }
                    if one_row {
                        break;
                    }
                }
                Err(fault) => {
                    rows.truncate(before);
                    scanner.abandon_row(scratch);
                    let row = &start[..start.len() - scanner.rest.len()];
                    if row.chars().all(|it| it <= ' ' && it != self.grammar.syntax.delimiter) {
                        continue;
                    }
                    if one_row || !self.forgiving {
                        return Err(fault);
                    }
                    notes.drop_row(index, *fault);
                }
            }
        }
        if scanner.next_row() && !parse::trim(scanner.rest).is_empty() {
            notes.warnings.raise("further rows", || {
                let rest = excerpt(scanner.rest);
                format!("only the first CSV row of a message is read, not `{rest}`; send one row per message")
            });
        }
        Ok(())
    }

    #[inline]
    fn read_row(
        &self,
        scanner: &mut Scanner<'_>,
        rows: &mut ColumnBuilder,
        scratch: &mut String,
        notes: &mut Notes,
    ) -> Outcome {
        let start = scanner.rest;
        for (codec, column) in self.codecs.iter().zip(rows.fields()) {
            if !scanner.in_row {
                self.too_few_fields(codec, start, notes)?;
                column.push_null();
                continue;
            }
            let text = scanner.field(scratch);
            let text = text.map_err(|why| self.malformed(why, Some(codec.path()), scanner.rest))?;
            match codec {
                Codec::Simple(cell) => self.read_cell(cell, text, column, notes)?,
                Codec::Array(cell) => {
                    for part in self.parts(text) {
                        self.read_cell(cell, part, column.items(), notes)?;
                    }
                    column.close();
                }
                Codec::Row { path, cells } => self.read_nested(path, cells, text, column, notes)?,
            }
        }
        let mut first_extra = true;
        while scanner.in_row {
            let text =
                scanner.field(scratch).map_err(|why| self.malformed(why, None, scanner.rest))?;
            let is_trailing_comma =
                self.trailing_comma && first_extra && parse::trim(text).is_empty();
            if !is_trailing_comma && !self.ignore_extra {
                return Err(self.too_many_fields(start));
            }
            first_extra = false;
        }
        rows.close();
        Ok(())
    }

    /// The elements of an ARRAY or ROW. A blank field has none.
    fn parts<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let (delimiter, trim) = (self.grammar.syntax.element_delimiter, self.grammar.trim);
        let is_blank = parse::trim(text).is_empty() && !text.contains(delimiter);
        let parts = text.split(delimiter).skip(is_blank.into());
        parts.map(move |part| if trim { parse::trim(part) } else { part })
    }

    fn read_nested(
        &self,
        path: &str,
        cells: &[Cell],
        text: &str,
        column: &mut ColumnBuilder,
        notes: &mut Notes,
    ) -> Outcome {
        let mut parts = self.parts(text).peekable();
        // Flink writes a NULL row as the null literal, and then fails on it as too short.
        let is_null_literal = cells.len() > 1 && !self.forgiving && self.is_null(text);
        if parts.peek().is_none() || is_null_literal {
            column.push_null();
            return Ok(());
        }
        for (cell, field) in cells.iter().zip(column.fields()) {
            if let Some(part) = parts.next() {
                self.read_cell(cell, part, field, notes)?;
            } else {
                let cause = || format!("`{}` has fewer than {} parts", excerpt(text), cells.len());
                let mend = || Some(format!("check '{}'", self.key(ELEMENT_DELIMITER)));
                self.forgive(&cell.path, cause, mend, notes)?;
                field.push_null();
            }
        }
        if parts.next().is_some() {
            notes.warnings.raise(&format!("{path} is long"), || {
                let (text, count) = (excerpt(text), cells.len());
                format!("column '{path}': `{text}` has over {count} parts; the rest are not read")
            });
        }
        column.close();
        Ok(())
    }

    #[inline(always)]
    fn is_null(&self, text: &str) -> bool {
        (self.empty_as_null && text.is_empty())
            || self.grammar.syntax.null_literal.as_deref() == Some(text)
    }

    #[inline(always)]
    fn read_cell(
        &self,
        cell: &Cell,
        text: &str,
        column: &mut ColumnBuilder,
        notes: &mut Notes,
    ) -> Outcome {
        if self.is_null(text) || (text.is_empty() && !cell.codec.has_empty_value()) {
            column.push_null();
            return Ok(());
        }
        match cell.codec.push(text, column, &mut notes.buffer) {
            Ok(None) => {}
            Ok(Some(substitute)) => notes.warnings.raise(&cell.substitute_topic, || {
                let (Cell { path, sql_type, .. }, text) = (cell, excerpt(text));
                format!("column '{path}': `{text}` is no {sql_type}; such values are read as {substitute}")
            }),
            Err(refusal) => {
                self.bad_value(cell, refusal, text, notes)?;
                column.push_null();
            }
        }
        Ok(())
    }
}

/// Errors and warnings.
impl Table {
    fn key(&self, key: &str) -> String {
        self.options.full_key(key)
    }

    #[cold]
    fn fault(&self, column: Option<&str>, cause: String, help: Option<String>) -> Box<DecodeError> {
        let column = column.map(str::to_owned);
        Box::new(DecodeError { column, cause, help, skippable: self.ignore_errors })
    }

    /// Succeeds, with a warning, if the options ask to read the value as NULL.
    #[cold]
    fn forgive(
        &self,
        path: &str,
        cause: impl FnOnce() -> String,
        mend: impl FnOnce() -> Option<String>,
        notes: &mut Notes,
    ) -> Outcome {
        if !self.forgiving {
            return Err(self.fault(Some(path), cause(), mend()));
        }
        notes.warnings.raise(path, || {
            let key = self.key(IGNORE_PARSE_ERRORS);
            format!("column '{path}': {}; such values are read as NULL, as '{key}' asks", cause())
        });
        Ok(())
    }

    /// Spreadsheets leave such rows below their data, but a row of NULLs is written the same way.
    fn warn_if_all_empty(&self, row: &str, notes: &mut Notes) {
        if self
            .grammar
            .after_line_end(row.trim_start_matches(self.grammar.syntax.delimiter))
            .is_some()
        {
            notes.warnings.raise("only delimiters", || {
                "a line of only delimiters is read as a row of NULLs and empty texts; if it is no \
                 data, leave it out with WHERE"
                    .into()
            });
        }
    }

    #[cold]
    fn bad_value(&self, cell: &Cell, refusal: Refusal, text: &str, notes: &mut Notes) -> Outcome {
        let cause = || match refusal {
            Refusal::Invalid => format!("`{}` is not a valid {}", excerpt(text), cell.sql_type),
            _ => format!("`{}` is out of range for {}", excerpt(text), cell.sql_type),
        };
        let mend = || match text {
            _ if refusal != Refusal::Invalid => Some("declare the column with a wider type".into()),
            "null" | "NULL" | "\\N" => Some(format!("set '{}' = '{text}'", self.key(NULL_LITERAL))),
            _ if parse::trim(text) != text && !self.grammar.trim => {
                Some(format!("set '{}' = 'true'", self.key(TRIM_SPACES)))
            }
            _ => self.other_delimiter(text).or_else(|| {
                let advice = cell.codec.advice()?;
                Some(format!("{advice}, or declare the column as STRING and convert it in SQL"))
            }),
        };
        self.forgive(&cell.path, cause, mend, notes)
    }

    #[cold]
    fn too_few_fields(&self, missing: &Codec, row: &str, notes: &mut Notes) -> Outcome {
        let cause = || format!("`{}` has fewer than {} fields", self.shown(row), self.codecs.len());
        let mend = || {
            let other = self.other_delimiter(self.grammar.split_line(row).0);
            other.or_else(|| {
                let key = self.key(FIELD_DELIMITER);
                Some(format!("check '{key}', and that each row has a field for every column"))
            })
        };
        if self.fail_on_missing {
            return Err(self.fault(Some(missing.path()), cause(), mend()));
        }
        self.forgive(missing.path(), cause, mend, notes)
    }

    #[cold]
    fn too_many_fields(&self, row: &str) -> Box<DecodeError> {
        let cause = format!("`{}` has more than {} fields", self.shown(row), self.codecs.len());
        let mend = format!(
            "declare a column for each field, and quote a field that holds the delimiter; if the \
             last fields are not needed, set '{}' = 'true'",
            self.key(IGNORE_EXTRA_FIELDS)
        );
        self.fault(None, cause, Some(mend))
    }

    #[cold]
    fn malformed(&self, why: Malformed, column: Option<&str>, text: &str) -> Box<DecodeError> {
        let text = self.shown(text);
        let no_quotes = format!("set '{}' = 'true' if quotes are text", self.key(DISABLE_QUOTE));
        let (cause, mend) = match why {
            Malformed::UnclosedQuote => (format!("`{text}` has no closing quote"), no_quotes),
            Malformed::TextAfterQuote => (format!("`{text}` follows a closing quote"), no_quotes),
            Malformed::DanglingEscape => {
                (format!("`{text}` ends in the escape character"), "write it twice".into())
            }
        };
        self.fault(column, cause, Some(mend))
    }

    #[cold]
    fn not_utf8(&self, message: &[u8]) -> Box<DecodeError> {
        let valid = message.utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
        let shown = self.shown(&String::from_utf8_lossy(&message[valid..]));
        let cause = format!("the text is not UTF-8 at byte {}: `{shown}`", valid + 1);
        self.fault(None, cause, Some("convert it to UTF-8".into()))
    }

    /// The advice for text that holds a common delimiter other than the table's.
    fn other_delimiter(&self, text: &str) -> Option<String> {
        let is_other = |it: &char| *it != self.grammar.syntax.delimiter && text.contains(*it);
        let other = ['\t', ';', '|'].into_iter().find(is_other)?.escape_default();
        Some(format!(
            "set '{}' = '{other}' if that separates the fields",
            self.key(FIELD_DELIMITER)
        ))
    }

    fn shown(&self, text: &str) -> String {
        excerpt(self.grammar.split_line(text).0)
    }
}
