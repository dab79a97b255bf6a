//! A live line per table and per operator with state, at the foot of a terminal.

use std::collections::VecDeque;
use std::io::IsTerminal;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanCount, MultiProgress, ProgressBar, ProgressStyle};
use mqflow_connector_api::Side;

use super::progress::{Progress, ProgressLog};
use crate::logging;
use mqflow_runtime::shown;
use mqflow_runtime::tables::JobPlan;
use mqflow_runtime::{Checkpoints, OperatorMetrics, RunningJob, TableMetrics, show_time};

const REFRESH_INTERVAL: Duration = Duration::from_millis(200);
/// A rate is the mean over this many refreshes.
const RATE_SAMPLES: usize = 15;
const PLAIN: &str = "{prefix:.bold} {wide_msg}";
const WITH_BAR: &str = "{prefix:.bold} {bar:10.cyan} {percent:>3}% {wide_msg}";
const PRINTING_CONNECTORS: [&str; 2] = ["print", "stream-x"];

/// Tells how a job is doing: by live lines, or else by a log of its progress.
pub struct Status<'a> {
    job: &'a RunningJob,
    live: Option<Live<'a>>,
    log: ProgressLog,
}

impl<'a> Status<'a> {
    /// There are no live lines where nobody watches, or where the job's own rows fill the terminal.
    pub fn show(job: &'a RunningJob) -> Self {
        let is_taken = std::io::stdout().is_terminal() && prints_rows(&job.plan);
        let live = logging::live_display().filter(|_| !is_taken).map(|display| Live {
            job,
            display,
            restore_line: None,
            lines: Vec::new(),
            operator_lines: Vec::new(),
            stuck_lines: Vec::new(),
            refreshed: Instant::now(),
        });
        Self { job, live, log: ProgressLog::new() }
    }

    pub fn refresh(&mut self) {
        match &mut self.live {
            Some(live) => live.refresh(),
            None => self.log.refresh(self.job),
        }
    }
}

/// Its lines go when it is dropped.
struct Live<'a> {
    job: &'a RunningJob,
    display: &'static MultiProgress,
    restore_line: Option<ProgressBar>,
    lines: Vec<Line>,
    /// One per operator, in the metrics' order.
    operator_lines: Vec<ProgressBar>,
    /// One per watermark that is stuck.
    stuck_lines: Vec<ProgressBar>,
    refreshed: Instant,
}

impl Live<'_> {
    fn show_restore(&mut self) {
        let Some(progress) = Progress::of_restore(self.job) else {
            return self.restore_line.take().iter().for_each(ProgressBar::finish_and_clear);
        };
        let bar = self.restore_line.get_or_insert_with(|| {
            self.display.add(ProgressBar::no_length()).with_prefix(progress.work.clone())
        });
        fill_bar(bar, &progress);
        let time_left = progress.time_left(progress.done as f64 / bar.elapsed().as_secs_f64());
        bar.set_message(format!("{}  {}", progress.amounts(), time_left.unwrap_or_default()));
    }

    fn refresh(&mut self) {
        if self.refreshed.elapsed() < REFRESH_INTERVAL {
            return;
        }
        self.refreshed = Instant::now();
        self.show_restore();
        for (index, table) in self.job.metrics.tables().into_iter().enumerate() {
            if !self.lines.iter().any(|line| Arc::ptr_eq(&line.table, &table)) {
                let bar = self.display.insert(index, ProgressBar::no_length());
                self.lines.push(Line::new(bar, table));
            }
        }
        let checkpoints = self.job.metrics.checkpoints();
        self.lines.iter_mut().for_each(|line| line.refresh(&self.job.plan, checkpoints));
        let operators = self.job.metrics.operators();
        let operators = operators.iter().map(|it| (format!("state {}", it.name), describe(it)));
        fill(self.display, &mut self.operator_lines, operators.collect());
        let stuck = (self.lines.iter().map(|line| &line.table))
            .filter_map(|table| Some((format!("stuck {}", table.table), table.time()?.stuck?)));
        fill(self.display, &mut self.stuck_lines, stuck.collect());
    }
}

