//! What the broker keeps for a job's sources and repartition topics, asked from outside their groups.

use std::thread;
use std::time::{Duration, Instant};

use mqflow_connector_api::{Progress, Result, Side, SplitFinder, Table};
use tracing::info;

use crate::failure::{Failure, Outcome};
use crate::flow::outlet::Place;
use crate::job::attempt::Attempt;
use crate::registry::Registered;
use crate::tables::{Shuffle, Source};

/// A little more than a killed replica stays in its groups by default.
const SESSION: Duration = Duration::from_secs(18);
pub const PAUSE: Duration = Duration::from_millis(200);

/// Whether to wait for the open transactions that could change the answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    AtOnce,
    Settled,
}

pub struct Log {
    finder: Box<dyn SplitFinder>,
    /// For errors.
    place: String,
}

impl Log {
    pub fn of_source(
        attempt: &Attempt<'_>,
        Source { endpoint, .. }: &Source,
        answer: Answer,
    ) -> Outcome<Self> {
        let place = format!("table `{}`", endpoint.table.name);
        Self::open(attempt, &endpoint.registered, &endpoint.request, answer, place)
    }

    pub fn of_shuffle(attempt: &Attempt<'_>, shuffle: &Shuffle, answer: Answer) -> Outcome<Self> {
        let place = format!("operator `{}`", shuffle.operator);
        Self::open(attempt, &shuffle.registered, &shuffle.plan.source, answer, place)
    }

    fn open(
        attempt: &Attempt<'_>,
        registered: &Registered,
        table: &Table,
        answer: Answer,
        place: String,
    ) -> Outcome<Self> {
        let mut table = table.clone();
        (table.replica, table.only_committed) = (None, answer == Answer::Settled);
        let context = attempt.context_of(
            (&table.name, Side::Source),
            Place { index: 0, parallelism: 1 },
            None,
        );
        let finder = registered.connector.open_finder(&table, &context);
        Ok(Self { finder: finder.map_err(|error| error.at(&place))?, place })
    }

    pub fn ask<T>(
        &mut self,
        question: impl FnOnce(&mut dyn SplitFinder) -> Result<T>,
    ) -> Outcome<T> {
        Ok(question(self.finder.as_mut()).map_err(|error| error.at(&self.place))?)
    }

    pub fn check_no_readers(&mut self) -> Outcome<()> {
        let (began, mut has_said) = (Instant::now(), false);
        while self.ask(|finder| finder.has_readers())? {
            let cause =
                format!("{}: its group has members, so replicas may be running", self.place);
            if began.elapsed() > SESSION {
                return Err(Failure::invalid(cause).with_help(
                    "stop them all first; one that was killed counts until its session ends",
                ));
            } else if !std::mem::replace(&mut has_said, true) {
                info!("{cause}; waiting up to {SESSION:?} for them to leave");
            }
            thread::sleep(PAUSE);
        }
        Ok(())
    }

    /// Refuses progress that this job's replicas did not commit with their state. `had_offset`
    /// tells the splits that they have read.
    pub fn own_progress(
        &mut self,
        job_id: &str,
        had_offset: impl Fn(&str) -> bool,
    ) -> Outcome<Vec<Progress>> {
        let progress = self.ask(|finder| finder.progress())?;
        let is_sound = |it: &&Progress| match it.position {
            Some(_) => it.note.as_ref().and_then(|note| note.split(' ').next()) == Some(job_id),
            None => !had_offset(&it.id),
        };
        match progress.iter().find(|it| !is_sound(it)) {
            Some(it) => {
                let failure = lost_offset(&it.id, it.position.is_some());
                Err(Failure { message: format!("{}: {failure}", self.place), ..failure })
            }
            None => Ok(progress),
        }
    }
}

/// The names of the lists that count, in the order of the partitions.
pub fn committed_lists(
    attempt: &Attempt<'_>,
    shuffle: &Shuffle,
    answer: Answer,
) -> Outcome<Vec<String>> {
    let job_id = &attempt.job_id;
    let progress = Log::of_shuffle(attempt, shuffle, answer)?.own_progress(job_id, |_| true)?;
    let list_of = |split: &String| {
        let found = progress.iter().find(|it| it.id == *split);
        found
            .and_then(|it| list_in(it.note.as_ref(), job_id))
            .ok_or_else(|| lost_offset(split, false))
    };
    shuffle.plan.splits.iter().map(list_of).collect()
}

/// A source's offset has the job's id for its note, and a repartition topic's has this.
pub fn note_of(job_id: &str, list_name: &str) -> String {
    format!("{job_id} {list_name}")
}

pub fn list_in(note: Option<&String>, job_id: &str) -> Option<String> {
    Some(note?.strip_prefix(job_id)?.strip_prefix(' ')?.into())
}

pub fn lost_offset(split: &str, has_another: bool) -> Failure {
    let fate =
        if has_another { "was reset, or set by another job" } else { "has expired or was deleted" };
    Failure::invalid(format_args!(
        "the group's offset for {split} {fate}, so the replicas' state no longer fits it"
    ))
    .with_help(
        "if the job is in its right cluster and group, stop all replicas and start one with \
         --fresh, which discards the state and begins at each table's start mode",
    )
}
