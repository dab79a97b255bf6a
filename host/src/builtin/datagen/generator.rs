//! Makes the values of one field.

use std::ops::RangeInclusive;

use fastrand::Rng;
use mqflow_formats::ColumnBuilder;
use mqflow_types::{SessionZone, calendar, text};

const NANOS_PER_MILLI: i128 = 1_000_000;

/// What a value is made from.
pub struct Draw {
    pub random: Rng,
    pub zone: SessionZone,
    pub row: u64,
    pub buffer: Vec<u8>,
}

pub enum Generator {
    Null,
    SometimesNull(f64, Box<Generator>),
    Sequence { start: i64, target: SequenceTarget },
    Integer(RangeInclusive<i64>),
    Floating { min: f64, max: f64 },
    Decimal(RangeInclusive<i128>),
    HexText(RangeInclusive<usize>),
    Bytes(RangeInclusive<usize>),
    Today,
    TimeOfDay { step_millis: u64 },
    Timestamp { max_past_millis: u64, step_millis: u64 },
    Array { length: usize, element: Box<Generator> },
    Map { length: usize, key: Box<Generator>, value: Box<Generator> },
    Row(Vec<Generator>),
}

pub enum SequenceTarget {
    Integer,
    Floating,
    Decimal { one: i128 },
    Text,
    Bytes,
}

pub fn fill_row(generators: &[Generator], rows: &mut ColumnBuilder, draw: &mut Draw) {
    for (generator, column) in generators.iter().zip(rows.fields()) {
        if column.is_used() {
            generator.push(column, draw);
        } else {
            column.push_null();
        }
    }
    rows.close();
}

impl Generator {
    /// An upper bound on the size of one value.
    pub fn max_bytes(&self) -> usize {
        match self {
            Self::SometimesNull(_, inner) => inner.max_bytes(),
            Self::HexText(length) | Self::Bytes(length) => length.end() + 4,
            Self::Array { length, element } => element.max_bytes().saturating_mul(*length).max(4),
            Self::Map { length, key, value } => {
                key.max_bytes().saturating_add(value.max_bytes()).saturating_mul(*length).max(4)
            }
            Self::Row(fields) => fields.iter().map(Self::max_bytes).fold(1, usize::saturating_add),
            _ => 20,
        }
    }

    fn push(&self, column: &mut ColumnBuilder, draw: &mut Draw) {
        let Draw { random, zone, row, buffer } = draw;
        let local_now = || calendar::split_timestamp(zone.to_local(now_millis() * NANOS_PER_MILLI));
        match self {
            Self::Null => column.push_null(),
            Self::SometimesNull(rate, _) if random.f64() < *rate => column.push_null(),
            Self::SometimesNull(_, inner) => inner.push(column, draw),
            Self::Sequence { start, target } => {
                target.push(start.wrapping_add_unsigned(*row), column, buffer);
            }
            Self::Integer(range) => column.push_integer(random.i64(range.clone())),
            Self::Floating { min, max } => {
                // Weighted, because `max - min` can overflow.
                let weight = random.f64();
                column.push_float((min * (1.0 - weight) + max * weight).clamp(*min, *max));
            }
            Self::Decimal(range) => column.push_wide(random.i128(range.clone())),
            Self::HexText(length) | Self::Bytes(length) => {
                buffer.resize(random.usize(length.clone()), 0);
                random.fill(buffer);
                if matches!(self, Self::HexText(_)) {
                    for byte in buffer.iter_mut() {
                        *byte = b"0123456789abcdef"[usize::from(*byte & 15)];
                    }
                }
                column.push_bytes(buffer);
            }
            Self::Today => column.push_integer(local_now().0.into()),
            Self::TimeOfDay { step_millis } => {
                let millis = local_now().1 / NANOS_PER_MILLI as u64;
                column.push_integer((millis - millis % step_millis) as i64);
            }
            Self::Timestamp { max_past_millis, step_millis } => {
                let millis = now_millis() - i128::from(random.u64(..=*max_past_millis));
                let rounded = millis - millis.rem_euclid((*step_millis).into());
                column.push_wide(rounded * NANOS_PER_MILLI);
            }
            Self::Array { length, element } => {
                (0..*length).for_each(|_| element.push(column.items(), draw));
                column.close();
            }
            Self::Map { length, key, value } => {
                fill_map(*length, key, value, column.items(), draw);
                column.close();
            }
            Self::Row(fields) => fill_row(fields, column, draw),
        }
    }
}

/// A key that comes up twice makes the map smaller, as in Flink.
fn fill_map(
    length: usize,
    key: &Generator,
    value: &Generator,
    entries: &mut ColumnBuilder,
    draw: &mut Draw,
) {
    let first = entries.len();
    for _ in 0..length {
        let keys = &mut entries.fields()[0];
        let row = keys.len();
        key.push(keys, draw);
        if (first..row).any(|earlier| keys.same_value(earlier, row)) {
            keys.truncate(row);
        } else {
            value.push(&mut entries.fields()[1], draw);
            entries.close();
        }
    }
}

impl SequenceTarget {
    fn push(&self, value: i64, column: &mut ColumnBuilder, buffer: &mut Vec<u8>) {
        match self {
            Self::Integer => column.push_integer(value),
            Self::Floating => column.push_float(value as f64),
            Self::Decimal { one } => column.push_wide(i128::from(value) * one),
            Self::Bytes => column.push_bytes(&value.to_be_bytes()),
            Self::Text => {
                buffer.clear();
                text::write_integer(buffer, value);
                column.push_bytes(buffer);
            }
        }
    }
}

fn now_millis() -> i128 {
    mqflow_expr::surroundings::now_millis().into()
}
