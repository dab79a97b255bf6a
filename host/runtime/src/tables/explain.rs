//! The plan as `mqflow check` and `EXPLAIN` draw it. It shows no option values, as any could be a
//! secret. Only a repartition topic's name holds one, its group, which is masked like any output.

use mqflow_connector_api::ShufflePlan;
use mqflow_planner::graph::{Changes, Edge, Node, NodeId, Operation};

use super::payload::BoundPayload;
use super::{Endpoint, JobPlan, Sink, Source, Stage, Stateful};

const COLUMNS_SHOWN: usize = 12;
/// Under a node's own line.
const INDENT: &str = "\n         ";

pub fn explain(plan: &JobPlan, unused: &[Endpoint]) -> String {
    let replica = plan.sharing.replica.as_ref().map(|name| format!(", replica {name}"));
    let mut text = format!("Job {}{}\n", plan.name, replica.unwrap_or_default());
    for (number, stage) in plan.stages.iter().enumerate() {
        if plan.stages.len() > 1 {
            text += &format!("\nStep {}\n", number + 1);
        }
        text += &draw(stage);
    }
    for Endpoint { table, registered, .. } in unused {
        text += &format!("\n  Valid but unused: `{}`, {}\n", table.name, registered.descriptor);
    }
    text
}

/// A numbered line per node. A node takes the rows of the one above it, unless it names others.
pub fn draw(stage: &Stage) -> String {
    let draw_node = |(id, node): (NodeId, &Node)| {
        let follows_on = id.checked_sub(1).is_some_and(|above| node.inputs == [above]);
        let numbers: Vec<String> =
            node.inputs.iter().map(|input| (input + 1).to_string()).collect();
        let from = match follows_on || numbers.is_empty() {
            true => String::new(),
            false => format!("From {}: ", numbers.join(", ")),
        };
        let gap = if follows_on { "" } else { "\n" };
        format!("{gap}{:>5}  {from}{}\n", id + 1, describe_node(stage, id).join(INDENT))
    };
    stage.graph.nodes.iter().enumerate().map(draw_node).chain([replica_stages(stage)]).collect()
}

/// Nothing unless replicas share state.
fn replica_stages(stage: &Stage) -> String {
    if stage.shuffles.is_empty() {
        return String::new();
    }
    let tables =
        Vec::from_iter(stage.sources.iter().map(|it| format!("`{}`", it.endpoint.table.name)));
    let mut text = format!("\nStages across replicas\n\n    1  Read {}\n", tables.join(", "));
    let number_of = |node: &NodeId| stage.operators.iter().position(|it| it.node == *node);
    for (index, shuffle) in stage.shuffles.iter().enumerate() {
        let senders = shuffle.senders.iter().map(|it| number_of(it).map_or(1, |at| at + 2));
        let mut senders = Vec::from_iter(senders.map(|it| it.to_string()));
        senders.dedup();
        let (operator, ShufflePlan { name, needs, .. }) = (&shuffle.operator, &shuffle.plan);
        text += &format!("{:>5}  From {}: `{operator}`", index + 2, senders.join(", "));
        text += &format!("{INDENT}Topic and group {name}{INDENT}{needs}\n");
    }
    text
}

pub fn describe_node(stage: &Stage, id: NodeId) -> Vec<String> {
    let node = &stage.graph.nodes[id];
    if let Some(source) = stage.sources.iter().find(|source| source.node == id) {
        return [read(stage, source), vec![edge(&node.output)]].concat();
    }
    if let Some(operator @ Stateful { plan, threads, .. }) =
        stage.operators.iter().find(|it| it.node == id)
    {
        let state = format!("State `{}`, parallelism {threads}", plan.name);
        let growth = stage.growth_of(operator).map(|it| format!("Grows without bound: {it}"));
        let ttl = plan.ttl.iter().any(Option::is_some).then(|| {
            let each = plan
                .ttl
                .iter()
                .map(|ttl| ttl.map_or("for ever".into(), |it| format!("for {it:?}")));
            format!("Kept {}", each.collect::<Vec<String>>().join(" and "))
        });
        let lines = [plan.text.clone(), state].into_iter().chain(ttl).chain(growth);
        return lines.chain([edge(&node.output)]).collect();
    }
    if let Some(table) = stage.lookups.iter().find(|table| table.node == id) {
        let how = format!("In {}, {}", table.endpoint().registered.descriptor, table.caching());
        return vec![node.operation.to_string(), how, edge(&node.output)];
    }
    if !matches!(node.operation, Operation::Write(_)) {
        return vec![node.operation.to_string(), edge(&node.output)];
    }
    let routes: Vec<_> = stage.routes().filter(|(_, route, _)| route.write == id).collect();
    let sink = routes[0].2;
    let weakest =
        routes.iter().map(|(source, ..)| source.plan.guarantee).fold(sink.plan.guarantee, Ord::min);
    vec![format!("Write {}", written(sink)), format!("Delivery: {weakest}")]
}

fn read(stage: &Stage, source: &Source) -> Vec<String> {
    let extent = if source.plan.bounded { "bounded" } else { "endless" };
    let mut lines =
        vec![format!("Read {}, {extent}", describe(&source.endpoint, Some(&source.value)))];
    lines.extend(source.repeats.iter().map(ToString::to_string));
    if let Some(dead) = source.dead_letters.as_ref().map(|it| &stage.sinks[it.sink]) {
        lines.push(format!("Dead letters to {}, {}", written(dead), dead.plan.guarantee));
    }
    lines
}

fn edge(Edge { columns, time, changes }: &Edge) -> String {
    let mut names: Vec<String> =
        columns.iter().take(COLUMNS_SHOWN).map(|it| it.name.clone()).collect();
    if columns.len() > COLUMNS_SHOWN {
        names.push(format!("and {} more", columns.len() - COLUMNS_SHOWN));
    }
    let changes = match changes {
        Changes::Inserts => "inserts",
        Changes::Upserts => "upserts and deletes",
        Changes::Retractions => "inserts, updates and deletes",
    };
    let time = time.map(|at| format!(", timed by {}", columns[at].name)).unwrap_or_default();
    format!("↓ {changes} of ({}){time}", names.join(", "))
}

fn written(sink: &Sink) -> String {
    describe(&sink.endpoint, sink.value.as_ref())
}

fn describe(endpoint: &Endpoint, value: Option<&BoundPayload>) -> String {
    let descriptor = &endpoint.registered.descriptor;
    let format = value.map(|value| value.format.name()).filter(|name| *name != descriptor.name);
    let format = format.map(|name| format!(", {name}")).unwrap_or_default();
    format!("`{}`: {descriptor}{format}, parallelism {}", endpoint.table.name, endpoint.parallelism)
}
