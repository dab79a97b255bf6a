//! One column of a [`RowsBuilder`](crate::RowsBuilder).

use std::mem::{replace, take};
use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, BooleanBufferBuilder, ListArray,
    NullArray, PrimitiveArray, StringArray, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, FieldRef, Fields, Float32Type, Float64Type, Int8Type,
    Int16Type, Int32Type, Int64Type, Time32MillisecondType,
};
use arrow::error::ArrowError;

use crate::{Cell, Value};

/// Empties every column, also when one fails.
pub fn finish_all(columns: &mut [Column], count: usize) -> Result<Vec<ArrayRef>, ArrowError> {
    let finished: Vec<_> = columns.iter_mut().map(|column| column.finish(count)).collect();
    finished.into_iter().collect()
}

pub struct Column {
    layout: DataType,
    /// Reaches only as far as the last NULL, so that other values cost nothing here.
    valid: BooleanBufferBuilder,
    data: Data,
    has_misfit: bool,
}

/// An explicit tag is quicker to read than one that hides in a vector.
#[repr(u8)]
enum Data {
    Null(usize),
    Boolean(Vec<bool>),
    Integer(Vec<i64>),
    Float(Vec<f64>),
    Decimal(Vec<i128>),
    /// 0 and the end of each value, and all their bytes.
    Bytes(Vec<i32>, Vec<u8>),
    List(Vec<i32>, FieldRef, Box<Column>),
    Row(usize, Fields, Vec<Column>),
}

impl Data {
    fn len(&self) -> usize {
        match self {
            Self::Null(count) | Self::Row(count, ..) => *count,
            Self::Boolean(values) => values.len(),
            Self::Integer(values) => values.len(),
            Self::Float(values) => values.len(),
            Self::Decimal(values) => values.len(),
            Self::Bytes(ends, _) | Self::List(ends, ..) => ends.len() - 1,
        }
    }
}

impl Column {
    pub fn new(layout: &DataType) -> Self {
        let data = match layout {
            DataType::Null => Data::Null(0),
            DataType::Boolean => Data::Boolean(Vec::new()),
            DataType::Float32 | DataType::Float64 => Data::Float(Vec::new()),
            DataType::Decimal128(..) => Data::Decimal(Vec::new()),
            DataType::Utf8 | DataType::Binary => Data::Bytes(vec![0], Vec::new()),
            DataType::List(element) => {
                Data::List(vec![0], element.clone(), Box::new(Self::new(element.data_type())))
            }
            DataType::Struct(fields) => {
                let columns = fields.iter().map(|it| Self::new(it.data_type())).collect();
                Data::Row(0, fields.clone(), columns)
            }
            _ => Data::Integer(Vec::new()),
        };
        let valid = BooleanBufferBuilder::new(0);
        Self { layout: layout.clone(), valid, data, has_misfit: false }
    }

    /// Gives the bytes that it took.
    #[inline(always)]
    pub fn push(&mut self, value: &Value) -> usize {
        match (value, &mut self.data) {
            (Value::Integer(value), Data::Integer(values)) => add(values, *value),
            (Value::Text(text), Data::Bytes(ends, all)) => add_bytes(ends, all, text.as_bytes()),
            (Value::Decimal(value), Data::Decimal(values)) => add(values, *value),
            (Value::Float(value), Data::Float(values)) => add(values, *value),
            _ => self.push_other(value),
        }
    }

    #[inline(always)]
    pub fn push_cell(&mut self, cell: Cell<'_>) -> usize {
        match (cell, &mut self.data) {
            (Cell::Integer(value), Data::Integer(values)) => add(values, value),
            (Cell::Text(bytes) | Cell::Bytes(bytes), Data::Bytes(ends, all)) => {
                add_bytes(ends, all, bytes)
            }
            (Cell::Decimal(value), Data::Decimal(values)) => add(values, value),
            (Cell::Float(value), Data::Float(values)) => add(values, value),
            _ => self.push_other(&cell.to_value()),
        }
    }

    #[inline(never)]
    fn push_other(&mut self, value: &Value) -> usize {
        match (&mut self.data, value) {
            (Data::Boolean(values), Value::Boolean(value)) => add(values, *value),
            (Data::Bytes(ends, all), Value::Bytes(bytes)) => add_bytes(ends, all, bytes),
            (Data::List(ends, _, elements), Value::List(values)) => {
                let bytes: usize = values.iter().map(|value| elements.push(value)).sum();
                bytes + add(ends, elements.data.len() as i32)
            }
            (Data::Row(count, _, fields), Value::Row(values)) => {
                *count += 1;
                fields.iter_mut().zip(values).map(|(field, value)| field.push(value)).sum()
            }
            _ => {
                self.has_misfit |= !value.is_null();
                self.push_null()
            }
        }
    }

