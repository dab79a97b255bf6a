//! What a SELECT's plan tells about its rows.

use std::cmp::Ordering;

use mqflow_expr::Expr;
use mqflow_planner::graph::{Changes, Keyed, Limit, Logic, Operation, Order, Project};
use mqflow_runtime::tables::JobPlan;
use mqflow_types::Row;

use crate::results::Shape;

pub struct Outline {
    pub shape: Shape,
    pub is_updating: bool,
    /// After this many no more can come, though the source goes on.
    pub limit: Option<u64>,
    /// That of `ORDER BY … LIMIT`, as far as its columns are shown.
    order: Vec<Order>,
}

impl Outline {
    /// None for an INSERT.
    pub fn of(plan: &JobPlan) -> Option<Self> {
        let stage = plan.stages.first()?;
        let (id, _) = stage.graph.writes().find(|(_, write)| write.table.is_none())?;
        let (nodes, shape) = (&stage.graph.nodes, Shape::of(&stage.sinks[stage.sink_of[&id]]));
        let mut node = &nodes[nodes[id].inputs[0]];
        let is_updating = node.output.changes != Changes::Inserts;
        // For each column of the result, its place in the output of `node`.
        let mut places = Vec::from_iter((0..shape.fields.len()).map(Some));
        while let Operation::Project(project) = &node.operation {
            places.iter_mut().for_each(|place| *place = place.and_then(|it| origin(project, it)));
            node = &nodes[node.inputs[0]];
        }
        let mut outline = Self { shape, is_updating, limit: None, order: Vec::new() };
        match &node.operation {
            Operation::Keyed(Keyed {
                keys: 0, logic: Logic::Limit(Limit { first, last }), ..
            }) => {
                outline.limit = Some(last.saturating_sub(first - 1)).filter(|_| !is_updating);
            }
            Operation::Keyed(Keyed { keys: 0, logic: Logic::Rank(rank), .. }) => {
                let shown = rank.order.iter().map_while(|order| {
                    let column = places.iter().position(|place| *place == Some(order.column))?;
                    Some(Order { column, ..*order })
                });
                outline.order = shown.collect();
            }
            _ => {}
        }
        Some(outline)
    }

    /// The first `count` of `rows`, which keep their order unless the query gives one.
    pub fn first<'a>(&self, rows: impl Iterator<Item = &'a Row>, count: usize) -> Vec<Row> {
        let wanted = if self.order.is_empty() { count } else { usize::MAX };
        let mut rows = Vec::from_iter(rows.take(wanted));
        rows.sort_by(|a, b| {
            self.order
                .iter()
                .fold(Ordering::Equal, |so_far, by| so_far.then_with(|| compare(a, b, by)))
        });
        rows.into_iter().take(count).cloned().collect()
    }
}

fn origin(project: &Project, column: usize) -> Option<usize> {
    project.kept.get(column).copied().or_else(|| {
        match project.values[column - project.kept.len()] {
            Expr::Column(place) => Some(place),
            _ => None,
        }
    })
}

fn compare(a: &Row, b: &Row, by: &Order) -> Ordering {
    let (a, b) = (&a[by.column], &b[by.column]);
    let is_late = |is_null: bool| is_null != by.nulls_first;
    let by_value = if by.is_descending { b.cmp(a) } else { a.cmp(b) };
    is_late(a.is_null()).cmp(&is_late(b.is_null())).then(by_value)
}
