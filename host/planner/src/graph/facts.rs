//! What is known of the updates on an edge: by which columns one replaces another, and how they move.

use std::collections::BTreeSet;

use mqflow_expr::comparison::Comparison;
use mqflow_expr::{Expr, coercion};
use mqflow_types::Field;

use super::{Call, Changes, JoinKind, Keyed, Logic, Lookup, Node, Operation, Order};

pub type Key = BTreeSet<usize>;

/// Joins multiply them.
const MOST_KEYS: usize = 16;

#[derive(Clone, Default)]
pub struct Facts {
    /// No two rows that hold at once agree on one of these, and the changes of each come in order.
    pub keys: Vec<Key>,
    /// Whether a ranking made them. Flink simplifies no aggregate by those.
    pub has_ranked_keys: bool,
    /// The keys that rows had before lookups, which may have repeated them.
    keys_before_lookups: Vec<Key>,
    /// The columns that come of a lookup since the last operator with state.
    looked_up: BTreeSet<usize>,
    /// For each column, unless nothing is known of any.
    trends: Vec<Trend>,
    /// The columns that hold no number below zero.
    unsigned: BTreeSet<usize>,
}

/// What an update does to a value. Any but the last two also says that no row is ever deleted.
#[derive(Clone, Copy, PartialEq)]
enum Trend {
    Stays,
    Rises,
    Falls,
    Unknown,
    /// Even a retraction has a new value, as with `NOW()`.
    Chance,
}

impl Facts {
    fn trend(&self, column: usize) -> Trend {
        self.trends.get(column).copied().unwrap_or(Trend::Unknown)
    }

    pub fn is_left_to_chance(&self, column: usize) -> bool {
        self.trend(column) == Trend::Chance
    }

    pub fn reads_lookup(&self, value: &Expr) -> bool {
        value.columns().any(|column| self.looked_up.contains(&column))
    }

    /// Whether the rows that agree on these columns all come of one row before the lookups.
    pub fn is_key_before_lookups(&self, columns: &Key) -> bool {
        self.keys_before_lookups.iter().any(|key| key.is_subset(columns))
            && columns.iter().all(|it| !self.looked_up.contains(it) && !self.is_left_to_chance(*it))
    }

    /// Those that outlast an exchange by the first `count` columns, which reorders the others.
    pub fn keys_within_threads(&self, count: usize) -> Vec<Key> {
        self.keys.iter().filter(|key| (0..count).all(|it| key.contains(&it))).cloned().collect()
    }

    pub fn is_unique_by_first(&self, count: usize) -> bool {
        self.keys.iter().any(|key| key.iter().all(|column| *column < count))
    }

    /// Whether no update can make a row rank lower. A first value takes the place of a NULL.
    pub fn only_rise_in(&self, order: &[Order], columns: &[Field]) -> bool {
        order.iter().all(|key| {
            let null_is_last = !key.nulls_first || !columns[key.column].nullable;
            match self.trend(key.column) {
                Trend::Stays => true,
                Trend::Rises => key.is_descending && null_is_last,
                Trend::Falls => !key.is_descending && null_is_last,
                Trend::Unknown | Trend::Chance => false,
            }
        })
    }

    /// Whether each value that a retraction takes from the call's group is outdone by the next.
    pub fn outdoes_retractions(&self, call: &Call, keys: usize) -> bool {
        let trend = match call.aggregate.name() {
            "MAX" => Trend::Rises,
            "MIN" => Trend::Falls,
            _ => return false,
        };
        call.filter.is_none()
            && self.trend(call.arguments[0]) == trend
            && (0..keys).all(|key| self.trend(key) == Trend::Stays)
    }