    fn push_null(&mut self) -> usize {
        self.valid.append_n(self.data.len() - self.valid.len(), true);
        self.valid.append(false);
        match &mut self.data {
            Data::Null(count) => {
                *count += 1;
                1
            }
            Data::Boolean(values) => add(values, false),
            Data::Integer(values) => add(values, 0),
            Data::Float(values) => add(values, 0.0),
            Data::Decimal(values) => add(values, 0),
            Data::Bytes(ends, _) | Data::List(ends, ..) => add(ends, ends[ends.len() - 1]),
            Data::Row(count, _, fields) => {
                *count += 1;
                fields.iter_mut().map(Self::push_null).sum()
            }
        }
    }

    fn finish(&mut self, count: usize) -> Result<ArrayRef, ArrowError> {
        let finished = self.take_array(count);
        if finished.is_err() {
            *self = Self::new(&self.layout);
        }
        finished
    }

    fn take_array(&mut self, count: usize) -> Result<ArrayRef, ArrowError> {
        let Self { layout, valid, data, has_misfit } = self;
        if *has_misfit || data.len() != count {
            return Err(ArrowError::SchemaError(format!("a value does not fit {layout}")));
        }
        let nulls = (!valid.is_empty()).then(|| {
            valid.append_n(count - valid.len(), true);
            NullBuffer::new(valid.finish())
        });
        Ok(match data {
            Data::Null(count) => Arc::new(NullArray::new(take(count))),
            Data::Boolean(values) => Arc::new(BooleanArray::new(renew(values).into(), nulls)),
            Data::Integer(values) => match layout {
                DataType::Int8 => numbers::<Int8Type>(narrow(values, |it| it as i8), nulls),
                DataType::Int16 => numbers::<Int16Type>(narrow(values, |it| it as i16), nulls),
                DataType::Int32 => numbers::<Int32Type>(narrow(values, |it| it as i32), nulls),
                DataType::Date32 => numbers::<Date32Type>(narrow(values, |it| it as i32), nulls),
                DataType::Time32(_) => {
                    numbers::<Time32MillisecondType>(narrow(values, |it| it as i32), nulls)
                }
                _ => numbers::<Int64Type>(renew(values), nulls),
            },
            Data::Float(values) if *layout == DataType::Float32 => {
                numbers::<Float32Type>(narrow(values, |it| it as f32), nulls)
            }
            Data::Float(values) => numbers::<Float64Type>(renew(values), nulls),
            Data::Decimal(values) => Arc::new(
                PrimitiveArray::<Decimal128Type>::new(renew(values).into(), nulls)
                    .with_data_type(layout.clone()),
            ),
            Data::Bytes(ends, all) if *layout == DataType::Utf8 => {
                Arc::new(StringArray::try_new(offsets(ends, all.len())?, renew(all).into(), nulls)?)
            }
            Data::Bytes(ends, all) => {
                Arc::new(BinaryArray::try_new(offsets(ends, all.len())?, renew(all).into(), nulls)?)
            }
            Data::List(ends, field, elements) => {
                let total = elements.data.len();
                let (ends, elements) = (offsets(ends, total)?, elements.finish(total)?);
                Arc::new(ListArray::try_new(field.clone(), ends, elements, nulls)?)
            }
            Data::Row(rows, fields, columns) => {
                let columns = finish_all(columns, take(rows))?;
                Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, count)?)
            }
        })
    }
}

#[inline(always)]
fn add<T>(values: &mut Vec<T>, value: T) -> usize {
    values.push(value);
    size_of::<T>()
}

/// An end that wraps is noticed by [`offsets`].
#[inline(always)]
fn add_bytes(ends: &mut Vec<i32>, all: &mut Vec<u8>, bytes: &[u8]) -> usize {
    all.extend_from_slice(bytes);
    add(ends, all.len() as i32) + bytes.len()
}

/// Leaves room for a batch like this one, so that the next is not moved as it grows.
fn renew<T>(values: &mut Vec<T>) -> Vec<T> {
    const MOST_BYTES: usize = 1 << 20;
    let room = (values.len() + values.len() / 4).min(MOST_BYTES / size_of::<T>());
    replace(values, Vec::with_capacity(room))
}

fn narrow<A, B>(values: &mut Vec<A>, narrow: impl Fn(A) -> B) -> Vec<B> {
    values.drain(..).map(narrow).collect()
}

fn numbers<T: ArrowPrimitiveType>(values: Vec<T::Native>, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(values.into(), nulls))
}

fn offsets(ends: &mut Vec<i32>, total: usize) -> Result<OffsetBuffer<i32>, ArrowError> {
    if total > i32::MAX as usize {
        return Err(ArrowError::OffsetOverflowError(total));
    }
    let offsets = OffsetBuffer::new(renew(ends).into());
    ends.push(0);
    Ok(offsets)
}