impl Drop for Live<'_> {
    fn drop(&mut self) {
        self.lines.iter().for_each(|line| line.bar.finish_and_clear());
        self.operator_lines
            .iter()
            .chain(&self.stuck_lines)
            .chain(&self.restore_line)
            .for_each(ProgressBar::finish_and_clear);
    }
}

struct Line {
    bar: ProgressBar,
    table: Arc<TableMetrics>,
    totals: VecDeque<(Instant, u64)>,
}

impl Line {
    fn new(bar: ProgressBar, table: Arc<TableMetrics>) -> Self {
        let verb = if table.side == Side::Source { "read " } else { "write" };
        let name = shown::line(&table.table);
        let bar = bar.with_style(style(PLAIN)).with_prefix(format!("{verb} {name}"));
        Self { bar, table, totals: VecDeque::new() }
    }

    fn refresh(&mut self, plan: &JobPlan, checkpoints: Checkpoints) {
        let total = self.table.messages.get();
        let rate = self.rate(total);
        let mut parts = vec![format!("{}/s", HumanCount(rate))];
        parts.push(format!("total {}", HumanCount(total)));
        parts.extend(self.table.lag().map(|lag| format!("lag {}", HumanCount(lag))));
        if let Some(progress) = Progress::of_table(plan, &self.table) {
            fill_bar(&self.bar, &progress);
            parts.extend(progress.time_left(rate as f64));
        }
        parts.extend(self.table.time().map(|it| format!("watermark {}", show_time(it.watermark))));
        let skipped = self.table.counts().remove("skipped");
        parts.extend(skipped.map(|count| format!("skipped {}", HumanCount(count))));
        parts.push(match checkpoints.completed {
            0 => "no checkpoint yet".into(),
            _ => format!("checkpoint {}s ago", checkpoints.last_ended.elapsed().as_secs()),
        });
        self.bar.set_message(parts.join("  "));
    }

    fn rate(&mut self, total: u64) -> u64 {
        if self.totals.len() == RATE_SAMPLES {
            self.totals.pop_front();
        }
        self.totals.push_back((Instant::now(), total));
        let (then, earlier) = self.totals[0];
        ((total - earlier) as f64 / then.elapsed().as_secs_f64()).round() as u64
    }
}

/// Makes `bars` show these prefixes and messages.
fn fill(display: &MultiProgress, bars: &mut Vec<ProgressBar>, texts: Vec<(String, String)>) {
    for gone in bars.drain(texts.len().min(bars.len())..) {
        gone.finish_and_clear();
        display.remove(&gone);
    }
    bars.resize_with(texts.len(), || {
        display.add(ProgressBar::no_length()).with_style(style(PLAIN))
    });
    for (bar, (prefix, message)) in bars.iter().zip(texts) {
        bar.set_prefix(shown::line(&prefix));
        bar.set_message(shown::line(&message));
    }
}

fn describe(operator: &OperatorMetrics) -> String {
    let (late, on_disk) = (operator.late_rows.get(), operator.disk_bytes.get());
    let mut parts = vec![format!("keys {}", HumanCount(operator.keys.get()))];
    parts.extend((late > 0).then(|| format!("late {}", HumanCount(late))));
    parts.push(format!("memory {}", HumanBytes(operator.memory_bytes.get())));
    parts.extend((on_disk > 0).then(|| format!("disk {}", HumanBytes(on_disk))));
    parts.extend(operator.watermark().map(|it| format!("watermark {}", show_time(it))));
    parts.push(format!("in {}", HumanCount(operator.rows_in.get())));
    parts.push(format!("out {}", HumanCount(operator.rows_out.get())));
    parts.join("  ")
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template")
}

fn fill_bar(bar: &ProgressBar, progress: &Progress) {
    let Some(total) = progress.total else { return };
    bar.set_style(style(WITH_BAR));
    bar.update(|state| {
        state.set_len(total);
        state.set_pos(progress.done);
    });
}

fn prints_rows(plan: &JobPlan) -> bool {
    let mut sinks = plan.stages.iter().flat_map(|stage| &stage.sinks);
    sinks.any(|sink| PRINTING_CONNECTORS.contains(&&*sink.endpoint.registered.descriptor.name))
}
