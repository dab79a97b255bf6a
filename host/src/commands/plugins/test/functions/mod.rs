//! The contract of a function, checked for each of its signatures.

mod aggregates;
mod arguments;
mod calls;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use mqflow_connector_api::{Error, FunctionKind, Result, Signature};
use mqflow_runtime::registry::RegisteredFunction;

use self::calls::{Calls, is_panic};
use super::suite::{Check, Suite, Verdict};
use super::watch::Watch;

pub type Parameters = BTreeMap<String, String>;

pub fn suite(function: &Arc<RegisteredFunction>, parameters: &Parameters, watch: Watch) -> Suite {
    let spec = function.function.spec();
    let mut checks: Vec<Check<Trial>> = vec![
        ("signatures", Trial::find_signatures),
        ("NULLs and edge values", Trial::edges),
        ("deterministic", Trial::determinism),
    ];
    if spec.kind == FunctionKind::Aggregate {
        checks.extend(aggregates::CHECKS);
    }
    let name = format!("{} function {}", spec.kind, spec.classes.join(", "));
    let trial = Trial {
        registered: function.clone(),
        parameters: parameters.clone(),
        watch: watch.clone(),
        signatures: Vec::new(),
    };
    Suite::new(&name, watch, trial, checks).headed()
}

struct Trial {
    registered: Arc<RegisteredFunction>,
    parameters: Parameters,
    watch: Watch,
    /// With no variadic one.
    signatures: Vec<Signature>,
}

impl Trial {
    fn find_signatures(&mut self) -> Result<Verdict> {
        let function = &self.registered.function;
        let mut declared = function.spec().signatures.clone();
        if function.spec().binds {
            declared.clear();
            for given in arguments::type_lists() {
                match self.watch.time("bind", || function.signatures_for(&given)) {
                    Ok(bound) => declared.extend(bound),
                    Err(error) if is_panic(&error) => {
                        let given =
                            Vec::from_iter(given.iter().map(ToString::to_string)).join(", ");
                        return Err(error.at(format_args!("`bind` of ({given})")).with_help(
                            "return an error for a number or type of arguments that it does not take",
                        ));
                    }
                    Err(_) => {}
                }
            }
        } else if declared.is_empty() {
            return Err(Error::fatal("it declares none").with_help("add `.signature(…)` to it"));
        }
        for signature in declared.iter().flat_map(arguments::spelt_out) {
            if !self.signatures.contains(&signature) {
                self.signatures.push(signature);
            }
        }
        self.count("opened", |_| Ok(1))
    }

    fn edges(&mut self) -> Result<Verdict> {
        let errors = Cell::new(0);
        let verdict = self.count("calls gave the declared type", |calls| {
            let rows = arguments::edge_rows(&calls.arguments);
            let mut results = 0;
            for row in &rows {
                results += usize::from(calls.call(row)?.is_some());
            }
            if calls.is_aggregate {
                calls.fold(&[])?;
                calls.fold_past_errors(&rows)?;
            }
            errors.update(|errors| errors + rows.len() - results);
            Ok(results)
        })?;
        let Verdict::Passed(detail) = verdict else { return Ok(verdict) };
        Ok(Verdict::Passed(format!("{detail}, {} an error, and none panicked", errors.get())))
    }

    fn determinism(&mut self) -> Result<Verdict> {
        if !self.registered.function.spec().is_deterministic {
            return Ok(Verdict::Skipped("it is declared not to be"));
        }
        self.count("calls gave the same again, in another order", |calls| {
            let rows = arguments::edge_rows(&calls.arguments);
            let firsts = rows.iter().map(|row| calls.call(row)).collect::<Result<Vec<_>>>()?;
            let mut other = self.open(&calls.signature)?;
            for (row, first) in rows.iter().zip(&firsts).rev() {
                // As text, NaN equals itself.
                if format!("{first:?}") != format!("{:?}", other.call(row)?) {
                    let cause = format!("{} gave two different results", calls::shown_row(row));
                    return Err(Error::fatal(cause).with_help(
                        "let the result depend on the arguments alone, and not on the order of a \
                         `HashMap`; or declare it `.non_deterministic()`",
                    ));
                }
            }
            Ok(firsts.iter().flatten().count())
        })
    }

    /// Runs `check` on each signature. It gives the number of cases that it could judge.
    fn count(&self, what: &str, check: impl Fn(&mut Calls) -> Result<usize>) -> Result<Verdict> {
        let mut cases = 0;
        for signature in &self.signatures {
            let checked = self.open(signature).and_then(|mut calls| check(&mut calls));
            cases += checked.map_err(|error| error.at(signature))?;
        }
        Ok(match cases {
            0 if self.signatures.is_empty() => {
                Verdict::Skipped("its `bind` took none of the test's types")
            }
            0 => Verdict::Skipped("it returned an error for all of the test's values"),
            _ => Verdict::Passed(format!("{cases} {what}")),
        })
    }

    fn open(&self, signature: &Signature) -> Result<Calls> {
        Calls::open(&self.registered.function, signature, &self.parameters, &self.watch)
    }
}
