//! Makes a row of each element of a collection.

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, ListArray, UInt32Array};
use arrow::datatypes::Int32Type;
use mqflow_expr::limits::SLICE_BYTES;
use mqflow_expr::logic::where_true;
use mqflow_expr::{EvalError, shared};
use mqflow_planner::graph::{self, Part};
use mqflow_types::{Rows, copy_rows};

use crate::kit::{SLICE_ROWS, take_or_null, weight};
use crate::program::Program;
use crate::{Pass, Slices, Tally, Transform};

/// Rows that one UNNEST makes of one message.
const UNNESTED_ROWS: usize = 10_000_000;

pub struct Unnest {
    collection: Program,
    is_multiset: bool,
    kept: Vec<usize>,
    parts: Vec<Part>,
    on: Option<Program>,
    outer: bool,
    text: String,
}

/// An output row.
#[derive(Clone, Copy)]
struct Pick {
    row: u32,
    /// The element's index among those of all rows, and its number in its own collection.
    element: Option<(u32, i32)>,
}

impl Unnest {
    pub fn new(plan: graph::Unnest) -> Self {
        let graph::Unnest { collection, is_multiset, kept, parts, on, outer, text } = plan;
        let (collection, on) = (Program::new([collection]), on.map(|on| Program::new([on])));
        Self { collection, is_multiset, kept, parts, on, outer, text }
    }

