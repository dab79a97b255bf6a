//! Saving, merging and retracting must each give what accumulating alone gives.

use mqflow_connector_api::{Error, Result, Value};

use super::calls::Calls;
use super::{Trial, arguments};
use crate::commands::plugins::test::samples::{Values, shown};
use crate::commands::plugins::test::suite::{Check, Verdict};

/// Floats that are added in another order differ in their last digits.
const TOLERANCE: f64 = 1e-6;

pub const CHECKS: [Check<Trial>; 3] =
    [("save and restore", saving), ("merge", merging), ("retract", retracting)];

/// `None` for the function's error.
type Outcome = Option<Value<'static>>;

fn saving(trial: &mut Trial) -> Result<Verdict> {
    const HELP: &str = "let the accumulator's `Serialize` and `Deserialize` keep all that its \
                        result depends on";
    agree(trial, "restored accumulators went on as before", HELP, |calls, first, rest| {
        let Some(id) = calls.accumulator_of(first)? else { return Ok(None) };
        let saved = calls.save(id)?;
        let mut other = trial.open(&calls.signature)?;
        let id = other.load(Some(&saved))?;
        let outcome = other.change(id, rest, true)?.map_or(Ok(None), |()| other.value(id))?;
        Ok(Some([calls.fold(&[first, rest].concat())?, outcome]))
    })
}

fn merging(trial: &mut Trial) -> Result<Verdict> {
    const HELP: &str =
        "let `merge` take in every field of the other accumulator, which may have no rows";
    if !trial.registered.function.spec().merges {
        return Ok(Verdict::Skipped("it has no MERGES, so HOP, CUMULATE and SESSION refuse it"));
    }
    agree(trial, "merges agreed with `accumulate`", HELP, |calls, first, rest| {
        let halves = calls.accumulator_of(first)?.zip(calls.accumulator_of(rest)?);
        let Some((id, other)) = halves else { return Ok(None) };
        let saved = calls.save(other)?;
        let outcome = calls.merge(id, &saved)?.map_or(Ok(None), |()| calls.value(id))?;
        Ok(Some([calls.fold(&[first, rest].concat())?, outcome]))
    })
}

fn retracting(trial: &mut Trial) -> Result<Verdict> {
    const HELP: &str =
        "let `retract` undo exactly one `accumulate`, also of NULL and of a row that came twice";
    if !trial.registered.function.spec().retracts {
        return Ok(Verdict::Skipped("it has no RETRACTS, so a query over updates refuses it"));
    }
    agree(trial, "retractions agreed with `accumulate`", HELP, |calls, first, rest| {
        let Some(id) = calls.accumulator_of(&[first, rest].concat())? else { return Ok(None) };
        let outcome = calls.change(id, first, false)?.map_or(Ok(None), |()| calls.value(id))?;
        // A group with no rows left is deleted, whatever its result.
        Ok((!rest.is_empty()).then_some([calls.fold(rest)?, outcome]))
    })
}

/// Cuts some rows in two at each place. `ways` gives the right result, and the one that is judged.
fn agree(
    trial: &Trial,
    what: &str,
    help: &str,
    ways: impl Fn(&mut Calls, &[Values], &[Values]) -> Result<Option<[Outcome; 2]>>,
) -> Result<Verdict> {
    if !trial.registered.function.spec().is_deterministic {
        return Ok(Verdict::Skipped("it is not deterministic, so results cannot be compared"));
    }
    trial.count(what, |calls| {
        let mut rows = Vec::new();
        for row in arguments::ordinary_rows(&calls.arguments) {
            let is_taken = calls.accumulator_of(std::slice::from_ref(&row))?.is_some();
            rows.extend(is_taken.then_some(row));
        }
        // The row of NULLs comes last, where it would never be retracted.
        let middle = rows.len() / 2;
        rows[middle..].reverse();
        let mut cases = 0;
        for cut in (0..=rows.len()).filter(|_| !rows.is_empty()) {
            let (first, rest) = rows.split_at(cut);
            let Some([Some(right), judged]) = ways(calls, first, rest)? else { continue };
            if !judged.as_ref().is_some_and(|judged| is_alike(&right, judged)) {
                let judged = judged.as_ref().map_or("an error".into(), shown);
                let (all, right) = (rows.len(), shown(&right));
                let cause =
                    format!("after {cut} of {all} rows, it gave {judged} in place of {right}");
                return Err(Error::fatal(cause).with_help(help));
            }
            cases += 1;
        }
        Ok(cases)
    })
}

/// An aggregate's rows have no order, so neither has what it collects.
fn is_alike<'a>(a: &Value<'a>, b: &Value<'a>) -> bool {
    match (a, b) {
        (Value::Float(a), Value::Float(b)) => {
            a.total_cmp(b).is_eq() || (a - b).abs() <= TOLERANCE * a.abs().max(1.0)
        }
        (Value::Array(a), Value::Array(b)) => has_the_same(a, b, is_alike),
        (Value::Map(a), Value::Map(b)) => {
            has_the_same(a, b, |a, b| is_alike(&a.0, &b.0) && is_alike(&a.1, &b.1))
        }
        (Value::Row(a), Value::Row(b)) => a.iter().zip(b).all(|(a, b)| is_alike(a, b)),
        _ => a == b,
    }
}

fn has_the_same<T>(a: &[T], b: &[T], is_alike: impl Fn(&T, &T) -> bool) -> bool {
    let count = |all: &[T], one: &T| all.iter().filter(|it| is_alike(it, one)).count();
    a.len() == b.len() && a.iter().all(|one| count(a, one) == count(b, one))
}
