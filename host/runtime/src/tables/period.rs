//! Refuses a source that is asked for a period, and would read something else.

use mqflow_connector_api::{Moment, Period, SourcePlan, Table};

use super::Endpoint;
use crate::failure::{Failure, InTable, Outcome};

pub fn plan_source(endpoint: &Endpoint, request: &Table) -> Outcome<SourcePlan> {
    let (connector, table) = (&endpoint.registered.connector, &endpoint.table);
    let plan = connector.plan_source(request).in_table(table)?;
    let Some(period) = request.period.filter(|_| !plan.follows_period) else { return Ok(plan) };
    let asked = match (period.start, period.end) {
        (_, Some(_)) => "be read for a period",
        (Moment::Earliest, _) => "go back to its earliest message",
        (Moment::Latest, _) => "move to its latest message",
        (Moment::Time(_), _) => "move to a time",
    };
    let mut from_earliest = request.clone();
    from_earliest.period = Some(Period::FROM_EARLIEST);
    let help = match connector.plan_source(&from_earliest).is_ok_and(|plan| plan.follows_period) {
        true => "it can only start over, from `earliest`",
        false => "its broker keeps no log to move in, or its plugin is too old to say so",
    };
    let (name, kind) = (&table.name, &endpoint.registered.descriptor);
    Err(Failure::invalid(format_args!("table `{name}` is a {kind} source, which cannot {asked}"))
        .with_help(help)
        .marked_at(&table.span))
}