    /// `inputs` are the nodes before `node`, each with its facts.
    pub fn of(node: &Node, inputs: &[(&Node, &Facts)]) -> Self {
        let kept = |kept: &[usize]| kept.iter().copied().map(Expr::Column).collect::<Vec<_>>();
        let projected = |values: Vec<Expr>| {
            inputs[0].1.projected(&values, &inputs[0].0.output.columns, &node.output.columns)
        };
        match &node.operation {
            Operation::Read(read) => {
                let table = read.table.iter().filter(|table| !table.primary_key.is_empty());
                Self {
                    keys: table.map(|table| table.key_columns().into_iter().collect()).collect(),
                    ..Self::default()
                }
            }
            Operation::Check(_) | Operation::Write(_) => inputs[0].1.clone(),
            Operation::Filter(filter) => {
                let mut facts = projected(kept(&filter.kept));
                let unsigned = unsigned_where(&filter.condition);
                facts.unsigned.extend(
                    (0..filter.kept.len()).filter(|it| unsigned.contains(&filter.kept[*it])),
                );
                // A row may cease to pass, and so be deleted.
                if filter.condition.columns().any(|it| inputs[0].1.trend(it) != Trend::Stays) {
                    facts.forget_movements();
                }
                facts
            }
            Operation::Project(project) => {
                projected([kept(&project.kept), project.values.clone()].concat())
            }
            Operation::Attempt(attempt) => projected(kept(&attempt.kept)),
            Operation::Watermark(watermark) => projected(kept(&watermark.kept)),
            Operation::Lookup(lookup) => {
                projected(kept(&lookup.kept)).after_lookup(lookup, node.output.columns.len())
            }
            Operation::Keyed(keyed) => Self::of_operator(keyed, inputs),
            Operation::Union => {
                let trend = |column| match inputs.iter().any(|(_, it)| it.is_left_to_chance(column))
                {
                    true => Trend::Chance,
                    false => Trend::Unknown,
                };
                Self {
                    trends: (0..node.output.columns.len()).map(trend).collect(),
                    ..Self::default()
                }
            }
            Operation::Unnest(unnest) => projected(kept(&unnest.kept)).repeated(),
            Operation::AssignWindows(assign) => projected(kept(&assign.kept)).repeated(),
        }
    }

    fn forget_movements(&mut self) {
        self.trends
            .iter_mut()
            .filter(|it| **it != Trend::Chance)
            .for_each(|it| *it = Trend::Unknown);
    }

    fn repeated(mut self) -> Self {
        self.keys.clear();
        self.keys_before_lookups.clear();
        self.forget_movements();
        self
    }

    /// Its output has `width` columns.
    fn after_lookup(mut self, lookup: &Lookup, width: usize) -> Self {
        let keys = std::mem::take(&mut self.keys);
        if let Some(rest) = lookup.rest_of_primary_key() {
            self.keys = keys.iter().map(|key| key.iter().chain(&rest).copied().collect()).collect();
        }
        self.keys_before_lookups.extend(keys);
        self.looked_up.extend(lookup.kept.len()..width);
        self.forget_movements();
        self
    }

    fn projected(&self, values: &[Expr], from: &[Field], to: &[Field]) -> Self {
        let sources: Vec<_> =
            values.iter().zip(to).map(|(value, to)| unchanged(value, from, to)).collect();
        let moved = |key: &Key| {
            key.iter().map(|column| sources.iter().position(|it| *it == Some(*column))).collect()
        };
        let trend = |(value, source): (&Expr, &Option<usize>)| match source {
            Some(column) => self.trend(*column),
            None if value.is_volatile() || value.columns().any(|it| self.is_left_to_chance(it)) => {
                Trend::Chance
            }
            None => Trend::Unknown,
        };
        Self {
            keys: self.keys.iter().filter_map(moved).collect(),
            has_ranked_keys: self.has_ranked_keys,
            keys_before_lookups: self.keys_before_lookups.iter().filter_map(moved).collect(),
            looked_up: (0..values.len()).filter(|it| self.reads_lookup(&values[*it])).collect(),
            trends: values.iter().zip(&sources).map(trend).collect(),
            unsigned: (0..values.len()).filter(|it| self.is_unsigned(&values[*it])).collect(),
        }
    }

    fn is_unsigned(&self, value: &Expr) -> bool {
        match (value, value.function_name(), value.operands()) {
            (Expr::Column(column), ..) => self.unsigned.contains(column),
            (Expr::Literal(number), ..) => !number.is_negative(),
            (Expr::Case(parts), ..) => {
                parts.chunks(2).all(|arm| self.is_unsigned(&arm[arm.len() - 1]))
            }
            (_, Some("CAST"), [operand]) => self.is_unsigned(operand),
            _ => false,
        }
    }