    /// The elements of all rows, and how often each occurs if that is not once.
    fn elements<'l>(&self, lists: &'l ListArray) -> (&'l ArrayRef, Option<&'l Int32Array>) {
        if !self.is_multiset {
            return (lists.values(), None);
        }
        let pairs = lists.values().as_struct();
        (pairs.column(0), Some(pairs.column(1).as_primitive::<Int32Type>()))
    }

    /// The indexes of a row's elements, each with how often it occurs.
    fn occurrences(
        &self,
        lists: &ListArray,
        row: usize,
    ) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (counts, offsets) = (self.elements(lists).1.cloned(), lists.value_offsets());
        let end = if lists.is_valid(row) { offsets[row + 1] } else { offsets[row] };
        (offsets[row] as usize..end as usize).map(move |index| match &counts {
            Some(counts) if counts.is_null(index) => (index, 0),
            Some(counts) => (index, counts.value(index).max(0) as usize),
            None => (index, 1),
        })
    }

    /// Refuses a message before its rows are made.
    fn count(&self, rows: &Rows, lists: &ListArray, made: &mut Tally) -> Result<(), EvalError> {
        let null_rows = self.null_rows(lists);
        for (row, &message) in rows.messages.iter().enumerate() {
            let before = if made.message == message { made.rows } else { 0 };
            let elements = self.occurrences(lists, row).filter(|(index, _)| !null_rows(*index));
            *made =
                Tally { message, rows: before + elements.map(|(_, count)| count).sum::<usize>() };
            if made.rows > UNNESTED_ROWS {
                let (text, limit) = (&self.text, UNNESTED_ROWS);
                let fault = format!("UNNEST({text}) makes over {limit} rows of one message");
                return Err(EvalError(format!("{fault}; send its elements in several messages")));
            }
        }
        Ok(())
    }

    /// Flink makes no row of a NULL ROW.
    fn null_rows(&self, lists: &ListArray) -> impl Fn(usize) -> bool + Clone + use<> {
        let nulls = self.elements(lists).0.as_struct_opt().and_then(|rows| rows.nulls().cloned());
        move |index| nulls.as_ref().is_some_and(|nulls| nulls.is_null(index))
    }

    /// Each with the bytes that it copies. In an outer join, a row's picks end with one that has no
    /// element.
    fn picks(&self, rows: Rows, lists: ListArray) -> impl Iterator<Item = (Pick, usize)> {
        let null_rows = self.null_rows(&lists);
        (0..lists.len()).flat_map(move |row| {
            let kept = self.kept.iter().map(|at| weight(&rows.columns[*at], row..row + 1));
            let (bytes, null_rows, mut ordinal) = (kept.sum::<usize>(), null_rows.clone(), 0);
            let repeated = self.is_multiset.then(|| self.elements(&lists).0.clone());
            let pick = move |element| Pick { row: row as u32, element };
            let elements = self.occurrences(&lists, row).flat_map(move |(index, count)| {
                let (first, is_null) = (ordinal + 1, null_rows(index));
                ordinal += if is_null { 1 } else { count as i32 };
                let own = repeated.as_ref().map_or(0, |it| weight(it, index..index + 1));
                (first..ordinal + 1 - i32::from(is_null))
                    .map(move |ordinal| (pick(Some((index as u32, ordinal))), bytes + own))
            });
            elements.chain(self.outer.then_some((pick(None), bytes)))
        })
    }

    /// Whether ON holds, for each of the picks.
    fn verdicts(
        &self,
        rows: &Rows,
        lists: &ListArray,
        picks: &[Pick],
    ) -> Result<Vec<bool>, EvalError> {
        let Some(on) = self.on.as_ref().filter(|_| !picks.is_empty()) else {
            return Ok(vec![true; picks.len()]);
        };
        match on.run(&self.gather(rows, lists, picks)?) {
            Err(error) if error.is_too_many_rows() && picks.len() > 1 => {
                let (first, second) = picks.split_at(picks.len() / 2);
                Ok([self.verdicts(rows, lists, first)?, self.verdicts(rows, lists, second)?]
                    .concat())
            }
            verdicts => Ok(where_true(verdicts?[0].as_boolean()).iter().collect()),
        }
    }

    /// Drops the elements that fail ON, and the padding of rows with an element that does not.
    /// `matched` is the last such row, which may have begun in an earlier slice.
    fn keep_matches(
        &self,
        rows: &Rows,
        lists: &ListArray,
        picks: &mut Vec<Pick>,
        matched: &mut Option<u32>,
    ) -> Result<(), EvalError> {
        let elements: Vec<Pick> = picks.iter().filter(|it| it.element.is_some()).copied().collect();
        let mut verdicts = self.verdicts(rows, lists, &elements)?.into_iter();
        picks.retain(|pick| {
            if pick.element.is_none() {
                return *matched != Some(pick.row);
            }
            let holds = verdicts.next() == Some(true);
            if holds {
                *matched = Some(pick.row);
            }
            holds
        });
        Ok(())
    }

    fn gather(&self, rows: &Rows, lists: &ListArray, picks: &[Pick]) -> Result<Rows, EvalError> {
        let (elements, _) = self.elements(lists);
        let parents = UInt32Array::from_iter_values(picks.iter().map(|pick| pick.row));
        let indexes: UInt32Array = picks.iter().map(|pick| Some(pick.element?.0)).collect();
        let of_elements = |values: &ArrayRef| Ok(take_or_null(values, &indexes)?);
        let kept = self.kept.iter().map(|at| Ok(copy_rows(&rows.columns[*at], &parents)?));
        let added = self.parts.iter().map(|part| match part {
            Part::Whole => of_elements(elements),
            Part::Field(index) => of_elements(elements.as_struct().column(*index)),
            Part::Ordinal => {
                Ok(shared(picks.iter().map(|pick| Some(pick.element?.1)).collect::<Int32Array>()))
            }
        });
        let parents = || picks.iter().map(|pick| pick.row as usize);
        Ok(Rows {
            columns: kept.chain(added).collect::<Result<_, EvalError>>()?,
            kinds: parents().map_while(|row| rows.kinds.get(row).copied()).collect(),
            messages: parents().map(|row| rows.messages[row]).collect(),
        })
    }
}

impl Transform for Unnest {
    fn apply(&self, rows: &Rows, pass: &mut Pass) -> Result<Slices<'_>, EvalError> {
        let (rows, lists) = (rows.clone(), self.collection.run(rows)?[0].as_list::<i32>().clone());
        self.count(&rows, &lists, &mut pass.made)?;
        let (mut rest, mut matched) = (self.picks(rows.clone(), lists.clone()), None);
        Ok(Box::new(std::iter::from_fn(move || {
            let (mut picks, mut total) = (Vec::new(), 0);
            while picks.len() < SLICE_ROWS
                && total < SLICE_BYTES
                && let Some((pick, bytes)) = rest.next()
            {
                picks.push(pick);
                total += bytes;
            }
            (!picks.is_empty()).then(|| {
                if self.outer || self.on.is_some() {
                    self.keep_matches(&rows, &lists, &mut picks, &mut matched)?;
                }
                self.gather(&rows, &lists, &picks)
            })
        })))
    }
}
