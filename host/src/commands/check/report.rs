//! What `mqflow check` prints.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::shown;
use serde_json::{Value, json};
use tracing::warn;

use crate::commands::{print, report_in, write_stdout};
use crate::logging::LogFormat;
use crate::results::counted;
use crate::script::Script;

const COMMON_BLOCKERS_SHOWN: usize = 10;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Default)]
pub struct Verdict {
    pub path: PathBuf,
    /// `None` if it cannot be read.
    pub script: Option<Script>,
    pub blockers: Vec<Failure>,
    pub warnings: Vec<String>,
    pub plan: Option<String>,
    /// A sentence about saved state that is no blocker.
    pub state: Option<String>,
}

/// One script gets its plan, and several get a line each.
pub fn as_text(verdicts: &[Verdict], registry: &Registry, log_format: LogFormat) -> Outcome<()> {
    let is_alone = verdicts.len() == 1;
    let mut lines = Vec::new();
    for verdict in verdicts {
        let path = shown::line(&verdict.path.display().to_string());
        let place = if is_alone { String::new() } else { format!("{path}: ") };
        verdict.warnings.iter().for_each(|warning| warn!("{place}{warning}"));
        for blocker in &verdict.blockers {
            report_in(verdict.script.as_ref(), blocker, registry, log_format);
        }
        if is_alone {
            lines.extend(verdict.plan.iter().chain(&verdict.state).cloned());
        } else if verdict.blockers.is_empty() {
            lines.push(format!("{place}ok"));
        } else {
            lines.push(format!("{place}{}", counted(verdict.blockers.len(), "blocker")));
        }
    }
    lines.extend(common_blockers(verdicts));
    let Summary { scripts, ok, blocked, blockers } = Summary::of(verdicts);
    let by =
        if blocked > 0 { format!(" by {}", counted(blockers, "problem")) } else { String::new() };
    lines.push(format!(
        "Checked {}: {ok} can run, {blocked} blocked{by}\n",
        counted(scripts, "script")
    ));
    print(&lines.join("\n"))
}

/// Those that hold up several scripts, the most first.
fn common_blockers(verdicts: &[Verdict]) -> Vec<String> {
    let mut scripts = BTreeMap::<&str, Vec<usize>>::new();
    for (number, verdict) in verdicts.iter().enumerate() {
        for Failure { message, .. } in &verdict.blockers {
            let without_table = message.strip_prefix("table `").and_then(|it| it.split_once("`: "));
            let blocked = scripts.entry(without_table.map_or(message, |it| it.1)).or_default();
            blocked.push(number);
            blocked.dedup();
        }
    }
    let mut common = Vec::from_iter(scripts.into_iter().filter(|(_, blocked)| blocked.len() > 1));
    common.sort_by_key(|(_, blocked)| std::cmp::Reverse(blocked.len()));
    let common = common.into_iter().take(COMMON_BLOCKERS_SHOWN);
    common
        .map(|(cause, blocked)| format!("In {} scripts: {}", blocked.len(), shown::line(cause)))
        .collect()
}

pub fn as_json(verdicts: &[Verdict]) -> Outcome<()> {
    let text = |text: &String| shown::lines(text, "");
    let script = |verdict: &Verdict| {
        let blocker = |failure: &Failure| {
            let place = verdict.script.as_ref().zip(failure.place());
            let place = place.map(|(script, span)| script.place(span.start));
            let (line, column) = place.map(|(_, line, column)| (line, column)).unzip();
            let file = place.map(|(file, ..)| text(&file.display().to_string()));
            let (message, help) = (text(&failure.message), failure.help.as_ref().map(text));
            json!({
                "message": message, "help": help, "file": file, "line": line, "column": column
            })
        };
        json!({
            "path": text(&verdict.path.display().to_string()),
            "ok": verdict.blockers.is_empty(),
            "blockers": Value::from_iter(verdict.blockers.iter().map(blocker)),
            "warnings": Value::from_iter(verdict.warnings.iter().map(text)),
            "plan": verdict.plan.as_ref().map(text),
            "state": verdict.state.as_ref().map(text),
        })
    };
    let report = json!({ "scripts": Value::from_iter(verdicts.iter().map(script)), "summary": Summary::of(verdicts) });
    write_stdout(format!("{report:#}\n").as_bytes())
}

#[derive(serde::Serialize)]
struct Summary {
    scripts: usize,
    ok: usize,
    blocked: usize,
    blockers: usize,
}

impl Summary {
    fn of(verdicts: &[Verdict]) -> Self {
        let ok = verdicts.iter().filter(|verdict| verdict.blockers.is_empty()).count();
        let blockers = verdicts.iter().map(|verdict| verdict.blockers.len()).sum();
        Self { scripts: verdicts.len(), ok, blocked: verdicts.len() - ok, blockers }
    }
}
