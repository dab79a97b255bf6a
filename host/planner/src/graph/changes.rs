//! Works out which kinds of rows each edge has, once the connectors have said what they give and take.
//! That settles some operators, and adds those that a source or sink of upserts needs.

use mqflow_expr::Expr;
use mqflow_types::Field;

use super::facts::{Facts, Key};
use super::{
    Changes, Edge, Filter, Graph, JoinKind, Keyed, Logic, Node, NodeId, Operation, Project, Read,
    Rules, abilities, describe, simplify,
};
use crate::{Span, SqlError};

#[derive(Default)]
pub struct Settler {
    pub graph: Graph,
    pub facts: Vec<Facts>,
    /// The writes that need no old halves of updates.
    pub upserting: Vec<NodeId>,
    /// The writes of upserts whose key was that of the rows before their lookups.
    pub keyed_before_lookups: Vec<NodeId>,
}

impl Graph {
    /// `changes_of` tells what a read gives, and what a write takes. Reads and writes keep their order.
    pub fn settled(&self, changes_of: impl Fn(NodeId) -> Changes) -> Result<Self, SqlError> {
        let (mut settler, mut placed) = (Settler::default(), Vec::new());
        for (id, node) in self.nodes.iter().enumerate() {
            let mut node = node.clone();
            node.inputs.iter_mut().for_each(|input| *input = placed[*input]);
            placed.push(match node.operation.clone() {
                Operation::Read(read) => settler.read(node, &read, changes_of(id))?,
                Operation::Write(write) => settler.write(node, &write, changes_of(id))?,
                Operation::Keyed(keyed) => settler.operator(node, keyed)?,
                Operation::Filter(filter) => {
                    let keeps_updates_whole = settler.graph.follows_normalize(node.inputs[0]);
                    node.operation = Operation::Filter(Filter { keeps_updates_whole, ..filter });
                    settler.pass(node)
                }
                _ => settler.pass(node),
            });
        }
        settler.drop_old_halves();
        settler.pass_retractions();
        describe::operators(&mut settler.graph);
        Ok(settler.graph)
    }

    /// The nearest read or operator that the updates at `node` come from.
    pub fn updater_of(&self, mut node: NodeId) -> NodeId {
        loop {
            let Node { operation, inputs, .. } = &self.nodes[node];
            let passes_on = match operation {
                Operation::Keyed(Keyed { logic: Logic::Join(join), .. }) => {
                    matches!(join.kind, JoinKind::Inner | JoinKind::Semi)
                }
                Operation::Keyed(Keyed { logic, .. }) => {
                    matches!(
                        logic,
                        Logic::Normalize | Logic::Materialize(_) | Logic::TemporalJoin(_)
                    )
                }
                _ => true,
            };
            match inputs.iter().find(|it| self.nodes[**it].output.changes != Changes::Inserts) {
                Some(input) if passes_on => node = *input,
                _ => return node,
            }
        }
    }

    fn follows_normalize(&self, mut node: NodeId) -> bool {
        loop {
            match &self.nodes[node].operation {
                Operation::Project(_) | Operation::Check(_) | Operation::Filter(_) => {
                    node = self.nodes[node].inputs[0]
                }
                other => {
                    return matches!(
                        other,
                        Operation::Keyed(Keyed { logic: Logic::Normalize, .. })
                    );
                }
            }
        }
    }
}

impl Settler {
    pub fn edge(&self, node: NodeId) -> &Edge {
        &self.graph.nodes[node].output
    }

    fn add(&mut self, mut node: Node, changes: Changes) -> NodeId {
        node.output.changes = changes;
        let inputs = node.inputs.iter().map(|it| (&self.graph.nodes[*it], &self.facts[*it]));
        self.facts.push(Facts::of(&node, &inputs.collect::<Vec<_>>()));
        self.graph.nodes.push(node);
        self.graph.nodes.len() - 1
    }

    pub fn pass(&mut self, node: Node) -> NodeId {
        let changes = node.inputs.iter().map(|input| self.edge(*input).changes).max();
        self.add(node, changes.unwrap_or_default())
    }

    fn read(&mut self, node: Node, read: &Read, changes: Changes) -> Result<NodeId, SqlError> {
        let id = self.add(node, changes);
        let has_repeats = read.rules.has_cdc_duplicates && changes == Changes::Retractions;
        let Some(table) =
            read.table.as_ref().filter(|_| changes == Changes::Upserts || has_repeats)
        else {
            return Ok(id);
        };
        if table.primary_key.is_empty() {
            let message = format!(
                "table `{}` needs a PRIMARY KEY, by which to drop its duplicate changes",
                table.name
            );
            return Err(SqlError::at(table.span.clone(), message)
                .advise("declare one, or do not set 'table.exec.source.cdc-events-duplicate'"));
        }
        let added = Added { keys: table.key_columns(), rules: &read.rules, span: &table.span };
        Ok(self.insert(id, &added, Changes::Retractions, |_| Logic::Normalize))
    }

