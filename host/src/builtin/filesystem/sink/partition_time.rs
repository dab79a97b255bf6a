//! The time that a partition's values stand for.

use mqflow_connector_api::{Result, Table};
use mqflow_expr::functions::time::pattern::{Dialect, Pattern};
use mqflow_types::SessionZone;

use super::options::{FORMATTER, PATTERN, TIME_ZONE};
use crate::builtin::filesystem::partition_names::pairs;

/// The form with a `T` is that of a `TIMESTAMP` column's folder.
const DEFAULT_FORMATTER: &str = "u-M-d[ H:m:s]['T'H:m[:s]][.SSSSSSSSS][.SSSSSS][.SSS][.SS][.S]";

pub struct PartitionTime {
    template: Vec<Piece>,
    formatter: Pattern,
    zone: SessionZone,
}

enum Piece {
    Text(String),
    /// Of the partition column at this place.
    Value(usize),
}

impl PartitionTime {
    pub fn of(table: &Table) -> Result<Self> {
        let options = &table.options;
        let formatter = options.get(FORMATTER).unwrap_or(DEFAULT_FORMATTER);
        Ok(Self {
            template: template(table)?,
            formatter: Pattern::for_reading(formatter, Dialect::Modern)
                .map_err(|cause| options.invalid(FORMATTER, format_args!("is wrong: {cause}")))?,
            zone: SessionZone::parse(options.text(TIME_ZONE)?.trim()).ok_or_else(|| {
                options.invalid(TIME_ZONE, "must be a zone such as 'Asia/Shanghai' or 'GMT+08:00'")
            })?,
        })
    }

    /// In milliseconds since 1970, or why the partition at `path` has none.
    pub fn read(&self, path: &str) -> Result<i64, String> {
        let values = Vec::from_iter(pairs(path).map(|(_, value)| value));
        let text = String::from_iter(self.template.iter().map(|piece| match piece {
            Piece::Text(text) => text.as_str(),
            Piece::Value(place) => values.get(*place).map_or("", String::as_str),
        }));
        let reading = self.formatter.read_strictly(&text).ok_or_else(|| {
            format!("its partition's time, '{text}', is no time; see '{PATTERN}' and '{FORMATTER}'")
        })?;
        Ok(self.zone.to_instant(reading).div_euclid(1_000_000) as i64)
    }
}

fn template(table: &Table) -> Result<Vec<Piece>> {
    let Some(pattern) = table.options.get(PATTERN) else { return Ok(vec![Piece::Value(0)]) };
    let mut parts = pattern.split('$');
    let mut pieces = vec![Piece::Text(parts.next().unwrap_or_default().into())];
    for part in parts {
        let named = table.partitioned_by.iter().enumerate().filter(|(_, it)| part.starts_with(*it));
        let (place, column) = named.max_by_key(|(_, column)| column.len()).ok_or_else(|| {
            let cause = format!("has `${part}`, which starts with no partition column");
            let columns = table.partitioned_by.join(", ");
            table.options.invalid(PATTERN, cause).with_help(format_args!("they are {columns}"))
        })?;
        pieces.extend([Piece::Value(place), Piece::Text(part[column.len()..].into())]);
    }
    Ok(pieces)
}

#[cfg(test)]
mod tests {
    use mqflow_connector_api::Options;

    use super::*;

    fn hours(options: &[(&str, &str)], path: &str) -> Option<i64> {
        let mut table = Table::default();
        table.partitioned_by = vec!["d".into(), "dh".into()];
        table.options =
            Options::new(options.iter().copied()).with_defaults(&super::super::options());
        PartitionTime::of(&table).unwrap().read(path).ok().map(|time| time / 3_600_000)
    }

    #[test]
    fn the_time_is_in_the_first_column_or_follows_the_pattern() {
        assert_eq!(hours(&[], "d=1970-1-2/dh=5/"), Some(24));
        assert_eq!(hours(&[], "d=1970-01-02 3%3A00%3A00.5/dh=5/"), Some(27));
        assert_eq!(hours(&[], "d=1970-01-02T04%3A00/dh=5/"), Some(28));
        assert_eq!(hours(&[(PATTERN, "$d $dh:00:00")], "d=1970-01-02/dh=05/"), Some(29));
        let compact = [(PATTERN, "$d$dh"), (FORMATTER, "yyyyMMddHH")];
        assert_eq!(hours(&compact, "d=19700102/dh=06/"), Some(30));
        assert_eq!(hours(&[(TIME_ZONE, "GMT+08:00")], "d=1970-01-02/dh=5/"), Some(16));
        assert_eq!(hours(&[], "d=__DEFAULT_PARTITION__/dh=5/"), None);
    }
}
