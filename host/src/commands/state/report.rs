//! What `mqflow state show` prints. All text in it has been through `shown`.

use std::time::Duration;

use indicatif::{HumanBytes, HumanCount, HumanDuration};
use serde::Serialize;

use super::positions::{self, Position, and_watermark};
use crate::results::counted;

#[derive(Serialize)]
pub struct Report {
    pub place: String,
    pub holder: Holder,
    pub state: Option<Saved>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Holder {
    None,
    Running,
    Silent,
}

#[derive(Serialize)]
pub struct Saved {
    pub checkpoint: u64,
    pub stored_at: Option<String>,
    pub age_seconds: Option<u64>,
    pub pending_checkpoint: Option<u64>,
    pub finished_steps: Vec<String>,
    pub sources: Vec<Source>,
    pub operators: Vec<Operator>,
    pub pending_commits: Vec<Commits>,
    pub fits: bool,
    pub misfit: Option<Misfit>,
}

#[derive(Serialize)]
pub struct Source {
    pub table: String,
    pub connector: String,
    pub reads: Option<String>,
    pub watermark: Option<String>,
    pub splits: Vec<Position>,
}

#[derive(Serialize)]
pub struct Operator {
    pub name: String,
    pub keys: u64,
    /// Else `keys` is an upper bound.
    pub keys_are_exact: bool,
    pub bytes: u64,
    pub files: usize,
    pub watermark: Option<String>,
}

/// Never what the writers hold, which can be whole rows.
#[derive(Serialize)]
pub struct Commits {
    pub table: String,
    pub writers: usize,
}

#[derive(Serialize)]
pub struct Misfit {
    pub message: String,
    pub help: Option<String>,
}

impl Report {
    pub fn text(&self) -> String {
        let holder = match self.holder {
            Holder::None => "No process holds it",
            Holder::Running => "A running process holds it",
            Holder::Silent => "Its last holder is silent: it was killed, or is cut off",
        };
        let lines = match (&self.state, &self.holder) {
            (None, Holder::None) => vec![format!("There is no saved state in {}", self.place)],
            (None, _) => vec![format!("There is no saved state in {}", self.place), holder.into()],
            (Some(saved), _) => {
                [vec![format!("State in {}", self.place), holder.into()], saved.lines()].concat()
            }
        };
        lines.join("\n") + "\n"
    }
}

impl Saved {
    fn lines(&self) -> Vec<String> {
        let stored = self.stored_at.as_ref().zip(self.age_seconds).map(|(time, age)| {
            format!(", stored {} ago, at {time}", HumanDuration(Duration::from_secs(age)))
        });
        let mut lines =
            vec![format!("Checkpoint {}{}", self.checkpoint, stored.unwrap_or_default())];
        lines.extend(self.finished_steps.iter().map(|step| format!("Finished the step {step}")));
        lines.push(String::new());
        lines.extend(self.sources.iter().flat_map(Source::lines));
        lines.extend(self.operators.iter().map(Operator::line));
        if !self.sources.is_empty() {
            lines.push(String::new());
        }
        lines.extend(self.commit_lines());
        match &self.misfit {
            None => lines.push("It fits the script".into()),
            Some(Misfit { message, help }) => {
                lines.push(format!("It does not fit the script: {message}"));
                lines.extend(help.iter().map(|help| format!("  {help}")));
            }
        }
        lines
    }

    fn commit_lines(&self) -> Vec<String> {
        let in_doubt = self.pending_checkpoint.map(|id| {
            format!(
                "Checkpoint {id} is pending: it counts if its exactly-once sink has committed it"
            )
        });
        let of_sinks = self.pending_commits.iter().map(|Commits { table, writers }| {
            let writers = counted(*writers, "writer");
            format!("Sink `{table}`: commits of {writers}, which a start finishes if they are open")
        });
        let lines = Vec::from_iter(in_doubt.into_iter().chain(of_sinks));
        if lines.is_empty() { vec!["No commit is pending".into()] } else { lines }
    }
}

impl Source {
    fn lines(&self) -> Vec<String> {
        let Self { table, connector, reads, watermark, splits } = self;
        let reads = reads.as_ref().map(|it| format!(", {it}")).unwrap_or_default();
        let watermark = and_watermark(watermark.as_ref());
        let title = format!("Source `{table}`: {connector}{reads}{watermark}");
        [vec![title], positions::lines(splits)].concat()
    }
}

impl Operator {
    fn line(&self) -> String {
        let keys = match (self.keys_are_exact, self.keys) {
            (true, 1) => "1 key".into(),
            (true, keys) => format!("{} keys", HumanCount(keys)),
            (false, keys) => format!("at most {} keys", HumanCount(keys)),
        };
        let (bytes, files) = (HumanBytes(self.bytes), counted(self.files, "file"));
        let watermark = and_watermark(self.watermark.as_ref());
        format!("Operator `{}`: {keys}, {bytes} in {files}{watermark}", self.name)
    }
}
