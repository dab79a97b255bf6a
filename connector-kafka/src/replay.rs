//! How a table is used to send dead letters again.

use mqflow_connector_api::{Envelope, ReplayPlan, ReplayRequest, ReplayUse, Result, Table};

use crate::descriptor::{GROUP, TRANSACTIONAL_ID_PREFIX};
use crate::topics::Topics;

/// Metadata that only dead letters read: the key whatever its format, and every header in order.
pub const KEY: &str = "message_key";
pub const ALL_HEADERS: &str = "all-headers";

pub fn envelope(headers: &str) -> Envelope {
    let mut envelope = Envelope::default();
    envelope.key = Some(KEY.into());
    envelope.headers = Some(headers.into());
    envelope.topic = Some("topic".into());
    envelope.partition = Some("partition".into());
    envelope.time = Some("timestamp".into());
    envelope
}

pub fn plan(table: &Table, request: &ReplayRequest) -> Result<ReplayPlan> {
    let options = &table.options;
    if request.purpose == ReplayUse::ReadLetters {
        // The job writes an aborted letter again.
        let plan = ReplayPlan::default().with("properties.isolation.level", "read_committed");
        return Ok(plan.without(&[GROUP, "scan.*"]));
    }
    let mut plan = ReplayPlan::default()
        .without(&["key.*", "sink.*", "properties.isolation.level"])
        .with("connector", "kafka")
        .with("key.format", "raw")
        .with("key.fields", KEY)
        .with("value.fields-include", "EXCEPT_KEY");
    plan.envelope = envelope("headers");
    plan.needs_topic = Topics::parse(options)?.single().is_none();
    if request.at_least_once {
        return Ok(plan);
    }
    // The job's own id would fence the job, but an ACL may allow only its prefix.
    let own = options.get(TRANSACTIONAL_ID_PREFIX).map(|prefix| format!("{prefix}-"));
    let prefix = own.unwrap_or_default() + &request.name;
    Ok(plan.with("sink.delivery-guarantee", "exactly-once").with(TRANSACTIONAL_ID_PREFIX, prefix))
}
