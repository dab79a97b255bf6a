//! What an envelope says about its rows. It is read once per event, and repeated for each row.

use arrow::array::{ArrayRef, UInt32Array};
use mqflow_connector_api::{Error, Result};
use mqflow_types::calendar::NANOS_PER_DAY;
use mqflow_types::{Field, NANOS_PER_SECOND, SqlType};

use super::changes::gather;
use super::image::refuse;
use crate::column_builder::{BatchBuilder, ColumnBuilder};
use crate::json::codec::Codec;
use crate::json::context::JsonContext;
use crate::json::fault::Outcome;
use crate::json::scanner::Scanner;
use crate::parse::{self, DAYS, TimestampStandard};

pub const INSTANT: SqlType = SqlType::TimestampLtz(3);

const NANOS_PER_MILLI: i128 = 1_000_000;

/// How an envelope spells a time.
#[derive(Clone, Copy)]
pub enum Clock {
    Millis,
    Seconds,
    /// A date and a time in UTC, with a blank or a `T` between them. Flink keeps milliseconds.
    Text,
}

/// A key is an index among the fields that the format offers.
pub struct Metadata {
    pub clock: Clock,
    readers: Vec<Reader>,
    requested: Vec<usize>,
    /// One entry per event that has rows.
    entries: BatchBuilder,
    /// Per row, the index of its entry.
    entry_of_row: Vec<u32>,
    /// The size of the JSON that the open entry was read from.
    open_bytes: usize,
}

enum Reader {
    Unwanted,
    Time,
    Json(Box<Codec>),
}

impl Metadata {
    pub fn new(offered: &[Field], keys: &[String]) -> Result<Self> {
        let find = |key: &String| {
            (offered.iter().position(|field| field.name == *key))
                .ok_or_else(|| Error::configuration(format_args!("there is no metadata '{key}'")))
        };
        let used: Vec<bool> = offered.iter().map(|field| keys.contains(&field.name)).collect();
        let reader = |(field, used): (&Field, &bool)| match &field.sql_type {
            _ if !used => Reader::Unwanted,
            SqlType::TimestampLtz(_) => Reader::Time,
            other => {
                let path = format!("value.{}", field.name);
                Reader::Json(Codec::new(path, other, true, TimestampStandard::Sql).into())
            }
        };
        Ok(Self {
            clock: Clock::Millis,
            readers: offered.iter().zip(&used).map(reader).collect(),
            requested: keys.iter().map(find).collect::<Result<_>>()?,
            entries: BatchBuilder::new(offered, &used),
            entry_of_row: Vec::new(),
            open_bytes: 0,
        })
    }

    #[inline]
    pub fn wants(&self, key: usize) -> bool {
        !matches!(self.readers[key], Reader::Unwanted)
    }

    /// Reads the value of the envelope's `member` as `key`, or passes over it if no one wants it.
    #[inline]
    pub fn read(
        &mut self,
        key: usize,
        member: &str,
        scanner: &mut Scanner<'_>,
        context: &mut JsonContext,
    ) -> Outcome {
        if !self.wants(key) {
            return scanner.skip_value(&mut context.scratch);
        }
        let (entry, start) = (self.entries.rows.len(), scanner.mark());
        let column = &mut self.entries.rows.fields()[key];
        column.truncate(entry);
        match &mut self.readers[key] {
            Reader::Json(codec) => codec.read(scanner, column, context)?,
            _ => read_time(self.clock, member, scanner, column, context)?,
        }
        self.open_bytes += scanner.since(start).len();
        Ok(())
    }

    /// What it takes to give the open entry to so many rows.
    pub fn repeated_bytes(&self, rows: usize) -> usize {
        self.open_bytes.saturating_mul(rows.saturating_sub(1))
    }

    /// Ends an event. With no `rows`, what was read from it is dropped.
    #[inline]
    pub fn close(&mut self, rows: usize) {
        if self.requested.is_empty() {
            return;
        }
        self.open_bytes = 0;
        let entries = &mut self.entries.rows;
        let entry = entries.len();
        if rows == 0 {
            return entries.truncate(entry);
        }
        let absent = entries.fields().iter_mut().filter(|column| column.len() == entry);
        absent.for_each(ColumnBuilder::push_null);
        entries.close();
        self.entry_of_row.extend(std::iter::repeat_n(entry as u32, rows));
    }

    /// Drops the open entry, and those of all but the first `rows`.
    pub fn truncate(&mut self, rows: usize) {
        self.open_bytes = 0;
        self.entry_of_row.truncate(rows);
        self.entries.rows.truncate(self.entry_of_row.last().map_or(0, |&entry| entry as usize + 1));
    }

    pub fn finish(&mut self) -> Vec<ArrayRef> {
        if self.requested.is_empty() {
            return Vec::new();
        }
        let entries = self.entries.finish();
        let rows = UInt32Array::from_iter_values(self.entry_of_row.drain(..));
        self.requested.iter().map(|key| gather(&entries[*key], &rows)).collect()
    }
}

impl Clock {
    fn nanos(self, text: &str) -> Option<i128> {
        let number = || text.parse::<i64>().ok().map(i128::from);
        match self {
            Self::Millis => Some(number()? * NANOS_PER_MILLI),
            Self::Seconds => Some(number()? * NANOS_PER_SECOND),
            Self::Text => [TimestampStandard::Sql, TimestampStandard::Iso8601]
                .into_iter()
                .find_map(|standard| parse::timestamp(text.as_bytes(), standard))
                .map(|nanos| nanos - nanos.rem_euclid(NANOS_PER_MILLI)),
        }
    }
}

fn read_time(
    clock: Clock,
    member: &str,
    scanner: &mut Scanner<'_>,
    column: &mut ColumnBuilder,
    context: &mut JsonContext,
) -> Outcome {
    let first = scanner.peek();
    let start = scanner.mark();
    let nanos = match first {
        Some(b'n') => return scanner.word("null").map(|_| column.push_null()),
        Some(b'{' | b'[') => None,
        _ => clock.nanos(scanner.scalar(&mut context.scratch)?.1.trim()),
    };
    let years =
        i128::from(*DAYS.start()) * NANOS_PER_DAY..i128::from(DAYS.end() + 1) * NANOS_PER_DAY;
    match nanos.filter(|nanos| years.contains(nanos)) {
        Some(nanos) => column.push_wide(nanos),
        None => {
            scanner.rewind(start);
            let wanted = match clock {
                Clock::Millis => "a time in milliseconds since 1970",
                Clock::Seconds => "a time in seconds since 1970",
                Clock::Text => "a date and time",
            };
            refuse(member, wanted, scanner, context)?;
            column.push_null();
        }
    }
    Ok(())
}
