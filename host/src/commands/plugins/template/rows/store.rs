//! The system behind the connector. Put a client for your own in its place.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use mqflow_connector_api::{DataType, Error, Result, Table, TableColumn, Value};
use serde_json::Value as Json;

/// Its file's name is twice as long.
pub const MAX_KEY_BYTES: usize = 120;

pub struct Store {
    pub path: String,
    pub columns: Vec<TableColumn>,
    /// The index of the primary key's column.
    pub key: usize,
}

impl Store {
    /// Checks the table, and touches no file.
    pub fn new(table: &Table) -> Result<Self> {
        use DataType::{BigInt, Boolean, Int, String};
        for TableColumn { name, data_type, .. } in &table.columns {
            if !matches!(data_type, Boolean | Int | BigInt | String) {
                return Err(Error::configuration(format!("column `{name}` is a {data_type}"))
                    .with_help("use BOOLEAN, INT, BIGINT or STRING"));
            }
        }
        let [key] = table.upsert_key()?[..] else {
            return Err(Error::configuration("the PRIMARY KEY must be one column"));
        };
        Ok(Self { path: table.options.text("path")?.into(), columns: table.columns.clone(), key })
    }

    /// In hexadecimal, so that no key can name a file elsewhere. `None` if it is too long.
    pub fn name_of(key: &Value<'_>) -> Option<String> {
        let text = key.to_string();
        let digits: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
        (text.len() <= MAX_KEY_BYTES).then(|| format!("{digits}.json"))
    }

    pub fn create(&self) -> Result<()> {
        fs::create_dir_all(&self.path).map_err(|cause| self.failed(cause))
    }

    pub fn check(&self) -> Result<()> {
        fs::read_dir(&self.path).map(drop).map_err(|cause| self.failed(cause))
    }

    /// Those of all rows, in order.
    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(&self.path).map_err(|cause| self.failed(cause))? {
            names.extend(entry.map_err(|cause| self.failed(cause))?.file_name().into_string());
        }
        names.retain(|name| name.ends_with(".json"));
        names.sort();
        Ok(names)
    }

    /// A value for each column, or `None` if there is no such row.
    pub fn get(&self, name: &str) -> Result<Option<Vec<Value<'static>>>> {
        let bytes = match fs::read(self.file(name)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|cause| self.failed(cause))?,
        };
        let damaged = |cause: String| Error::fatal(cause).at(self.file(name).display());
        let object: serde_json::Map<_, _> =
            serde_json::from_slice(&bytes).map_err(|cause| damaged(cause.to_string()))?;
        // mqflow checks each value against its column's type.
        let value = |column: &TableColumn| match object.get(&column.name) {
            None | Some(Json::Null) => Ok(Value::Null),
            Some(Json::Bool(value)) => Ok(Value::Boolean(*value)),
            Some(Json::String(text)) => Ok(Value::from(text.clone())),
            Some(other) => other.as_i64().map(Value::Integer).ok_or_else(|| {
                damaged(format!("`{}` is no boolean, integer or text", column.name))
            }),
        };
        self.columns.iter().map(value).collect::<Result<_>>().map(Some)
    }

    /// Replaces the row at once, so that a crash leaves no half of one.
    pub fn put(&self, name: &str, json: &[u8]) -> Result<()> {
        let draft = self.file(name).with_extension("draft");
        File::create(&draft)
            .and_then(|mut file| file.write_all(json).and_then(|()| file.sync_data()))
            .and_then(|()| fs::rename(&draft, self.file(name)))
            .map_err(|cause| self.failed(cause))
    }

    /// After a restart a delete may come again, so a missing row is no error.
    pub fn remove(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.file(name)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(self.failed(cause)),
            _ => Ok(()),
        }
    }

    /// Returns once a crash can undo no `put` or `remove`.
    pub fn sync(&self) -> Result<()> {
        File::open(&self.path).and_then(|it| it.sync_all()).map_err(|cause| self.failed(cause))
    }

    fn file(&self, name: &str) -> PathBuf {
        Path::new(&self.path).join(name)
    }

    fn failed(&self, cause: io::Error) -> Error {
        Error::fatal(cause).at(&self.path)
    }
}
