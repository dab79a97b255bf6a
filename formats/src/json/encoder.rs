//! Rows into JSON objects, spelt as Flink spells them.

use std::ops::Range;

use arrow::array::ArrayRef;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mqflow_connector_api::{Options, Result};
use mqflow_types::json_string::write_string;
use mqflow_types::lanes::BLOCK;
use mqflow_types::text::{self, Fraction};
use mqflow_types::{Field, RowKind, SqlType};

use super::{IGNORE_NULL_FIELDS, NULL_KEY_LITERAL, NULL_KEY_MODE, PLAIN_DECIMALS};
use crate::column_reader::{ColumnReader, Value, read_batch};
use crate::{EncodeError, Encoder};

/// Reading what was only just written is slow, so messages are handed on in groups of this size.
const GROUP_BYTES: usize = 4096;

pub struct JsonEncoder {
    fields: Vec<Field>,
    members: Vec<Member>,
    writer: Writer,
}

/// A field of a row.
struct Member {
    path: String,
    /// `"name":`, escaped once, and padded to a block: a copy of a fixed length needs no call.
    key: Vec<u8>,
    key_length: usize,
    /// The fields of the ROW that this one holds, be it inside arrays or maps.
    members: Vec<Member>,
}

#[derive(Clone, Copy)]
enum NullKeyMode {
    Fail,
    Drop,
    Literal,
}

struct Writer {
    out: Vec<u8>,
    separator: u8,
    plain_decimals: bool,
    omit_nulls: bool,
    null_key_mode: NullKeyMode,
    null_key_literal: String,
    null_key_option: String,
}

/// A map in this member has a NULL key: the one thing that JSON cannot hold.
struct NullKey<'a>(&'a Member);

impl JsonEncoder {
    pub fn new(fields: &[Field], options: &Options) -> Result<Self> {
        let modes = [
            ("FAIL", NullKeyMode::Fail),
            ("DROP", NullKeyMode::Drop),
            ("LITERAL", NullKeyMode::Literal),
        ];
        let writer = Writer {
            out: Vec::new(),
            separator: super::timestamp_standard(options)?.separator(),
            plain_decimals: options.boolean(PLAIN_DECIMALS)?,
            omit_nulls: options.boolean(IGNORE_NULL_FIELDS)?,
            null_key_mode: options.choice(NULL_KEY_MODE, &modes)?,
            null_key_literal: options.text(NULL_KEY_LITERAL)?.to_owned(),
            null_key_option: options.full_key(NULL_KEY_MODE),
        };
        Ok(Self { fields: fields.to_vec(), members: members("", fields), writer })
    }
}

fn members(prefix: &str, fields: &[Field]) -> Vec<Member> {
    let member = |field: &Field| {
        let path = format!("{prefix}{}", field.name);
        let mut key = Vec::new();
        write_string(&mut key, &field.name);
        key.push(b':');
        let key_length = key.len();
        key.resize(key_length.max(BLOCK), 0);
        let members = members(&format!("{path}."), row_within(&field.sql_type));
        Member { path, key, key_length, members }
    };
    fields.iter().map(member).collect()
}

fn row_within(sql_type: &SqlType) -> &[Field] {
    match sql_type {
        SqlType::Row(fields) => fields,
        SqlType::Array(inner) | SqlType::Map(_, inner) => row_within(inner),
        _ => &[],
    }
}

impl Encoder for JsonEncoder {
    fn encode(
        &mut self,
        columns: &[ArrayRef],
        _kinds: &[RowKind],
        emit: &mut dyn FnMut(Option<&[u8]>),
    ) -> Result<(), EncodeError> {
        let (readers, rows) = read_batch(&self.fields, columns)?;
        let mut ends = Vec::new();
        self.writer.out.clear();
        for row in 0..rows {
            let written = self.writer.row(&self.members, &readers, row);
            let out = &mut self.writer.out;
            if written.is_ok() {
                ends.push(out.len());
            }
            if written.is_err() || out.len() >= GROUP_BYTES || row + 1 == rows {
                let mut start = 0;
                for end in ends.drain(..) {
                    emit(Some(&out[std::mem::replace(&mut start, end)..end]));
                }
                out.clear();
            }
            if let Err(NullKey(member)) = written {
                let option = &self.writer.null_key_option;
                let cause = format!("a map has a NULL key; set '{option}' to 'DROP' or 'LITERAL'");
                return Err(EncodeError { row, column: Some(member.path.clone()), cause });
            }
        }
        Ok(())
    }
}

