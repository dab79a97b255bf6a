//! Statements that run side by side: their graph, with a connector at each read and write.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use mqflow_planner::Table;
use mqflow_planner::graph::{Changes, Graph, NodeId, Read, updater};
use mqflow_types::SessionZone;

use super::implicit;
use super::stateful::{Stateful, fed_by, reached_from};
use super::{
    DeadLetterRoute, Endpoint, LookedUp, Route, Sharing, Shuffle, Sink, Source, dead_letters,
};
use crate::failure::{Failure, Outcome};
use crate::registry::Registry;
use crate::settings::Settings;

pub struct Stage {
    pub graph: Graph,
    pub sources: Vec<Source>,
    pub lookups: Vec<LookedUp>,
    pub operators: Vec<Stateful>,
    /// For a replica, one for each operator.
    pub shuffles: Vec<Shuffle>,
    pub sinks: Vec<Sink>,
    /// For each write, its index among the sinks.
    pub sink_of: HashMap<NodeId, usize>,
}

/// The distinct uses of tables. Statements share a writer where their uses are the same.
#[derive(Default)]
struct Uses(Vec<(Arc<Table>, SessionZone)>);

impl Uses {
    fn index_of(&mut self, table: Arc<Table>, zone: SessionZone) -> usize {
        let options = |table: &Table| -> std::collections::BTreeMap<String, String> {
            table.options.iter().map(|option| (option.key.clone(), option.value.clone())).collect()
        };
        let same = self.0.iter().position(|(known, known_zone)| {
            known.span == table.span && *known_zone == zone && options(known) == options(&table)
        });
        same.unwrap_or_else(|| {
            self.0.push((table, zone));
            self.0.len() - 1
        })
    }
}

impl Stage {
    pub fn new(
        graph: &Graph,
        declared: &[Arc<Table>],
        settings: &Settings,
        sharing: &Sharing,
        registry: &Registry,
    ) -> Outcome<Self> {
        let mut writes = Uses::default();
        let sink_numbers = Vec::from_iter(graph.writes().map(|(id, write)| {
            let result = || implicit::result_table(&write.span, &graph.nodes[id].output.columns);
            writes.index_of(write.table.clone().unwrap_or_else(result), write.zone)
        }));
        let (mut sources, mut changes) = (Vec::new(), HashMap::new());
        for (id, Read { table, zone, used, unread_fields, watermark, .. }) in graph.reads() {
            let table = table.clone().unwrap_or_else(implicit::one_row_table);
            let mut source =
                Source::new(&table, *zone, used, settings.parallelism, sharing, registry)?;
            source.leave_out(unread_fields);
            source.set_watermark(watermark.clone());
            if let Some(table) = dead_letters::table_of(&source, declared)? {
                let sink = writes.index_of(table.clone(), *zone);
                source.dead_letters = Some(DeadLetterRoute::new(&table, &mut source, sink)?);
            }
            changes.insert(id, source.changes());
            sources.push(source);
        }
        let sinks = writes.0.iter().map(|(table, zone)| Sink::new(table, *zone, sharing, registry));
        let mut sinks = sinks.collect::<Outcome<Vec<_>>>()?;
        tell_apart(sources.iter_mut().map(|source| &mut source.endpoint).collect());
        tell_apart(sinks.iter_mut().map(|sink| &mut sink.endpoint).collect());
        let taken = sink_numbers.iter().map(|sink| sinks[*sink].changes_taken());
        changes.extend(graph.writes().map(|(id, _)| id).zip(taken));

        let graph = graph.settled(|node| changes[&node])?;
        let sink_of = graph.writes().map(|(id, _)| id).zip(sink_numbers).collect();
        let operators = Stateful::all_of(&graph, settings.parallelism);
        let lookups = graph.lookups().map(|(node, plan)| LookedUp::new(node, plan, registry));
        let lookups = lookups.collect::<Outcome<_>>()?;
        let mut stage =
            Self { graph, sources, lookups, operators, shuffles: Vec::new(), sinks, sink_of };
        stage.find_routes();
        stage.widen_sinks()?;
        stage.check_row_kinds()?;
        stage.check_one_commit_point()?;
        if sharing.replica.is_some() {
            stage.shuffles = Shuffle::all_of(&stage, settings)?;
        }
        sharing.check(&stage)?;
        if settings.batch_mode {
            stage.check_bounded()?;
        }
        Ok(stage)
    }

    fn find_routes(&mut self) {
        let graph = &self.graph;
        for (source, (read, _)) in self.sources.iter_mut().zip(graph.reads()) {
            let reached = reached_from(graph, read);
            let keyed = self.operators.iter().filter(|it| reached.contains(&it.node));
            let after_state: BTreeSet<_> = keyed.flat_map(|it| fed_by(graph, it.node)).collect();
            let route = |write: NodeId| {
                let has_state = after_state.contains(&write);
                Some(Route { write, sink: *self.sink_of.get(&write)?, has_state })
            };
            source.node = read;
            source.routes = reached.iter().copied().filter_map(route).collect();
        }
    }

    /// A sink has as many writers as the widest node that feeds it has threads.
    fn widen_sinks(&mut self) -> Outcome<()> {
        let readers = self.sources.iter().map(|it| (it.node, it.endpoint.parallelism));
        let mut widths = vec![1; self.sinks.len()];
        for (node, threads) in readers.chain(self.operators.iter().map(|it| (it.node, it.threads)))
        {
            for sink in fed_by(&self.graph, node).iter().filter_map(|end| self.sink_of.get(end)) {
                widths[*sink] = threads.max(widths[*sink]);
            }
        }
        self.sinks.iter_mut().zip(widths).try_for_each(|(sink, width)| sink.set_width(width))
    }

