//! A file's column, read as the values of a table's.
//!
//! Numbers and times keep the file's width and scale. The host fits each to its column, so one
//! that is out of range is a bad message like any other.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, StringViewArray, StructArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float64Type, Int64Type, TimeUnit,
};
use mqflow_connector_api::{Error, Result, Value};
use mqflow_types::{SessionZone, SqlType};

use super::int96;

#[derive(Default)]
pub struct Column {
    nulls: Option<NullBuffer>,
    cells: Cells,
}

#[derive(Default)]
enum Cells {
    #[default]
    Absent,
    Boolean(BooleanBuffer),
    Integer(ScalarBuffer<i64>),
    Float(ScalarBuffer<f64>),
    Decimal(ScalarBuffer<i128>, u8),
    Text(StringViewArray),
    UncheckedText(BinaryViewArray),
    Bytes(BinaryViewArray),
    Date(ScalarBuffer<i32>),
    /// With the nanoseconds of a unit.
    Time(ScalarBuffer<i64>, i64),
    Timestamp(Vec<i128>),
    Array(OffsetBuffer<i32>, Box<Column>),
    Map(OffsetBuffer<i32>, Box<[Column; 2]>),
    Row(Vec<Column>),
}

impl Column {
    /// `path` names it in errors.
    pub fn new(
        array: &ArrayRef,
        sql_type: &SqlType,
        path: &str,
        zone: SessionZone,
    ) -> Result<Self> {
        use {DataType as File, SqlType as T};
        let found = array.data_type();
        let part = |array, sql_type| Self::new(array, sql_type, &format!("{path}[]"), zone);
        let entries = |key, value| -> Result<Cells> {
            let map = array.as_map();
            let parts = [part(map.keys(), key)?, part(map.values(), value)?];
            Ok(Cells::Map(map.offsets().clone(), parts.into()))
        };
        let cast = |to: &DataType| {
            let options = CastOptions { safe: false, ..CastOptions::default() };
            cast_with_options(array, to, &options).map_err(|cause| {
                Error::fatal(format_args!("a value of column '{path}' is no {sql_type}: {cause}"))
                    .with_help("declare a wider type, such as DECIMAL(38, 0)")
            })
        };
        let integers = || cast(&File::Int64).map(|it| values::<Int64Type>(&it));
        let decimals = |scale: i8| {
            let cast = cast(&File::Decimal128(38, scale));
            cast.map(|it| Cells::Decimal(values::<Decimal128Type>(&it), scale as u8))
        };
        let cells = match (sql_type, found) {
            (_, File::Null) => Cells::Absent,
            (T::Boolean, File::Boolean) => Cells::Boolean(array.as_boolean().values().clone()),
            (T::TinyInt | T::SmallInt | T::Int | T::BigInt, _) if found.is_integer() => {
                Cells::Integer(integers()?)
            }
            (T::Float | T::Double, File::Float16 | File::Float32) | (T::Double, File::Float64) => {
                Cells::Float(values::<Float64Type>(&cast(&File::Float64)?))
            }
            (T::Decimal { .. }, &File::Decimal128(_, scale @ 0..)) => {
                Cells::Decimal(values::<Decimal128Type>(array), scale as u8)
            }
            (T::Decimal { scale, .. }, File::Decimal256(..)) => decimals(*scale as i8)?,
            (T::Decimal { .. }, _) if found.is_integer() => decimals(0)?,
            (_, File::Utf8View) if sql_type.is_text() => {
                Cells::Text(array.as_string_view().clone())
            }
            (_, File::BinaryView) if sql_type.is_text() => {
                Cells::UncheckedText(array.as_binary_view().clone())
            }
            (_, File::Utf8View | File::BinaryView | File::FixedSizeBinary(_))
                if sql_type.is_binary() =>
            {
                Cells::Bytes(cast(&File::BinaryView)?.as_binary_view().clone())
            }
            (T::Date, File::Date32) => Cells::Date(values::<Date32Type>(array)),
            (T::Time(_), File::Time32(unit) | File::Time64(unit)) => {
                Cells::Time(integers()?, nanos_in(*unit))
            }
            (T::Timestamp(_) | T::TimestampLtz(_), File::Timestamp(unit, _)) => {
                let unit = i128::from(nanos_in(*unit));
                let local = |units: &i64| zone.to_local(i128::from(*units) * unit);
                Cells::Timestamp(integers()?.iter().map(local).collect())
            }
            (T::Timestamp(_) | T::TimestampLtz(_), &File::FixedSizeBinary(length))
                if length as usize == int96::LENGTH =>
            {
                let (all, _) = array.as_fixed_size_binary().value_data().as_chunks();
                Cells::Timestamp(all.iter().map(|it| zone.to_local(int96::decode(it))).collect())
            }
            (T::Array(element), File::List(_)) => {
                let list = array.as_list::<i32>();
                Cells::Array(list.offsets().clone(), part(list.values(), element)?.into())
            }
            (T::Map(key, value), File::Map(..)) => entries(key, value)?,
            (T::Multiset(key), File::Map(..)) => entries(key, &T::Int)?,
            (T::Row(fields), File::Struct(_)) => {
                Cells::Row(Self::by_name(array.as_struct(), fields, &format!("{path}."), zone)?)
            }
            _ => return Err(misfit(path, sql_type, found)),
        };
        Ok(Self { nulls: array.nulls().filter(|it| it.null_count() > 0).cloned(), cells })
    }

