//! Turns a table's options into those that a replay uses it with, as its connector advises.

use mqflow_connector_api::{ReplayPlan, ReplayRequest, ReplayUse, Side, key_matches};
use mqflow_planner::Property;
use mqflow_runtime::failure::{InTable, Outcome};
use mqflow_runtime::tables::{Endpoint, spec_of};

pub const FORMAT: &str = "format";

pub fn ask(
    endpoint: &Endpoint,
    request: &ReplayRequest,
    purpose: ReplayUse,
) -> Outcome<Option<ReplayPlan>> {
    let mut request = request.clone();
    request.purpose = purpose;
    let connector = &endpoint.registered.connector;
    connector.plan_replay(&endpoint.request, &request).in_table(&endpoint.table)
}

/// Those that are kept still point at the script, for errors.
pub fn rewritten(endpoint: &Endpoint, plan: &ReplayPlan, side: Side) -> Vec<Property> {
    let (table, specs) = (&endpoint.table, &endpoint.registered.descriptor.options);
    let mut set = plan.options.clone();
    if side == Side::Sink {
        set.insert(FORMAT.into(), "raw".into());
    }
    let is_kept = |key: &str| {
        let suits_side = match spec_of(specs, key) {
            _ if key == "connector" => true,
            Some(spec) if spec.side.is_some_and(|own| own != side) => false,
            Some(_) => side == Side::Source || key != "value.format",
            // A format's, which reading needs, or one that the host gives every table.
            None => side == Side::Source && is_of_format(endpoint, key),
        };
        suits_side && !set.contains_key(key) && !plan.dropped.iter().any(|it| key_matches(it, key))
    };
    let kept = table.options.iter().filter(|option| is_kept(&option.key)).cloned();
    let added = set.iter().map(|(key, value)| Property {
        key: key.clone(),
        value: value.clone(),
        key_span: table.span.clone(),
        value_span: table.span.clone(),
    });
    kept.chain(added).collect()
}

fn is_of_format(endpoint: &Endpoint, key: &str) -> bool {
    endpoint.request.options.given().any(|(option, format)| {
        let prefix = option.strip_suffix(FORMAT);
        prefix.is_some_and(|it| key.starts_with(&format!("{it}{}.", format.trim().to_lowercase())))
    })
}
