//! What a job must be like for its progress to live in the brokers.

use std::collections::BTreeMap;

use mqflow_connector_api::{Guarantee, Period};

use super::{Endpoint, Source, Stage};
use crate::failure::{Failure, Outcome};

/// What `--replica` and `--from-group` ask for, or a command that reads only a period.
#[derive(Clone, Default)]
pub struct Sharing {
    pub replica: Option<String>,
    pub from_group: bool,
    /// For a lone replica that reads no source, and empties the repartition topics.
    pub is_gathering: bool,
    /// By the names of the tables that are read for them. Planning refuses one that cannot be.
    pub periods: BTreeMap<String, Period>,
}

impl Sharing {
    /// For one process that reads these tables for these periods, and the others as they say.
    pub fn for_periods(periods: impl IntoIterator<Item = (String, Period)>) -> Self {
        Self { periods: periods.into_iter().collect(), ..Self::default() }
    }

    pub fn check(&self, stage: &Stage) -> Outcome<()> {
        if self.replica.is_some() {
            stage.sources.iter().try_for_each(check_shareable)?;
            check_no_rivals(&stage.sources)?;
            return check_exactly_once(stage);
        }
        let mut sources = stage.sources.iter();
        match sources.find(|source| self.from_group && !has_progress_in_broker(source)) {
            None => Ok(()),
            Some(source) => Err(refusal(
                &source.endpoint,
                "has no consumer group whose offsets it could start from",
                "leave out --from-group",
            )),
        }
    }
}

fn has_progress_in_broker(source: &Source) -> bool {
    !source.plan.shared_as.is_empty() && !source.plan.ephemeral
}

fn check_shareable(source: &Source) -> Outcome<()> {
    let (reason, help) = if !has_progress_in_broker(source) {
        ("no broker divides it among them, so each would read all of it", "leave out --replica")
    } else if source.plan.bounded {
        ("it ends, and they cannot agree on where", "make it endless, or leave out --replica")
    } else {
        return Ok(());
    };
    Err(refusal(&source.endpoint, &format!("cannot be shared by replicas: {reason}"), help))
}

fn check_no_rivals(sources: &[Source]) -> Outcome<()> {
    let claims = || {
        let numbered = sources.iter().enumerate();
        numbered.flat_map(|(at, source)| source.plan.shared_as.iter().map(move |name| (at, name)))
    };
    for (at, name) in claims() {
        if let Some((rival, _)) =
            claims().find(|(other, its)| *other != at && its.starts_with(name))
        {
            let other = &sources[at].endpoint.table.name;
            return Err(refusal(
                &sources[rival].endpoint,
                &format!("and `{other}` both read as {name}, so each would get only a part"),
                "give each its own group, or read one table in both statements",
            ));
        }
    }
    Ok(())
}

/// With no state of its own, a replica cannot tell after a crash what it has written, unless one
/// transaction holds both that and its progress.
fn check_exactly_once(stage: &Stage) -> Outcome<()> {
    for sink in stage.sinks.iter().filter(|sink| sink.plan.guarantee == Guarantee::ExactlyOnce) {
        let scope = &sink.plan.transaction_scope;
        let is_outside =
            |source: &&Source| scope.is_none() || source.plan.transaction_scope != *scope;
        if let Some(source) = stage.sources.iter().find(is_outside) {
            let from = &source.endpoint.table.name;
            return Err(refusal(
                &sink.endpoint,
                &format!(
                    "cannot be exactly-once across replicas: its transaction cannot hold the \
                     offsets of `{from}`"
                ),
                "that takes one cluster whose transactions can hold offsets, with its address \
                 written the same in every table; else write at least once, or leave out --replica",
            ));
        }
    }
    Ok(())
}

fn refusal(endpoint: &Endpoint, predicate: &str, help: &str) -> Failure {
    let table = &endpoint.table;
    let failure = Failure::invalid(format_args!("table `{}` {predicate}", table.name));
    failure.with_help(help).marked_at(&table.span)
}
