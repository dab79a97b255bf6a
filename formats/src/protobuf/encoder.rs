//! Rows into messages, with the bytes that Java's generated classes give.

use std::ops::Range;

use arrow::array::ArrayRef;
use mqflow_connector_api::Result;
use mqflow_types::{Field, RowKind};
use prost_reflect::MessageDescriptor;

use super::kinds::Kind;
use super::layout::{Label, Layout, Purpose, Slot};
use super::wire::{
    DELIMITED, FIXED_32, FIXED_64, GROUP, GROUP_END, Raw, VARINT, tag, write_delimited,
};
use super::{NULL_STRING, fit};
use crate::column_reader::{ColumnReader, Value, read_batch};
use crate::varint::{write_varint, zigzag};
use crate::{EncodeError, EncodeRequest, Encoder};

pub struct ProtobufEncoder {
    /// What precedes each message.
    pub header: Vec<u8>,
    fields: Vec<Field>,
    layout: Layout,
    writer: Writer,
    out: Vec<u8>,
}

struct Writer {
    null_string: String,
}

/// The error is a required field that has no value.
type Outcome<'s> = Result<(), &'s Slot>;

impl ProtobufEncoder {
    pub fn new(message: &MessageDescriptor, request: &EncodeRequest<'_>) -> Result<Self> {
        let null_string = request.options.get(NULL_STRING).unwrap_or_default().into();
        Ok(Self {
            header: Vec::new(),
            fields: request.fields.to_vec(),
            layout: fit(message, request.fields, Purpose::Writing)?,
            writer: Writer { null_string },
            out: Vec::new(),
        })
    }
}

impl Encoder for ProtobufEncoder {
    fn encode(
        &mut self,
        columns: &[ArrayRef],
        _kinds: &[RowKind],
        emit: &mut dyn FnMut(Option<&[u8]>),
    ) -> Result<(), EncodeError> {
        let Self { header, fields, layout, writer, out } = self;
        let (readers, rows) = read_batch(fields, columns)?;
        out.clone_from(header);
        for row in 0..rows {
            out.truncate(header.len());
            writer.message(out, layout, &readers, row).map_err(|slot| EncodeError {
                row,
                column: Some(slot.path.clone()),
                cause: "the value is NULL, and the field is required; give it one with COALESCE"
                    .into(),
            })?;
            emit(Some(out));
        }
        Ok(())
    }
}

impl Writer {
    fn message<'s>(
        &self,
        out: &mut Vec<u8>,
        layout: &'s Layout,
        columns: &[ColumnReader<'_>],
        row: usize,
    ) -> Outcome<'s> {
        for slot in &layout.slots {
            if slot.rivals.iter().any(|&rival| !matches!(columns[rival].get(row), Value::Null)) {
                continue;
            }
            match columns[slot.column].get(row) {
                Value::Null if slot.is_required => return Err(slot),
                Value::Null => {}
                Value::Array { items, rows } => self.list(out, slot, items, rows)?,
                Value::Map { keys, values, rows } => self.map(out, slot, [keys, values], rows)?,
                value => self.field(out, slot, value, slot.has_presence)?,
            }
        }
        Ok(())
    }

    fn list<'s>(
        &self,
        out: &mut Vec<u8>,
        slot: &'s Slot,
        items: &ColumnReader<'_>,
        mut rows: Range<usize>,
    ) -> Outcome<'s> {
        if slot.label != Label::Packed || rows.is_empty() {
            return rows.try_for_each(|row| self.field(out, slot, items.get(row), true));
        }
        write_varint(out, tag(slot.number, DELIMITED));
        write_delimited(out, |out| {
            rows.for_each(|row| write_raw(out, slot, self.raw(&slot.kind, items.get(row))));
        });
        Ok(())
    }

    fn map<'s>(
        &self,
        out: &mut Vec<u8>,
        slot: &'s Slot,
        parts: [&ColumnReader<'_>; 2],
        mut rows: Range<usize>,
    ) -> Outcome<'s> {
        let Kind::Message(entry) = &slot.kind else { unreachable!("a map has entries") };
        rows.try_for_each(|row| {
            write_varint(out, tag(slot.number, DELIMITED));
            write_delimited(out, |out| {
                let mut parts = entry.slots.iter().zip(parts);
                parts.try_for_each(|(slot, part)| self.field(out, slot, part.get(row), true))
            })
        })
    }

    /// A tag and one value. NULL, which only an array or map passes here, is a default.
    #[inline(always)]
    fn field<'s>(
        &self,
        out: &mut Vec<u8>,
        slot: &'s Slot,
        value: Value<'_>,
        writes_zero: bool,
    ) -> Outcome<'s> {
        if let Kind::Message(layout) = &slot.kind {
            return self.nested(out, slot, layout, value);
        }
        let raw = self.raw(&slot.kind, value);
        if writes_zero || raw.bits != 0 || !raw.bytes.is_empty() {
            write_varint(out, tag(slot.number, slot.wire_type));
            write_raw(out, slot, raw);
        }
        Ok(())
    }

    fn nested<'s>(
        &self,
        out: &mut Vec<u8>,
        slot: &Slot,
        layout: &'s Layout,
        value: Value<'_>,
    ) -> Outcome<'s> {
        let content = |out: &mut Vec<u8>| match value {
            Value::Row { fields, row } => self.message(out, layout, fields, row),
            _ => layout.slots.iter().find(|it| it.is_required).map_or(Ok(()), Err),
        };
        write_varint(out, tag(slot.number, slot.wire_type));
        if slot.wire_type != GROUP {
            return write_delimited(out, content);
        }
        content(out).map(|()| write_varint(out, tag(slot.number, GROUP_END)))
    }

    #[inline(always)]
    fn raw<'a>(&'a self, kind: &Kind, value: Value<'a>) -> Raw<'a> {
        let bits = match (value, kind) {
            // As in Flink, what the enum lacks becomes its first value.
            (value, Kind::Enum(values)) => {
                let number = match value {
                    Value::Text(name) => values.number(name),
                    Value::Integer(number) => {
                        Some(number as i32).filter(|it| values.name(*it).is_some())
                    }
                    _ => None,
                };
                i64::from(number.unwrap_or(values.first)) as u64
            }
            (Value::Integer(value), Kind::UnsignedInt) => (value as u32).into(),
            (Value::Integer(value), Kind::ZigzagInt | Kind::ZigzagLong) => zigzag(value),
            (Value::Integer(value), _) => value as u64,
            (Value::Boolean(value), _) => value.into(),
            (Value::Float(value), _) => value.to_bits().into(),
            (Value::Double(value), _) => value.to_bits(),
            (Value::Text(text), _) => return Raw { bits: 0, bytes: text.as_bytes() },
            (Value::Bytes(bytes), _) => return Raw { bits: 0, bytes },
            (_, Kind::Text { .. }) => return Raw { bits: 0, bytes: self.null_string.as_bytes() },
            _ => 0,
        };
        Raw { bits, bytes: &[] }
    }
}

#[inline(always)]
fn write_raw(out: &mut Vec<u8>, slot: &Slot, Raw { bits, bytes }: Raw<'_>) {
    match slot.wire_type {
        VARINT => write_varint(out, bits),
        FIXED_32 => out.extend_from_slice(&(bits as u32).to_le_bytes()),
        FIXED_64 => out.extend_from_slice(&bits.to_le_bytes()),
        _ => {
            write_varint(out, bytes.len() as u64);
            out.extend_from_slice(bytes);
        }
    }
}
