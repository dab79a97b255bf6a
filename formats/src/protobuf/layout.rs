//! Fits a table's columns to a message's fields, by Flink's rules.

use mqflow_types::{Field, SqlType};
use prost_reflect::{FieldDescriptor, Kind as Declared, MessageDescriptor, Syntax, Value};

use super::kinds::{Constant, Enum, Kind};
use super::misfits::{misfit, no_such_field, usual_type};
use super::wire;
use crate::DecodeError;
use crate::message_size::width;

/// Fields with lower numbers are found by index.
const INDEXED_NUMBERS: u32 = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Reading {
        defaults: bool,
    },
    /// Under one of a registry's schemas, which may be older than the table.
    ReadingVersion {
        defaults: bool,
    },
    Writing,
}

/// The fields of a message that have a column, or that bear on one.
pub struct Layout {
    /// By number.
    pub slots: Vec<Slot>,
    /// How many values a row of it holds.
    pub width: usize,
    /// The paths of the columns, at any depth, for which it has no field.
    pub unmatched: Vec<String>,
    /// Per number, the index of its slot.
    indexes: Vec<u16>,
}

pub struct Slot {
    pub number: u32,
    /// Of one value that is not packed.
    pub wire_type: u8,
    pub label: Label,
    pub kind: Kind,
    /// Its place in the row. Meaningless for [`Kind::Undeclared`].
    pub column: usize,
    pub path: String,
    pub oneof: Option<i32>,
    /// The later columns of its `oneof`. The last that has a value is written.
    pub rivals: Vec<usize>,
    pub is_required: bool,
    /// Whether a zero is written, and differs from no value.
    pub has_presence: bool,
    /// What is read in its absence, if not NULL.
    pub default: Option<Constant>,
    /// The reader's notes on the row at hand.
    pub is_seen: bool,
    pub first_item: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Label {
    Single,
    Repeated,
    Packed,
    /// Repeated messages of a key and a value.
    Map,
}

impl Layout {
    pub fn new(
        message: &MessageDescriptor,
        fields: &[Field],
        purpose: Purpose,
    ) -> Result<Self, DecodeError> {
        let is_proto3 = message.parent_file().syntax() == Syntax::Proto3;
        Fitter { purpose, is_proto3 }.message(message, fields, "")
    }

    #[inline(always)]
    pub fn find(&self, number: u32) -> Option<usize> {
        match self.indexes.get(number as usize) {
            Some(&index) => (index != u16::MAX).then_some(index.into()),
            None => self.slots.binary_search_by_key(&number, |slot| slot.number).ok(),
        }
    }

    fn of(mut slots: Vec<Slot>, width: usize, mut unmatched: Vec<String>) -> Self {
        for slot in &mut slots {
            if let Kind::Message(inner) = &mut slot.kind {
                unmatched.append(&mut inner.unmatched);
            }
        }
        slots.sort_by_key(|slot| slot.number);
        let mut indexes = Vec::new();
        for (index, slot) in slots.iter().take_while(|it| it.number < INDEXED_NUMBERS).enumerate() {
            indexes.resize(slot.number as usize, u16::MAX);
            indexes.push(index as u16);
        }
        Self { slots, width, unmatched, indexes }
    }
}

struct Fitter {
    purpose: Purpose,
    /// As in Flink, the outermost message's file decides for all.
    is_proto3: bool,
}

impl Fitter {
    fn message(
        &self,
        message: &MessageDescriptor,
        fields: &[Field],
        prefix: &str,
    ) -> Result<Layout, DecodeError> {
        let (mut slots, mut unmatched) = (Vec::<Slot>::new(), Vec::new());
        for (column, Field { name, sql_type, .. }) in fields.iter().enumerate() {
            let path = format!("{prefix}{name}");
            let slot = match message.get_field_by_name(name) {
                Some(field) => self.slot(&field, sql_type, column, path)?,
                None if matches!(self.purpose, Purpose::ReadingVersion { .. }) => {
                    unmatched.push(path);
                    continue;
                }
                None => return Err(no_such_field(message, name, path)),
            };
            let earlier =
                slots.iter_mut().filter(|it| it.oneof.is_some() && it.oneof == slot.oneof);
            earlier.for_each(|it| it.rivals.push(column));
            slots.push(slot);
        }
        for field in message.fields().filter(|it| fields.iter().all(|c| c.name != it.name())) {
            let slot = undeclared(&field, format!("{prefix}{}", field.name()));
            if slot.is_required && self.purpose == Purpose::Writing {
                let cause = format!("{} is required, and has no column", field.full_name());
                let help = format!("declare '{}' as {}", slot.path, usual_type(&field));
                return Err(DecodeError { column: None, ..misfit(slot.path, cause, help) });
            }
            if self.purpose != Purpose::Writing && (slot.is_required || slot.oneof.is_some()) {
                slots.push(slot);
            }
        }
        let width = fields.iter().map(|it| width(&it.sql_type)).sum::<usize>().max(1);
        Ok(Layout::of(slots, width, unmatched))
    }