    fn operator(&mut self, mut node: Node, mut keyed: Keyed) -> Result<NodeId, SqlError> {
        let updates = |input: &NodeId| self.edge(*input).changes != Changes::Inserts;
        let (first, any_updates) = (node.inputs[0], node.inputs.iter().any(updates));
        let (facts, input) = (&self.facts[first], self.edge(first));
        if let Some(values) = simplify::lone_row_values(&keyed, facts, input, &node.output) {
            let text = format!("Project {}", describe::names(&node.output.columns));
            node.operation = Operation::Project(Project::new(Vec::new(), values, text));
            return Ok(self.pass(node));
        }
        simplify::specialize(&mut keyed, facts, input);
        abilities::check(&keyed, || any_updates.then(|| describe::updater(&self.graph, first)))?;
        let has_updates = match &keyed.logic {
            Logic::WindowAggregate(_)
            | Logic::WindowRank(_)
            | Logic::WindowJoin(_)
            | Logic::Sessions(_) => false,
            Logic::Sort(sort) if sort.clock.is_none() => false,
            Logic::Aggregate(_) | Logic::Rank(_) => true,
            Logic::Over(over) if over.clock.is_none() => true,
            Logic::Deduplicate(deduplicate) => deduplicate.keeps_last,
            Logic::Join(join) => {
                any_updates || !matches!(join.kind, JoinKind::Inner | JoinKind::Semi)
            }
            Logic::TemporalJoin(_)
                if !self.facts[node.inputs[1]].is_unique_by_first(keyed.keys) =>
            {
                return Err(SqlError::at(
                    keyed.span,
                    "a versioned table needs a primary key, and ON must compare all of it with `=`",
                )
                .advise(
                    "declare one, or use a view that keeps each key's last row by event time",
                ));
            }
            Logic::TemporalJoin(_) if self.drops_versions(node.inputs[1]) => {
                return Err(SqlError::at(
                    keyed.span,
                    "a filter on the versioned table would keep a version valid after the \
                     next one came",
                )
                .advise("move its condition into ON"));
            }
            Logic::TemporalJoin(_) => updates(&first),
            logic => match node.inputs.iter().find(|input| updates(input)) {
                Some(input) => {
                    let (title, cause) =
                        (describe::title(logic), describe::updater(&self.graph, *input));
                    let message =
                        format!("the operator \"{title}\" takes only inserts, but {cause}");
                    return Err(SqlError::at(keyed.span, message)
                        .advise("apply it to the rows before they are updated"));
                }
                None => false,
            },
        };
        node.operation = Operation::Keyed(keyed);
        Ok(self.add(node, if has_updates { Changes::Retractions } else { Changes::Inserts }))
    }

    /// Whether the changelog at `node` has passed a filter that reads more than its key.
    fn drops_versions(&self, mut node: NodeId) -> bool {
        while let Node { operation, inputs, output } = &self.graph.nodes[node]
            && output.changes != Changes::Inserts
            && !matches!(operation, Operation::Read(_) | Operation::Keyed(_))
        {
            node = inputs[0];
            let is_key = |column| self.facts[node].keys.iter().any(|key| key.contains(&column));
            if matches!(operation, Operation::Filter(filter) if !filter.condition.columns().all(is_key))
            {
                return true;
            }
        }
        false
    }

    /// Adds an operator that passes its columns on, between projections that put its keys first and back.
    pub fn insert(
        &mut self,
        input: NodeId,
        Added { keys, rules, span }: &Added<'_>,
        changes: Changes,
        logic: impl FnOnce(&Facts) -> Logic,
    ) -> NodeId {
        let (width, is_key) =
            (self.edge(input).columns.len(), Key::from_iter(keys.iter().copied()));
        let order = [keys.clone(), (0..width).filter(|it| !is_key.contains(it)).collect()].concat();
        let input = self.reorder(input, &order);
        let mut keyed = Keyed::new(keys.len(), logic(&self.facts[input]), span);
        keyed.ttl = vec![rules.ttl.filter(|_| keyed.logic.takes_ttl())];
        let node = Node {
            operation: Operation::Keyed(keyed),
            inputs: vec![input],
            output: self.edge(input).clone(),
        };
        let operator = self.add(node, changes);
        let mut back: Vec<usize> = (0..width).collect();
        back.sort_by_key(|place| order[*place]);
        self.reorder(operator, &back)
    }

    fn reorder(&mut self, input: NodeId, order: &[usize]) -> NodeId {
        if order.is_sorted() {
            return input;
        }
        let Edge { columns, time, changes } = self.edge(input);
        let columns: Vec<Field> = order.iter().map(|column| columns[*column].clone()).collect();
        let time = order.iter().position(|column| Some(*column) == *time);
        let values = order.iter().copied().map(Expr::Column).collect();
        let project =
            Project::new(Vec::new(), values, format!("Project {}", describe::names(&columns)));
        let output = Edge { columns, time, changes: *changes };
        self.pass(Node { operation: Operation::Project(project), inputs: vec![input], output })
    }
}

/// An operator that no clause of the query stands for.
pub struct Added<'a> {
    pub keys: Vec<usize>,
    pub rules: &'a Rules,
    pub span: &'a Span,
}
