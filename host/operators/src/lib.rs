//! Runs the nodes of a plan on rows. Knows no thread, file or connector.
//!
//! Each operator has a folder, and a line in `transform_of` or, if it keeps state, in `operator_of`.

mod aggregate;
mod assign_windows;
mod attempt;
mod check;
mod deduplicate;
mod fan;
mod filter;
mod final_rows;
mod interval_join;
mod join;
mod kit;
mod limit;
mod lookup;
mod materialize;
mod normalize;
mod operator;
mod over;
mod pattern;
mod program;
mod project;
mod rank;
mod sessions;
mod sort;
mod temporal_join;
mod unnest;
mod watermark;
mod window_aggregate;
mod window_join;
mod window_rank;
mod windows;

use mqflow_expr::EvalError;
use mqflow_planner::graph::{Graph, Logic, NodeId, Operation};
use mqflow_state::Shard;
use mqflow_types::Rows;

pub use self::fan::{End, Fan};
pub use self::lookup::{LookupKeys, LookupTable, Matches};
use self::operator::Setup;
pub use self::operator::{Operator, OperatorError, Task};

/// `None` for a node that changes no row, that keeps state, or that needs a table.
fn transform_of(operation: &Operation) -> Option<Box<dyn Transform>> {
    Some(match operation.clone() {
        Operation::AssignWindows(plan) => Box::new(assign_windows::AssignWindows::new(plan)),
        Operation::Attempt(plan) => Box::new(attempt::Attempt::new(plan)),
        Operation::Check(plan) => Box::new(check::Check::new(plan)),
        Operation::Filter(plan) => Box::new(filter::Filter::new(plan)),
        Operation::Project(plan) => Box::new(project::Project::new(plan)),
        Operation::Unnest(plan) => Box::new(unnest::Unnest::new(plan)),
        Operation::Watermark(plan) => Box::new(watermark::Watermark::new(plan)),
        Operation::Keyed(_)
        | Operation::Lookup(_)
        | Operation::Read(_)
        | Operation::Union
        | Operation::Write(_) => {
            return None;
        }
    })
}

/// One thread's part of a keyed node, with the state that `shard` restores.
pub fn operator_of(
    graph: &Graph,
    node: NodeId,
    shard: Shard,
) -> Result<Box<dyn Operator>, OperatorError> {
    let node = &graph.nodes[node];
    let Operation::Keyed(keyed) = &node.operation else {
        unreachable!("only a keyed node has an operator");
    };
    let inputs = Vec::from_iter(node.inputs.iter().map(|input| &graph.nodes[*input].output));
    let keys = &inputs[0].columns[..keyed.keys];
    let setup = Setup { keys, inputs, output: &node.output, ttls: &keyed.ttl, shard };
    Ok(match keyed.logic.clone() {
        Logic::Materialize(plan) => Box::new(materialize::Materialize::open(plan, setup)?),
        Logic::Normalize => Box::new(normalize::Normalize::open(setup)?),
        Logic::IntervalJoin(plan) => Box::new(interval_join::IntervalJoin::open(plan, setup)?),
        Logic::Join(plan) => Box::new(join::Join::open(plan, setup)?),
        Logic::Over(plan) => over::open(plan, setup)?,
        Logic::Sort(plan) => sort::open(plan, setup)?,
        Logic::TemporalJoin(plan) => Box::new(temporal_join::TemporalJoin::open(plan, setup)?),
        Logic::Aggregate(plan) => aggregate::open(plan, setup)?,
        Logic::Deduplicate(plan) => deduplicate::open(plan, setup)?,
        Logic::FinalRows => Box::new(final_rows::FinalRows::open(setup)?),
        Logic::Limit(plan) => Box::new(limit::Limit::open(plan, setup)?),
        Logic::Rank(plan) => rank::open(plan, setup)?,
        Logic::Pattern(plan) => Box::new(pattern::Pattern::open(plan, setup)?),
        Logic::Sessions(plan) => Box::new(sessions::Sessions::open(plan, setup)?),
        Logic::WindowAggregate(plan) => window_aggregate::open(plan, setup)?,
        Logic::WindowJoin(plan) => Box::new(window_join::WindowJoin::open(plan, setup)?),
        Logic::WindowRank(plan) => Box::new(window_rank::WindowRank::open(plan, setup)?),
    })
}

/// An operator with no state and no effects, which may run twice on the same rows.
trait Transform: Send + Sync {
    /// Fails as a whole when one row does; the runtime finds the row by halving the batch.
    fn apply(&self, rows: &Rows, pass: &mut Pass) -> Result<Slices<'_>, EvalError>;
}

/// Rows in order, each slice made only when it is asked for.
type Slices<'a> = Box<dyn Iterator<Item = Result<Rows, EvalError>> + 'a>;

fn only<'a>(rows: Rows) -> Slices<'a> {
    Box::new(std::iter::once(Ok(rows)))
}

/// One batch's way through one transform.
#[derive(Debug, Clone)]
struct Pass {
    /// The one that the rows meet.
    watermark: i64,
    made: Tally,
}

/// How many rows a transform has made of the latest message, over all slices of a batch.
#[derive(Debug, Clone, Default)]
struct Tally {
    message: u32,
    rows: usize,
}