    pub fn endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        let sources = self.sources.iter().map(|source| &source.endpoint);
        let read = sources.chain(self.lookups.iter().map(LookedUp::endpoint));
        read.chain(self.sinks.iter().map(|sink| &sink.endpoint))
    }

    pub fn routes(&self) -> impl Iterator<Item = (&Source, &Route, &Sink)> {
        self.sources.iter().flat_map(move |source| {
            source.routes.iter().map(move |route| (source, route, &self.sinks[route.sink]))
        })
    }

    /// The sources that feed a sink, if each has a table for the rows that it refuses. A table of
    /// dead letters must take all that it gets, and so must one whose rows have no message.
    pub fn sources_taking_refusals(&self, sink: usize) -> Option<Vec<usize>> {
        let dead_letters = |source: &Source| source.dead_letters.as_ref().map(|route| route.sink);
        // Without its upsert or delete, a key would keep an outdated row. A database's constraints
        // make refusals common, so there the job only warns of that.
        if self.sinks[sink].has_tombstones()
            || self.sources.iter().any(|source| dead_letters(source) == Some(sink))
            || self.routes().any(|(_, route, _)| route.sink == sink && route.has_state)
        {
            return None;
        }
        (self.sources.iter().enumerate())
            .filter(|(_, source)| source.routes.iter().any(|route| route.sink == sink))
            .map(|(number, source)| dead_letters(source).map(|_| number))
            .collect()
    }

    /// Names the stage in checkpoints, whatever the order of its statements.
    pub fn label(&self) -> String {
        let name = |(source, _, sink): (&Source, &Route, &Sink)| {
            format!("`{}` to `{}`", source.endpoint.table.name, sink.endpoint.table.name)
        };
        let routes: BTreeSet<String> = self.routes().map(name).collect();
        Vec::from_iter(routes).join(", ")
    }

    fn check_row_kinds(&self) -> Outcome<()> {
        let Some((_, route, sink)) = self.routes().find(|(_, route, sink)| {
            sink.changes_taken() == Changes::Inserts
                && self.graph.nodes[route.write].output.changes != Changes::Inserts
        }) else {
            return Ok(());
        };
        let (to, cause) = (&sink.endpoint.table, updater(&self.graph, route.write));
        let own = if sink.endpoint.registered.descriptor.inserts_only {
            "this connector takes inserts only, in any format"
        } else if sink.plan.value.format == mqflow_connector_api::Payload::ROWS {
            "if its connector can upsert, declare a PRIMARY KEY (…) NOT ENFORCED"
        } else {
            "write it in a changelog format, such as debezium-json"
        };
        Err(Failure::invalid(format_args!("table `{}` takes only inserts, but {cause}", to.name))
            .with_help(format_args!("{own}; upsert-kafka and print take updates too"))
            .marked_at(&to.span))
    }

    fn check_one_commit_point(&self) -> Outcome<()> {
        let mut points = self.sinks.iter().filter(|sink| sink.plan.commit_point.is_some());
        let Some(first) = points.next() else { return Ok(()) };
        let Some(other) = points.find(|sink| sink.plan.commit_point != first.plan.commit_point)
        else {
            return Ok(());
        };
        let (first, other) = (&first.endpoint.table, &other.endpoint.table);
        Err(Failure::invalid(format_args!(
            "exactly-once into both `{}` and `{}` cannot be one atomic commit",
            first.name, other.name
        ))
        .with_help(
            "give both the same cluster and client settings, make one at-least-once, \
             or run them as two jobs",
        )
        .marked_at(&other.span))
    }

    pub fn endless_table(&self) -> Option<&Table> {
        let endless = self.sources.iter().find(|source| !source.plan.bounded)?;
        Some(&endless.endpoint.table)
    }

    fn check_bounded(&self) -> Outcome<()> {
        let Some(table) = self.endless_table() else { return Ok(()) };
        Err(Failure::invalid(format_args!(
            "table `{}` never ends, but the mode is batch",
            table.name
        ))
        .with_help("bound the table, or set 'execution.runtime-mode' to 'streaming'")
        .marked_at(&table.span))
    }
}

/// Gives several uses of one table state keys that do not depend on the order of the statements:
/// a digest of the options in which they differ.
fn tell_apart(mut endpoints: Vec<&mut Endpoint>) {
    let mut keys: Vec<String> = Vec::new();
    for endpoint in &endpoints {
        let name = &endpoint.table.name;
        let twins: Vec<_> = endpoints.iter().filter(|other| other.table.name == *name).collect();
        let mut digest = crc32fast::Hasher::new();
        for (key, value) in endpoint.request.options.given() {
            if twins.iter().any(|twin| twin.request.options.get(key) != Some(value)) {
                digest.update(crate::secrets::redact_whole(&format!("{key}={value}\n")).as_bytes());
            }
        }
        let mut key = match twins.len() {
            1 => name.clone(),
            _ => format!("{name}#{:08x}", digest.finalize()),
        };
        while keys.contains(&key) {
            key.push('+');
        }
        keys.push(key);
    }
    endpoints.iter_mut().zip(keys).for_each(|(endpoint, key)| endpoint.state_key = key);
}
