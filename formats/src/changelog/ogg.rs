//! Oracle GoldenGate's envelope: one change, with the row before and after it.

use mqflow_connector_api::{OptionSpec, Result};
use mqflow_types::{Field, RowKind, SqlType};

use super::changes::Changes;
use super::decoder::truncation;
use super::encoder::ChangelogEncoder;
use super::flat::{self, Dialect, Event, Part};
use super::metadata::Clock;
use crate::diagnostics::excerpt;
use crate::json::fault::{Fault, Outcome};
use crate::{DecodeRequest, Decoder, EncodeRequest, Encoder, Format};

const DIALECT: Dialect = Dialect {
    name: "GoldenGate",
    members: &[
        ("op_type", Part::Operation),
        ("before", Part::Old),
        ("after", Part::New),
        ("table", Part::Metadata(0)),
        ("primary_keys", Part::Metadata(1)),
        ("current_ts", Part::Metadata(2)),
        ("op_ts", Part::Metadata(3)),
    ],
    clock: Clock::Text,
    apply,
};

pub struct OggJson;

impl Format for OggJson {
    fn name(&self) -> &'static str {
        "ogg-json"
    }

    fn options(&self) -> Vec<OptionSpec> {
        super::json_options()
    }

    fn metadata(&self) -> Vec<Field> {
        vec![
            Field::new("table", SqlType::STRING),
            Field::new("primary-keys", SqlType::Array(SqlType::STRING.into())),
            Field::new("ingestion-timestamp", SqlType::TimestampLtz(6)),
            Field::new("event-timestamp", SqlType::TimestampLtz(6)),
        ]
    }

    fn is_changelog(&self) -> bool {
        true
    }

    fn decoder(&self, request: &DecodeRequest<'_>) -> Result<Box<dyn Decoder>> {
        flat::decoder(self, &DIALECT, request)
    }

    fn encoder(&self, request: &EncodeRequest<'_>) -> Result<Box<dyn Encoder>> {
        let operations = [r#""op_type":"I""#, r#""op_type":"D""#];
        Ok(Box::new(ChangelogEncoder::before_and_after(request, operations)?))
    }
}

fn apply(operation: &str, event: Event, changes: &mut Changes) -> Outcome {
    match (operation, event.old, event.new) {
        ("I", _, Some(after)) => changes.push(RowKind::Insert, after),
        ("U", Some(before), Some(after)) => changes.push_update(before, after),
        ("D", Some(before), _) => changes.push(RowKind::Delete, before),
        ("U" | "D", None, _) => {
            let cause = format!("\"op_type\" is `{operation}`, and there is no \"before\" row");
            let help = "have the source log every column, and GoldenGate send before images";
            return Err(Fault::unfit(cause, Some(help.into())));
        }
        ("I" | "U", ..) => {
            let cause = format!("\"op_type\" is `{operation}`, and there is no \"after\" row");
            return Err(Fault::unfit(cause, None));
        }
        ("T", ..) => return Err(truncation("\"op_type\" is `T`")),
        _ => {
            let cause = format!("\"op_type\" is `{}`, not I, U or D", excerpt(operation));
            return Err(Fault::unfit(cause, None));
        }
    }
    Ok(())
}
