//! Reads runs of messages that are one line each, with no escapes and a field for each column.

use std::ops::Range;

use mqflow_connector_api::Column;
use mqflow_types::{Field, lanes};

use super::Csv;
use super::scanner::Grammar;
use crate::column_builder::BatchBuilder;
use crate::json::ScalarCodec;
use crate::parse::TimestampStandard;
use crate::runs::{Cell, Messages, NULL, Patience, Reading, Window, text_cell};

pub struct Runs {
    line: Line,
    cells: Vec<Cell>,
    patience: Patience,
}

struct Line {
    /// Each with whether it has met a NULL since the cells were last pushed.
    fields: Vec<(Reading, bool)>,
    delimiter: u8,
    quote: Option<u8>,
    null_literal: Option<String>,
    empty_as_null: bool,
}

impl Runs {
    /// `None` if the table's options or types need more than this can do.
    pub fn new(fields: &[Field], grammar: &Grammar, empty_as_null: bool) -> Option<Self> {
        let syntax = &grammar.syntax;
        let is_plain = |it: char| it.is_ascii() && !matches!(it, '\r' | '\n');
        let is_possible = syntax.format == Csv::OneRow
            && grammar.has_only_quotes_and_delimiters()
            && syntax.quote.into_iter().chain([syntax.delimiter]).all(is_plain)
            && syntax.quote != Some(syntax.delimiter)
            && !fields.is_empty();
        let reading = |field: &Field| {
            Some((Reading::of(&ScalarCodec::new(&field.sql_type, TimestampStandard::Sql))?, false))
        };
        let line = Line {
            fields: fields.iter().map(reading).collect::<Option<_>>()?,
            delimiter: syntax.delimiter as u8,
            quote: syntax.quote.map(|quote| quote as u8),
            null_literal: syntax.null_literal.clone(),
            empty_as_null,
        };
        is_possible.then(|| Self { line, cells: Vec::new(), patience: Patience::default() })
    }

    pub fn decode(&mut self, values: &Column, from: usize, batch: &mut BatchBuilder) -> usize {
        let Self { line, cells, patience } = self;
        if patience.sits_out_message() {
            return 0;
        }
        let (mut messages, mut taken) = (Messages::new(values, from), 0);
        let (bytes, width) = (messages.bytes, line.fields.len());
        while messages.may_scan_next()
            && let (count @ 1.., size) =
                messages.scan(cells, width, patience, |at, row| line.scan(bytes, at, row))
            && batch.append_run(size, |rows| {
                for (index, (column, field)) in
                    (0..).zip(rows.fields().iter_mut().zip(&mut line.fields))
                {
                    let may_be_null = std::mem::take(&mut field.1);
                    column.push_cells((&cells[..count * width], width), index, may_be_null, bytes);
                }
                rows.close_rows(count);
            })
        {
            messages.advance(count, size);
            taken += count;
        }
        taken
    }
}

impl Line {
    #[inline(always)]
    fn scan(&mut self, bytes: &[u8], message: Range<usize>, cells: &mut [Cell]) -> Option<()> {
        let (mut at, end, delimiter) = (message.start, message.end, self.delimiter);
        let line = bytes.get(message)?;
        // A line that starts with the delimiter may need a warning.
        if *line.first()? == delimiter || line.starts_with("\u{feff}".as_bytes()) {
            return None;
        }
        for ((reading, has_met_null), cell) in self.fields.iter_mut().zip(cells) {
            let rest = bytes.get(at..).filter(|_| at <= end)?;
            // No search goes further than a block or two past the message.
            let near = rest.get(..end - at + 2 * lanes::BLOCK)?;
            let (start, length, after) = match self.quote {
                Some(quote) if at < end && near[0] == quote => {
                    let length = lanes::find_in_blocks(&near[1..], [quote])?;
                    (at + 1, length, at + length + 2)
                }
                _ => {
                    let stop = lanes::find_in_blocks(near, [delimiter, b'\r', b'\n']);
                    let length = stop.unwrap_or(usize::MAX).min(end - at);
                    (at, length, at + length)
                }
            };
            (after == end || (after < end && bytes[after] == delimiter)).then_some(())?;
            at = after + 1;
            let is_text = matches!(reading, Reading::Text);
            let is_literal = |it: &String| it.as_bytes() == &bytes[start..start + length];
            *cell = if (length == 0 && (self.empty_as_null || !is_text))
                || self.null_literal.as_ref().is_some_and(is_literal)
            {
                *has_met_null = true;
                NULL
            } else if is_text {
                text_cell(start, length)
            } else {
                let window = bytes.get(start..)?.first_chunk()?;
                match reading.read(window) {
                    Some((cell, read)) if read == length => cell,
                    _ => read_alone(reading, *window, length)?,
                }
            };
        }
        (at == end + 1).then_some(())
    }
}

/// For a value that seems to go on, as when the next message starts with a digit.
#[inline(never)]
fn read_alone(reading: &Reading, mut window: Window, length: usize) -> Option<Cell> {
    *window.get_mut(length)? = 0;
    reading.read(&window).filter(|(_, read)| *read == length).map(|(cell, _)| cell)
}
