//! What a sink needs of the changes that it gets: final rows, one row for each key, or no old halves.

use mqflow_types::Field;

use super::changes::{Added, Settler};
use super::facts::Key;
use super::{
    Changes, Graph, Keyed, Logic, Materialize, Materializing, Node, NodeId, OnConflict, Operation,
    Write,
};
use crate::{SqlError, Table};

impl Settler {
    pub fn write(
        &mut self,
        mut node: Node,
        write: &Write,
        taken: Changes,
    ) -> Result<NodeId, SqlError> {
        let (mut input, rules) = (node.inputs[0], &write.rules);
        let has_state = self.graph.has_state_before(input);
        if rules.is_batch && has_state && self.edge(input).changes != Changes::Inserts {
            let added =
                Added { keys: (0..node.output.columns.len()).collect(), rules, span: &write.span };
            input = self.insert(input, &added, Changes::Inserts, |_| Logic::FinalRows);
        }
        let keyed_table = write.table.as_ref().filter(|table| !table.primary_key.is_empty());
        let (mut is_upserting, mut is_keyed_before_lookups) = (false, false);
        if let Some(table) = keyed_table {
            let keys = written_key(table, &node.output.columns);
            let key = Key::from_iter(keys.iter().copied());
            // A changelog that is only copied stays without state, unless its INSERT asks for it.
            let may_materialize =
                has_state || taken == Changes::Upserts || write.on_conflict.is_some();
            // The rows of one key then come and go together, so the sink itself keeps the latest.
            is_keyed_before_lookups = taken == Changes::Upserts
                && self.edge(input).changes != Changes::Inserts
                && matches!(write.on_conflict, None | Some(OnConflict::Deduplicate))
                && !matches!(rules.materializing, Materializing::Force)
                && self.facts[input].is_key_before_lookups(&key);
            if self.needs_materializing(input, write, &key, taken)?
                && may_materialize
                && !is_keyed_before_lookups
            {
                input = self.materialize(input, write, keys, taken);
            } else {
                is_upserting = taken == Changes::Upserts && self.facts[input].keys.contains(&key);
            }
        } else if write.on_conflict.is_some() {
            return Err(SqlError::at(
                write.span.clone(),
                "ON CONFLICT needs a sink with a PRIMARY KEY",
            ));
        }
        node.inputs = vec![input];
        let id = self.pass(node);
        self.upserting.extend(is_upserting.then_some(id));
        self.keyed_before_lookups.extend(is_keyed_before_lookups.then_some(id));
        Ok(id)
    }

    fn needs_materializing(
        &self,
        input: NodeId,
        write: &Write,
        key: &Key,
        taken: Changes,
    ) -> Result<bool, SqlError> {
        let updates = self.edge(input).changes != Changes::Inserts;
        let may_conflict = !self.facts[input].keys.iter().any(|it| it.is_subset(key));
        if may_conflict
            && taken != Changes::Inserts
            && write.rules.requires_on_conflict
            && write.on_conflict.is_none()
        {
            return Err(SqlError::at(
                write.span.clone(),
                "the sink's primary key is not the query's key",
            )
            .advise(
                "end the INSERT with ON CONFLICT DO DEDUPLICATE, or do not set \
                     'table.exec.sink.require-on-conflict'",
            ));
        }
        let keeps_first =
            matches!(write.on_conflict, Some(OnConflict::Nothing | OnConflict::Error));
        Ok(match write.rules.materializing {
            _ if may_conflict && keeps_first => true,
            _ if !updates || taken == Changes::Inserts => false,
            Materializing::Auto => may_conflict,
            Materializing::Force => true,
            Materializing::None => false,
        })
    }

    fn materialize(
        &mut self,
        input: NodeId,
        write: &Write,
        keys: Vec<usize>,
        taken: Changes,
    ) -> NodeId {
        let on_conflict = write.on_conflict.unwrap_or(OnConflict::Deduplicate);
        let (updates, keeps_halves) =
            (self.edge(input).changes != Changes::Inserts, taken == Changes::Upserts);
        let changes = match (updates, keeps_halves) {
            (false, _) => Changes::Inserts,
            (true, false) => Changes::Upserts,
            (true, true) => Changes::Retractions,
        };
        let width = self.edge(input).columns.len();
        self.insert(
            input,
            &Added { keys, rules: &write.rules, span: &write.span },
            changes,
            |facts| {
                let key = facts.keys.iter().find(|_| updates);
                let identity = match key {
                    Some(key) => key.iter().copied().collect(),
                    None => (0..width).filter(|column| !facts.is_left_to_chance(*column)).collect(),
                };
                Logic::Materialize(Materialize {
                    identity,
                    is_identity_unique: key.is_some(),
                    on_conflict,
                    keeps_halves,
                })
            },
        )
    }

    /// An operator whose rows go straight to a sink of upserts need not make the old halves.
    pub fn drop_old_halves(&mut self) {
        let mut consumers = vec![0; self.graph.nodes.len()];
        self.graph
            .nodes
            .iter()
            .flat_map(|node| &node.inputs)
            .for_each(|input| consumers[*input] += 1);
        for write in &self.upserting {
            let mut way = vec![*write];
            while let [input] = self.graph.nodes[way[way.len() - 1]].inputs[..]
                && consumers[input] == 1
                && self.edge(input).changes == Changes::Retractions
            {
                way.push(input);
                match &self.graph.nodes[input].operation {
                    Operation::Project(_) | Operation::Check(_) => continue,
                    Operation::Keyed(Keyed {
                        logic: Logic::Aggregate(_) | Logic::Deduplicate(_) | Logic::Normalize,
                        ..
                    }) => {
                        way.iter().for_each(|node| {
                            self.graph.nodes[*node].output.changes = Changes::Upserts
                        });
                    }
                    _ => {}
                }
                break;
            }
        }
    }
}

impl Graph {
    fn has_state_before(&self, node: NodeId) -> bool {
        let mut pending = vec![node];
        while let Some(Node { operation, inputs, .. }) = pending.pop().map(|it| &self.nodes[it]) {
            if let Operation::Keyed(_) = operation {
                return true;
            }
            pending.extend(inputs);
        }
        false
    }
}

/// The places of a sink's key among the columns that it gets.
fn written_key(table: &Table, columns: &[Field]) -> Vec<usize> {
    let place = |name: &String| columns.iter().position(|column| column.name == *name);
    table.primary_key.iter().filter_map(place).collect()
}