    fn of_operator(keyed: &Keyed, inputs: &[(&Node, &Facts)]) -> Self {
        let (own, (first, facts)): (Key, _) = ((0..keyed.keys).collect(), inputs[0]);
        let (width, passed) = (first.output.columns.len(), facts.keys_within_threads(keyed.keys));
        let with = |column: usize| own.iter().copied().chain([column]).collect::<Key>();
        let mut trends = Vec::new();
        let keys = match &keyed.logic {
            Logic::Aggregate(aggregate) => {
                if first.output.changes == Changes::Inserts {
                    trends.resize(keyed.keys, Trend::Stays);
                    trends.extend(aggregate.calls.iter().map(|call| match call.aggregate.name() {
                        "COUNT" | "MAX" => Trend::Rises,
                        "SUM" | "SUM0" if facts.unsigned.contains(&call.arguments[0]) => {
                            Trend::Rises
                        }
                        "MIN" => Trend::Falls,
                        _ => Trend::Unknown,
                    }));
                }
                vec![own]
            }
            Logic::Deduplicate(_) | Logic::Normalize | Logic::Materialize(_) => vec![own],
            Logic::Rank(rank) => {
                let mut keys = vec![with(width)];
                keys.extend((rank.first == rank.last).then_some(own));
                // Where ranks shift, a row can get its new one before it loses the old.
                keys.extend(passed.into_iter().filter(|_| !rank.is_rank_read && rank.first == 1));
                keys
            }
            Logic::TemporalJoin(_) => passed,
            Logic::Join(pairing) => joined(pairing.kind, keyed.keys, width, [facts, inputs[1].1]),
            _ => Vec::new(),
        };
        let has_ranked_keys = match keyed.logic {
            Logic::Rank(_) | Logic::Deduplicate(_) => true,
            Logic::Aggregate(_) => false,
            _ => inputs.iter().any(|(_, facts)| facts.has_ranked_keys),
        };
        Self { keys, has_ranked_keys, trends, ..Self::default() }
    }
}

/// The columns that a row can meet the condition with only if they are zero or more.
fn unsigned_where(condition: &Expr) -> Vec<usize> {
    if condition.function_name() == Some("AND") {
        return condition.operands().iter().flat_map(unsigned_where).collect();
    }
    let above =
        [Comparison::Greater, Comparison::GreaterOrEqual].map(|it| it.operands_of(condition));
    let below = [Comparison::Less, Comparison::LessOrEqual]
        .map(|it| it.operands_of(condition).map(|[a, b]| [b, a]));
    let column = |[value, least]: [&Expr; 2]| {
        let value =
            if value.function_name() == Some("CAST") { &value.operands()[0] } else { value };
        match (value, least) {
            (Expr::Column(column), Expr::Literal(least)) if !least.is_negative() => Some(*column),
            _ => None,
        }
    };
    above.into_iter().chain(below).flatten().filter_map(column).collect()
}

/// The column that `value` is, if it tells apart all that the column does.
fn unchanged(value: &Expr, columns: &[Field], result: &Field) -> Option<usize> {
    match (value, value.function_name(), value.operands()) {
        (Expr::Column(column), ..) => Some(*column),
        (_, Some("NOT NULL" | "length check"), [operand]) => unchanged(operand, columns, result),
        (_, Some("CAST"), [Expr::Column(column)]) => {
            let (from, to) = (
                coercion::digits(&columns[*column].sql_type)?,
                coercion::digits(&result.sql_type)?,
            );
            (to.1 >= from.1 && to.0 - to.1 >= from.0 - from.1).then_some(*column)
        }
        _ => None,
    }
}

/// The left input has `width` columns, and the first `count` of each are the join's keys.
fn joined(kind: JoinKind, count: usize, width: usize, [left, right]: [&Facts; 2]) -> Vec<Key> {
    let of_left = left.keys_within_threads(count);
    if matches!(kind, JoinKind::Semi | JoinKind::Anti) {
        return of_left;
    }
    let shifted = |key: Key| key.into_iter().map(|column| width + column).collect();
    let of_right: Vec<Key> = right.keys_within_threads(count).into_iter().map(shifted).collect();
    let mut keys = Vec::new();
    if right.is_unique_by_first(count) && matches!(kind, JoinKind::Inner | JoinKind::Left) {
        keys.extend(of_left.iter().cloned());
    }
    if left.is_unique_by_first(count) && matches!(kind, JoinKind::Inner | JoinKind::Right) {
        keys.extend(of_right.iter().cloned());
    }
    if kind != JoinKind::Full {
        keys.extend(of_left.iter().flat_map(|a| of_right.iter().map(move |b| a | b)));
    }
    keys.truncate(MOST_KEYS);
    keys
}
