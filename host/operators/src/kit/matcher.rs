//! Tells which pairs of rows meet a join's condition, a batch of pairs at a time.

use std::collections::{BTreeSet, VecDeque};

use arrow::array::AsArray;
use mqflow_expr::logic::where_true;
use mqflow_expr::{EvalError, Expr};
use mqflow_planner::graph::Pairing;
use mqflow_types::{Cell, Field, Row, RowKind, Rows, RowsBuilder, Value};

use super::is_full;
use crate::program::Program;

/// A failure stays with its pair, as the join may never need to ask about that one.
type Verdict = Result<bool, EvalError>;

pub struct Matcher {
    nulls_match: Vec<bool>,
    condition: Option<Condition>,
}

struct Condition {
    program: Program,
    /// The columns that it reads of each side. No others are copied.
    left: Vec<usize>,
    right: Vec<usize>,
    pairs: RowsBuilder,
    /// On the pairs that were asked about, oldest first.
    answers: VecDeque<Verdict>,
}

impl Matcher {
    pub fn new(pairing: Pairing, left: &[Field], right: &[Field]) -> Self {
        let condition = pairing.condition.map(|condition| Condition::new(&condition, left, right));
        Self { nulls_match: pairing.nulls_match, condition }
    }

    /// Whether this row's key equals itself, which one with a NULL may not.
    pub fn can_match(&self, row: &[Value]) -> bool {
        self.nulls_match.iter().zip(row).all(|(nulls_match, key)| *nulls_match || !key.is_null())
    }

    pub fn can_match_cells<'a>(&self, row: impl Iterator<Item = Cell<'a>>) -> bool {
        self.nulls_match.iter().zip(row).all(|(nulls_match, key)| *nulls_match || !key.is_null())
    }

    pub fn has_condition(&self) -> bool {
        self.condition.is_some()
    }

    /// Queues a row of `input` and one of the other input, for a caller that cannot hold on to them.
    pub fn ask(&mut self, input: usize, own: &[Value], other: &[Value]) -> Result<(), EvalError> {
        let Some(condition) = &mut self.condition else { return Ok(()) };
        let (left, right) = if input == 0 { (own, other) } else { (other, own) };
        condition.push(left, right);
        condition.answer_if_full()
    }

    pub fn ask_cells<'a, C: Iterator<Item = Cell<'a>>>(
        &mut self,
        input: usize,
        own: C,
        other: C,
    ) -> Result<(), EvalError> {
        let Some(condition) = &mut self.condition else { return Ok(()) };
        let (left, right) = if input == 0 { (own, other) } else { (other, own) };
        condition.pairs.begin(RowKind::Insert);
        for (mut cells, columns) in [(left, &condition.left), (right, &condition.right)] {
            let mut passed = 0;
            for column in columns {
                condition.pairs.add_cell(cells.nth(column - passed).unwrap_or(Cell::Null));
                passed = column + 1;
            }
        }
        condition.answer_if_full()
    }

    /// Whether enough pairs are queued that their answers should be taken first.
    pub fn has_answers(&self) -> bool {
        self.condition.as_ref().is_some_and(|condition| !condition.answers.is_empty())
    }

    /// The verdict on the oldest pair in the queue.
    pub fn answer(&mut self) -> Verdict {
        let Some(condition) = &mut self.condition else { return Ok(true) };
        if condition.answers.is_empty() {
            condition.answer_all()?;
        }
        condition.answers.pop_front().unwrap_or(Ok(false))
    }

    /// A function that gives the verdict on the next of `pairs`, each a left and a right row.
    pub fn verdicts<'a>(
        &mut self,
        mut pairs: impl Iterator<Item = (&'a Row, &'a Row)>,
    ) -> impl FnMut() -> Verdict {
        let mut ready = VecDeque::new();
        move || {
            let Some(condition) = &mut self.condition else { return Ok(true) };
            if ready.is_empty() {
                let rows = condition.gather(&mut pairs)?;
                condition.judge(&rows, &mut ready)?;
            }
            ready.pop_front().unwrap_or(Ok(false))
        }
    }
}

impl Condition {
    fn new(condition: &Expr, left: &[Field], right: &[Field]) -> Self {
        let read = Vec::from_iter(BTreeSet::from_iter(condition.columns()));
        let condition = condition.replaced(&mut |part| match part {
            Expr::Column(column) => read.binary_search(column).ok().map(Expr::Column),
            _ => None,
        });
        let fields = Vec::from_iter(left.iter().chain(right));
        let types = Vec::from_iter(read.iter().map(|at| fields[*at].sql_type.clone()));
        let (of_left, of_right) = read.split_at(read.partition_point(|at| *at < left.len()));
        Self {
            program: Program::new([condition]),
            left: of_left.to_vec(),
            right: of_right.iter().map(|at| at - left.len()).collect(),
            pairs: RowsBuilder::new(&types),
            answers: VecDeque::new(),
        }
    }

    fn gather<'a>(
        &mut self,
        pairs: &mut impl Iterator<Item = (&'a Row, &'a Row)>,
    ) -> Result<Rows, EvalError> {
        while !is_full(self.pairs.len(), self.pairs.bytes())
            && let Some((left, right)) = pairs.next()
        {
            self.push(left, right);
        }
        Ok(self.pairs.finish()?)
    }

    fn push(&mut self, left: &[Value], right: &[Value]) {
        let left = self.left.iter().map(|at| &left[*at]);
        self.pairs.push(RowKind::Insert, left.chain(self.right.iter().map(|at| &right[*at])));
    }

    fn answer_if_full(&mut self) -> Result<(), EvalError> {
        if is_full(self.pairs.len(), self.pairs.bytes()) { self.answer_all() } else { Ok(()) }
    }

    fn answer_all(&mut self) -> Result<(), EvalError> {
        let (pairs, mut answers) = (self.pairs.finish()?, std::mem::take(&mut self.answers));
        self.judge(&pairs, &mut answers)?;
        self.answers = answers;
        Ok(())
    }

    fn judge(&self, pairs: &Rows, verdicts: &mut VecDeque<Verdict>) -> Result<(), EvalError> {
        let count = pairs.messages.len();
        match self.program.run(pairs) {
            Ok(holds) => verdicts.extend(where_true(holds[0].as_boolean()).iter().map(Ok)),
            Err(cause) if count <= 1 => verdicts.push_back(Err(cause)),
            Err(_) => {
                self.judge(&pairs.part(0..count / 2)?, verdicts)?;
                self.judge(&pairs.part(count / 2..count)?, verdicts)?;
            }
        }
        Ok(())
    }
}
