//! How far a restore or a bounded source has come, and how long the rest may take.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanCount, HumanDuration};
use mqflow_connector_api::Side;
use mqflow_runtime::tables::JobPlan;
use mqflow_runtime::{RunningJob, TableMetrics};
use tracing::info;

pub struct Progress {
    /// Such as "reading `orders`".
    pub work: String,
    pub done: u64,
    /// `None` where the connector does not know what is left.
    pub total: Option<u64>,
    is_in_bytes: bool,
}

impl Progress {
    pub fn of_restore(job: &RunningJob) -> Option<Self> {
        let restoring = job.metrics.restoring.lock().clone()?;
        let (done, total) = (restoring.bytes_done(), Some(restoring.bytes));
        Some(Self { work: "restoring state".into(), done, total, is_in_bytes: true })
    }

    /// `None` unless it is a bounded source.
    pub fn of_table(plan: &JobPlan, table: &TableMetrics) -> Option<Self> {
        let mut sources = plan.stages.iter().flat_map(|stage| &stage.sources);
        let is_bounded = table.side == Side::Source
            && sources.any(|it| it.plan.bounded && it.endpoint.table.name == table.table);
        let (work, done) = (format!("reading `{}`", table.table), table.messages.get());
        let total = table.lag().map(|lag| lag.saturating_add(done));
        is_bounded.then_some(Self { work, done, total, is_in_bytes: false })
    }

    /// Such as `1.20 MiB of 3.00 MiB`.
    pub fn amounts(&self) -> String {
        match (self.total, self.is_in_bytes) {
            (Some(total), true) => format!("{} of {}", HumanBytes(self.done), HumanBytes(total)),
            (Some(total), false) => {
                format!("{} of {} messages", HumanCount(self.done), HumanCount(total))
            }
            (None, _) => format!("{} messages so far", HumanCount(self.done)),
        }
    }

    /// If it goes on at `rate` a second.
    pub fn time_left(&self, rate: f64) -> Option<String> {
        let left = self.total?.checked_sub(self.done).filter(|left| *left > 0)?;
        let left = Duration::try_from_secs_f64(left as f64 / rate).ok()?;
        Some(format!("about {} left", HumanDuration(left)))
    }

    fn sentence(&self, rate: f64) -> String {
        let percent = self.total.map(|total| self.done as f64 * 100.0 / total.max(1) as f64);
        let percent = percent.map(|it| format!("{}%", it.floor()));
        let parts = percent.into_iter().chain([self.amounts()]).chain(self.time_left(rate));
        format!("{}: {}", self.work, Vec::from_iter(parts).join(", "))
    }
}

/// For where no person watches a terminal.
pub struct ProgressLog {
    logged: Instant,
    /// Each work's count at that time.
    before: HashMap<String, u64>,
}

impl ProgressLog {
    pub fn new() -> Self {
        Self { logged: Instant::now(), before: HashMap::new() }
    }

    pub fn refresh(&mut self, job: &RunningJob) {
        let elapsed = self.logged.elapsed();
        if elapsed < job.plan.settings.progress_interval {
            return;
        }
        self.logged = Instant::now();
        let tables = job.metrics.tables();
        let works = Progress::of_restore(job).map(|restore| vec![restore]).unwrap_or_else(|| {
            tables.iter().filter_map(|table| Progress::of_table(&job.plan, table)).collect()
        });
        for progress in works {
            let before = self.before.insert(progress.work.clone(), progress.done).unwrap_or(0);
            let step = progress.done.saturating_sub(before);
            // A source that has ended is not worth a line each time. One that is stuck has its own.
            if step > 0 || progress.is_in_bytes {
                info!("{}", progress.sentence(step as f64 / elapsed.as_secs_f64()));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_says_only_what_is_known() {
        let sentence = |done, total, rate| {
            Progress { work: "reading".into(), done, total, is_in_bytes: false }.sentence(rate)
        };
        assert_eq!(
            sentence(1999, Some(8000), 50.0),
            "reading: 24%, 1,999 of 8,000 messages, about 2 minutes left"
        );
        assert_eq!(sentence(5, Some(10), 0.0), "reading: 50%, 5 of 10 messages");
        assert_eq!(sentence(5, None, 1.0), "reading: 5 messages so far");
    }
}
