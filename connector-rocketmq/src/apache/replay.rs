//! How a table is used to send dead letters again.

use mqflow_connector_api::{ReplayPlan, ReplayRequest, ReplayUse, Result, Table};

use super::sink::{DYNAMIC_TAG, IS_DYNAMIC, KEYS};
use super::{TEXT_OPTIONS, sink, source};

/// Each plan sets an option that marks the dialect, as the table's own may be dropped.
pub fn plan(table: &Table, request: &ReplayRequest) -> Result<Option<ReplayPlan>> {
    let options = &table.options;
    let topic = if request.purpose == ReplayUse::WriteBack { source::TOPIC } else { sink::TOPIC };
    let plan = ReplayPlan::default()
        .without(&[source::TOPIC.1, sink::TOPIC.1])
        .with(topic.0, options.text(topic.required(options)?)?);
    if request.purpose == ReplayUse::ReadLetters {
        let group = options.get(source::GROUP.spelling(options)?).unwrap_or(&request.name);
        let plan =
            plan.without(&[source::GROUP.1, source::TAGS.0, source::TAGS.1, source::NEW_API.0]);
        return Ok(Some(plan.with(source::GROUP.0, group).with(source::NEW_API.1, "true")));
    }
    let mut plan = plan
        .without(&Vec::from_iter(TEXT_OPTIONS.iter().flat_map(|(key, _)| [key.0, key.1])))
        .without(&[KEYS.columns, KEYS.included, DYNAMIC_TAG.columns, DYNAMIC_TAG.included])
        .without(&[sink::GROUP.1])
        .with(sink::GROUP.0, &request.name)
        .with(IS_DYNAMIC, "false");
    if request.purpose == ReplayUse::WriteBack {
        plan = plan.without(&[sink::TAG.0, sink::TAG.1]);
    }
    Ok(Some(plan))
}
