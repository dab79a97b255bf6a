//! Growing columns that, unlike Arrow's builders, can take back what a bad message added.

mod cells;
mod null_columns;
mod strings;
mod withdrawal;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, BooleanBufferBuilder, ListArray,
    PrimitiveArray, StructArray,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, Time32MillisecondType,
};
use mqflow_types::Field;

use self::null_columns::NullColumns;
use crate::DecodeError;

/// The most input that a decoder takes between two calls of `finish`. Text can triple in
/// decoding, and Arrow's offsets end at 2 GiB.
pub const MAX_BATCH_BYTES: usize = 512 << 20;

/// The rows of a table, as one struct column.
pub struct BatchBuilder {
    pub rows: ColumnBuilder,
    input_bytes: usize,
}

impl BatchBuilder {
    /// A field that is not `used` takes values like any other, and comes out as NULLs.
    pub fn new(fields: &[Field], used: &[bool]) -> Self {
        let columns = fields.iter().enumerate().map(|(index, field)| {
            ColumnBuilder::new(field.sql_type.to_arrow(), used.get(index) != Some(&false))
        });
        let mut rows = ColumnBuilder::new(DataType::Null, true);
        rows.values = Values::Struct(columns.collect());
        Self { rows, input_bytes: 0 }
    }

    /// Appends all of a message's rows or none, and counts them.
    #[inline]
    pub fn append(
        &mut self,
        message_bytes: usize,
        fill: impl FnOnce(&mut ColumnBuilder) -> Result<(), DecodeError>,
    ) -> Result<usize, DecodeError> {
        if self.input_bytes + message_bytes > MAX_BATCH_BYTES {
            return Err(DecodeError {
                column: None,
                cause: format!("one batch of messages exceeds {} MiB", MAX_BATCH_BYTES >> 20),
                help: Some("make the messages smaller".into()),
                skippable: false,
            });
        }
        let before = self.rows.len();
        fill(&mut self.rows).inspect_err(|_| self.rows.truncate(before))?;
        self.input_bytes += message_bytes;
        Ok(self.rows.len() - before)
    }

    /// For rows that cannot fail. False if the batch has no room for them.
    #[inline]
    pub(crate) fn append_run(
        &mut self,
        bytes: usize,
        fill: impl FnOnce(&mut ColumnBuilder),
    ) -> bool {
        let has_room = self.input_bytes + bytes <= MAX_BATCH_BYTES;
        if has_room {
            self.input_bytes += bytes;
            fill(&mut self.rows);
        }
        has_room
    }

    /// Makes one field of a ROW column unused.
    pub(crate) fn leave_out(&mut self, column: usize, field: usize) {
        let field = &mut self.rows.fields()[column].fields()[field];
        *field = ColumnBuilder::new(field.data_type.clone(), false);
    }

    pub fn finish(&mut self) -> Vec<ArrayRef> {
        self.input_bytes = 0;
        let rows = std::mem::take(&mut self.rows.len);
        let blanks = &mut NullColumns::default();
        self.rows.fields().iter_mut().map(|column| column.finish(rows, blanks)).collect()
    }
}

/// Each `push_…` is for the types that it names; codecs choose it from the same schema.
///
/// A field may be shorter than its ROW: the values that it lacks are NULL, and cost nothing until
/// [`Self::pad_to`] makes way for a later one.
pub struct ColumnBuilder {
    data_type: DataType,
    used: bool,
    len: usize,
    /// Ascending. A list, not a bitmap, so that a value costs nothing here.
    null_runs: Vec<Range<usize>>,
    values: Values,
}

enum Values {
    Discarded,
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    Wide(Vec<i128>),
    Bytes {
        offsets: Vec<i32>,
        data: Vec<u8>,
    },
    /// `withdrawn` holds indexes of items, ascending.
    List {
        offsets: Vec<i32>,
        items: Box<ColumnBuilder>,
        withdrawn: Vec<usize>,
    },
    Struct(Vec<ColumnBuilder>),
}

