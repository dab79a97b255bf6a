//! What the columns on each edge of a graph stem from, and on how much past input its rows depend.

use std::collections::BTreeSet;

use mqflow_expr::Expr;
use mqflow_planner::graph::{
    Call, Clock, Graph, Keyed, Logic, Operation, Pattern, Probe, Shape, Window,
};

use super::reach::{reach_of, window_of};

/// These are marked as volatile only so that they are not folded.
const JSON_CONSTRUCTORS: [&str; 3] = ["JSON", "JSON_ARRAY", "JSON_OBJECT"];
const PROCESSING_TIME: &str = "processing time";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Origin {
    /// The function by which a replay gives other values, such as `NOW`.
    pub chance: Option<&'static str>,
    /// An event time, or a bound of a window.
    pub is_time: bool,
    /// Whether the rows that agree in it come out at one watermark, as those of one window do.
    pub names_window: bool,
}

impl Origin {
    fn by(chance: Option<&'static str>) -> Self {
        Self { chance, ..Self::default() }
    }

    fn or(self, other: Self) -> Self {
        Self {
            chance: self.chance.or(other.chance),
            is_time: self.is_time || other.is_time,
            names_window: self.names_window && other.names_window,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Lineage {
    pub columns: Vec<Origin>,
    /// The milliseconds of input that its windows and intervals span.
    pub reach: i64,
    /// The kind of an operator whose rows can depend on input of any age.
    pub endless: Option<&'static str>,
    pub has_state: bool,
    /// Whether rows wait for a watermark.
    pub waits: bool,
    /// Why a replay may give other rows, and not just other values.
    pub warnings: BTreeSet<String>,
}

impl Lineage {
    /// One for each node.
    pub fn of_all(graph: &Graph) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for node in &graph.nodes {
            let inputs = Vec::from_iter(node.inputs.iter().map(|input| &all[*input]));
            let mut own = Self::union(inputs.iter().copied());
            match &node.operation {
                Operation::Keyed(keyed) => own.pass_operator(keyed, &inputs),
                other => own.pass_transform(other),
            }
            own.columns.resize(node.output.columns.len(), Origin::default());
            node.output.time.inspect(|column| own.columns[*column].is_time = true);
            all.push(own);
        }
        all
    }

    pub fn union<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        let either = |a: Self, b: Self| Self {
            columns: a.columns.iter().zip(b.columns).map(|(a, b)| a.or(b)).collect(),
            reach: a.reach.max(b.reach),
            endless: a.endless.or(b.endless),
            has_state: a.has_state || b.has_state,
            waits: a.waits || b.waits,
            warnings: &a.warnings | &b.warnings,
        };
        parts.cloned().reduce(either).unwrap_or_default()
    }

    fn pass_transform(&mut self, operation: &Operation) {
        let input = self.columns.clone();
        let of = |value: &Expr| origin_of(value, &input);
        let (kept, added, condition) = match operation {
            Operation::Filter(filter) => {
                self.warn("a filter", of(&filter.condition).chance);
                (&filter.kept, Vec::new(), None)
            }
            Operation::Project(it) => (&it.kept, it.values.iter().map(of).collect(), None),
            Operation::Attempt(it) => (&it.kept, vec![of(&it.value); 2], None),
            Operation::Unnest(it) => {
                let part = Origin::by(of(&it.collection).chance);
                self.warn("an UNNEST or a table function", part.chance);
                (&it.kept, vec![part; it.parts.len()], it.on.as_ref())
            }
            Operation::AssignWindows(it) => {
                (&it.kept, bounds(&it.window, of(&it.time).chance).into(), None)
            }
            Operation::Watermark(it) => {
                (&it.kept, vec![Origin::by(Some("CURRENT_WATERMARK"))], None)
            }
            Operation::Lookup(it) => {
                let chance = it.keys.iter().find_map(|key| of(key).chance);
                self.warn("the key of a lookup", chance);
                let table = &it.table.name;
                self.warnings.insert(format!("`{table}` is looked up as it is now"));
                (&it.kept, vec![Origin::by(chance); it.columns.len()], it.on.as_ref())
            }
            Operation::Read(read) => {
                let time = read.event_time.as_ref().and_then(|time| of(time).chance);
                return self.warn("the event time", time);
            }
            Operation::Check(_) | Operation::Keyed(_) | Operation::Union | Operation::Write(_) => {
                return;
            }
        };
        self.columns = kept.iter().map(|column| input[*column]).chain(added).collect();
        self.warn("a join", condition.and_then(|it| origin_of(it, &self.columns).chance));
    }

    fn pass_operator(&mut self, Keyed { keys, logic, .. }: &Keyed, inputs: &[&Self]) {
        let input = &inputs[0].columns;
        let both = Vec::from_iter(inputs.iter().flat_map(|it| &it.columns).copied());
        let key = inputs.iter().flat_map(|it| &it.columns[..*keys]).find_map(|it| it.chance);
        let subject = format!("the {} operator", logic.kind());
        self.warn(&format!("the key of {subject}"), key);
        self.warn("a join", logic.condition().and_then(|it| origin_of(it, &both).chance));
        self.warn(&subject, (logic.clock() == Some(Clock::Processing)).then_some(PROCESSING_TIME));
        // An order by nothing but processing time is that of arrival, which a replay keeps.
        let order = match logic {
            Logic::Rank(rank) if rank.clock.is_none() => &rank.order[..],
            Logic::WindowRank(rank) => &rank.order,
            _ => &[],
        };
        self.warn("a ranking", order.iter().find_map(|it| input[it.column].chance));

        self.columns = match logic.passed_inputs() {
            0 => input[..*keys].to_vec(),
            1 => input.clone(),
            _ => both,
        };
        match logic {
            Logic::WindowAggregate(aggregate) => {
                let window = window_of(&aggregate.windowing);
                self.columns.extend(bounds(&window, None));
            }
            Logic::Sessions(sessions) => self.columns.extend(bounds(&sessions.window, None)),
            Logic::Pattern(pattern) => self.columns.extend(measures(pattern, input)),
            _ => {}
        }
        self.columns.extend(logic.calls().iter().map(|call| result_of(call, input)));
        match reach_of(logic) {
            Some(reach) => self.reach = self.reach.saturating_add(reach),
            None => {
                self.endless = self.endless.or(Some(logic.kind()));
                self.columns.iter_mut().for_each(|column| column.names_window = false);
            }
        }
        self.has_state = true;
        self.waits |= logic.needs_watermarks();
    }

    fn warn(&mut self, subject: &str, chance: Option<&str>) {
        self.warnings.extend(chance.map(|cause| format!("{subject} depends on {cause}")));
    }
}

fn origin_of(value: &Expr, input: &[Origin]) -> Origin {
    let column = |at: &usize| input.get(*at).copied().unwrap_or_default();
    let mut bare = value;
    while let (Some("CAST" | "NOT NULL" | "length check"), [operand]) =
        (bare.function_name(), bare.operands())
    {
        bare = operand;
    }
    if let Expr::Column(at) = bare {
        return column(at);
    }
    Origin::by(value.parts().find_map(|part| match part {
        Expr::Column(at) => column(at).chance,
        Expr::Call(function, _) if Expr::Call(function.clone(), [].into()).is_volatile() => {
            part.function_name().filter(|name| !JSON_CONSTRUCTORS.contains(name))
        }
        _ => None,
    }))
}

fn result_of(call: &Call, input: &[Origin]) -> Origin {
    let read = call.arguments.iter().chain(&call.filter).find_map(|column| input[*column].chance);
    let own = call.aggregate.user_function().filter(|about| !about.is_deterministic);
    Origin::by(read.or(own.map(|_| "a user's function")))
}

fn measures(pattern: &Pattern, input: &[Origin]) -> impl Iterator<Item = Origin> {
    pattern.measures.iter().map(|probe| match *probe {
        Probe::Cell { column, .. } => Origin::by(input[column].chance),
        Probe::Summary(at) => {
            let mut arguments = pattern.summaries[at].arguments.iter();
            Origin::by(arguments.find_map(|it| origin_of(it, input).chance))
        }
        Probe::Time { .. } => Origin { is_time: true, ..Origin::default() },
    })
}

/// A window's start, end and time.
fn bounds(window: &Window, chance: Option<&'static str>) -> [Origin; 3] {
    let chance = (window.clock == Clock::Processing).then_some(PROCESSING_TIME).or(chance);
    let has_one_end = matches!(window.shape, Shape::Tumble { .. } | Shape::Hop { .. });
    [has_one_end, true, true].map(|names_window| Origin { chance, is_time: true, names_window })
}