    fn slot(
        &self,
        field: &FieldDescriptor,
        sql_type: &SqlType,
        column: usize,
        path: String,
    ) -> Result<Slot, DecodeError> {
        let mut slot = undeclared(field, path);
        let path = &slot.path;
        let kind = match (slot.label, sql_type, field.kind()) {
            (Label::Map, SqlType::Map(key, value), Declared::Message(entry)) => {
                let part = |field: FieldDescriptor, sql_type, column| {
                    let slot = self.slot(&field, sql_type, column, format!("{path}[]"))?;
                    let default = Some(default_of(&field, &slot.kind));
                    Ok(Slot { default, has_presence: true, ..slot })
                };
                let key = part(entry.map_entry_key_field(), key, 0)?;
                let slots = vec![key, part(entry.map_entry_value_field(), value, 1)?];
                Some(Kind::Message(Layout::of(slots, 1 + width(value), Vec::new()).into()))
            }
            (Label::Repeated | Label::Packed, SqlType::Array(item), _) => {
                self.kind(field, item, &format!("{path}[]"))?
            }
            (Label::Single, ..) => self.kind(field, sql_type, path)?,
            _ => None,
        };
        slot.kind = kind.ok_or_else(|| {
            let cause = format!("{sql_type} does not fit the field {}", field.full_name());
            misfit(path.clone(), cause, format!("declare it as {}", usual_type(field)))
        })?;
        let is_scalar = slot.label == Label::Single && !matches!(slot.kind, Kind::Message(_));
        if let Purpose::Reading { defaults } | Purpose::ReadingVersion { defaults } = self.purpose
            && (defaults || (is_scalar && (self.is_proto3 || !slot.has_presence)))
        {
            slot.default = Some(default_of(field, &slot.kind));
        }
        Ok(Slot { column, ..slot })
    }

    /// Of one value. `None` if it does not fit `sql_type`.
    fn kind(
        &self,
        field: &FieldDescriptor,
        sql_type: &SqlType,
        path: &str,
    ) -> Result<Option<Kind>, DecodeError> {
        let is_proto2 = field.parent_file().syntax() == Syntax::Proto2;
        let may_widen = matches!(self.purpose, Purpose::ReadingVersion { .. });
        Ok(Some(match (field.kind(), sql_type) {
            (Declared::Bool, SqlType::Boolean) => Kind::Boolean,
            (Declared::Int32 | Declared::Sfixed32, SqlType::Int) => Kind::Int,
            (Declared::Uint32 | Declared::Fixed32, SqlType::Int) => Kind::UnsignedInt,
            (Declared::Sint32, SqlType::Int) => Kind::ZigzagInt,
            (Declared::Int32 | Declared::Sfixed32, SqlType::BigInt) if may_widen => Kind::Int,
            (Declared::Uint32 | Declared::Fixed32, SqlType::BigInt) if may_widen => Kind::Long,
            (Declared::Sint32, SqlType::BigInt) if may_widen => Kind::ZigzagInt,
            (Declared::Int64 | Declared::Sfixed64, SqlType::BigInt) => Kind::Long,
            (Declared::Uint64 | Declared::Fixed64, SqlType::BigInt) => Kind::Long,
            (Declared::Sint64, SqlType::BigInt) => Kind::ZigzagLong,
            (Declared::Float, SqlType::Float) => Kind::Float,
            (Declared::Double, SqlType::Double) => Kind::Double,
            (Declared::String, _) if sql_type.is_text() => Kind::Text { must_be_utf8: !is_proto2 },
            (Declared::Bytes, _) if sql_type.is_binary() => Kind::Bytes,
            (Declared::Enum(values), _) => {
                return Ok(Enum::new(&values, sql_type, is_proto2).map(|it| Kind::Enum(it.into())));
            }
            (Declared::Message(message), SqlType::Row(fields)) => {
                Kind::Message(self.message(&message, fields, &format!("{path}."))?.into())
            }
            _ => return Ok(None),
        }))
    }
}

/// All that can be said of a field without its column.
fn undeclared(field: &FieldDescriptor, path: String) -> Slot {
    let definition = field.field_descriptor_proto();
    let wire_type = if field.is_group() { wire::GROUP } else { field.kind().wire_type() as u8 };
    let is_packed = (definition.options.as_ref().and_then(|options| options.packed))
        .unwrap_or(field.parent_file().syntax() == Syntax::Proto3);
    let label = match () {
        () if field.is_map() => Label::Map,
        () if field.is_list() && is_packed && wire::is_number(wire_type) => Label::Packed,
        () if field.is_list() => Label::Repeated,
        () => Label::Single,
    };
    Slot {
        number: field.number(),
        wire_type,
        label,
        kind: Kind::Undeclared,
        column: 0,
        path,
        oneof: definition.oneof_index.filter(|_| !definition.proto3_optional()),
        rivals: Vec::new(),
        is_required: field.is_required(),
        has_presence: field.supports_presence(),
        default: None,
        is_seen: false,
        first_item: 0,
    }
}

fn default_of(field: &FieldDescriptor, kind: &Kind) -> Constant {
    match (field.default_value(), kind) {
        (Value::Bool(value), _) => Constant::Integer(value.into()),
        (Value::I32(value), _) => Constant::Integer(value.into()),
        (Value::U32(value), Kind::Long) => Constant::Integer(value.into()),
        (Value::U32(value), _) => Constant::Integer((value as i32).into()),
        (Value::I64(value), _) => Constant::Integer(value),
        (Value::U64(value), _) => Constant::Integer(value as i64),
        (Value::F32(value), _) => Constant::Float(value.into()),
        (Value::F64(value), _) => Constant::Float(value),
        (Value::String(value), _) => Constant::Bytes(value.into()),
        (Value::Bytes(value), _) => Constant::Bytes(value.to_vec()),
        (Value::EnumNumber(number), Kind::Enum(values)) => values.constant(number),
        _ => Constant::Empty,
    }
}
