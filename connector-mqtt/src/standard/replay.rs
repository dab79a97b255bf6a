//! How a table is used to send dead letters again.

use mqflow_connector_api::{Envelope, ReplayPlan, ReplayRequest, ReplayUse, Result, Table};

use super::config::Config;
use super::descriptor::{CLIENT_ID, MAX_INFLIGHT, QOS, RETAIN, TOPIC, USER_PROPERTIES};
use super::packets::{QoS, Version};
use super::topics;

pub fn envelope(config: &Config) -> Envelope {
    let mut envelope = Envelope::default();
    envelope.topic = Some(TOPIC.into());
    envelope.headers = (config.version == Version::V5).then(|| USER_PROPERTIES.into());
    envelope
}

pub fn plan(table: &Table, request: &ReplayRequest) -> Result<Option<ReplayPlan>> {
    let config = Config::parse(table)?;
    // An old message must not become its topic's retained one.
    let mut plan = ReplayPlan::default().without(&[CLIENT_ID, RETAIN]);
    plan.envelope = envelope(&config);
    if config.qos == QoS::AtMostOnce {
        plan = plan.with(QOS, "1");
    }
    // The job's own id would evict the job. Aliyun knows a client by the group before the mark.
    if let Some((group, _)) = config.client_id.as_deref().and_then(|id| id.split_once("@@@")) {
        plan = plan.with(CLIENT_ID, format!("{group}@@@{}", request.name));
    }
    Ok(match request.purpose {
        ReplayUse::ReadLetters => None,
        ReplayUse::Write => {
            plan.needs_topic = !table.options.is_given(TOPIC);
            Some(plan)
        }
        ReplayUse::WriteBack => {
            // A subscriber's window is not a publisher's.
            let mut plan = plan.without(&[TOPIC, MAX_INFLIGHT]);
            let filters = topics::filters(&table.options)?;
            let only = topics::outside_group(&filters[0]);
            plan.needs_topic = filters.len() > 1 || topics::name_fault(only).is_some();
            Some(if plan.needs_topic { plan } else { plan.with(TOPIC, only) })
        }
    })
}