impl Writer {
    fn row<'m>(
        &mut self,
        members: &'m [Member],
        fields: &[ColumnReader<'_>],
        row: usize,
    ) -> Result<(), NullKey<'m>> {
        self.out.push(b'{');
        for (member, field) in members.iter().zip(fields) {
            if self.omit_nulls && matches!(field.get(row), Value::Null) {
                continue;
            }
            let end = self.out.len() + member.key_length;
            match member.key.as_array::<BLOCK>() {
                Some(block) => self.out.extend_from_slice(block),
                None => self.out.extend_from_slice(&member.key),
            }
            self.out.truncate(end);
            self.value(member, field, row)?;
            self.out.push(b',');
        }
        self.close(b'}');
        Ok(())
    }

    /// Every element is followed by a comma, and the last one gives way to the bracket.
    #[inline]
    fn close(&mut self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }

    #[inline(always)]
    fn value<'m>(
        &mut self,
        member: &'m Member,
        column: &ColumnReader<'_>,
        row: usize,
    ) -> Result<(), NullKey<'m>> {
        let (out, separator) = (&mut self.out, self.separator);
        match column.get(row) {
            Value::Null => out.extend_from_slice(b"null"),
            Value::Boolean(true) => out.extend_from_slice(b"true"),
            Value::Boolean(false) => out.extend_from_slice(b"false"),
            Value::Integer(value) | Value::IntervalMillis(value) => text::write_long(out, value),
            Value::IntervalMonths(value) => text::write_integer(out, value),
            Value::Float(value) if value.is_finite() => text::write_float(out, value),
            Value::Float(value) => quoted(out, |out| text::write_float(out, value)),
            Value::Double(value) if value.is_finite() => text::write_double(out, value),
            Value::Double(value) => quoted(out, |out| text::write_double(out, value)),
            Value::Decimal { unscaled, scale } if self.plain_decimals => {
                text::write_decimal(out, unscaled, scale);
            }
            Value::Decimal { unscaled, scale } => {
                text::write_big_decimal(out, unscaled, scale, true, false);
            }
            Value::Text(value) => write_string(out, value),
            Value::Bytes(value) => quoted(out, |out| write_base64(out, value)),
            Value::Date(days) => quoted(out, |out| text::write_date(out, days)),
            Value::Time(time) => quoted(out, |out| text::write_time(out, time, Fraction::Trimmed)),
            Value::Timestamp(nanos) => {
                quoted(out, |out| text::write_timestamp(out, nanos, separator, Fraction::Trimmed));
            }
            Value::TimestampLtz(nanos) => quoted(out, |out| {
                text::write_timestamp(out, nanos, separator, Fraction::Trimmed);
                out.push(b'Z');
            }),
            Value::Array { items, rows } => self.array(member, items, rows)?,
            Value::Map { keys, values, rows } => self.map(member, keys, values, rows)?,
            Value::Row { fields, row } => self.row(&member.members, fields, row)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn array<'m>(
        &mut self,
        member: &'m Member,
        items: &ColumnReader<'_>,
        rows: Range<usize>,
    ) -> Result<(), NullKey<'m>> {
        self.out.push(b'[');
        for row in rows {
            self.value(member, items, row)?;
            self.out.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    #[inline(never)]
    fn map<'m>(
        &mut self,
        member: &'m Member,
        keys: &ColumnReader<'_>,
        values: &ColumnReader<'_>,
        rows: Range<usize>,
    ) -> Result<(), NullKey<'m>> {
        self.out.push(b'{');
        for row in rows {
            let key = match (keys.get(row), self.null_key_mode) {
                (Value::Text(key), _) => key,
                (_, NullKeyMode::Literal) => &self.null_key_literal,
                (_, NullKeyMode::Drop) => continue,
                (_, NullKeyMode::Fail) => return Err(NullKey(member)),
            };
            write_string(&mut self.out, key);
            self.out.push(b':');
            self.value(member, values, row)?;
            self.out.push(b',');
        }
        self.close(b'}');
        Ok(())
    }
}

#[inline]
fn quoted(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'"');
    write(out);
    out.push(b'"');
}

pub fn write_base64(out: &mut Vec<u8>, bytes: &[u8]) {
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    BASE64_STANDARD.encode_slice(bytes, &mut out[start..]).expect("room was made for the text");
}
