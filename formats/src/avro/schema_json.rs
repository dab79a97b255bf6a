//! The JSON of the schema that Flink derives from a table, spelt as Avro's Java library spells it.

use std::collections::HashSet;

use mqflow_connector_api::{Error, Result};
use mqflow_types::{Field, SqlType};

use super::logical::NANOS_PER_MILLI;
use super::schema::{self, Kind, Schema};

const NAMESPACE: &str = r#""namespace":"org.apache.flink.avro.generated","#;

/// The schema of what the `avro` format writes.
pub fn schema_json(fields: &[Field]) -> Result<String> {
    schema_json_with(fields, true)
}

/// Without `legacy_timestamps`, a TIMESTAMP is one of Avro's local timestamps.
pub fn schema_json_with(fields: &[Field], legacy_timestamps: bool) -> Result<String> {
    json_of(&schema::derive(fields)?, legacy_timestamps)
}

pub(super) fn json_of(derived: &Schema, legacy_timestamps: bool) -> Result<String> {
    Speller { legacy_timestamps, names: HashSet::new() }.value(derived, "record")
}

struct Speller {
    legacy_timestamps: bool,
    names: HashSet<String>,
}

impl Speller {
    /// `name` is for a record, if there is one here.
    fn value(&mut self, schema: &Schema, name: &str) -> Result<String> {
        let logical =
            |base: &str, name: &str| format!(r#"{{"type":"{base}","logicalType":"{name}"}}"#);
        let json = match &schema.kind {
            Kind::Boolean => r#""boolean""#.into(),
            Kind::Int { .. } => r#""int""#.into(),
            Kind::Long => r#""long""#.into(),
            Kind::Float => r#""float""#.into(),
            Kind::Double => r#""double""#.into(),
            Kind::String => r#""string""#.into(),
            Kind::Bytes => r#""bytes""#.into(),
            Kind::Decimal { precision, scale, .. } => format!(
                r#"{{"type":"bytes","logicalType":"decimal","precision":{precision},"scale":{scale}}}"#
            ),
            Kind::Date => logical("int", "date"),
            Kind::Time { .. } => logical("int", "time-millis"),
            Kind::Timestamp { nanos_per_unit, .. } => {
                let is_local =
                    !self.legacy_timestamps && matches!(*schema.sql_type, SqlType::Timestamp(_));
                let local = if is_local { "local-" } else { "" };
                let unit = if *nanos_per_unit == NANOS_PER_MILLI { "millis" } else { "micros" };
                logical("long", &format!("{local}timestamp-{unit}"))
            }
            Kind::Array(item) => {
                format!(r#"{{"type":"array","items":{}}}"#, self.value(item, name)?)
            }
            Kind::Map(item) => format!(r#"{{"type":"map","values":{}}}"#, self.value(item, name)?),
            Kind::Record(_) => self.record(schema, name)?,
            _ => unreachable!("only a writer's schema gives the other kinds"),
        };
        Ok(if schema.null_branch.is_some() { format!(r#"["null",{json}]"#) } else { json })
    }

    fn record(&mut self, row: &Schema, name: &str) -> Result<String> {
        let namespace = if self.names.is_empty() { NAMESPACE } else { "" };
        // The rows `a_b` and `a.b` would get one name.
        let mut name = name.to_owned();
        while !self.names.insert(name.clone()) {
            name.push('_');
        }
        let mut fields = Vec::new();
        for (field, column) in row.columns() {
            if !is_avro_name(field) {
                let path = &column.path;
                return Err(Error::configuration(format_args!(
                    "column '{path}' has a name that an Avro schema cannot hold"
                ))
                .with_help("use letters, digits and `_`, and do not start with a digit"));
            }
            let json = self.value(column, &format!("{name}_{field}"))?;
            let default = if column.nullable { r#","default":null"# } else { "" };
            fields.push(format!(r#"{{"name":"{field}","type":{json}{default}}}"#));
        }
        let fields = fields.join(",");
        Ok(format!(r#"{{"type":"record","name":"{name}",{namespace}"fields":[{fields}]}}"#))
    }
}

/// Java takes the letters of any script.
fn is_avro_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_numeric())
        && name.chars().all(|it| it.is_alphanumeric() || it == '_')
}
