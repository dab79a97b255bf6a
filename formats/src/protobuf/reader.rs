//! A message's fields into columns, in one pass.
//!
//! Fields come in any order and any number of times. So a row's lists and nested rows stay open
//! while its bytes are merged into them, and are closed together at its end.

use super::kinds::{Constant, Kind, UNRECOGNIZED};
use super::layout::{Label, Layout, Slot};
use super::wire::{DELIMITED, Flaw, Input, Raw, is_number};
use crate::column_builder::ColumnBuilder;
use crate::diagnostics::Warnings;
use crate::json::codec::close_map;
use crate::message_size::{MAX_ABSENT_VALUES, MAX_MESSAGE_BYTES};
use crate::varint::unzigzag;

const MAX_ADDED_BYTES: usize = 4 * MAX_MESSAGE_BYTES;

#[derive(Default)]
pub struct Reader {
    /// The text of enum names and default values, which the message at hand does not spell out.
    pub added_bytes: usize,
    pub warnings: Warnings,
    /// The values of its rows, any of which it may leave out.
    values: usize,
    /// Whether a closed enum lacked a value since this was cleared.
    met_unknown_value: bool,
}

/// A flaw, and the innermost column that it lies in.
pub struct Fault {
    pub flaw: Flaw,
    pub column: Option<String>,
}

/// Boxed, so that success returns in a register.
type Outcome = Result<(), Box<Fault>>;

impl From<Flaw> for Box<Fault> {
    #[cold]
    fn from(flaw: Flaw) -> Self {
        Box::new(Fault { flaw, column: None })
    }
}

#[cold]
fn within(slot: &Slot, mut fault: Box<Fault>) -> Box<Fault> {
    fault.column.get_or_insert_with(|| slot.path.clone());
    fault
}

impl Reader {
    /// Appends one row. After a fault, the caller truncates `rows`.
    #[inline]
    pub fn read(&mut self, layout: &mut Layout, bytes: &[u8], rows: &mut ColumnBuilder) -> Outcome {
        (self.added_bytes, self.values) = (0, 0);
        let outcome = self.merge(layout, bytes, rows).and_then(|()| self.close(layout, rows, true));
        outcome.inspect_err(|_| layout.slots.iter_mut().for_each(forget))
    }

