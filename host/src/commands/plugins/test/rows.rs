//! Numbered rows, whose ids tell them from all others in a table.

use std::collections::BTreeMap;

use mqflow_connector_api::{Error, Result, Value};
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_types::{Field, SqlType};

use super::messages::Numbers;
use super::samples::{self, Values, shown};

/// More than any run writes.
const IDS: i64 = 100_000;
/// The digits of an id.
const ID_LENGTH: u32 = 10;

/// A table's rows by their numbers.
pub type Content = BTreeMap<u32, Values>;

#[derive(Clone, Default)]
pub struct Shape {
    pub fields: Vec<Field>,
    /// The primary key's columns in rising order, or else the first column. The first of them holds the id.
    pub key: Vec<usize>,
}

impl Shape {
    fn id_type(&self) -> Option<&SqlType> {
        Some(&self.fields.get(*self.key.first()?)?.sql_type)
    }

    fn has_text_id(&self) -> bool {
        matches!(self.id_type(), Some(SqlType::Varchar(ID_LENGTH..)))
    }

    pub fn check_id(&self) -> Outcome<()> {
        if self.has_text_id() || matches!(self.id_type(), Some(SqlType::Int | SqlType::BigInt)) {
            return Ok(());
        }
        Err(Failure::invalid("the test has no column in which to number its rows").with_help(
            "start --columns with an INT, BIGINT or STRING, which is in the PRIMARY KEY if there is one",
        ))
    }

    pub fn parse_key(&self, text: &str) -> Outcome<Value<'static>> {
        let key = if self.has_text_id() {
            Some(text.into())
        } else {
            text.parse().ok().map(Value::Integer)
        };
        let key = key.zip(self.id_type()).filter(|_| self.key.len() == 1);
        key.and_then(|(key, id_type)| samples::as_a_job_sees(&key, id_type).ok()).ok_or_else(|| {
            Failure::invalid(format_args!("--known-key '{text}' does not fit the table's key"))
                .with_help("give --columns a key of one column that holds it, such as 'id STRING PRIMARY KEY NOT ENFORCED, …'")
        })
    }

    /// A row that the plugin gave, as a job would see it.
    pub fn checked(&self, values: &[Value<'_>]) -> Result<Values> {
        const HELP: &str =
            "give one value for each of `Table::columns`, of the variant that its `DataType` names";
        let (given, wanted) = (values.len(), self.fields.len());
        if given != wanted {
            let cause = format!("a row has {given} values for {wanted} columns");
            return Err(Error::fatal(cause).with_help(HELP));
        }
        let check = |(value, field): (&Value<'_>, &Field)| {
            samples::as_a_job_sees(value, &field.sql_type).map_err(|cause| {
                Error::fatal(cause).at(format_args!("column `{}`", field.name)).with_help(HELP)
            })
        };
        values.iter().zip(&self.fields).map(check).collect()
    }

    pub fn key_of(&self, values: &[Value<'static>]) -> Values {
        self.key.iter().map(|column| values[*column].clone()).collect()
    }

    /// Fails at the first of `numbers` whose row is not as it was written.
    pub fn compare(&self, numbers: &Numbers, written: &Content, read: &Content) -> Result<()> {
        for number in numbers {
            let cause = match (written.get(number), read.get(number)) {
                (None, None) => continue,
                (None, Some(_)) => "a row that was deleted is still there".into(),
                (Some(_), None) => "a row that was written is not there".into(),
                (Some(written), Some(read)) => {
                    let mut cells = self.fields.iter().zip(written.iter().zip(read));
                    let Some((field, (written, read))) = cells.find(|(_, (a, b))| a != b) else {
                        continue;
                    };
                    let (name, sql_type) = (&field.name, &field.sql_type);
                    let (written, read) = (shown(written), shown(read));
                    format!("column `{name}` {sql_type}: {written} came back as {read}")
                }
            };
            return Err(Error::fatal(cause).with_help(
                "keep each value exactly, and apply each row by its kind and in order; \
                 refuse in the plan a type that you cannot keep",
            ));
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Rows {
    pub shape: Shape,
    first_id: i64,
}

impl Rows {
    pub fn random(shape: &Shape) -> Self {
        let first_id = fastrand::i64(1_000_000_000..i64::from(i32::MAX) - IDS);
        Self { shape: shape.clone(), first_id }
    }

    /// Ten rows in a row hold every sample of each column. Only the key outlasts a `version`.
    pub fn row(&self, number: u32, version: usize) -> Values {
        let Shape { fields, key } = &self.shape;
        let id = self.first_id + i64::from(number);
        let value = |(column, field): (usize, &Field)| {
            if column == key[0] {
                return if self.shape.has_text_id() { id.to_string().into() } else { id.into() };
            }
            let mut choices = samples::storable(&field.sql_type);
            let is_key = key.contains(&column);
            choices.extend((field.nullable && !is_key).then_some(Value::Null));
            let turn = number as usize + column + if is_key { 0 } else { version };
            choices.swap_remove(turn % choices.len())
        };
        fields.iter().enumerate().map(value).collect()
    }

    /// `None` for a row of someone else.
    pub fn number_of(&self, values: &[Value<'_>]) -> Option<u32> {
        let id = values.get(self.shape.key[0])?;
        let id = id.as_integer().or_else(|| id.as_text()?.parse().ok())?;
        id.checked_sub(self.first_id).filter(|it| (0..IDS).contains(it)).map(|it| it as u32)
    }
}
