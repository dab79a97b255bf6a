//! The columns and fields that hold a time, as the decoded rows show them.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type};
use mqflow_formats::Decoded;
use mqflow_formats::parse::{self, TimestampStandard};
use mqflow_types::{Field, RowKind, SqlType};

use super::names::{quoted, words};

/// The years 2001 to 2100.
const LIKELY_MILLIS: std::ops::Range<i64> = 1_000_000_000_000..4_102_444_800_000;

/// The earlier one makes the better event time.
const TIME_WORDS: [&str; 12] = [
    "event",
    "ts",
    "timestamp",
    "time",
    "datetime",
    "updated",
    "modified",
    "created",
    "at",
    "date",
    "epoch",
    "seconds",
];

pub struct Candidate {
    /// As SQL.
    pub path: String,
    /// What makes a time of it that can have a watermark. `None` if it is one.
    pub expression: Option<String>,
    /// A number is a time only by its name and size.
    pub is_number: bool,
    pub rank: Option<usize>,
    pub has_nulls: bool,
    /// How far a row is behind an earlier one of its partition or file, at most.
    pub disorder_seconds: i64,
}

#[derive(Default)]
pub struct Times {
    /// `None` before the first row.
    pub candidates: Option<Vec<Candidate>>,
}

struct Rows<'a> {
    kinds: &'a [RowKind],
    origins: &'a [&'a str],
}

impl Times {
    /// Keeps the candidates that these rows bear out. `origins` has each row's partition or file.
    pub fn add(&mut self, fields: &[Field], decoded: &Decoded, origins: &[&str]) {
        if origins.is_empty() {
            return;
        }
        let mut found = Vec::new();
        find(fields, &decoded.columns, None, &Rows { kinds: &decoded.kinds, origins }, &mut found);
        if let Some(earlier) = &self.candidates {
            found.retain_mut(|new| {
                let is_same =
                    |it: &&Candidate| it.path == new.path && it.expression == new.expression;
                let Some(old) = earlier.iter().find(is_same) else { return false };
                new.has_nulls |= old.has_nulls;
                new.disorder_seconds = new.disorder_seconds.max(old.disorder_seconds);
                true
            });
        }
        self.candidates = Some(found);
    }
}

fn find(
    fields: &[Field],
    columns: &[ArrayRef],
    parent: Option<&str>,
    rows: &Rows<'_>,
    found: &mut Vec<Candidate>,
) {
    for (field, column) in fields.iter().zip(columns) {
        let name = quoted(&field.name);
        let path = parent.map_or(name.clone(), |parent| format!("{parent}.{name}"));
        if let (SqlType::Row(fields), 0) = (&field.sql_type, column.null_count()) {
            find(fields, column.as_struct().columns(), Some(&path), rows, found);
        }
        let Some((expression, millis)) = times(&field.sql_type, column, &path) else { continue };
        let words = words(&field.name);
        let is_number = matches!(field.sql_type, SqlType::BigInt | SqlType::Double);
        let is_id = is_number && words.last().is_some_and(|last| last == "id");
        if column.null_count() < column.len() && !is_id {
            found.push(Candidate {
                expression: Some(expression).filter(|it| *it != path || parent.is_some()),
                rank: TIME_WORDS.iter().position(|it| words.iter().any(|word| word == it)),
                has_nulls: column.null_count() > 0,
                disorder_seconds: (disorder(&millis, rows) + 999) / 1000,
                is_number,
                path,
            });
        }
    }
}

/// The SQL for a column's time to the millisecond, and its values.
fn times(sql_type: &SqlType, column: &ArrayRef, path: &str) -> Option<(String, Vec<Option<i64>>)> {
    let timestamps = || {
        let nanos = column.as_primitive::<Decimal128Type>().iter();
        nanos.map(|it| it.map(|nanos| (nanos / 1_000_000) as i64)).collect()
    };
    let likely = |expression: String, millis: Vec<Option<i64>>| {
        millis.iter().flatten().all(|it| LIKELY_MILLIS.contains(it)).then_some((expression, millis))
    };
    match sql_type {
        SqlType::Timestamp(..=3) | SqlType::TimestampLtz(..=3) => Some((path.into(), timestamps())),
        SqlType::Timestamp(_) => Some((format!("CAST({path} AS TIMESTAMP(3))"), timestamps())),
        SqlType::TimestampLtz(_) => {
            Some((format!("CAST({path} AS TIMESTAMP_LTZ(3))"), timestamps()))
        }
        SqlType::BigInt => {
            let units = [(", 0", 1000, 1), (", 3", 1, 1), (" / 1000, 3", 1, 1000)];
            units.into_iter().chain([(" / 1000000, 3", 1, 1_000_000)]).find_map(
                |(rest, up, down)| {
                    let numbers = column.as_primitive::<Int64Type>().iter();
                    let millis = numbers.map(|it| it.map(|it| it.saturating_mul(up) / down));
                    likely(format!("TO_TIMESTAMP_LTZ({path}{rest})"), millis.collect())
                },
            )
        }
        SqlType::Double => {
            let seconds = column.as_primitive::<Float64Type>().iter();
            let millis = seconds.map(|it| it.map(|seconds| (seconds * 1000.0) as i64));
            likely(format!("TO_TIMESTAMP_LTZ(CAST({path} * 1000 AS BIGINT), 3)"), millis.collect())
        }
        text if text.is_text() => iso_times(&Vec::from_iter(column.as_string::<i32>()), path)
            .and_then(|(expression, millis)| likely(expression, millis)),
        _ => None,
    }
}

/// For the formats that do not read ISO-8601 themselves.
fn iso_times(texts: &[Option<&str>], path: &str) -> Option<(String, Vec<Option<i64>>)> {
    let shortest = texts.iter().flatten().map(|text| text.len()).min()?;
    let is_utc = texts.iter().flatten().all(|text| text.ends_with('Z'));
    let millis = |text: &str| {
        let bytes = text.as_bytes();
        let read = if is_utc { parse::instant } else { parse::timestamp };
        parse::date(bytes.get(..10)?)
            .filter(|_| matches!(bytes.get(10..17), Some([b'T', .., b':'])))?;
        Some((read(bytes, TimestampStandard::Iso8601)? / 1_000_000) as i64)
    };
    let millis = texts.iter().map(|it| it.map_or(Some(None), |text| millis(text).map(Some)));
    let (length, fraction) = if shortest > 23 { (23, ".SSS") } else { (19, "") };
    let expression = match is_utc {
        true => format!(
            "TO_TIMESTAMP_LTZ(SUBSTRING({path}, 1, {length}), \
             'yyyy-MM-dd''T''HH:mm:ss{fraction}', 'UTC')"
        ),
        false => format!("CAST(REPLACE({path}, 'T', ' ') AS TIMESTAMP(3))"),
    };
    Some((expression, millis.collect::<Option<_>>()?))
}

fn disorder(millis: &[Option<i64>], rows: &Rows<'_>) -> i64 {
    let mut latest = HashMap::new();
    let behind = millis.iter().zip(rows.origins).enumerate().filter_map(|(row, (time, origin))| {
        // The old row of a change has its old time.
        let time = time.filter(|_| rows.kinds.get(row).is_none_or(|it| it.is_addition()))?;
        let latest = latest.entry(origin).or_insert(time);
        *latest = time.max(*latest);
        Some(*latest - time)
    });
    behind.max().unwrap_or(0)
}
