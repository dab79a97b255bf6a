//! Functions. Only a library catches their panics, so `tests/plugin_author.rs` has those.

use std::sync::atomic::{AtomicI64, Ordering};

use mqflow_connector_api::DataType::{BigInt, Int, String as Text};
use mqflow_connector_api::{
    AggregateFunction, Arguments, DataType, Function, FunctionResult, Signature, Value,
};
use mqflow_runtime::registry::Registry;
use serde::{Deserialize, Serialize};

use super::{assert_passes, assert_says};

fn verdict_with(function: Function, flags: &[&str]) -> (i32, String) {
    let mut registry = Registry::default();
    registry.add_functions(vec![function], None);
    super::verdict_on(&registry, flags)
}

fn verdict_on(function: Function) -> (i32, String) {
    verdict_with(function, &[])
}

#[test]
fn a_result_outside_its_declared_type_fails() {
    let doubled = || Function::scalar("Twice", |it| Ok(it.integer(0).map(|n| n * 2).into()));
    assert_passes(verdict_on(doubled().signature([Int], BigInt)), "scalar ok ok ok");
    let expected = ["FAIL  NULLs and edge values", "(INT) -> INT: the row (-2147483648)"];
    assert_says(verdict_on(doubled().signature([Int], BigInt).signature([Int], Int)), 1, &expected);
    assert_says(verdict_on(doubled()), 1, &["FAIL  signatures"]);

    let pair = Function::table("Pair", |it, rows| rows.push(&[it[0].clone(), it[0].clone()]));
    let pair = pair.signature([Text], DataType::row([("a", Text), ("b", Int)]));
    assert_says(verdict_on(pair), 1, &["does not fit INT"]);
}

#[test]
fn a_function_that_varies_must_say_so() {
    static CALLS: AtomicI64 = AtomicI64::new(0);
    let counter = || {
        Function::scalar("Next", |_| Ok(CALLS.fetch_add(1, Ordering::Relaxed).into()))
            .signature([], BigInt)
    };
    assert_says(verdict_on(counter()), 1, &["FAIL  deterministic", "non_deterministic"]);
    assert_passes(verdict_on(counter().non_deterministic()), "scalar ok ok skip");
}

#[test]
fn variadic_and_bound_signatures_are_tried_in_several_forms() {
    let last = || Function::scalar("Last", |it| Ok(it.last().cloned().unwrap_or_default()));
    assert_says(verdict_on(last().variadic([Int], Int)), 0, &["3 opened"]);
    let as_first = |given: &[DataType]| match given.first() {
        Some(first) => Ok(Signature::new(given, first.clone())),
        None => Err("it needs an argument".into()),
    };
    assert_says(verdict_on(last().bind(as_first)), 1, &["(STRING, INT) -> STRING"]);
}

#[test]
fn a_function_opens_with_the_parameters_that_are_given() {
    let salted = || {
        let open = |context: &mqflow_connector_api::FunctionContext| {
            Ok(context.parameter("salt").ok_or("it needs a salt")?.to_owned())
        };
        Function::scalar_with("Salt", open, |salt, _| Ok(salt.clone().into())).signature([], Text)
    };
    assert_says(verdict_on(salted()), 1, &["it needs a salt", "--parameter"]);
    assert_passes(verdict_with(salted(), &["--parameter", "salt=x"]), "scalar ok ok ok");
}

#[test]
fn errors_are_counted_and_alone_are_no_pass() {
    let never = Function::scalar("Never", |_| Err("no".into())).signature([Int], Int);
    assert_passes(verdict_on(never), "scalar ok skip skip");
    let strict = Function::scalar("Strict", |it| Ok(it.integer(0).ok_or("NULL")?.into()));
    let counts = "11 calls gave the declared type, 2 an error";
    assert_says(verdict_on(strict.signature([Int], Int)), 0, &[counts]);
}

#[derive(Clone, Copy, PartialEq)]
enum Count {
    Sound,
    KeepsItUnsaved,
    ForgetsInMerge,
    RetractsNulls,
}

#[derive(Default, Serialize, Deserialize)]
struct Rows {
    saved: i64,
    #[serde(skip)]
    unsaved: i64,
}

impl AggregateFunction for Count {
    type Accumulator = Rows;
    const RETRACTS: bool = true;
    const MERGES: bool = true;

    fn accumulate(&self, rows: &mut Rows, arguments: Arguments<'_>) -> FunctionResult {
        let count = if *self == Self::KeepsItUnsaved { &mut rows.unsaved } else { &mut rows.saved };
        *count += i64::from(!arguments[0].is_null());
        Ok(())
    }

    fn retract(&self, rows: &mut Rows, arguments: Arguments<'_>) -> FunctionResult {
        rows.saved -= i64::from(*self == Self::RetractsNulls || !arguments[0].is_null());
        Ok(())
    }

    fn merge(&self, rows: &mut Rows, other: Rows) -> FunctionResult {
        rows.saved = other.saved + if *self == Self::ForgetsInMerge { 0 } else { rows.saved };
        Ok(())
    }

    fn value<'a>(&self, rows: &'a Rows) -> FunctionResult<Value<'a>> {
        Ok((rows.saved + rows.unsaved).into())
    }
}

#[test]
fn saving_merging_and_retracting_must_agree_with_accumulating() {
    let verdict = |count| verdict_on(Function::aggregate("Count", count).signature([Text], BigInt));
    assert_passes(verdict(Count::Sound), "aggregate ok ok ok ok ok ok");
    assert_says(verdict(Count::KeepsItUnsaved), 1, &["FAIL  save and restore"]);
    assert_says(verdict(Count::ForgetsInMerge), 1, &["FAIL  merge", "5 in place of 6"]);
    assert_says(verdict(Count::RetractsNulls), 1, &["FAIL  retract"]);
}
