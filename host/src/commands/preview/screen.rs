//! A view for each sink of a job, and their way to stdout.

use std::collections::BTreeSet;
use std::io::{self, Write};

use mqflow_connector_api::Batch;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::tables::JobPlan;
use mqflow_runtime::{Outlet, Viewer};
use mqflow_types::Rows;
use parking_lot::Mutex;
use tracing::info;

use super::view::{Style, View};
use crate::results::{Shape, sink_titles};

/// By stage and sink.
pub struct Screen(Vec<Vec<Mutex<View>>>);

impl Screen {
    pub fn new(plan: &JobPlan, limit: usize, style: Style) -> Self {
        let view = |(sink, title)| Mutex::new(View::new(title, Shape::of(sink), limit, style));
        let stages = plan.stages.iter().zip(sink_titles(plan));
        Self(stages.map(|(it, titles)| it.sinks.iter().zip(titles).map(view).collect()).collect())
    }

    /// Prints the rows that have come since the last call. False once nobody reads them.
    pub fn show(&self) -> Outcome<bool> {
        let texts = self
            .0
            .iter()
            .flat_map(|views| views.iter().map(|it| it.lock().take_text(views.len() > 1)));
        let mut stdout = io::stdout().lock();
        match stdout.write_all(texts.collect::<String>().as_bytes()).and_then(|()| stdout.flush()) {
            Ok(()) => Ok(true),
            // A reader such as `head` has seen enough.
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            Err(cause) => Err(Failure::fatal(format_args!("cannot write to stdout: {cause}"))),
        }
    }

    pub fn log_counts(&self, plan: &JobPlan) {
        for (stage, views) in plan.stages.iter().zip(&self.0) {
            // A table that only takes dead letters has no route, and nothing to count.
            let sinks: BTreeSet<usize> = stage.routes().map(|(_, route, _)| route.sink).collect();
            sinks.into_iter().for_each(|sink| info!("{}", views[sink].lock().summary()));
        }
    }
}

impl Viewer for Screen {
    fn outlet(&self, stage: usize, sink: usize) -> Box<dyn Outlet + '_> {
        Box::new(IntoView { view: &self.0[stage][sink], held: Vec::new() })
    }
}

struct IntoView<'a> {
    view: &'a Mutex<View>,
    held: Vec<Rows>,
}

impl Outlet for IntoView<'_> {
    /// Keeps no more than the view has room for.
    fn hold(&mut self, rows: &Rows, _: &Batch) -> Result<(), String> {
        if self.held.iter().map(|rows| rows.messages.len()).sum::<usize>() < self.view.lock().room()
        {
            self.held.push(rows.clone());
        }
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        0
    }

    fn clear(&mut self) {
        self.held.clear();
    }

    fn write(&mut self) -> Outcome<()> {
        let mut view = self.view.lock();
        self.held.drain(..).try_for_each(|rows| view.add(&rows))
    }

    fn is_full(&self) -> bool {
        self.view.lock().room() == 0
    }
}