impl ColumnBuilder {
    pub(crate) fn new(data_type: DataType, used: bool) -> Self {
        let child = |field: &arrow::datatypes::FieldRef| Self::new(field.data_type().clone(), used);
        let values = match &data_type {
            DataType::List(item) => {
                Values::List { offsets: vec![0], items: child(item).into(), withdrawn: Vec::new() }
            }
            DataType::Struct(fields) => Values::Struct(fields.iter().map(child).collect()),
            DataType::Null => Values::Discarded,
            _ if !used => Values::Discarded,
            DataType::Float32 | DataType::Float64 => Values::Floats(Vec::new()),
            DataType::Decimal128(..) => Values::Wide(Vec::new()),
            DataType::Utf8 | DataType::Binary => Values::Bytes { offsets: vec![0], data: vec![] },
            _ => Values::Integers(Vec::new()),
        };
        Self { data_type, used, len: 0, null_runs: Vec::new(), values }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_used(&self) -> bool {
        self.used
    }

    pub fn push_null(&mut self) {
        match &mut self.values {
            Values::Discarded => {}
            Values::Integers(values) => values.push(0),
            Values::Floats(values) => values.push(0.0),
            Values::Wide(values) => values.push(0),
            Values::Bytes { offsets, .. } | Values::List { offsets, .. } => {
                offsets.push(offsets[self.len]);
            }
            Values::Struct(fields) => {
                for field in fields {
                    field.pad_to(self.len);
                    field.push_null();
                }
            }
        }
        self.note_nulls_up_to(self.len + 1);
    }

    /// Adds NULLs until there are `len` values. The fields of a ROW stay behind.
    #[inline]
    pub fn pad_to(&mut self, len: usize) {
        if len <= self.len {
            return;
        }
        match &mut self.values {
            Values::Discarded | Values::Struct(_) => {}
            Values::Integers(values) => values.resize(len, 0),
            Values::Floats(values) => values.resize(len, 0.0),
            Values::Wide(values) => values.resize(len, 0),
            Values::Bytes { offsets, .. } | Values::List { offsets, .. } => {
                offsets.resize(len + 1, offsets[self.len]);
            }
        }
        self.note_nulls_up_to(len);
    }

    #[inline]
    fn note_nulls_up_to(&mut self, len: usize) {
        match self.null_runs.last_mut() {
            Some(run) if run.end == self.len => run.end = len,
            _ => self.null_runs.push(self.len..len),
        }
        self.len = len;
    }

    /// Makes `row` the place of the next value. Returns whether it had none yet.
    #[inline]
    pub fn seek(&mut self, row: usize) -> bool {
        let is_vacant = self.len <= row;
        if self.len < row {
            self.pad_to(row);
        } else if !is_vacant {
            self.truncate(row);
        }
        is_vacant
    }

    /// BOOLEAN (as 0 or 1), the integers, DATE, TIME and intervals, within the type's range.
    #[inline]
    pub fn push_integer(&mut self, value: i64) {
        if let Values::Integers(values) = &mut self.values {
            values.push(value);
        }
        self.len += 1;
    }

    /// FLOAT and DOUBLE.
    #[inline]
    pub fn push_float(&mut self, value: f64) {
        if let Values::Floats(values) = &mut self.values {
            values.push(value);
        }
        self.len += 1;
    }

    /// DECIMAL, unscaled, and timestamps, in nanoseconds.
    #[inline]
    pub fn push_wide(&mut self, value: i128) {
        if let Values::Wide(values) = &mut self.values {
            values.push(value);
        }
        self.len += 1;
    }

    /// The character types.
    #[inline]
    pub fn push_text(&mut self, value: &str) {
        self.push_bytes(value.as_bytes());
    }

    /// The binary types, and the character types if `value` is UTF-8.
    #[inline]
    pub fn push_bytes(&mut self, value: &[u8]) {
        if let Values::Bytes { offsets, data } = &mut self.values {
            data.extend_from_slice(value);
            offsets.push(data.len() as i32);
        }
        self.len += 1;
    }

    /// The elements of an ARRAY, or the key-value structs of a MAP. Fill, then [`Self::close`].
    #[inline]
    pub fn items(&mut self) -> &mut ColumnBuilder {
        match &mut self.values {
            Values::List { items, .. } => items,
            _ => unreachable!("{} has no items", self.data_type),
        }
    }

    /// The fields of a ROW. Give each one value, then [`Self::close`].
    #[inline]
    pub fn fields(&mut self) -> &mut [ColumnBuilder] {
        match &mut self.values {
            Values::Struct(fields) => fields,
            _ => unreachable!("{} has no fields", self.data_type),
        }
    }

    /// Ends the ARRAY, MAP or ROW whose parts were just pushed.
    #[inline]
    pub fn close(&mut self) {
        if let Values::List { offsets, items, .. } = &mut self.values {
            offsets.push(items.len as i32);
        }
        self.len += 1;
    }

    /// A pushed character or binary value. Empty if the column is unused.
    pub fn bytes_at(&self, row: usize) -> &[u8] {
        match &self.values {
            Values::Bytes { offsets, data } => {
                &data[offsets[row] as usize..offsets[row + 1] as usize]
            }
            _ => &[],
        }
    }

    /// What tells a pushed key of a map from the others: its bytes, or else its number.
    pub fn key_at(&self, row: usize) -> (&[u8], i64) {
        match &self.values {
            Values::Integers(values) => (&[], values[row]),
            _ => (self.bytes_at(row), 0),
        }
    }

    /// Whether two pushed values are equal.
    pub fn same_value(&self, a: usize, b: usize) -> bool {
        let is_null = |row| {
            let run = self.null_runs.partition_point(|run| run.end <= row);
            self.null_runs.get(run).is_some_and(|run| run.contains(&row))
        };
        let same_content = match &self.values {
            Values::Discarded => true,
            Values::Integers(values) => values[a] == values[b],
            Values::Floats(values) => values[a] == values[b],
            Values::Wide(values) => values[a] == values[b],
            Values::Bytes { .. } => self.bytes_at(a) == self.bytes_at(b),
            Values::List { offsets, items, .. } => {
                let [a, b] = [a, b].map(|row| offsets[row] as usize..offsets[row + 1] as usize);
                a.len() == b.len() && a.zip(b).all(|(a, b)| items.same_value(a, b))
            }
            Values::Struct(fields) => fields.iter().all(|field| field.same_value(a, b)),
        };
        same_content && is_null(a) == is_null(b)
    }

    /// Keeps the first `len` values, and drops the parts of any that was not closed.
    pub fn truncate(&mut self, len: usize) {
        let len = len.min(self.len);
        self.len = len;
        self.null_runs.truncate(self.null_runs.partition_point(|run| run.start < len));
        if let Some(run) = self.null_runs.last_mut() {
            run.end = run.end.min(len);
        }
        match &mut self.values {
            Values::Discarded => {}
            Values::Integers(values) => values.truncate(len),
            Values::Floats(values) => values.truncate(len),
            Values::Wide(values) => values.truncate(len),
            Values::Bytes { offsets, data } => {
                offsets.truncate(len + 1);
                data.truncate(offsets[len] as usize);
            }
            Values::List { offsets, items, withdrawn } => {
                offsets.truncate(len + 1);
                withdrawn.truncate(withdrawn.partition_point(|&item| item < offsets[len] as usize));
                items.truncate(offsets[len] as usize);
            }
            Values::Struct(fields) => fields.iter_mut().for_each(|field| field.truncate(len)),
        }
    }

    /// For a column of no table.
    pub(crate) fn finish_alone(&mut self) -> ArrayRef {
        self.finish(self.len, &mut NullColumns::default())
    }

    fn finish(&mut self, len: usize, blanks: &mut NullColumns) -> ArrayRef {
        let array = if self.used && self.len > 0 {
            self.drop_withdrawn();
            self.pad_to(len);
            self.build(blanks)
        } else {
            blanks.get(&self.data_type, len)
        };
        self.truncate(0);
        array
    }

    fn build(&mut self, blanks: &mut NullColumns) -> ArrayRef {
        let nulls = self.null_buffer();
        match (&mut self.values, &self.data_type) {
            (Values::Integers(values), data_type) => integer_array(values, data_type, nulls),
            (Values::Floats(values), DataType::Float32) => {
                narrowed::<Float32Type, _>(values, nulls, |value| value as f32)
            }
            (Values::Floats(values), _) => {
                Arc::new(PrimitiveArray::<Float64Type>::new(take(values).into(), nulls))
            }
            (Values::Wide(values), data_type) => Arc::new(
                PrimitiveArray::<Decimal128Type>::new(take(values).into(), nulls)
                    .with_data_type(data_type.clone()),
            ),
            (Values::Bytes { offsets, data }, DataType::Utf8) => {
                let ends = take(offsets);
                offsets.push(0);
                Arc::new(strings::string_array(ends, take(data), nulls))
            }
            (Values::Bytes { offsets, data }, _) => {
                Arc::new(BinaryArray::new(take_offsets(offsets), take(data).into(), nulls))
            }
            (Values::List { offsets, items, .. }, DataType::List(item)) => {
                let items = items.finish(items.len, blanks);
                Arc::new(ListArray::new(item.clone(), take_offsets(offsets), items, nulls))
            }
            (Values::Struct(columns), _) if columns.is_empty() => {
                Arc::new(StructArray::new_empty_fields(self.len, nulls))
            }
            (Values::Struct(columns), DataType::Struct(fields)) => {
                let columns = columns.iter_mut().map(|it| it.finish(self.len, blanks)).collect();
                Arc::new(StructArray::new(fields.clone(), columns, nulls))
            }
            (_, data_type) => blanks.get(data_type, self.len),
        }
    }

    fn null_buffer(&self) -> Option<NullBuffer> {
        (!self.null_runs.is_empty()).then(|| {
            let mut valid = BooleanBufferBuilder::new(self.len);
            for run in &self.null_runs {
                valid.append_n(run.start - valid.len(), true);
                valid.append_n(run.len(), false);
            }
            valid.append_n(self.len - valid.len(), true);
            NullBuffer::new(valid.finish())
        })
    }
}

fn integer_array(values: &mut Vec<i64>, layout: &DataType, nulls: Option<NullBuffer>) -> ArrayRef {
    match layout {
        DataType::Boolean => {
            let bits = BooleanBuffer::collect_bool(values.len(), |row| values[row] != 0);
            Arc::new(BooleanArray::new(bits, nulls))
        }
        DataType::Int8 => narrowed::<Int8Type, _>(values, nulls, |value| value as i8),
        DataType::Int16 => narrowed::<Int16Type, _>(values, nulls, |value| value as i16),
        DataType::Int32 => narrowed::<Int32Type, _>(values, nulls, |value| value as i32),
        DataType::Date32 => narrowed::<Date32Type, _>(values, nulls, |value| value as i32),
        DataType::Time32(_) => {
            narrowed::<Time32MillisecondType, _>(values, nulls, |value| value as i32)
        }
        _ => Arc::new(PrimitiveArray::<Int64Type>::new(take(values).into(), nulls)),
    }
}

fn narrowed<T: ArrowPrimitiveType, Wide: Copy>(
    values: &[Wide],
    nulls: Option<NullBuffer>,
    narrow: impl Fn(Wide) -> T::Native,
) -> ArrayRef {
    let values: Vec<T::Native> = values.iter().copied().map(narrow).collect();
    Arc::new(PrimitiveArray::<T>::new(values.into(), nulls))
}

/// Leaves room for a slightly larger batch, so that the next one seldom has to grow. A column
/// larger than a usual batch comes from a rare message, and room for another would double its cost.
fn take<T>(values: &mut Vec<T>) -> Vec<T> {
    let is_usual = size_of_val(values.as_slice()) <= 2 << 20;
    let room = if is_usual { values.len() + values.len() / 8 } else { 0 };
    std::mem::replace(values, Vec::with_capacity(room))
}

fn take_offsets(offsets: &mut Vec<i32>) -> OffsetBuffer<i32> {
    let taken = take(offsets);
    offsets.push(0);
    OffsetBuffer::new(taken.into())
}