    /// Adds the fields in `bytes` to the open row of `rows`.
    fn merge(&mut self, layout: &mut Layout, bytes: &[u8], rows: &mut ColumnBuilder) -> Outcome {
        let (mut input, row) = (Input(bytes), rows.len());
        let columns = rows.fields();
        while !input.0.is_empty() {
            let (number, wire_type) = input.tag()?;
            let raw = input.value(number, wire_type)?;
            let Some(index) = layout.find(number) else { continue };
            let slot = &layout.slots[index];
            let is_packed = wire_type != slot.wire_type;
            if is_packed
                && !(wire_type == DELIMITED
                    && slot.label != Label::Single
                    && is_number(slot.wire_type))
            {
                self.warn(slot, "a value of another wire type than the schema's is passed over");
                continue;
            }
            if !is_packed && self.is_unknown_value(slot, raw) {
                continue;
            }
            if slot.oneof.is_some() && !slot.is_seen {
                clear_oneof(layout, index, columns, row);
            }
            let slot = &mut layout.slots[index];
            if let Kind::Undeclared = slot.kind {
                slot.is_seen = true;
                continue;
            }
            let column = &mut columns[slot.column];
            let outcome = match slot.label {
                Label::Single => self.single(slot, raw, column, row),
                _ => self.repeated(slot, raw, is_packed, column, row),
            };
            outcome.map_err(|fault| within(slot, fault))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn single(
        &mut self,
        slot: &mut Slot,
        raw: Raw<'_>,
        column: &mut ColumnBuilder,
        row: usize,
    ) -> Outcome {
        slot.is_seen = true;
        column.seek(row);
        match &mut slot.kind {
            Kind::Message(layout) => self.merge(layout, raw.bytes, column),
            _ => self.scalar(slot, raw, column),
        }
    }

    fn repeated(
        &mut self,
        slot: &mut Slot,
        raw: Raw<'_>,
        is_packed: bool,
        column: &mut ColumnBuilder,
        row: usize,
    ) -> Outcome {
        if !std::mem::replace(&mut slot.is_seen, true) {
            column.pad_to(row);
            slot.first_item = column.items().len();
        }
        let items = column.items();
        if is_packed {
            let mut input = Input(raw.bytes);
            while !input.0.is_empty() {
                let raw = input.value(slot.number, slot.wire_type)?;
                if !self.is_unknown_value(slot, raw) {
                    self.scalar(slot, raw, items)?;
                }
            }
            return Ok(());
        }
        let Kind::Message(layout) = &mut slot.kind else { return self.scalar(slot, raw, items) };
        self.met_unknown_value = false;
        self.merge(layout, raw.bytes, items)?;
        if slot.label == Label::Map
            && self.met_unknown_value
            && matches!(layout.slots[1].kind, Kind::Enum(_))
        {
            layout.slots.iter_mut().for_each(forget);
            items.truncate(items.len());
            return Ok(());
        }
        self.close(layout, items, true)
    }

    #[inline(always)]
    fn is_unknown_value(&mut self, slot: &Slot, raw: Raw<'_>) -> bool {
        let is_unknown = matches!(&slot.kind, Kind::Enum(values)
            if values.is_closed && values.name(raw.bits as i32).is_none());
        if is_unknown {
            self.met_unknown_value = true;
            self.warn(slot, "a number that the proto2 enum lacks is passed over");
        }
        is_unknown
    }

    #[inline(always)]
    fn scalar(&mut self, slot: &Slot, raw: Raw<'_>, column: &mut ColumnBuilder) -> Outcome {
        let Raw { bits, bytes } = raw;
        match &slot.kind {
            Kind::Boolean => column.push_integer((bits != 0).into()),
            Kind::Int | Kind::UnsignedInt => column.push_integer((bits as i32).into()),
            Kind::ZigzagInt => column.push_integer(unzigzag((bits as u32).into())),
            Kind::Long => column.push_integer(bits as i64),
            Kind::ZigzagLong => column.push_integer(unzigzag(bits)),
            Kind::Float => column.push_float(f32::from_bits(bits as u32).into()),
            Kind::Double => column.push_float(f64::from_bits(bits)),
            Kind::Text { must_be_utf8 }
                if !bytes.is_ascii() && simdutf8::basic::from_utf8(bytes).is_err() =>
            {
                if *must_be_utf8 {
                    return Err(Flaw::NotUtf8.into());
                }
                self.warn(slot, "bytes that are not UTF-8 are read as U+FFFD");
                column.push_text(&String::from_utf8_lossy(bytes));
            }
            Kind::Text { .. } | Kind::Bytes => column.push_bytes(bytes),
            Kind::Enum(values) => match (&values.range, bits as i32) {
                (Some(range), number) if !range.contains(&number.into()) => {
                    return Err(Flaw::OutOfRange(number.into()).into());
                }
                (Some(_), number) => column.push_integer(number.into()),
                (None, number) => {
                    let name = values.name(number).unwrap_or_else(|| {
                        self.warn(slot, "a number that the enum lacks is read as UNRECOGNIZED");
                        UNRECOGNIZED
                    });
                    self.push_added(name.as_bytes(), column)?;
                }
            },
            Kind::Message(_) | Kind::Undeclared => unreachable!("the callers take these"),
        }
        Ok(())
    }

    /// Ends the open row. The column of an absent field stays behind, which makes it NULL.
    fn close(&mut self, layout: &mut Layout, rows: &mut ColumnBuilder, was_sent: bool) -> Outcome {
        self.values += layout.width;
        if self.values > MAX_ABSENT_VALUES {
            return Err(Flaw::TooManyNulls.into());
        }
        let row = rows.len();
        let columns = rows.fields();
        for slot in &mut layout.slots {
            let is_seen = std::mem::take(&mut slot.is_seen);
            match (slot.label, &mut slot.kind, &slot.default) {
                (Label::Single, Kind::Message(layout), _) if is_seen => {
                    self.close(layout, &mut columns[slot.column], true)?;
                }
                (Label::Single, ..) if is_seen => {}
                _ if is_seen && columns[slot.column].items().len() > slot.first_item => {
                    match slot.label {
                        Label::Map => close_map(&mut columns[slot.column], slot.first_item),
                        _ => columns[slot.column].close(),
                    }
                }
                _ if slot.is_required && was_sent => {
                    return Err(within(slot, Flaw::Required.into()));
                }
                (_, _, None) => {}
                (label, kind, Some(default)) => {
                    let column = &mut columns[slot.column];
                    column.pad_to(row);
                    match (default, label, kind) {
                        (Constant::Integer(value), ..) => column.push_integer(*value),
                        (Constant::Float(value), ..) => column.push_float(*value),
                        (Constant::Bytes(value), ..) => self.push_added(value, column)?,
                        (_, Label::Single, Kind::Message(layout)) => {
                            self.close(layout, column, false)?;
                        }
                        (Constant::Empty, ..) => column.close(),
                    }
                }
            }
        }
        rows.close();
        Ok(())
    }

    #[inline]
    fn push_added(&mut self, bytes: &[u8], column: &mut ColumnBuilder) -> Outcome {
        self.added_bytes += bytes.len();
        if self.added_bytes > MAX_ADDED_BYTES {
            return Err(Flaw::TooMuchText.into());
        }
        column.push_bytes(bytes);
        Ok(())
    }

    #[cold]
    fn warn(&mut self, slot: &Slot, change: &str) {
        self.warnings.raise(&slot.path, || format!("column '{}': {change}", slot.path));
    }
}

/// Takes back what the other fields of `chosen`'s `oneof` put into the open row.
fn clear_oneof(layout: &mut Layout, chosen: usize, columns: &mut [ColumnBuilder], row: usize) {
    let oneof = layout.slots[chosen].oneof;
    for slot in layout.slots.iter_mut().filter(|slot| slot.is_seen && slot.oneof == oneof) {
        forget(slot);
        if !matches!(slot.kind, Kind::Undeclared) {
            columns[slot.column].truncate(row);
        }
    }
}

fn forget(slot: &mut Slot) {
    slot.is_seen = false;
    if let Kind::Message(layout) = &mut slot.kind {
        layout.slots.iter_mut().for_each(forget);
    }
}
