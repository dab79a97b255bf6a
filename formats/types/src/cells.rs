//! Reads the values of a column, whose layout is looked up once.

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, StringArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, Time32MillisecondType,
};

use crate::cell::pack_value;
use crate::{Cell, Row, Value};

pub struct Cells<'a> {
    nulls: Option<&'a NullBuffer>,
    data: Data<'a>,
}

enum Data<'a> {
    Null,
    Boolean(&'a BooleanArray),
    Int8(&'a [i8]),
    Int16(&'a [i16]),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Float32(&'a [f32]),
    Float64(&'a [f64]),
    Decimal(&'a [i128]),
    Text(&'a StringArray),
    Bytes(&'a BinaryArray),
    List(&'a [i32], Box<Cells<'a>>),
    Row(Vec<Cells<'a>>),
}

impl<'a> Cells<'a> {
    /// `column` has the layout of some [`SqlType`](crate::SqlType).
    pub fn of(column: &'a ArrayRef) -> Self {
        let data = match column.data_type() {
            DataType::Null => Data::Null,
            DataType::Boolean => Data::Boolean(column.as_boolean()),
            DataType::Int8 => Data::Int8(column.as_primitive::<Int8Type>().values()),
            DataType::Int16 => Data::Int16(column.as_primitive::<Int16Type>().values()),
            DataType::Int32 => Data::Int32(column.as_primitive::<Int32Type>().values()),
            DataType::Date32 => Data::Int32(column.as_primitive::<Date32Type>().values()),
            DataType::Time32(_) => {
                Data::Int32(column.as_primitive::<Time32MillisecondType>().values())
            }
            DataType::Int64 => Data::Int64(column.as_primitive::<Int64Type>().values()),
            DataType::Float32 => Data::Float32(column.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Data::Float64(column.as_primitive::<Float64Type>().values()),
            DataType::Decimal128(..) => {
                Data::Decimal(column.as_primitive::<Decimal128Type>().values())
            }
            DataType::Utf8 => Data::Text(column.as_string()),
            DataType::Binary => Data::Bytes(column.as_binary()),
            DataType::List(_) => {
                let lists = column.as_list::<i32>();
                Data::List(lists.value_offsets(), Box::new(Self::of(lists.values())))
            }
            DataType::Struct(_) => Data::Row(Self::of_all(column.as_struct().columns())),
            other => unreachable!("no SQL type is laid out as {other}"),
        };
        Self { nulls: column.nulls(), data }
    }

    pub fn of_all(columns: impl IntoIterator<Item = &'a ArrayRef>) -> Vec<Self> {
        columns.into_iter().map(Self::of).collect()
    }

    /// One value of each of `columns`.
    pub fn row(columns: &[Self], row: usize) -> Row {
        columns.iter().map(|column| column.value(row)).collect()
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        matches!(self.data, Data::Null) || self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    /// Without a copy. `None` for NULL, and in a column of anything but text.
    #[inline]
    pub fn text(&self, row: usize) -> Option<&'a str> {
        match self.data {
            Data::Text(texts) if !self.is_null(row) => Some(texts.value(row)),
            _ => None,
        }
    }

    /// Without a copy. `None` for a list or a row.
    #[inline(always)]
    pub fn cell(&self, row: usize) -> Option<Cell<'a>> {
        Some(match self.data {
            _ if self.is_null(row) => Cell::Null,
            Data::Null => Cell::Null,
            Data::Boolean(values) => Cell::Boolean(values.value(row)),
            Data::Int8(values) => Cell::Integer(values[row].into()),
            Data::Int16(values) => Cell::Integer(values[row].into()),
            Data::Int32(values) => Cell::Integer(values[row].into()),
            Data::Int64(values) => Cell::Integer(values[row]),
            Data::Float32(values) => Cell::Float(values[row].into()),
            Data::Float64(values) => Cell::Float(values[row]),
            Data::Decimal(values) => Cell::Decimal(values[row]),
            Data::Text(values) => Cell::Text(values.value(row).as_bytes()),
            Data::Bytes(values) => Cell::Bytes(values.value(row)),
            Data::List(..) | Data::Row(_) => return None,
        })
    }

    #[inline]
    pub fn pack(&self, row: usize, out: &mut Vec<u8>) {
        match self.cell(row) {
            Some(cell) => cell.pack(out),
            None => pack_value(&self.value(row), out),
        }
    }

    #[inline]
    pub fn value(&self, row: usize) -> Value {
        match &self.data {
            _ if self.is_null(row) => Value::Null,
            Data::Null => Value::Null,
            Data::Boolean(values) => Value::Boolean(values.value(row)),
            Data::Int8(values) => Value::Integer(values[row].into()),
            Data::Int16(values) => Value::Integer(values[row].into()),
            Data::Int32(values) => Value::Integer(values[row].into()),
            Data::Int64(values) => Value::Integer(values[row]),
            Data::Float32(values) => Value::Float(values[row].into()),
            Data::Float64(values) => Value::Float(values[row]),
            Data::Decimal(values) => Value::Decimal(values[row]),
            Data::Text(values) => Value::Text(values.value(row).into()),
            Data::Bytes(values) => Value::Bytes(values.value(row).into()),
            Data::List(ends, elements) => Value::List(
                (ends[row]..ends[row + 1]).map(|at| elements.value(at as usize)).collect(),
            ),
            Data::Row(fields) => Value::Row(Self::row(fields, row)),
        }
    }
}
