//! One sink table of a job, with all that the statements which write it have in common.

use std::hash::{DefaultHasher, Hasher};

use mqflow_planner::graph::Changes;
use mqflow_runtime::tables::{JobPlan, Sink, Source};
use mqflow_types::{Keys, Row};

use super::lineage::{Lineage, Origin};
use crate::results::{Shape, sink_titles};

/// Stands for the compared values of a row.
pub type Print = u64;

pub struct Output {
    pub title: String,
    pub shape: Shape,
    pub lineage: Lineage,
    /// Whether the job takes rows back.
    pub is_updating: bool,
    /// For each column that is not compared, why.
    pub left_out: Vec<(usize, String)>,
    /// Each as its stage and its index there.
    pub sinks: Vec<(usize, usize)>,
    pub sources: Vec<(usize, usize)>,
}

impl Output {
    /// A table that only takes dead letters is none.
    pub fn all_of(plan: &JobPlan) -> Vec<Self> {
        let mut outputs: Vec<Self> = Vec::new();
        for (number, (stage, titles)) in plan.stages.iter().zip(sink_titles(plan)).enumerate() {
            let lineages = Lineage::of_all(&stage.graph);
            for (write, _) in stage.graph.writes() {
                let sink = stage.sink_of[&write];
                let (title, shape) = (titles[sink].clone(), Shape::of(&stage.sinks[sink]));
                let is_same = |it: &Self| it.title == title && it.shape.fields == shape.fields;
                let at = outputs.iter().position(is_same).unwrap_or_else(|| {
                    let (lineage, is_updating) = (lineages[write].clone(), false);
                    let (left_out, sinks, sources) = Default::default();
                    outputs.push(Self {
                        title,
                        shape,
                        lineage,
                        is_updating,
                        left_out,
                        sinks,
                        sources,
                    });
                    outputs.len() - 1
                });
                let output = &mut outputs[at];
                output.lineage = Lineage::union([&output.lineage, &lineages[write]].into_iter());
                output.is_updating |= stage.graph.nodes[write].output.changes != Changes::Inserts;
                output.sinks.push((number, sink));
                for (index, source) in stage.sources.iter().enumerate() {
                    if source.routes.iter().any(|route| route.write == write) {
                        output.add_source((number, index), source);
                    }
                }
            }
        }
        outputs.iter_mut().for_each(Self::leave_out_chance);
        outputs
    }

    fn add_source(&mut self, place: (usize, usize), source: &Source) {
        self.sources.push(place);
        let lineage = &mut self.lineage;
        lineage.reach = lineage.reach.max(source.plan.deduplicate_for.map_or(0, super::millis));
        if source.changes() != Changes::Inserts {
            lineage.endless = lineage.endless.or(Some("changelog"));
        }
    }

    fn leave_out_chance(&mut self) {
        for (column, origin) in self.lineage.columns.iter().enumerate() {
            let Some(cause) = origin.chance else { continue };
            self.left_out.push((column, format!("depends on {cause}")));
            if self.shape.key.contains(&column) {
                self.lineage.warnings.insert(format!("the sink's key depends on {cause}"));
            }
        }
    }

    pub fn sink<'a>(&self, plan: &'a JobPlan) -> &'a Sink {
        let (stage, sink) = self.sinks[0];
        &plan.stages[stage].sinks[sink]
    }

    pub fn is_compared(&self, column: usize) -> bool {
        self.left_out.iter().all(|(left_out, _)| *left_out != column)
    }

    pub fn columns_where(&self, holds: impl Fn(&Origin) -> bool) -> Vec<usize> {
        let columns = self.lineage.columns.iter().enumerate();
        columns.filter(|(_, it)| it.chance.is_none() && holds(it)).map(|(at, _)| at).collect()
    }

    /// By the bytes of a key, in which the order of a map's entries does not count.
    pub fn print(&self, row: &Row, columns: &[usize]) -> Print {
        let mut hasher = DefaultHasher::new();
        for &at in columns {
            let sql_type = std::slice::from_ref(&self.shape.fields[at].sql_type);
            hasher.write(&Keys::encode(&row[at..=at], sql_type));
        }
        hasher.finish()
    }
}
