//! The columns whose values are in the names of a file's folders. They reach the host as each
//! message's key, which is a row.

use chrono::{NaiveDate, NaiveDateTime};
use mqflow_connector_api::{DataType, Error, Payload, Result, Row, Table, TableColumn, Value};

use crate::builtin::filesystem::partition_names::{DEFAULT_NAME, escape, pairs};

type Parse = fn(&str) -> Option<Value<'static>>;

pub struct Partitions {
    columns: Vec<(TableColumn, Parse)>,
    default_name: String,
}

impl Partitions {
    pub fn of(table: &Table) -> Result<Self> {
        let columns = table.partition_columns().into_iter().map(|index| {
            let column = &table.columns[index];
            let parse = parser(&column.data_type).ok_or_else(|| {
                let TableColumn { name, sql_type, .. } = column;
                Error::configuration(format_args!(
                    "column `{name}` is a {sql_type}, which cannot be read from a folder's name"
                ))
                .with_help("declare it as STRING, and cast it in the query")
            })?;
            Ok((column.clone(), parse))
        });
        let default_name = table.options.text(DEFAULT_NAME)?.into();
        Ok(Self { columns: columns.collect::<Result<_>>()?, default_name })
    }

    pub fn payload(table: &Table) -> Result<Option<Payload>> {
        if Self::of(table)?.columns.is_empty() {
            return Ok(None);
        }
        let mut payload = Payload::rows(table)?;
        payload.columns = table.partition_columns();
        Ok(Some(payload))
    }

    /// Whether `name` is that of a partition's folder with `depth` folders above it.
    pub fn is_folder(&self, depth: usize, name: &str) -> bool {
        self.columns.get(depth).is_some_and(|(column, _)| value_in(name, column).is_some())
    }

    /// `name` is the part of the file's `id` after the table's path.
    pub fn key_of(&self, id: &str, name: &str) -> Result<Option<Vec<u8>>> {
        if self.columns.is_empty() {
            return Ok(None);
        }
        let mut folders = name.rsplit_once('/').into_iter().flat_map(|(above, _)| above.split('/'));
        let mut row = Row::default();
        for (column, parse) in &self.columns {
            let TableColumn { name, sql_type, .. } = column;
            let Some(folder) = folders.next() else {
                return Err(self.misfit(id, &format!("it is in no folder for `{name}`")));
            };
            let value = match value_in(folder, column) {
                None => Err(format!("is not named `{}=…`", escape(name))),
                Some(text) if text != self.default_name => {
                    parse(&text).ok_or_else(|| format!("does not name a {sql_type}"))
                }
                Some(_) if column.is_nullable => Ok(Value::Null),
                Some(_) => Err(format!("stands for NULL, but `{name}` is NOT NULL")),
            };
            let misfit = |cause| self.misfit(id, &format!("its folder `{folder}` {cause}"));
            row.values.push(value.map_err(misfit)?);
        }
        let mut key = Vec::new();
        row.write(&mut key);
        Ok(Some(key))
    }

    fn misfit(&self, id: &str, cause: &str) -> Error {
        let layout = self.columns.iter().map(|(column, _)| format!("{}=…/", escape(&column.name)));
        Error::fatal(format_args!("{id} does not fit PARTITIONED BY: {cause}")).with_help(
            format_args!(
                "the table's files are under {}; move it there or away, or correct the table",
                String::from_iter(layout)
            ),
        )
    }
}

fn value_in(folder: &str, column: &TableColumn) -> Option<String> {
    pairs(folder).next().filter(|(name, _)| *name == column.name).map(|(_, value)| value)
}

/// Flink's types and rules, by which any word but `true` is false.
fn parser(data_type: &DataType) -> Option<Parse> {
    fn integer<T: std::str::FromStr + Into<i64>>(text: &str) -> Option<Value<'static>> {
        text.parse::<T>().ok().map(|number| Value::Integer(number.into()))
    }
    Some(match data_type {
        DataType::String => |text| Some(text.to_owned().into()),
        DataType::Boolean => |text| Some(text.eq_ignore_ascii_case("true").into()),
        DataType::TinyInt => integer::<i8>,
        DataType::SmallInt => integer::<i16>,
        DataType::Int => integer::<i32>,
        DataType::BigInt => integer::<i64>,
        DataType::Float => |text| text.parse::<f32>().ok().map(Value::from),
        DataType::Double => |text| text.parse::<f64>().ok().map(Value::from),
        DataType::Date => date,
        DataType::Timestamp(_) => timestamp,
        _ => return None,
    })
}

/// Flink reads `2024-01-31`, but writes the number of days since 1970.
fn date(text: &str) -> Option<Value<'static>> {
    // Up to the year 2243, so that `20240131` is refused, and not taken for days.
    let days = text.parse().ok().filter(|days| (-99_999..=99_999).contains(days));
    days.or_else(|| Some(text.parse::<NaiveDate>().ok()?.to_epoch_days())).map(Value::Date)
}

/// Flink leaves out seconds that are zero. Hive and Spark put a blank for the `T`.
fn timestamp(text: &str) -> Option<Value<'static>> {
    let text = text.replacen(' ', "T", 1);
    let read = |form| NaiveDateTime::parse_from_str(&text, form).ok();
    let time = read("%Y-%m-%dT%H:%M:%S%.f").or_else(|| read("%Y-%m-%dT%H:%M"))?.and_utc();
    let nanos = i128::from(time.timestamp()) * 1_000_000_000;
    Some(Value::Timestamp(nanos + i128::from(time.timestamp_subsec_nanos())))
}

#[cfg(test)]
mod tests {
    use mqflow_types::text::{Fraction, write_timestamp};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_and_time_come_back_from_their_folders(
            text in "\\PC{0,12}|[/=%.\n]{1,4}",
            nanos in -62_000_000_000_000_000_000_i128..253_000_000_000_000_000_000,
        ) {
            let column = |name, data_type| (TableColumn::new(name, ""), parser(&data_type).unwrap());
            let columns = vec![column("a/b", DataType::String), column("t", DataType::Timestamp(9))];
            let mut time = Vec::new();
            write_timestamp(&mut time, nanos, b'T', Fraction::Trimmed);
            let time = escape(str::from_utf8(&time).unwrap());
            let name = format!("a%2Fb={}/t={time}/part", escape(&text));
            let partitions = Partitions { columns, default_name: "\0".into() };
            let key = partitions.key_of("", &name).unwrap().unwrap();
            prop_assert_eq!(Row::read(&key).unwrap().values, [text.into(), Value::Timestamp(nanos)]);
        }
    }
}
