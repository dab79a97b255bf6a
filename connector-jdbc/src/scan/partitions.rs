//! Divides a scan as Flink does.

use std::collections::HashSet;
use std::fmt;

use mqflow_connector_api::{Discovery, Options, Result, Split, SplitFinder};
use serde::{Deserialize, Serialize};

use crate::options::{LOWER_BOUND, PARTITION_COLUMN, PARTITION_COUNT, UPPER_BOUND, all_or_none};

/// How far a partition has been read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    pub between: Option<(i64, i64)>,
    pub is_begun: bool,
    pub is_done: bool,
    /// The columns by which it is read, and their values in the last row.
    pub order: Vec<String>,
    pub after: Vec<String>,
}

pub fn describe_split(split: &Split) -> Result<String> {
    let Position { is_begun, is_done, order, after, .. } = split.position.get()?;
    let progress = match (is_done, is_begun) {
        (true, _) => "read to the end".into(),
        _ if !after.is_empty() => {
            format!("read up to ({}) = ({})", order.join(", "), after.join(", "))
        }
        (_, true) => "begun, with no key to resume by".into(),
        (_, false) => "not begun".into(),
    };
    Ok(format!("rows {}: {progress}", split.id))
}

pub enum Partitions {
    Whole,
    By { column: String, count: i64, lower: i64, upper: i64 },
}

impl Partitions {
    pub fn of(options: &Options) -> Result<Self> {
        all_or_none(options, &[PARTITION_COLUMN, PARTITION_COUNT, LOWER_BOUND, UPPER_BOUND])?;
        let Some(column) = options.get(PARTITION_COLUMN) else { return Ok(Self::Whole) };
        let (lower, upper) = (options.number(LOWER_BOUND)?, options.number(UPPER_BOUND)?);
        if lower > upper {
            return Err(options.invalid(LOWER_BOUND, format_args!("is above '{UPPER_BOUND}'")));
        }
        let count = options.number(PARTITION_COUNT)?;
        Ok(Self::By { column: column.trim().into(), count, lower, upper })
    }

    /// The first ones have one value more, where the values do not divide evenly.
    pub fn ranges(&self) -> Vec<Option<(i64, i64)>> {
        let Self::By { count, lower, upper, .. } = *self else { return vec![None] };
        let values = i128::from(upper) - i128::from(lower) + 1;
        let count = values.min(count.into());
        let start =
            |index: i128| i128::from(lower) + index * (values / count) + index.min(values % count);
        (0..count).map(|index| Some((start(index) as i64, (start(index + 1) - 1) as i64))).collect()
    }
}

/// Ends a source's identity, since saved positions fit only the same partitions.
impl fmt::Display for Partitions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::By { column, count, lower, upper } = self else { return Ok(()) };
        write!(f, ", {column} from {lower} to {upper} in {count} partitions")
    }
}

impl SplitFinder for Partitions {
    fn find(&mut self, discovery: &Discovery) -> Result<Vec<Split>> {
        let known: HashSet<&str> = discovery.known.iter().map(|split| split.id.as_str()).collect();
        let named = self.ranges().into_iter().map(|between| match between {
            Some((lower, upper)) => (format!("{lower} to {upper}"), between),
            None => ("all".into(), between),
        });
        named
            .filter(|(id, _)| !known.contains(id.as_str()))
            .map(|(id, between)| Split::new(id, &Position { between, ..Position::default() }))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranges(count: i64, lower: i64, upper: i64) -> Vec<(i64, i64)> {
        let partitions = Partitions::By { column: "id".into(), count, lower, upper };
        partitions.ranges().into_iter().flatten().collect()
    }

    #[test]
    fn partitions_cover_each_value_once() {
        assert_eq!(ranges(3, -5, 5), [(-5, -2), (-1, 2), (3, 5)]);
        assert_eq!(ranges(9, 1, 2), [(1, 1), (2, 2)]);
        assert_eq!(ranges(2, i64::MIN, i64::MAX), [(i64::MIN, -1), (0, i64::MAX)]);
    }
}
