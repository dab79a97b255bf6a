//! The columns that a sink is given, and their text.

use arrow::array::{ArrayRef, AsArray};
use mqflow_connector_api::Options;
use mqflow_expr::Cast;
use mqflow_formats::EncodeRequest;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::tables::Sink;
use mqflow_types::{Field, MAX_LENGTH, Row, RowKind, RowsBuilder, SessionZone, SqlType};

const NULL: &str = "<NULL>";

#[derive(Clone)]
pub struct Shape {
    /// The physical columns and the metadata that is written, in the table's order.
    pub fields: Vec<Field>,
    /// The fields by which the sink replaces and deletes rows. Empty if it does not.
    pub key: Vec<usize>,
    pub zone: SessionZone,
}

impl Shape {
    pub fn of(sink: &Sink) -> Self {
        let written = (sink.endpoint.table.columns.iter())
            .filter(|column| !column.metadata.as_ref().is_some_and(|it| it.is_virtual));
        let key = sink.upsert_key().unwrap_or_default();
        Self {
            fields: written.map(|column| column.field.clone()).collect(),
            key: key.into_iter().map(|column| sink.physical[column]).collect(),
            zone: sink.endpoint.zone,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str())
    }

    pub fn columns<'a>(&self, rows: impl IntoIterator<Item = &'a Row>) -> Outcome<Vec<ArrayRef>> {
        let types = Vec::from_iter(self.fields.iter().map(|field| field.sql_type.clone()));
        let mut builder = RowsBuilder::new(&types);
        rows.into_iter().for_each(|row| builder.push(RowKind::Insert, row));
        Ok(builder.finish().map_err(Failure::fatal)?.columns)
    }

    /// Each row's values as `CAST(… AS STRING)` gives them.
    pub fn cells(&self, columns: &[ArrayRef]) -> Outcome<Vec<Vec<String>>> {
        let mut rows = vec![Vec::new(); columns.first().map_or(0, |column| column.len())];
        for (field, column) in self.fields.iter().zip(columns) {
            let failure = |cause: &str| {
                Failure::fatal(format_args!("column `{}` cannot be shown: {cause}", field.name))
            };
            let cast = Cast::new(&field.sql_type, &SqlType::Varchar(MAX_LENGTH), self.zone);
            let cast = cast.ok_or_else(|| failure("its type has no text form"))?;
            let texts = cast.apply(column).map_err(|error| failure(&error.0))?;
            for (row, text) in rows.iter_mut().zip(texts.as_string::<i32>()) {
                row.push(text.unwrap_or(NULL).to_owned());
            }
        }
        Ok(rows)
    }

    /// Each row as the `json` format writes it by default.
    pub fn json(&self, columns: &[ArrayRef]) -> Outcome<Vec<String>> {
        let json = mqflow_formats::formats().iter().find(|format| format.name() == "json");
        let json = json.ok_or_else(|| Failure::fatal("the json format is missing"))?;
        let options = Options::default().with_defaults(&json.options());
        let request = EncodeRequest { fields: &self.fields, options: &options, zone: self.zone };
        let mut objects = Vec::new();
        let encoded = json.encoder(&request)?.encode(columns, &[], &mut |object| {
            objects.push(String::from_utf8_lossy(object.unwrap_or(b"null")).into_owned());
        });
        encoded.map_err(|error| {
            Failure::fatal(format_args!("a row cannot be shown as JSON: {}", error.cause))
        })?;
        Ok(objects)
    }
}
