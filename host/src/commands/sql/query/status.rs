//! Says how a query is doing, and why no rows come.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use console::Style;
use indicatif::HumanCount;
use mqflow_connector_api::Side;
use mqflow_runtime::failure::Outcome;
use mqflow_runtime::{Ending, RunningJob, SourceTime, TableMetrics, show_time, shown};

use super::screen::wrap;
use super::table::cut;

/// A query that ends within this time shows only its result.
const QUICK: Duration = Duration::from_millis(300);
/// What stands still for this long is worth a word.
const LONG: Duration = Duration::from_secs(2);
const MOST_REASONS: usize = 3;
const NO_ROWS: &str = "No rows";

type Since<T> = (T, Instant);

pub struct Status<'a> {
    job: &'a RunningJob,
    started: Instant,
    /// By table: how many messages it has given and its watermark, each with when that changed.
    progress: HashMap<String, (Since<u64>, Since<i64>)>,
    /// Those of the last footer.
    reasons: Vec<String>,
}

impl<'a> Status<'a> {
    pub fn new(job: &'a RunningJob) -> Self {
        Self { job, started: Instant::now(), progress: HashMap::new(), reasons: Vec::new() }
    }

    pub fn is_due(&self) -> bool {
        self.started.elapsed() > QUICK
    }

    /// `rows` says what the table above holds.
    pub fn footer(&mut self, rows: &str, width: usize) -> Vec<String> {
        let parts = [rows.into()].into_iter().chain(self.figures());
        let summary = Vec::from_iter(parts.chain(["Ctrl-C ends the query".into()])).join(" · ");
        if !self.job.is_stopping() {
            self.reasons = self.find_reasons();
        }
        painted(&summary, Style::new().cyan(), width).chain(self.reason_lines(width)).collect()
    }

    /// What stays under the result.
    pub fn last_words(&self, rows: &str, ending: &Outcome<Ending>, width: usize) -> Vec<String> {
        let verb = match ending {
            Ok(Ending::Finished) => "finished in",
            Ok(_) => "stopped after",
            Err(_) => "failed after",
        };
        let time = format!("{verb} {:.1}s", self.started.elapsed().as_secs_f64());
        let parts = Vec::from_iter([rows.into(), time].into_iter().chain(self.late_rows()));
        let is_unexplained =
            rows == NO_ROWS && matches!(ending, Ok(Ending::Stopped | Ending::Abandoned(_)));
        let reasons = self.reason_lines(width).filter(|_| is_unexplained);
        painted(&parts.join(" · "), Style::new().dim(), width).chain(reasons).collect()
    }

    fn reason_lines(&self, width: usize) -> impl Iterator<Item = String> {
        let reasons = self.reasons.iter().take(MOST_REASONS);
        reasons.flat_map(move |reason| painted(reason, Style::new().yellow(), width))
    }

    fn sources(&self) -> Vec<Arc<TableMetrics>> {
        self.job.metrics.tables().into_iter().filter(|table| table.side == Side::Source).collect()
    }

    fn figures(&self) -> impl Iterator<Item = String> {
        let sources = self.sources();
        let read = HumanCount(sources.iter().map(|table| table.messages.get()).sum());
        let read = match &sources[..] {
            [] => None,
            [only] => Some(format!("read {read} from `{}`", only.table)),
            several => Some(format!("read {read} from {} tables", several.len())),
        };
        let lowest = sources.iter().filter_map(|table| Some(table.time()?.watermark)).min();
        let watermark = lowest.map(|time| format!("watermark {}", show_time(time)));
        [read, watermark, self.late_rows()].into_iter().flatten()
    }

    fn late_rows(&self) -> Option<String> {
        let late: u64 = self.job.metrics.operators().iter().map(|it| it.late_rows.get()).sum();
        (late > 0).then(|| format!("{} dropped as late", HumanCount(late)))
    }

    fn find_reasons(&mut self) -> Vec<String> {
        let mut reasons = Vec::from_iter(self.job.stall());
        if self.job.metrics.is_flowing.load(Ordering::Relaxed) {
            let sources = self.sources();
            reasons.extend(sources.iter().filter_map(|table| self.reason(table)));
        } else if self.started.elapsed() > LONG {
            reasons.push("Still connecting to the sources.".into());
        }
        reasons
    }

    fn reason(&mut self, table: &TableMetrics) -> Option<String> {
        let (name, now, time) = (&table.table, Instant::now(), table.time());
        let seen = self.progress.entry(name.clone()).or_insert(((0, now), (i64::MIN, now)));
        let silence = note(&mut seen.0, table.messages.get());
        let standstill = note(&mut seen.1, time.as_ref().map_or(i64::MIN, |it| it.watermark));
        let mut sources = self.job.plan.stages.iter().flat_map(|stage| &stage.sources);
        let is_endless = sources.any(|it| !it.plan.bounded && it.endpoint.table.name == *name);
        match time {
            Some(SourceTime { stuck: Some(cause), .. }) => {
                Some(format!("The watermark of `{name}` is stuck: {cause}."))
            }
            _ if !is_endless => None,
            _ if silence > LONG && seen.0.0 == 0 => Some(format!(
                "No message has come from `{name}`. Its start mode decides whether old ones are read."
            )),
            Some(time) if standstill > LONG => Some(format!(
                "The watermark of `{name}` has not moved for {}s, so rows that wait for it are held \
                 back: {}.",
                standstill.as_secs(),
                holder(&time, silence > LONG)
            )),
            _ if silence > LONG => {
                Some(format!("No new message from `{name}` for {}s.", silence.as_secs()))
            }
            _ => None,
        }
    }
}

fn painted(text: &str, style: Style, width: usize) -> impl Iterator<Item = String> + use<> {
    let lines = wrap(&shown::line(text), width).into_iter();
    lines.map(move |line| style.apply_to(cut(&line, width)).to_string())
}

/// For how long it has had this value.
fn note<T: PartialEq>(seen: &mut Since<T>, value: T) -> Duration {
    if seen.0 != value {
        *seen = (value, Instant::now());
    }
    seen.1.elapsed()
}

fn holder(time: &SourceTime, is_silent: bool) -> String {
    let is_any_ahead = time.splits.iter().any(|(_, watermark)| *watermark > time.watermark);
    match time.splits.iter().min_by_key(|(_, watermark)| watermark).filter(|_| is_any_ahead) {
        Some((split, _)) => format!("it needs a later message in split `{split}`"),
        None if is_silent => "it needs a message with a later time, and none comes".into(),
        None => "messages come, but none has a later time".into(),
    }
}

/// Such as `No rows` or `1,200 rows`.
pub fn rows(count: usize) -> String {
    match count {
        0 => NO_ROWS.into(),
        1 => "1 row".into(),
        _ => format!("{} rows", HumanCount(count as u64)),
    }
}
