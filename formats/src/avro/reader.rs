//! Avro values into columns, in one pass.

use std::ops::Range;

use mqflow_types::decimal;

use super::fault::{Fault, Outcome};
use super::logical::{NANOS_PER_MICRO, NANOS_PER_MILLI};
use super::schema::{Kind, Member, Schema};
use super::skip::skip;
use super::wire::{Flaw, Input};
use crate::column_builder::ColumnBuilder;
use crate::diagnostics::Warnings;
use crate::json::codec::close_map;
use crate::message_size::{MAX_ABSENT_VALUES, MAX_MESSAGE_BYTES};
use crate::parse;

const DAYS: Range<i64> = *parse::DAYS.start()..*parse::DAYS.end() + 1;
const MILLIS_PER_DAY: i64 = 86_400_000;
const MILLIS: Range<i64> = DAYS.start * MILLIS_PER_DAY..DAYS.end * MILLIS_PER_DAY;
const MICROS: Range<i64> = MILLIS.start * 1000..MILLIS.end * 1000;
/// As milliseconds, the years 1973 to 2286. As microseconds, the first months of 1970.
const LIKELY_MILLIS: Range<i64> = 100_000_000_000..10_000_000_000_000;
const MAX_BYTELESS_ITEMS: u64 = 1_000_000;

#[derive(Default)]
pub struct Reader {
    /// The fields of the null records in the message at hand.
    absent_values: usize,
    /// What the schema adds to that message: symbols and defaults.
    pub added_bytes: usize,
    suspects_millis: bool,
    pub warnings: Warnings,
}

impl Reader {
    pub fn new(suspects_millis: bool) -> Self {
        Self { suspects_millis, ..Self::default() }
    }

    #[inline]
    pub fn begin_message(&mut self) {
        (self.absent_values, self.added_bytes) = (0, 0);
    }

