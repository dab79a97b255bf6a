//! Runs checks, and reports one line for each.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use mqflow_connector_api::{Error, Result};
use mqflow_runtime::failure::{Failure, Outcome};

use super::watch::Watch;

const WATCH_INTERVAL: Duration = Duration::from_millis(100);

pub enum Verdict {
    Passed(String),
    Skipped(&'static str),
}

pub type Check<T> = (&'static str, fn(&mut T) -> Result<Verdict>);

/// Checks that each build on the one before, so that the first failure ends them.
pub struct Suite {
    subject: String,
    is_headed: bool,
    names: Vec<&'static str>,
    watch: Watch,
    run: Box<dyn FnOnce(Sender<Result<Verdict>>) + Send>,
}

impl Suite {
    pub fn new<T: Send + 'static>(
        subject: &str,
        watch: Watch,
        mut trial: T,
        checks: Vec<Check<T>>,
    ) -> Self {
        let names = checks.iter().map(|(name, _)| *name).collect();
        let run = Box::new(move |verdicts: Sender<_>| {
            for (_, check) in checks {
                let verdict = check(&mut trial);
                let failed = verdict.is_err();
                if verdicts.send(verdict).is_err() || failed {
                    break;
                }
            }
        });
        Self { subject: subject.into(), is_headed: false, names, watch, run }
    }

    /// Names its subject above its lines.
    pub fn headed(self) -> Self {
        Self { is_headed: true, ..self }
    }

    /// One line that says why nothing of `subject` is checked.
    pub fn skipping(subject: &str, name: &'static str, reason: &'static str, watch: Watch) -> Self {
        Self::new(subject, watch, reason, vec![(name, |reason| Ok(Verdict::Skipped(reason)))])
    }

    fn run(self, report: &mut impl FnMut(&str) -> Outcome<()>) -> Outcome<Option<Failure>> {
        let Self { subject, is_headed, names, watch, run } = self;
        if is_headed {
            report(&format!("{subject}\n"))?;
        }
        let (sender, verdicts) = mpsc::channel();
        // A call that hangs cannot be interrupted, so this thread is never joined.
        std::thread::spawn(move || run(sender));

        let mut failure = None;
        for name in names {
            let (mark, detail) = match failure.is_none().then(|| await_verdict(&verdicts, &watch)) {
                None => ("skip", "an earlier check failed".into()),
                Some(Ok(Verdict::Passed(detail))) => ("ok", detail),
                Some(Ok(Verdict::Skipped(reason))) => ("skip", reason.into()),
                Some(Err(Error { message, help, .. })) => {
                    let whole = format!("{subject} fails the check '{name}': {message}");
                    failure = Some(Failure { help, ..Failure::fatal(whole) });
                    ("FAIL", message)
                }
            };
            report(&format!("{mark:4}  {name:23}  {detail}\n"))?;
        }
        Ok(failure)
    }
}

/// Fails with the first failure, once all suites have run.
pub fn run_all(suites: Vec<Suite>, mut report: impl FnMut(&str) -> Outcome<()>) -> Outcome<()> {
    let mut first = None;
    for suite in suites {
        first = first.or(suite.run(&mut report)?);
    }
    first.map_or(Ok(()), Err)
}

fn await_verdict(verdicts: &Receiver<Result<Verdict>>, watch: &Watch) -> Result<Verdict> {
    loop {
        match verdicts.recv_timeout(WATCH_INTERVAL) {
            Ok(verdict) => return verdict,
            Err(RecvTimeoutError::Timeout) => watch.check_not_hung()?,
            Err(RecvTimeoutError::Disconnected) => return Err(Error::fatal("the check panicked")),
        }
    }
}
