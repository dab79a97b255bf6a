//! Whether the job is getting on, and if not, which node holds it up and why.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use mqflow_connector_api::Side;
use mqflow_runtime::RunningJob;
use serde::Serialize;
use serde_json::{Value, json};

use super::Text;
use super::drawing::Drawing;
use crate::observe::progress::Progress;

#[derive(Serialize)]
pub struct Problem {
    kind: &'static str,
    text: Text,
    /// For how long it has lasted.
    seconds: Option<u64>,
    /// Empty if it is the whole job's.
    nodes: Vec<usize>,
}

pub fn problems(job: &RunningJob, drawing: &Drawing) -> Vec<Problem> {
    let stage = job.metrics.stage.get() as usize;
    let problem = |kind, text: &str, side, seconds| {
        let text = Text::new(text);
        Problem { kind, seconds, nodes: drawing.named_by(&text, stage, side), text }
    };
    let failure = job.fatal.get().map(|it| problem("failure", &it.message, None, None));
    let mut problems = Vec::from_iter(failure);

    // The page calls a job stalled when `/readyz` does, and for the same causes.
    let timeout = job.plan.settings.stall_timeout;
    let mut stalls = job.metrics.stalls.each();
    if stalls.iter().any(|(length, ..)| *length > timeout) {
        stalls.retain(|(length, ..)| *length > timeout / 2);
        stalls.sort_by_key(|(length, ..)| *length);
        // Parallel writers stall alike, and the longest of them stays.
        let distinct = BTreeMap::from_iter(stalls.iter().map(|stall| (&stall.1, stall)));
        problems.extend(
            distinct.into_values().map(|(length, cause, side)| {
                problem("stall", cause, *side, Some(length.as_secs()))
            }),
        );
    }

    for table in job.metrics.tables() {
        let Some(cause) = table.time().and_then(|time| time.stuck) else { continue };
        let text = format!("table `{}`: {cause}", table.table);
        problems.push(problem("watermark", &text, Some(Side::Source), None));
    }
    problems
}

pub fn phase(job: &RunningJob, problems: &[Problem]) -> &'static str {
    if job.fatal.get().is_some() {
        "failed"
    } else if job.is_stopping() {
        "stopping"
    } else if !problems.is_empty() {
        "stuck"
    } else if job.metrics.is_flowing.load(Ordering::Relaxed) {
        "running"
    } else if job.metrics.setbacks.get() > 0 {
        "recovering"
    } else {
        "starting"
    }
}

/// Of a restore, and of the bounded sources that know how much is left.
pub fn progress(job: &RunningJob) -> Vec<Value> {
    let tables = job.metrics.tables();
    let reads = tables.iter().filter_map(|table| Progress::of_table(&job.plan, table));
    let shown = |progress: Progress| {
        let share = progress.done as f64 / progress.total.filter(|it| *it > progress.done)? as f64;
        let text = Text::new(format!("{}: {}", progress.work, progress.amounts()));
        Some(json!({ "text": text, "share": share }))
    };
    Progress::of_restore(job).into_iter().chain(reads).filter_map(shown).collect()
}
