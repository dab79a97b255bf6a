//! Sorts a batch's rows into the folders of their partitions.

use std::collections::HashMap;

use mqflow_connector_api::{Batch, DataType, Error, Result, Table, TableColumn};

use super::options::LONGEST_EXTENSION;
use crate::builtin::filesystem::partition_names::{DEFAULT_NAME, escape};

/// As in most file systems. On S3 too, or the folder could not be downloaded.
pub const LONGEST_NAME: usize = 255;
const LONGEST_KEY: usize = 1024;
const LONGEST_PATH: usize = 4095;

pub struct Folders {
    /// Their values are a batch's metadata, as text.
    columns: Vec<TableColumn>,
    default_name: String,
    /// The bytes that all of a partition's folders may take.
    room: usize,
}

impl Folders {
    pub fn of(table: &Table, root: &str) -> Result<Self> {
        let columns = table.partition_columns().into_iter().map(|at| table.columns[at].clone());
        let columns = Vec::from_iter(columns);
        if let Some(TableColumn { name, sql_type, .. }) = columns.iter().find(|it| !has_name(it)) {
            let cause =
                format!("the partition column `{name}` is {sql_type}, which names no folder");
            return Err(Error::configuration(cause)
                .with_help("declare it as STRING, and fill it with CAST or DATE_FORMAT"));
        }
        let default_name = table.options.text(DEFAULT_NAME)?.to_owned();
        if default_name.is_empty() {
            return Err(Error::option(DEFAULT_NAME, "is empty"));
        }
        let longest = if mqflow_objects::is_url(root) { LONGEST_KEY } else { LONGEST_PATH };
        let room = longest.saturating_sub(root.len() + LONGEST_NAME + LONGEST_EXTENSION);
        Ok(Self { columns, default_name, room })
    }

    /// The rows of each partition, in their order.
    pub fn group(&self, batch: &Batch) -> Vec<Vec<u32>> {
        let (columns, rows) = (batch.metadata(), 0..batch.len() as u32);
        if self.columns.is_empty() {
            return vec![rows.collect()];
        }
        let mut groups: Vec<Vec<u32>> = Vec::new();
        let mut numbers: HashMap<Vec<u8>, usize> = HashMap::new();
        let (mut key, mut last_key, mut number) = (Vec::new(), Vec::new(), 0);
        for row in rows {
            key.clear();
            for column in columns {
                key.extend_from_slice(column.get(row as usize).unwrap_or_default());
                // No text holds this byte.
                key.push(0xFF);
            }
            if key != last_key {
                number = numbers.get(&key).copied().unwrap_or(groups.len());
                if number == groups.len() {
                    numbers.insert(key.clone(), number);
                    groups.push(Vec::new());
                }
                std::mem::swap(&mut key, &mut last_key);
            }
            groups[number].push(row);
        }
        groups
    }

    /// The path of a row's partition, with a `/` after each folder, or why it can have none.
    pub fn path(&self, batch: &Batch, row: u32) -> Result<String, String> {
        let mut path = String::new();
        for (column, value) in self.values(batch, row) {
            let name = format!("{}={}", escape(column), escape(&value));
            if name.len() > LONGEST_NAME {
                return Err(format!(
                    "its `{column}` makes a folder's name of {} bytes, and the most is {LONGEST_NAME}",
                    name.len()
                ));
            }
            path += &(name + "/");
        }
        if path.len() > self.room {
            let (length, room) = (path.len(), self.room);
            return Err(format!("its folders' names take {length} bytes, and the most is {room}"));
        }
        Ok(path)
    }

    /// Each partition column's name and value.
    pub fn values(&self, batch: &Batch, row: u32) -> impl Iterator<Item = (&str, String)> {
        self.columns.iter().zip(batch.metadata()).map(move |(column, values)| {
            let value = match (values.text(row as usize), &column.data_type) {
                (None | Some(""), _) => self.default_name.clone(),
                (Some(text), DataType::Boolean) => text.to_lowercase(),
                (Some(text), DataType::Timestamp(_)) => as_local_date_time(text),
                (Some(text), _) => text.to_owned(),
            };
            (column.name.as_str(), value)
        })
    }
}

fn has_name(column: &TableColumn) -> bool {
    use DataType::*;
    let is_number = matches!(
        column.data_type,
        TinyInt | SmallInt | Int | BigInt | Float | Double | Decimal { .. }
    );
    is_number || matches!(column.data_type, String | Boolean | Date | Timestamp(_))
}

/// From the text of a cast to that of Java, which leaves out zeros at the end, a group at a time.
fn as_local_date_time(text: &str) -> String {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let (whole, fraction) = (whole.replace(' ', "T"), fraction.trim_end_matches('0'));
    match fraction.len().next_multiple_of(3) {
        0 => whole.strip_suffix(":00").unwrap_or(&whole).to_owned(),
        digits => format!("{whole}.{fraction:0<digits$}"),
    }
}
