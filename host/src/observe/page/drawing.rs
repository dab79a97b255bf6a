//! The plan as the page draws it. Transforms have no figures, so they lie on the edges.
//! As in `mqflow check`, it holds no option's value.

use std::collections::HashMap;

use mqflow_connector_api::Side;
use mqflow_planner::graph::{NodeId, Operation};
use mqflow_runtime::tables::{Endpoint, JobPlan, Stage, describe_node};
use serde::Serialize;

use super::Text;
use super::meters::{Meter, Meters};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Source,
    Lookup,
    Operator,
    Union,
    Sink,
    DeadLetters,
}

#[derive(Serialize)]
pub struct Node {
    stage: usize,
    kind: Kind,
    title: Text,
    subtitle: Text,
    /// Its lines in the plan.
    lines: Vec<Text>,
    inputs: Vec<Input>,
    meter: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Input {
    from: usize,
    transforms: Vec<Text>,
    is_dead_letters: bool,
}

#[derive(Default)]
pub struct Drawing {
    /// Each comes after its inputs.
    pub nodes: Vec<Node>,
    pub meters: Meters,
}

impl Drawing {
    pub fn new(plan: &JobPlan) -> Self {
        let mut drawing = Self::default();
        plan.stages.iter().enumerate().for_each(|(number, stage)| drawing.add(number, stage));
        drawing
    }

    /// The nodes of a stage that a message begins by naming, in the way of the runtime's messages.
    pub fn named_by(&self, message: &Text, stage: usize, side: Option<Side>) -> Vec<usize> {
        let is_named = |node: &Node| {
            let meter = node.meter.map(|index| self.meters.get(index));
            node.stage == stage && meter.is_some_and(|meter| meter.is_named_by(message, side))
        };
        (0..self.nodes.len()).filter(|index| is_named(&self.nodes[*index])).collect()
    }

    fn add(&mut self, number: usize, stage: &Stage) {
        let mut drawn = HashMap::new();
        for (id, node) in stage.graph.nodes.iter().enumerate() {
            let source = stage.sources.iter().find(|it| it.node == id);
            let lookup = stage.lookups.iter().find(|it| it.node == id);
            let new = match (source, lookup, &node.operation) {
                (Some(source), ..) => self.table(number, Kind::Source, &source.endpoint),
                (_, Some(lookup), _) => self.table(number, Kind::Lookup, lookup.endpoint()),
                (.., Operation::Keyed(keyed)) => Node {
                    meter: Some(self.meters.index_of(Meter::Operator(keyed.name.clone()))),
                    ..Node::new(number, Kind::Operator, heading(&keyed.text), &keyed.name)
                },
                (.., Operation::Union) => Node::new(number, Kind::Union, "Union", ""),
                _ => continue,
            };
            let lines = describe_node(stage, id).iter().map(Text::new).collect();
            let inputs = node.inputs.iter().map(|from| input(stage, *from, &drawn)).collect();
            drawn.insert(id, self.nodes.len());
            self.nodes.push(Node { lines, inputs, ..new });
        }
        for (index, sink) in stage.sinks.iter().enumerate() {
            let writes = stage.graph.writes().map(|(id, _)| id);
            let writes = Vec::from_iter(writes.filter(|id| stage.sink_of[id] == index));
            let kind = if writes.is_empty() { Kind::DeadLetters } else { Kind::Sink };
            let mut node = self.table(number, kind, &sink.endpoint);
            for line in writes.iter().flat_map(|id| describe_node(stage, *id)).map(Text::new) {
                if !node.lines.contains(&line) {
                    node.lines.push(line);
                }
            }
            let written = writes.iter().flat_map(|id| &stage.graph.nodes[*id].inputs);
            node.inputs.extend(written.map(|from| input(stage, *from, &drawn)));
            for source in &stage.sources {
                if source.dead_letters.as_ref().is_some_and(|route| route.sink == index) {
                    let input = input(stage, source.node, &drawn);
                    node.inputs.push(Input { is_dead_letters: true, ..input });
                }
            }
            self.nodes.push(node);
        }
    }

    fn table(&mut self, stage: usize, kind: Kind, endpoint: &Endpoint) -> Node {
        let (name, is_sink) =
            (&endpoint.table.name, matches!(kind, Kind::Sink | Kind::DeadLetters));
        let meter = if is_sink { Meter::Written(name.clone()) } else { Meter::Read(name.clone()) };
        let meter = Some(self.meters.index_of(meter));
        Node { meter, ..Node::new(stage, kind, name, &endpoint.registered.descriptor.name) }
    }
}

impl Node {
    fn new(stage: usize, kind: Kind, title: &str, subtitle: &str) -> Self {
        let (title, subtitle) = (Text::new(title), Text::new(subtitle));
        Self { stage, kind, title, subtitle, lines: Vec::new(), inputs: Vec::new(), meter: None }
    }
}

/// An operator's line without its keys and details.
fn heading(line: &str) -> &str {
    let end = [" by ", ": "].into_iter().filter_map(|mark| line.find(mark)).min();
    &line[..end.unwrap_or(line.len())]
}

/// Follows the transforms, which have one input each, back to a node that is drawn.
fn input(stage: &Stage, mut id: NodeId, drawn: &HashMap<NodeId, usize>) -> Input {
    let mut transforms = Vec::new();
    while !drawn.contains_key(&id) {
        let node = &stage.graph.nodes[id];
        transforms.push(Text::new(node.operation.to_string()));
        id = node.inputs[0];
    }
    transforms.reverse();
    Input { from: drawn[&id], transforms, is_dead_letters: false }
}
