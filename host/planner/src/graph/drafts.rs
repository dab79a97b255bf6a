//! Merges the flows of statements. They share their steps for as long as those are equal, so a table
//! or view is computed once. Then works out what each part must pass on.

use std::collections::{BTreeSet, HashMap};

use mqflow_expr::{Expr, Typed};

use super::{Statement, Write, junctions};
use crate::query::{Flow, Junction, Origin, Role, Step};

/// A node that still speaks of slots.
pub struct Draft<'a> {
    pub kind: Kind<'a>,
    /// The first that needed it.
    pub flow: &'a Flow,
    pub parents: Vec<usize>,
    children: Vec<usize>,
    /// The slots that its children read or pass on.
    pub needed: BTreeSet<usize>,
    pub needs_watermarks: bool,
    /// For a read, all that is computed from its slots, up to the next junction or end.
    pub values_of_read: Vec<&'a Expr>,
}

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    /// With the write of the first statement that needed it.
    Read(&'a Write),
    /// It has a parent for each feed.
    Junction(&'a Junction),
    Step(&'a Step),
    /// An arm's last projection. The statement's write follows that of its last arm.
    End {
        values: &'a [Typed],
        statement: &'a Statement,
        is_last: bool,
    },
}

#[derive(Default)]
struct Merger<'a> {
    drafts: Vec<Draft<'a>>,
    reads: Vec<usize>,
    /// So that a junction which many flows leave is looked at once.
    junctions: HashMap<*const Junction, usize>,
}

/// Each comes after its parents.
pub fn of(statements: &[Statement]) -> Vec<Draft<'_>> {
    let mut merger = Merger::default();
    for statement in statements {
        for (number, (flow, values)) in statement.arms.iter().enumerate() {
            let end = Kind::End { values, statement, is_last: number + 1 == statement.arms.len() };
            let last = merger.flow(flow, &statement.write);
            merger.add(end, flow, vec![last]);
        }
    }
    mark_needed(&mut merger.drafts);
    merger.drafts
}

impl<'a> Merger<'a> {
    /// Gives the draft of its last step.
    fn flow(&mut self, flow: &'a Flow, write: &'a Write) -> usize {
        let first = match &flow.origin {
            Origin::Junction(junction) => self.junction(junction, flow, write),
            _ => self.add(Kind::Read(write), flow, Vec::new()),
        };
        flow.steps.iter().fold(first, |parent, step| self.add(Kind::Step(step), flow, vec![parent]))
    }

    fn junction(&mut self, junction: &'a Junction, flow: &'a Flow, write: &'a Write) -> usize {
        if let Some(known) = self.junctions.get(&std::ptr::from_ref(junction)) {
            return *known;
        }
        let parents = junction.feeds.iter().map(|feed| self.flow(&feed.flow, write)).collect();
        let draft = self.add(Kind::Junction(junction), flow, parents);
        self.junctions.insert(junction, draft);
        draft
    }

    fn add(&mut self, kind: Kind<'a>, flow: &'a Flow, parents: Vec<usize>) -> usize {
        let is_same = |known: &Draft<'_>| match (known.kind, kind) {
            (Kind::Read(its), Kind::Read(write)) => {
                its.zone == write.zone && known.flow.reads_like(flow)
            }
            (Kind::Step(its), Kind::Step(step)) => its.can_stand_for(step),
            (Kind::Junction(its), Kind::Junction(junction)) => {
                known.parents == parents && its.can_stand_for(junction)
            }
            _ => false,
        };
        let siblings = parents.first().map_or(&self.reads, |parent| &self.drafts[*parent].children);
        if let Some(same) = siblings.iter().find(|known| is_same(&self.drafts[**known])) {
            return *same;
        }
        let new = self.drafts.len();
        parents
            .first()
            .map_or(&mut self.reads, |parent| &mut self.drafts[*parent].children)
            .push(new);
        let (children, needed, needs_watermarks, values_of_read) = Default::default();
        self.drafts.push(Draft {
            kind,
            flow,
            parents,
            children,
            needed,
            needs_watermarks,
            values_of_read,
        });
        new
    }
}

fn mark_needed(drafts: &mut [Draft<'_>]) {
    // For each draft, the one whose slots it has.
    let mut origins = Vec::new();
    for (index, draft) in drafts.iter().enumerate() {
        let is_step = matches!(draft.kind, Kind::Step(_));
        origins.push(if is_step { origins[draft.parents[0]] } else { index });
    }
    for index in (0..drafts.len()).rev() {
        let (earlier, [draft, ..]) = drafts.split_at_mut(index) else { continue };
        draft.needs_watermarks |= match draft.kind {
            Kind::Step(step @ Step::Watermark { .. }) => !step.is_unused(&draft.needed),
            Kind::Junction(Junction { role: Role::Keyed(keyed), .. }) => {
                keyed.logic.needs_watermarks()
            }
            Kind::End { statement, .. } => {
                statement.write.table.as_ref().is_some_and(|table| table.waits_for_watermarks())
            }
            _ => false,
        };
        for (parent, values) in draft.parents.iter().zip(values_of_parents(draft)) {
            let mut wanted = BTreeSet::from_iter(values.iter().flat_map(|value| value.columns()));
            if let Kind::Step(step) = draft.kind {
                wanted.extend(&draft.needed);
                // A sibling may fill the same slots with something else.
                wanted.retain(|slot| !step.filled_slots().contains(slot));
            }
            earlier[origins[*parent]].values_of_read.extend(values);
            earlier[*parent].needed.append(&mut wanted);
            earlier[*parent].needs_watermarks |= draft.needs_watermarks;
        }
    }
}

/// For each parent, what the draft computes from its slots.
fn values_of_parents<'a>(draft: &Draft<'a>) -> Vec<Vec<&'a Expr>> {
    fn exprs<'v>(values: impl IntoIterator<Item = &'v Typed>) -> Vec<&'v Expr> {
        values.into_iter().map(|value| &value.expr).collect()
    }
    match draft.kind {
        Kind::Read(_) => Vec::new(),
        Kind::End { values, .. } => vec![exprs(values)],
        Kind::Junction(junction) => {
            let kept = junction.feeds.iter().zip(junctions::kept_columns(junction, &draft.needed));
            kept.map(|(feed, kept)| exprs(kept.iter().map(|at| &feed.columns[*at].value))).collect()
        }
        Kind::Step(step) => vec![exprs(step.values().filter(|_| !step.is_unused(&draft.needed)))],
    }
}
