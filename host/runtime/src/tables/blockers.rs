//! For `mqflow check`: every reason why a job does not bind, where binding stops at the first.

use std::sync::Arc;

use mqflow_connector_api::Side;
use mqflow_planner::graph::Lookup;
use mqflow_planner::{Job, Table};
use mqflow_types::SessionZone;

use super::{LookedUp, Sharing, Sink, Source, Stage, bind_either, can_stand_alone};
use crate::failure::Failure;
use crate::registry::Registry;
use crate::settings::Settings;

/// Some may come twice.
pub fn blockers(
    job: &Job,
    settings: &Settings,
    sharing: &Sharing,
    registry: &Registry,
) -> Vec<Failure> {
    let (mut found, mut used) = (Vec::new(), Vec::new());
    for graph in &job.stages {
        let reads = graph.reads().map(|(_, read)| (&read.table, Side::Source, read.zone));
        let writes = graph.writes().map(|(_, write)| (&write.table, Side::Sink, write.zone));
        for (table, side, zone) in reads.chain(writes) {
            let Some(table) = table else { continue };
            used.push(&table.span);
            found.extend(of_table(table, |table| bind(table, side, zone, sharing, registry)));
        }
        for (node, lookup) in graph.lookups() {
            used.push(&lookup.table.span);
            found.extend(of_table(&lookup.table, |table| {
                LookedUp::new(node, &Lookup { table: table.clone(), ..lookup.clone() }, registry)
                    .err()
            }));
        }
        // What only the tables together can show.
        found.extend(Stage::new(graph, &job.tables, settings, sharing, registry).err());
    }
    let others = job.tables.iter().filter(|table| can_stand_alone(job, table, registry));
    for table in others.filter(|table| !used.contains(&&table.span)) {
        found.extend(of_table(table, |table| bind_either(table, registry).err()));
    }
    found
}

fn bind(
    table: &Arc<Table>,
    side: Side,
    zone: SessionZone,
    sharing: &Sharing,
    registry: &Registry,
) -> Option<Failure> {
    let unread = vec![false; table.columns.len()];
    match side {
        Side::Source => Source::new(table, zone, &unread, 1, sharing, registry).err(),
        Side::Sink => Sink::new(table, zone, sharing, registry).err(),
    }
}

/// Takes out each faulty option in turn. A fault that is not in an option ends that, as it may
/// only be the lack of the one before.
fn of_table(table: &Arc<Table>, bind: impl Fn(&Arc<Table>) -> Option<Failure>) -> Vec<Failure> {
    let (mut table, mut found) = (table.clone(), Vec::new());
    while let Some(failure) = bind(&table) {
        let option =
            table.options.iter().position(|it| Some(&it.key_span) == failure.span.as_ref());
        if option.is_some() || found.is_empty() {
            found.push(failure);
        }
        let Some(option) = option else { break };
        Arc::make_mut(&mut table).options.remove(option);
    }
    found
}
