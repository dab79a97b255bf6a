//! A lookup's waits and retries, which hold up neither a stop nor the end of an attempt.

use std::time::Duration;

use mqflow_connector_api::{Batch, Error, Host, Side, Stall};
use mqflow_planner::Table;

use crate::RunningJob;
use crate::failure::{InTable, Outcome};
use crate::tables::LookedUp;

const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Patience<'a> {
    pub job: &'a RunningJob,
    table: &'a LookedUp,
    pub host: Host,
}

impl<'a> Patience<'a> {
    pub fn new(job: &'a RunningJob, table: &'a LookedUp, host: &Host) -> Self {
        Self { job, table, host: host.clone() }
    }

    fn table(&self) -> &Table {
        &self.table.plan.table
    }

    pub fn now(&self) -> Duration {
        self.job.plan.clock.now()
    }

    pub fn is_stopping(&self) -> bool {
        self.job.is_stopping()
    }

    pub fn record(&self, batch: &Batch) {
        self.job.metrics.of(&self.table().name, Side::Source).record_batch(batch);
    }

    /// Once the retries have run out, the job goes back to its last checkpoint and tries from there.
    pub fn retrying<T>(&self, mut work: impl FnMut() -> Outcome<T>) -> Outcome<T> {
        let (mut stall, mut retries) = (Stall::new(&self.host), 0);
        loop {
            let failure = match work() {
                Err(it) if it.is_retryable() && retries < self.table.max_retries => it,
                outcome => return outcome,
            };
            // The host names the table itself.
            let own_name = format!("table `{}`: ", self.table().name);
            let cause = failure.message.strip_prefix(&own_name).unwrap_or(&failure.message);
            stall.report(cause);
            let pause = Duration::from_secs(retries.into()).min(LONGEST_PAUSE);
            if self.job.is_stopping() {
                return Err(failure);
            }
            self.host.warn(format_args!("{cause}; trying again"));
            self.wait(pause, Duration::MAX).map_err(|_| failure)?;
            self.host.count("retries", 1);
            retries += 1;
        }
    }

    /// `later` is how much more waiting may follow. A stop allows what ends well within its timeout.
    pub fn wait(&self, mut left: Duration, later: Duration) -> Outcome<()> {
        while !left.is_zero() {
            self.check(left.saturating_add(later))?;
            let step = left.min(STOP_CHECK_INTERVAL);
            self.job.plan.clock.sleep(step);
            left -= step;
        }
        Ok(())
    }

    /// Fails if the job cannot wait that long.
    pub fn check(&self, ahead: Duration) -> Outcome<()> {
        if self.job.is_stopping() && ahead > self.job.plan.settings.stop_timeout / 2 {
            return Err(Error::retryable("a lookup was still waiting")).in_table(self.table());
        }
        self.host.check_cancelled().in_table(self.table())
    }
}
