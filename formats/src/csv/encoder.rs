//! Rows into CSV, quoted as Flink quotes them.

use arrow::array::ArrayRef;
use mqflow_connector_api::{Options, Result};
use mqflow_types::text::{self, Fraction};
use mqflow_types::{Field, RowKind};

use super::SCIENTIFIC_DECIMALS;
use super::syntax::Syntax;
use crate::column_reader::{Value, read_batch};
use crate::json::write_base64;
use crate::{EncodeError, Encoder};

/// Flink quotes any text of more UTF-16 units than this, without looking at it.
const LONGEST_UNQUOTED: usize = 24;

pub struct CsvEncoder {
    fields: Vec<Field>,
    writer: Writer,
    out: Vec<u8>,
    scratch: Vec<u8>,
}

struct Writer {
    syntax: Syntax,
    scientific: bool,
    /// Text with a character up to this one is quoted.
    last_unsafe: char,
}

impl CsvEncoder {
    pub fn new(fields: &[Field], syntax: Syntax, options: &Options) -> Result<Self> {
        let line = syntax.line_delimiter.iter().flat_map(|it| it.chars());
        // Line breaks count even below a control character's delimiter, or the row would split.
        let last_unsafe = line.chain(syntax.quote).fold(syntax.delimiter.max('\r'), char::max);
        let writer =
            Writer { scientific: options.boolean(SCIENTIFIC_DECIMALS)?, syntax, last_unsafe };
        Ok(Self { fields: fields.to_vec(), writer, out: Vec::new(), scratch: Vec::new() })
    }
}

impl Encoder for CsvEncoder {
    fn encode(
        &mut self,
        columns: &[ArrayRef],
        _kinds: &[RowKind],
        emit: &mut dyn FnMut(Option<&[u8]>),
    ) -> Result<(), EncodeError> {
        let Self { fields, writer, out, scratch } = self;
        let (readers, rows) = read_batch(fields, columns)?;
        for row in 0..rows {
            out.clear();
            for (index, reader) in readers.iter().enumerate() {
                if index > 0 {
                    push_character(out, writer.syntax.delimiter);
                }
                writer.field(out, reader.get(row), scratch);
            }
            if let Some(ending) = &writer.syntax.line_delimiter {
                out.extend_from_slice(ending.as_bytes());
            }
            emit(Some(out));
        }
        Ok(())
    }
}

impl Writer {
    #[inline(always)]
    fn field(&self, out: &mut Vec<u8>, value: Value<'_>, scratch: &mut Vec<u8>) {
        use Value::{Boolean, Decimal, Double, Float, Integer, Null, Text};
        match value {
            Text(text) => self.text(out, text),
            Null | Boolean(_) | Integer(_) | Float(_) | Double(_) | Decimal { .. } => {
                self.bare(out, value);
            }
            _ => {
                scratch.clear();
                self.bare(scratch, value);
                self.text(out, str::from_utf8(scratch).expect("values are written as UTF-8"));
            }
        }
    }

    /// A value without quotes or escapes.
    #[inline(always)]
    fn bare(&self, out: &mut Vec<u8>, value: Value<'_>) {
        match value {
            Value::Null => {
                out.extend_from_slice(self.syntax.null_literal.as_deref().unwrap_or("").as_bytes());
            }
            Value::Boolean(true) => out.extend_from_slice(b"true"),
            Value::Boolean(false) => out.extend_from_slice(b"false"),
            Value::Integer(value) => text::write_long(out, value),
            Value::Float(value) => text::write_float(out, value),
            Value::Double(value) => text::write_double(out, value),
            Value::Decimal { unscaled, scale } if self.scientific => {
                text::write_big_decimal(out, unscaled, scale, true, false);
            }
            Value::Decimal { unscaled, scale } => text::write_decimal(out, unscaled, scale),
            Value::Text(value) => out.extend_from_slice(value.as_bytes()),
            Value::Bytes(value) => write_base64(out, value),
            Value::Date(days) => text::write_date(out, days),
            Value::Time(millis) => text::write_time(out, millis, Fraction::Trimmed),
            Value::Timestamp(nanos) => text::write_timestamp(out, nanos, b' ', Fraction::Trimmed),
            Value::TimestampLtz(nanos) => {
                text::write_timestamp(out, nanos, b' ', Fraction::Trimmed);
                out.push(b'Z');
            }
            Value::Array { items, rows } => self.parts(out, &mut rows.map(|row| items.get(row))),
            Value::Row { fields, row } => self.parts(out, &mut fields.iter().map(|it| it.get(row))),
            Value::Map { .. } | Value::IntervalMonths(_) | Value::IntervalMillis(_) => {
                unreachable!("the table's types were checked")
            }
        }
    }

    #[inline(never)]
    fn parts(&self, out: &mut Vec<u8>, parts: &mut dyn Iterator<Item = Value<'_>>) {
        for (index, part) in parts.enumerate() {
            if index > 0 {
                push_character(out, self.syntax.element_delimiter);
            }
            self.bare(out, part);
        }
    }

    fn text(&self, out: &mut Vec<u8>, text: &str) {
        let Some(quote) = self.syntax.quote.filter(|_| self.needs_quotes(text)) else {
            return out.extend_from_slice(text.as_bytes());
        };
        let escape = self.syntax.escape.unwrap_or(quote);
        push_character(out, quote);
        let may_hold_them = !quote.is_ascii()
            || !escape.is_ascii()
            || memchr::memchr2(quote as u8, escape as u8, text.as_bytes()).is_some();
        let mut written = 0;
        if may_hold_them {
            for (at, doubled) in text.match_indices([quote, escape]) {
                out.extend_from_slice(&text.as_bytes()[written..at + doubled.len()]);
                written = at;
            }
        }
        out.extend_from_slice(&text.as_bytes()[written..]);
        push_character(out, quote);
    }

    #[inline]
    fn needs_quotes(&self, text: &str) -> bool {
        let escape = self.syntax.escape.unwrap_or('\\');
        let mut units = 0;
        text.chars().any(|character| {
            units += character.len_utf16();
            character <= self.last_unsafe || character == escape || units > LONGEST_UNQUOTED
        })
    }
}

#[inline(always)]
fn push_character(out: &mut Vec<u8>, character: char) {
    if character.is_ascii() {
        out.push(character as u8);
    } else {
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
}
