//! Runs one statement's job, until it ends or a signal comes.

mod appending;
mod keyboard;
mod outline;
mod screen;
mod status;
mod stream;
mod table;
mod updating;

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::tables::JobPlan;
use mqflow_runtime::{Ending, RunningJob, Stop, Viewer};
use mqflow_state::Store;
use tracing::{info, warn};

use self::keyboard::QuietKeyboard;
use self::outline::Outline;
use self::screen::{Screen, wrap};
use self::stream::Stream;
use super::signals::Signals;
use crate::observe::Status;

const WATCH_INTERVAL: Duration = Duration::from_millis(40);
/// A job with nothing to commit gets this long to stop. Then its threads are left to end alone.
const PATIENCE: Duration = Duration::from_millis(500);

pub enum Style {
    /// The lines of a `print` table.
    Plain,
    Screen {
        title: String,
    },
}

pub fn run(plan: JobPlan, style: Style, signals: &Signals) -> Outcome<()> {
    let _quiet = matches!(style, Style::Screen { .. }).then(QuietKeyboard::take);
    signals.during(|| match (Outline::of(&plan), style) {
        (None, _) => insert(Query::new(plan, None, signals)),
        (Some(outline), Style::Plain) => {
            let stream = Arc::new(Stream::to_stdout(&outline));
            let ending =
                Query::new(plan, Some(stream.clone()), signals).run(|| Ok(!stream.is_done()));
            if stream.has_lost_its_reader() {
                signals.end_shell();
            }
            ending.map(drop)
        }
        (Some(outline), Style::Screen { title }) if outline.is_updating => {
            updating::show(plan, &outline, &title, signals)
        }
        (Some(outline), Style::Screen { .. }) => appending::show(plan, &outline, signals),
    })
}

/// Breaks the lines of a plan that are too wide, and keeps its node numbers clear.
pub fn fit_plan(plan: &str) -> String {
    const INDENT: &str = "           ";
    let width = Screen::size().1;
    let fit = |line: &str| {
        let (margin, rest) = line.split_at(line.len() - line.trim_start().len());
        let fits = console::measure_text_width(line) <= width;
        let room = if fits { usize::MAX } else { width.saturating_sub(INDENT.len()) };
        format!("{margin}{}", wrap(rest, room).join(&format!("\n{INDENT}")))
    };
    Vec::from_iter(plan.split('\n').map(fit)).join("\n")
}

fn insert(query: Query) -> Outcome<()> {
    info!("running in the foreground, with no saved state: this writes rows and commits offsets");
    let (job, started) = (&query.job, Instant::now());
    let mut status = Status::show(job);
    let ending = query.run(|| {
        status.refresh();
        Ok(true)
    });
    drop(status);
    match ending? {
        Ending::Finished => {
            info!("finished in {:.1?}: {}", started.elapsed(), job.metrics.summary())
        }
        Ending::Stopped => info!("stopped: {}", job.metrics.summary()),
        Ending::Abandoned(cause) => {
            warn!(
                "stopped without a last commit ({cause}); uncommitted: {}",
                job.metrics.uncommitted()
            )
        }
    }
    Ok(())
}

struct Query<'a> {
    job: Arc<RunningJob>,
    stop: Stop,
    signals: &'a Signals,
    commits: bool,
}

impl<'a> Query<'a> {
    fn new(plan: JobPlan, viewer: Option<Arc<dyn Viewer>>, signals: &'a Signals) -> Self {
        let (stop, commits) = (Stop::default(), viewer.is_none());
        Self { job: RunningJob::new(plan, stop.clone(), viewer), stop, signals, commits }
    }

    /// Calls `watch` many times a second. It says whether more rows are wanted.
    fn run(&self, mut watch: impl FnMut() -> Outcome<bool>) -> Outcome<Ending> {
        let (job, (sender, result)) = (self.job.clone(), mpsc::channel());
        std::thread::spawn(move || sender.send(job.run(Store::in_memory(), || {})));
        let mut deadline = None::<Instant>;
        let ending = loop {
            match result.recv_timeout(WATCH_INTERVAL) {
                Ok(ending) => break ending,
                Err(RecvTimeoutError::Disconnected) => {
                    break Err(Failure::fatal("the job panicked"));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            let is_signalled = self.signals.take();
            if deadline.is_some_and(|deadline| is_signalled || Instant::now() > deadline) {
                let abandoned = Ending::Abandoned(
                    "a connector is still busy, and may yet finish its work".into(),
                );
                break self.job.fatal.get().cloned().map_or(Ok(abandoned), Err);
            }
            let is_complete = !watch().inspect_err(|_| self.stop.ask())?;
            if deadline.is_none() && (is_signalled || is_complete) {
                deadline = Some(Instant::now() + self.ask_to_stop());
            }
        };
        // What follows the last row that was wanted, be it a bad message, does not count.
        if watch()? { ending } else { Ok(Ending::Finished) }
    }

    /// Returns how long to wait for that.
    fn ask_to_stop(&self) -> Duration {
        self.stop.ask();
        let has_begun = self.job.metrics.tables().iter().any(|table| table.messages.get() > 0);
        if !(self.commits && has_begun) {
            return PATIENCE;
        }
        info!("stopping after a last commit; a second Ctrl-C does not wait for it");
        self.job.plan.settings.stop_timeout + PATIENCE
    }
}