    /// A field that `row` lacks is NULL.
    pub fn by_name(
        row: &StructArray,
        fields: &[mqflow_types::Field],
        prefix: &str,
        zone: SessionZone,
    ) -> Result<Vec<Self>> {
        let columns = fields.iter().map(|field| match row.column_by_name(&field.name) {
            Some(array) => {
                Self::new(array, &field.sql_type, &format!("{prefix}{}", field.name), zone)
            }
            None => Ok(Self::default()),
        });
        columns.collect()
    }

    /// Each arm stores its own value, as moving one that was just written stalls the processor.
    /// The recursion has a function of its own, so that a loop over plain values has no call.
    #[inline(always)]
    pub fn read_into<'a>(&'a self, row: usize, into: &mut Value<'a>) {
        match &self.cells {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => *into = Value::Null,
            Cells::Absent => *into = Value::Null,
            Cells::Boolean(bits) => *into = bits.value(row).into(),
            Cells::Integer(cells) => *into = cells[row].into(),
            Cells::Float(cells) => *into = cells[row].into(),
            &Cells::Decimal(ref cells, scale) => {
                *into = Value::Decimal { unscaled: cells[row], scale }
            }
            Cells::Text(cells) => *into = cells.value(row).into(),
            Cells::UncheckedText(cells) => *into = String::from_utf8_lossy(cells.value(row)).into(),
            Cells::Bytes(cells) => *into = cells.value(row).into(),
            Cells::Date(cells) => *into = Value::Date(cells[row]),
            Cells::Time(cells, unit) => *into = Value::Time(cells[row].saturating_mul(*unit)),
            Cells::Timestamp(cells) => *into = Value::Timestamp(cells[row]),
            Cells::Array(..) | Cells::Map(..) | Cells::Row(_) => *into = self.nested(row),
        }
    }

    fn get(&self, row: usize) -> Value<'_> {
        let mut value = Value::Null;
        self.read_into(row, &mut value);
        value
    }

    #[inline(never)]
    fn nested(&self, row: usize) -> Value<'_> {
        let span = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.cells {
            Cells::Array(offsets, items) => {
                Value::Array(span(offsets).map(|at| items.get(at)).collect())
            }
            Cells::Map(offsets, parts) => {
                Value::Map(span(offsets).map(|at| (parts[0].get(at), parts[1].get(at))).collect())
            }
            Cells::Row(fields) => Value::Row(fields.iter().map(|field| field.get(row)).collect()),
            _ => self.get(row),
        }
    }
}

fn values<T: ArrowPrimitiveType>(array: &ArrayRef) -> ScalarBuffer<T::Native> {
    array.as_primitive::<T>().values().clone()
}

fn nanos_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

fn misfit(path: &str, declared: &SqlType, found: &DataType) -> Error {
    let found = match found {
        DataType::Boolean => "BOOLEAN".into(),
        DataType::Int64 | DataType::UInt32 | DataType::UInt64 => "BIGINT".into(),
        _ if found.is_integer() => "INT".into(),
        DataType::Float16 | DataType::Float32 => "FLOAT".into(),
        DataType::Float64 => "DOUBLE".into(),
        DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
            format!("DECIMAL({precision}, {scale})")
        }
        DataType::Utf8View => "STRING".into(),
        DataType::FixedSizeBinary(12) | DataType::Timestamp(..) => "TIMESTAMP".into(),
        DataType::BinaryView | DataType::FixedSizeBinary(_) => "BYTES".into(),
        DataType::Date32 => "DATE".into(),
        DataType::Time32(_) | DataType::Time64(_) => "TIME".into(),
        DataType::List(_) => "ARRAY".into(),
        DataType::Map(..) => "MAP".into(),
        DataType::Struct(_) => "ROW".into(),
        other => other.to_string(),
    };
    Error::fatal(format_args!(
        "column '{path}' is {declared} in the table, but {found} in the file"
    ))
    .with_help("declare the file's type, and CAST it in the query")
}