    /// Reads which branch of a union follows, and gives its schema unless it is null.
    #[inline]
    pub fn enter<'s>(
        schema: &'s Schema,
        input: &mut Input<'_>,
    ) -> Result<Option<&'s Schema>, Flaw> {
        let entered = match (schema.null_branch, &schema.kind) {
            (Some(null), _) if input.is_null(null)? => return Ok(None),
            (_, Kind::Union(branches)) => input.branch(branches)?,
            _ => schema,
        };
        Ok((!matches!(entered.kind, Kind::Null)).then_some(entered))
    }

    /// Adds a row of the table, unless the datum is null. Tells which.
    #[inline]
    pub fn row<'s>(
        &mut self,
        schema: &'s Schema,
        input: &mut Input<'_>,
        rows: &mut ColumnBuilder,
    ) -> Result<bool, Fault<'s>> {
        match Self::enter(schema, input)? {
            Some(Schema { kind: Kind::Record(members), .. }) => {
                self.record(members, input, rows)?
            }
            Some(other) => return Err(Fault::unfit(other)),
            None => return Ok(false),
        }
        Ok(true)
    }

    fn record<'s>(
        &mut self,
        members: &'s [Member],
        input: &mut Input<'_>,
        rows: &mut ColumnBuilder,
    ) -> Outcome<'s> {
        let columns = rows.fields();
        for member in members {
            match member {
                Member::Read(at, schema) => self.value(schema, input, &mut columns[*at])?,
                Member::Default(at, schema, bytes) => {
                    self.note_added(bytes.len())?;
                    self.outlined_value(schema, &mut Input(bytes), &mut columns[*at])?;
                }
                Member::Skip(written) => skip(written, input)?,
            }
        }
        rows.close();
        Ok(())
    }

    /// For the rare paths, which then add little to the loop over a record.
    #[inline(never)]
    pub fn outlined_value<'s>(
        &mut self,
        schema: &'s Schema,
        input: &mut Input<'_>,
        column: &mut ColumnBuilder,
    ) -> Outcome<'s> {
        self.value(schema, input, column)
    }

    /// Pushes exactly one value, or fails the message.
    #[inline(always)]
    fn value<'s>(
        &mut self,
        schema: &'s Schema,
        input: &mut Input<'_>,
        column: &mut ColumnBuilder,
    ) -> Outcome<'s> {
        self.unnamed_value(schema, input, column).map_err(|fault| fault.within(schema))
    }

    #[inline(always)]
    fn unnamed_value<'s>(
        &mut self,
        schema: &'s Schema,
        input: &mut Input<'_>,
        column: &mut ColumnBuilder,
    ) -> Outcome<'s> {
        if let Some(null) = schema.null_branch
            && input.is_null(null)?
        {
            return Ok(self.null(schema, column)?);
        }
        match &schema.kind {
            Kind::Null => self.null(schema, column)?,
            Kind::Boolean => {
                let [byte] = input.fixed()?;
                if byte > 1 {
                    self.warn(schema, "a byte other than 0 or 1 is read as false");
                }
                column.push_integer((byte == 1).into());
            }
            Kind::Int { bits } => {
                let value = within(input.long()?, i32::MIN.into()..1 << 31)?;
                let wrapped = value << (i64::BITS - bits) >> (i64::BITS - bits);
                if wrapped != value {
                    self.warn(schema, "a value too large for the column wraps around");
                }
                column.push_integer(wrapped);
            }
            Kind::Long => column.push_integer(input.long()?),
            Kind::Promoted { is_double: true } => column.push_float(input.long()? as f64),
            Kind::Promoted { is_double: false } => column.push_float((input.long()? as f32).into()),
            Kind::Float => column.push_float(f32::from_le_bytes(input.fixed()?).into()),
            Kind::Double => column.push_float(f64::from_le_bytes(input.fixed()?)),
            &Kind::Decimal { precision, scale, written_scale, size } => {
                let fitted = input.decimal(size)?.and_then(|it| match written_scale == scale {
                    true => decimal::fits(it, precision).then_some(it),
                    false => decimal::rescale(it, written_scale, precision, scale),
                });
                if let Some(unscaled) = fitted {
                    column.push_wide(unscaled);
                } else {
                    self.warn(schema, "a value with too many digits is read as NULL");
                    column.push_null();
                }
            }
            Kind::String => self.string(schema, input.bytes()?, column),
            Kind::Enum(symbols) => {
                let index = input.long()?;
                let symbol = usize::try_from(index).ok().and_then(|at| symbols.get(at)?.as_ref());
                let symbol = symbol.ok_or(Flaw::Symbol(index))?;
                self.note_added(symbol.len())?;
                column.push_text(symbol);
            }
            Kind::Uuid => column.push_bytes(&uuid_text(input.fixed()?)),
            Kind::Bytes => column.push_bytes(input.bytes()?),
            Kind::Fixed(size) => column.push_bytes(input.take(*size)?),
            Kind::Date => column.push_integer(within(input.long()?, DAYS)?),
            Kind::Time { nanos_per_unit } => {
                let per_milli = NANOS_PER_MILLI / nanos_per_unit;
                let units = within(input.long()?, 0..MILLIS_PER_DAY * per_milli)?;
                column.push_integer(units / per_milli);
            }
            &Kind::Timestamp { nanos_per_unit, nanos_kept } => {
                let units = self.timestamp(schema, input.long()?, nanos_per_unit)?;
                column.push_wide(match nanos_kept > nanos_per_unit {
                    true => {
                        let kept = units.div_euclid(nanos_kept / nanos_per_unit);
                        i128::from(kept) * i128::from(nanos_kept)
                    }
                    false => i128::from(units) * i128::from(nanos_per_unit),
                });
            }
            Kind::Array(item) => self.array(item, input, column)?,
            Kind::Map(value) => self.map(value, input, column)?,
            Kind::Record(members) => {
                let row = column.len();
                column.fields().iter_mut().for_each(|field| field.pad_to(row));
                self.record(members, input, column)?;
            }
            Kind::Union(branches) => self.outlined_value(input.branch(branches)?, input, column)?,
            Kind::Unfit(_) => return Err(Flaw::Unfit.into()),
        }
        Ok(())
    }

    #[inline]
    fn null(&mut self, schema: &Schema, column: &mut ColumnBuilder) -> Result<(), Flaw> {
        if !schema.nullable {
            return Err(Flaw::Null);
        }
        if schema.width == 1 {
            column.push_null();
            return Ok(());
        }
        column.pad_to(column.len() + 1);
        self.note_absent(schema.width)
    }

    fn note_absent(&mut self, values: usize) -> Result<(), Flaw> {
        self.absent_values += values;
        if self.absent_values > MAX_ABSENT_VALUES { Err(Flaw::TooManyNulls) } else { Ok(()) }
    }

    /// A value costs at least a byte, even a NULL.
    #[inline]
    fn note_added(&mut self, bytes: usize) -> Result<(), Flaw> {
        self.added_bytes += bytes.max(1);
        if self.added_bytes > MAX_MESSAGE_BYTES { Err(Flaw::TooLarge) } else { Ok(()) }
    }

    #[inline]
    fn timestamp(&mut self, schema: &Schema, units: i64, nanos_per_unit: i64) -> Result<i64, Flaw> {
        match nanos_per_unit {
            NANOS_PER_MILLI => within(units, MILLIS),
            NANOS_PER_MICRO => {
                if self.suspects_millis && LIKELY_MILLIS.contains(&units) {
                    self.warn(
                        schema,
                        "microseconds give a time early in 1970; if Flink wrote them, they are \
                         milliseconds, so declare a precision of 3",
                    );
                }
                within(units, MICROS)
            }
            _ => Ok(units),
        }
    }

    #[inline]
    fn string(&mut self, schema: &Schema, bytes: &[u8], column: &mut ColumnBuilder) {
        if bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok() {
            column.push_bytes(bytes);
        } else {
            self.warn(schema, "bytes that are not UTF-8 are read as U+FFFD");
            column.push_text(&String::from_utf8_lossy(bytes));
        }
    }

    fn array<'s>(
        &mut self,
        item: &'s Schema,
        input: &mut Input<'_>,
        column: &mut ColumnBuilder,
    ) -> Outcome<'s> {
        while let count @ 1.. = input.count()? {
            // An item may take no bytes, as a null does. It then counts among the absent values.
            let unpaid = count.saturating_sub(input.0.len() as u64);
            if unpaid > MAX_BYTELESS_ITEMS {
                return Err(Flaw::Length(count as i64).into());
            }
            for _ in 0..count {
                let before = input.0.len();
                self.value(item, input, column.items())?;
                if input.0.len() == before {
                    self.note_absent(MAX_ABSENT_VALUES / MAX_BYTELESS_ITEMS as usize)?;
                }
            }
        }
        column.close();
        Ok(())
    }

    /// Of two entries with one key, the last counts.
    fn map<'s>(
        &mut self,
        value: &'s Schema,
        input: &mut Input<'_>,
        column: &mut ColumnBuilder,
    ) -> Outcome<'s> {
        let entries = column.items();
        let first_entry = entries.len();
        while let count @ 1.. = input.block()? {
            for _ in 0..count {
                self.string(value, input.bytes()?, &mut entries.fields()[0]);
                self.value(value, input, &mut entries.fields()[1])?;
                entries.close();
            }
        }
        close_map(column, first_entry);
        Ok(())
    }

    #[cold]
    fn warn(&mut self, schema: &Schema, change: &str) {
        self.warnings.raise(&schema.path, || format!("column '{}': {change}", schema.path));
    }
}

#[inline]
fn within(value: i64, range: Range<i64>) -> Result<i64, Flaw> {
    if range.contains(&value) { Ok(value) } else { Err(Flaw::OutOfRange(value)) }
}

fn uuid_text(bytes: [u8; 16]) -> [u8; 36] {
    let mut text = [b'-'; 36];
    let places = (0..text.len()).filter(|at| ![8, 13, 18, 23].contains(at));
    for (at, digit) in places.zip(bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xf])) {
        text[at] = b"0123456789abcdef"[usize::from(digit)];
    }
    text
}
