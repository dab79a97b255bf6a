//! Arrow columns read as SQL values, downcast once per batch.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryArray, StringArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, Time32MillisecondType,
};
use mqflow_types::{Field, SqlType, bitmap};

use crate::EncodeError;

pub enum Value<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    Decimal {
        unscaled: i128,
        scale: u8,
    },
    Text(&'a str),
    Bytes(&'a [u8]),
    Date(i32),
    Time(i32),
    Timestamp(i128),
    TimestampLtz(i128),
    IntervalMonths(i32),
    IntervalMillis(i64),
    Array {
        items: &'a ColumnReader<'a>,
        rows: Range<usize>,
    },
    /// A MULTISET too.
    Map {
        keys: &'a ColumnReader<'a>,
        values: &'a ColumnReader<'a>,
        rows: Range<usize>,
    },
    Row {
        fields: &'a [ColumnReader<'a>],
        row: usize,
    },
}

pub struct ColumnReader<'a> {
    nulls: Option<&'a NullBuffer>,
    cells: Cells<'a>,
}

enum Cells<'a> {
    Null,
    Boolean(&'a BooleanBuffer),
    TinyInt(&'a [i8]),
    SmallInt(&'a [i16]),
    Int(&'a [i32]),
    BigInt(&'a [i64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Decimal(&'a [i128], u8),
    Text(&'a StringArray),
    Bytes(&'a BinaryArray),
    /// As text: only a preview shows one.
    Bitmap(Box<[String]>),
    Date(&'a [i32]),
    Time(&'a [i32]),
    Timestamp(&'a [i128]),
    TimestampLtz(&'a [i128]),
    IntervalMonths(&'a [i32]),
    IntervalMillis(&'a [i64]),
    Array(&'a [i32], Box<ColumnReader<'a>>),
    Map(&'a [i32], Box<[ColumnReader<'a>; 2]>),
    Row(Vec<ColumnReader<'a>>),
}

/// A reader for each field, and the number of rows.
pub fn read_batch<'a>(
    fields: &[Field],
    columns: &'a [ArrayRef],
) -> Result<(Vec<ColumnReader<'a>>, usize), EncodeError> {
    let rows = columns.first().map_or(0, |column| column.len());
    let readers = fields.iter().enumerate().map(|(index, field)| {
        let column = columns.get(index).filter(|column| column.len() == rows);
        column.and_then(|column| ColumnReader::new(column, &field.sql_type)).ok_or_else(|| {
            let cause = format!("the planned column does not hold {}", field.sql_type);
            EncodeError { row: 0, column: Some(field.name.clone()), cause }
        })
    });
    Ok((readers.collect::<Result<_, _>>()?, rows))
}

impl<'a> ColumnReader<'a> {
    /// `None` if `array` is not the layout of `sql_type`.
    pub(crate) fn new(array: &'a ArrayRef, sql_type: &SqlType) -> Option<Self> {
        let cells = match sql_type {
            _ if array.data_type().is_null() => Cells::Null,
            SqlType::Null => Cells::Null,
            SqlType::Boolean => Cells::Boolean(array.as_boolean_opt()?.values()),
            SqlType::TinyInt => Cells::TinyInt(slice::<Int8Type>(array)?),
            SqlType::SmallInt => Cells::SmallInt(slice::<Int16Type>(array)?),
            SqlType::Int => Cells::Int(slice::<Int32Type>(array)?),
            SqlType::BigInt => Cells::BigInt(slice::<Int64Type>(array)?),
            SqlType::Float => Cells::Float(slice::<Float32Type>(array)?),
            SqlType::Double => Cells::Double(slice::<Float64Type>(array)?),
            SqlType::Decimal { scale, .. } => Cells::Decimal(scaled(array, *scale)?, *scale),
            SqlType::Char(_) | SqlType::Varchar(_) => Cells::Text(array.as_string_opt()?),
            SqlType::Binary(_) | SqlType::Varbinary(_) => Cells::Bytes(array.as_binary_opt()?),
            SqlType::Bitmap => {
                let text = |bytes| Some(bitmap::to_text(&bitmap::read(bytes)?));
                let all = array.as_binary_opt::<i32>()?.iter();
                Cells::Bitmap(all.map(|bytes| bytes.and_then(text).unwrap_or_default()).collect())
            }
            SqlType::Date => Cells::Date(slice::<Date32Type>(array)?),
            SqlType::Time(_) => Cells::Time(slice::<Time32MillisecondType>(array)?),
            SqlType::Timestamp(_) => Cells::Timestamp(scaled(array, 9)?),
            SqlType::TimestampLtz(_) => Cells::TimestampLtz(scaled(array, 9)?),
            SqlType::IntervalMonths => Cells::IntervalMonths(slice::<Int32Type>(array)?),
            SqlType::IntervalMillis => Cells::IntervalMillis(slice::<Int64Type>(array)?),
            SqlType::Array(element) => {
                let list = array.as_list_opt::<i32>()?;
                Cells::Array(list.value_offsets(), Self::new(list.values(), element)?.into())
            }
            SqlType::Map(key, value) => Self::map(array, key, value)?,
            SqlType::Multiset(element) => Self::map(array, element, &SqlType::Int)?,
            SqlType::Row(fields) => {
                let columns = array.as_struct_opt()?.columns();
                let readers = fields.iter().enumerate();
                let readers =
                    readers.map(|(at, field)| Self::new(columns.get(at)?, &field.sql_type));
                Cells::Row(readers.collect::<Option<_>>()?)
            }
        };
        Some(Self { nulls: array.nulls().filter(|nulls| nulls.null_count() > 0), cells })
    }

    fn map(array: &'a ArrayRef, key: &SqlType, value: &SqlType) -> Option<Cells<'a>> {
        let list = array.as_list_opt::<i32>()?;
        let [keys, values] = list.values().as_struct_opt()?.columns() else { return None };
        let parts = [Self::new(keys, key)?, Self::new(values, value)?];
        Some(Cells::Map(list.value_offsets(), parts.into()))
    }

    /// Always inlined, so that the caller's `match` and this one become a single jump.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'_> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return Value::Null;
        }
        let span = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.cells {
            Cells::Null => Value::Null,
            Cells::Boolean(bits) => Value::Boolean(bits.value(row)),
            Cells::TinyInt(cells) => Value::Integer(cells[row].into()),
            Cells::SmallInt(cells) => Value::Integer(cells[row].into()),
            Cells::Int(cells) => Value::Integer(cells[row].into()),
            Cells::BigInt(cells) => Value::Integer(cells[row]),
            Cells::Float(cells) => Value::Float(cells[row]),
            Cells::Double(cells) => Value::Double(cells[row]),
            Cells::Decimal(cells, scale) => Value::Decimal { unscaled: cells[row], scale: *scale },
            Cells::Text(cells) => Value::Text(cells.value(row)),
            Cells::Bytes(cells) => Value::Bytes(cells.value(row)),
            Cells::Bitmap(texts) => Value::Text(&texts[row]),
            Cells::Date(cells) => Value::Date(cells[row]),
            Cells::Time(cells) => Value::Time(cells[row]),
            Cells::Timestamp(cells) => Value::Timestamp(cells[row]),
            Cells::TimestampLtz(cells) => Value::TimestampLtz(cells[row]),
            Cells::IntervalMonths(cells) => Value::IntervalMonths(cells[row]),
            Cells::IntervalMillis(cells) => Value::IntervalMillis(cells[row]),
            Cells::Array(offsets, items) => Value::Array { items, rows: span(offsets) },
            Cells::Map(offsets, parts) => {
                Value::Map { keys: &parts[0], values: &parts[1], rows: span(offsets) }
            }
            Cells::Row(fields) => Value::Row { fields, row },
        }
    }
}

fn slice<T: ArrowPrimitiveType>(array: &ArrayRef) -> Option<&[T::Native]> {
    Some(array.as_primitive_opt::<T>()?.values())
}

fn scaled(array: &ArrayRef, scale: u8) -> Option<&[i128]> {
    let decimals = array.as_primitive_opt::<Decimal128Type>()?;
    (decimals.scale() == scale as i8).then(|| &decimals.values()[..])
}
