//! What one value of a field is, to its column.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use mqflow_types::SqlType;
use prost_reflect::EnumDescriptor;

use super::layout::Layout;
use crate::parse::integer_range;

/// Java's name for a number that an open enum lacks.
pub const UNRECOGNIZED: &str = "UNRECOGNIZED";

pub enum Kind {
    /// A field with no column, which is required or displaces the others of its `oneof`.
    Undeclared,
    Boolean,
    Int,
    /// As in Java, the highest bit is the column's sign.
    UnsignedInt,
    ZigzagInt,
    Long,
    ZigzagLong,
    Float,
    Double,
    Text {
        must_be_utf8: bool,
    },
    Bytes,
    Enum(Box<Enum>),
    Message(Box<Layout>),
}

pub enum Constant {
    Integer(i64),
    Float(f64),
    Bytes(Vec<u8>),
    /// A list, map or message with nothing in it.
    Empty,
}

pub struct Enum {
    /// By number, with the first of its names.
    names: Vec<(i32, String)>,
    numbers: HashMap<String, i32>,
    pub first: i32,
    /// What its column can hold. `None` if that holds names.
    pub range: Option<RangeInclusive<i64>>,
    /// Whether a value that it lacks counts as an unknown field, as in proto2.
    pub is_closed: bool,
}

impl Enum {
    /// `None` if `sql_type` cannot hold all its values.
    pub fn new(declared: &EnumDescriptor, sql_type: &SqlType, is_closed: bool) -> Option<Self> {
        use SqlType::{BigInt, Int, SmallInt, TinyInt};
        let values = declared.enum_descriptor_proto().value.iter();
        let mut names: Vec<_> = values.map(|it| (it.number(), it.name().to_owned())).collect();
        let range = match sql_type {
            TinyInt | SmallInt | Int | BigInt => Some(integer_range(sql_type)),
            _ if sql_type.is_text() => None,
            _ => return None,
        };
        let fits = |number: i32| range.as_ref().is_none_or(|it| it.contains(&number.into()));
        let first = names.first().filter(|_| names.iter().all(|(number, _)| fits(*number)))?.0;
        let numbers = names.iter().map(|(number, name)| (name.clone(), *number)).collect();
        names.sort_by_key(|(number, _)| *number);
        names.dedup_by_key(|(number, _)| *number);
        Some(Self { names, numbers, first, range, is_closed })
    }

    #[inline]
    pub fn name(&self, number: i32) -> Option<&str> {
        let index = self.names.binary_search_by_key(&number, |(number, _)| *number).ok()?;
        Some(&self.names[index].1)
    }

    #[inline]
    pub fn number(&self, name: &str) -> Option<i32> {
        self.numbers.get(name).copied()
    }

    pub fn constant(&self, number: i32) -> Constant {
        match self.range {
            Some(_) => Constant::Integer(number.into()),
            None => Constant::Bytes(self.name(number).unwrap_or(UNRECOGNIZED).into()),
        }
    }
}
