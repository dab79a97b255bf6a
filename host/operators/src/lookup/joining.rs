//! Makes the output of one batch, a slice at a time, so that no number of matches fills the memory.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::{ArrayRef, AsArray, BooleanArray, UInt32Array};
use mqflow_expr::limits::SLICE_BYTES;
use mqflow_expr::logic::where_true;
use mqflow_expr::{EvalError, shared};
use mqflow_types::{RowKind, Rows, RowsBuilder, copy_rows};

use super::{Lookup, LookupKeys, Matches};
use crate::kit::{SLICE_ROWS, take_or_null, weight};
use crate::program::Program;

pub struct Joining<'a> {
    lookup: &'a Lookup<'a>,
    rows: Rows,
    keys: LookupKeys,
    /// The rows that have a key, and how many of them are done.
    wanted: Vec<usize>,
    done: usize,
    /// For the next of those.
    answers: VecDeque<Matches>,
    /// The next row, and how many of its matches earlier slices have taken.
    row: usize,
    taken: usize,
    /// Whether one of those has met the condition.
    has_match: bool,
    found: RowsBuilder,
}

/// The matches of one row in a slice.
struct Run {
    row: usize,
    found: Range<usize>,
    is_last: bool,
}

impl<'a> Joining<'a> {
    pub fn new(lookup: &'a Lookup<'a>, rows: Rows, keys: LookupKeys, wanted: Vec<usize>) -> Self {
        let found = RowsBuilder::new(&lookup.plan.types_of(&lookup.plan.columns));
        let (done, answers, row, taken, has_match) = Default::default();
        Self { lookup, rows, keys, wanted, done, answers, row, taken, has_match, found }
    }

    /// Copies the next matches into `found`, until a slice is full.
    fn next_runs(&mut self) -> Result<Vec<Run>, EvalError> {
        let (mut runs, mut copied) = (Vec::new(), 0);
        let has_room = |found: &RowsBuilder, copied: usize| {
            found.len() < SLICE_ROWS && found.bytes() + copied < SLICE_BYTES
        };
        while self.row < self.rows.messages.len() && has_room(&self.found, copied) {
            let (row, start, mut is_last) = (self.row, self.found.len(), true);
            if self.wanted.get(self.done) == Some(&row) {
                if self.answers.is_empty() {
                    let wanted = &self.wanted[self.done..];
                    self.answers = self.lookup.table.find(&self.keys, wanted)?.into();
                }
                let (matches, kept) = (&self.answers[0], self.lookup.plan.kept.iter());
                let each: usize = match matches.len() {
                    0 | 1 => 0,
                    _ => kept.map(|at| weight(&self.rows.columns[*at], row..row + 1)).sum(),
                };
                while self.taken < matches.len() && has_room(&self.found, copied) {
                    self.found.push(RowKind::Insert, &matches[self.taken]);
                    (self.taken, copied) = (self.taken + 1, copied + each);
                }
                is_last = self.taken == matches.len();
                if is_last {
                    self.answers.pop_front();
                    (self.done, self.taken) = (self.done + 1, 0);
                }
            }
            self.row += usize::from(is_last);
            runs.push(Run { row, found: start..self.found.len(), is_last });
        }
        Ok(runs)
    }

    fn next_slice(&mut self) -> Result<Rows, EvalError> {
        let runs = self.next_runs()?;
        let Rows { columns: mut found, messages, .. } = self.found.finish()?;
        let (plan, count) = (&self.lookup.plan, messages.len());
        found.extend(plan.has_mark.then(|| shared(BooleanArray::from(vec![true; count]))));
        let mut verdicts = Vec::new();
        match &self.lookup.on {
            Some(on) if count > 0 => {
                let parents = runs.iter().flat_map(|run| run.found.clone().map(|_| run.row as u32));
                judge(on, &self.beside(parents.collect(), found.clone())?, &mut verdicts)?;
            }
            _ => verdicts.resize(count, true),
        }
        let (mut parents, mut picks) = (Vec::new(), Vec::new());
        for Run { row, found, is_last } in runs {
            let before = picks.len();
            picks.extend(found.filter(|at| verdicts[*at]).map(|at| Some(at as u32)));
            self.has_match |= picks.len() > before;
            if is_last && !std::mem::take(&mut self.has_match) {
                let passes = plan.passes_retractions && !self.rows.kind(row).is_addition();
                picks.extend((plan.outer || passes).then_some(None));
            }
            parents.resize(picks.len(), row as u32);
        }
        if picks.len() != count || picks.contains(&None) {
            let picks = UInt32Array::from(picks);
            found = found.iter().map(|it| take_or_null(it, &picks)).collect::<Result<_, _>>()?;
        }
        self.beside(parents, found)
    }

    /// The kept columns of the `parents`, and then `found`.
    fn beside(&self, parents: Vec<u32>, found: Vec<ArrayRef>) -> Result<Rows, EvalError> {
        let Rows { columns, kinds, messages } = &self.rows;
        let is_each_once = parents.iter().copied().eq(0..messages.len() as u32);
        let parents = UInt32Array::from(parents);
        let kept = self.lookup.plan.kept.iter().map(|at| match is_each_once {
            true => Ok(columns[*at].clone()),
            false => copy_rows(&columns[*at], &parents),
        });
        let rows = || parents.values().iter().map(|row| *row as usize);
        Ok(Rows {
            columns: kept.chain(found.into_iter().map(Ok)).collect::<Result<_, _>>()?,
            kinds: rows().map_while(|row| kinds.get(row).copied()).collect(),
            messages: rows().map(|row| messages[row]).collect(),
        })
    }
}

impl Iterator for Joining<'_> {
    type Item = Result<Rows, EvalError>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.row < self.rows.messages.len()).then(|| self.next_slice())
    }
}

fn judge(on: &Program, pairs: &Rows, verdicts: &mut Vec<bool>) -> Result<(), EvalError> {
    let count = pairs.messages.len();
    match on.run(pairs) {
        Err(error) if error.is_too_many_rows() && count > 1 => {
            judge(on, &pairs.part(0..count / 2)?, verdicts)?;
            judge(on, &pairs.part(count / 2..count)?, verdicts)?;
        }
        holds => verdicts.extend(&where_true(holds?[0].as_boolean())),
    }
    Ok(())
}
