//! Maxwell's envelope: one row, and for an update the values that it replaced.

use mqflow_connector_api::{OptionSpec, Result};
use mqflow_types::{Field, RowKind, SqlType};

use super::changes::Changes;
use super::encoder::ChangelogEncoder;
use super::flat::{self, Dialect, Event, Part};
use super::metadata::{Clock, INSTANT};
use crate::diagnostics::excerpt;
use crate::json::fault::{Fault, Outcome};
use crate::{DecodeRequest, Decoder, EncodeRequest, Encoder, Format};

const DIALECT: Dialect = Dialect {
    name: "Maxwell",
    members: &[
        ("type", Part::Operation),
        ("data", Part::New),
        ("old", Part::ChangedColumns),
        ("database", Part::Metadata(0)),
        ("table", Part::Metadata(1)),
        ("primary_key_columns", Part::Metadata(2)),
        ("ts", Part::Metadata(3)),
    ],
    clock: Clock::Seconds,
    apply,
};

const ROWLESS: &[&str] = &[
    "bootstrap-start",
    "bootstrap-complete",
    "database-create",
    "database-alter",
    "database-drop",
    "table-create",
    "table-alter",
    "table-drop",
];

pub struct MaxwellJson;

impl Format for MaxwellJson {
    fn name(&self) -> &'static str {
        "maxwell-json"
    }

    fn options(&self) -> Vec<OptionSpec> {
        super::json_options()
    }

    fn metadata(&self) -> Vec<Field> {
        vec![
            Field::new("database", SqlType::STRING),
            Field::new("table", SqlType::STRING),
            Field::new("primary-key-columns", SqlType::Array(SqlType::STRING.into())),
            Field::new("ingestion-timestamp", INSTANT),
        ]
    }

    fn is_changelog(&self) -> bool {
        true
    }

    fn decoder(&self, request: &DecodeRequest<'_>) -> Result<Box<dyn Decoder>> {
        flat::decoder(self, &DIALECT, request)
    }

    fn encoder(&self, request: &EncodeRequest<'_>) -> Result<Box<dyn Encoder>> {
        let insert = [r#"{"data":"#, r#","type":"insert"}"#];
        let delete = [r#"{"data":"#, r#","type":"delete"}"#];
        Ok(Box::new(ChangelogEncoder::new(request, insert, delete)?))
    }
}

fn apply(operation: &str, event: Event, changes: &mut Changes) -> Outcome {
    let unfit = |cause: String| Err(Fault::unfit(cause, None));
    match (operation, event.old, event.new) {
        ("insert" | "bootstrap-insert", _, Some(data)) => changes.push(RowKind::Insert, data),
        ("delete", _, Some(data)) => changes.push(RowKind::Delete, data),
        ("update", Some(old), Some(data)) => changes.push_update(old, data),
        ("update", None, Some(_)) => return unfit("an update has no \"old\" row".into()),
        ("insert" | "bootstrap-insert" | "delete" | "update", _, None) => {
            return unfit(format!("this {operation} has no \"data\" row"));
        }
        _ if ROWLESS.contains(&operation) => {}
        _ => {
            let shown = excerpt(operation);
            return unfit(format!("\"type\" is `{shown}`, which is not one of Maxwell's"));
        }
    }
    Ok(())
}
