//! The table as the database has it. `SHOW` tells of it to any account with a right to it.

use mqflow_connector_api::DataType;
use mysql_async::Row;

use super::connection::{Connection, Purpose};
use super::types::Kind;
use super::{list, quoted};
use crate::database::Outcome;
use crate::target::Target;

const TEXT_SLOT: &str = "CONVERT(? USING utf8mb4)";

#[derive(Clone)]
pub struct RealColumn {
    pub name: String,
    pub spelling: String,
    pub kind: Kind,
    pub collation: Option<String>,
    pub is_nullable: bool,
    /// Whether an insert must give it a value.
    pub is_needed: bool,
}

/// A declared column, with the real one of its name.
#[derive(Clone)]
pub struct Column {
    pub real: RealColumn,
    pub declared: DataType,
}

pub struct RealTable {
    /// Quoted.
    pub name: String,
    pub all: Vec<RealColumn>,
    /// In the script's order.
    pub columns: Vec<Column>,
}

impl RealTable {
    /// Fails if a declared column is missing or does not fit.
    pub async fn read(
        connection: &mut Connection,
        target: &Target,
        purpose: Purpose,
    ) -> Outcome<Self> {
        let name = Vec::from_iter(target.name.iter().map(|part| quoted(&part.text))).join(".");
        let rows: Vec<Row> = connection.rows(&format!("SHOW FULL COLUMNS FROM {name}")).await?;
        let all = rows.iter().map(|row| {
            let spelling = text(row, "Type").unwrap_or_default();
            let is_nullable = text(row, "Null").as_deref() != Some("NO");
            // An ENUM takes its first value, and `Extra` tells of a generated one.
            let has_default = text(row, "Default").is_some()
                || spelling.starts_with("enum")
                || text(row, "Extra").is_some_and(|it| !it.is_empty());
            RealColumn {
                name: text(row, "Field").unwrap_or_default(),
                kind: Kind::of(&spelling),
                spelling,
                collation: text(row, "Collation").filter(|it| !it.is_empty() && it != "binary"),
                is_nullable,
                is_needed: !is_nullable && !has_default,
            }
        });
        let mut table = Self { name, all: all.collect(), columns: Vec::new() };
        for column in &target.columns {
            let real = table.find(&column.name, target)?.clone();
            let fits = match purpose {
                Purpose::Reading => real.kind.gives(&column.data_type),
                Purpose::Writing => real.kind.takes(&column.data_type),
            };
            if !fits {
                return Err(target
                    .unfit_column(column, &real.spelling, real.kind.fitting())
                    .into());
            }
            table.columns.push(Column { real, declared: column.data_type.clone() });
        }
        Ok(table)
    }

    /// Names of columns match in any case.
    pub fn find(&self, name: &str, target: &Target) -> Outcome<&RealColumn> {
        let found = self.all.iter().find(|it| it.name.to_lowercase() == name.to_lowercase());
        let names = || Vec::from_iter(self.all.iter().map(|it| it.name.as_str()));
        Ok(found.ok_or_else(|| target.missing_column(name, &names()))?)
    }

    /// The declared columns, each after `prefix`.
    pub fn column_list(&self, prefix: &str) -> String {
        list(self.columns.iter().map(|it| format!("{prefix}{}", quoted(&it.real.name))))
    }

    /// The columns of each, the primary key's first. A part that is an expression is `None`.
    pub async fn unique_indexes(
        &self,
        connection: &mut Connection,
    ) -> Outcome<Vec<Vec<Option<&RealColumn>>>> {
        let mut rows: Vec<Row> = connection.rows(&format!("SHOW INDEX FROM {}", self.name)).await?;
        rows.retain(|row| text(row, "Non_unique").as_deref() == Some("0"));
        let part = |row: &Row| {
            let name = text(row, "Column_name")?;
            self.all.iter().find(|column| column.name == name)
        };
        let indexes = rows.chunk_by(|one, next| text(one, "Key_name") == text(next, "Key_name"));
        Ok(indexes.map(|rows| rows.iter().map(part).collect()).collect())
    }
}

fn text(row: &Row, column: &str) -> Option<String> {
    row.get_opt(column)?.ok()
}

impl Column {
    /// The placeholder for a value that is compared with the column. Its cast keeps the server from
    /// comparing exact numbers as doubles, and lets it use an index.
    pub fn key_slot(&self) -> String {
        self.real.slot(&self.declared)
    }

    /// The placeholder for a value that is stored. If MySQL prepares a statement again while that
    /// is NULL, it takes later text for bytes, which only a column in UTF-8 stores rightly.
    pub fn write_slot(&self) -> &'static str {
        let is_text = matches!(self.real.kind, Kind::Text | Kind::Choice | Kind::Other);
        let is_utf8 = self.real.collation.as_ref().is_some_and(|it| it.starts_with("utf8mb4"));
        if is_text && !is_utf8 && self.declared != DataType::Bytes { TEXT_SLOT } else { "?" }
    }
}

impl RealColumn {
    pub fn slot(&self, given: &DataType) -> String {
        let cast = |name: &str| format!("CAST(? AS {name})");
        let is_whole = matches!(
            given,
            DataType::Boolean
                | DataType::TinyInt
                | DataType::SmallInt
                | DataType::Int
                | DataType::BigInt
        );
        match (self.kind, given) {
            (Kind::Text | Kind::Choice | Kind::Other, _) => "?".into(),
            // The client sends all bytes as text, and a scan keeps its key as text.
            (Kind::Binary, _) => "UNHEX(?)".into(),
            (Kind::Date, _) => cast("DATE"),
            // MySQL would read a bare parameter as a date, which makes `12:00:00` midnight.
            (Kind::Time, _) => format!("CAST({TEXT_SLOT} AS TIME(6))"),
            (Kind::DateTime | Kind::Timestamp, _) => cast("DATETIME(6)"),
            (Kind::Float { .. } | Kind::Double, _) => "(? + 0E0)".into(),
            (Kind::Year, DataType::Date) | (Kind::Bit { .. }, DataType::Bytes) => cast("UNSIGNED"),
            _ if is_whole => cast("SIGNED"),
            (_, DataType::Decimal { scale, .. }) => {
                cast(&format!("DECIMAL(65, {})", scale.min(&30)))
            }
            _ => cast("DECIMAL(65, 30)"),
        }
    }
}
