//! The queries, and the scripts that run them.

use std::path::Path;

use anyhow::Result;

use super::events::{discarded, side_input};
use crate::digest::Digest;
use crate::workload::files;

const TABLES: &str = include_str!("../../nexmark/tables.sql");
const QUERIES: &str = include_str!("../../nexmark/queries.sql");
/// Flink's settings. Its mini-batches speed up the aggregates, but not the joins.
const FULL_BUFFERS: &str = "SET 'execution.buffer-timeout.enabled' = 'false';\n";
const MINI_BATCHED: [&str; 3] = ["q15", "q16", "q17"];
const MINI_BATCHES: &str = "SET 'table.exec.mini-batch.enabled' = 'true';\n\
    SET 'table.exec.mini-batch.allow-latency' = '2s';\n\
    SET 'table.exec.mini-batch.size' = '50000';\n";

pub struct Query {
    pub name: &'static str,
    pub title: &'static str,
    sql: &'static str,
}

impl Query {
    pub fn all() -> Vec<Self> {
        let parse = |text: &'static str| {
            let (heading, sql) = text.split_once('\n')?;
            let (name, title) = heading.split_once(": ")?;
            Some(Self { name, title, sql })
        };
        QUERIES.split("-- ").filter_map(parse).collect()
    }

    fn is_lookup(&self) -> bool {
        self.sql.contains("SYSTEM_TIME")
    }

    pub fn has_state(&self) -> bool {
        !self.is_lookup() && ["JOIN", "GROUP BY", "OVER"].iter().any(|word| self.sql.contains(word))
    }

    /// The others keep no state, or only that of the open windows.
    pub fn grows(&self) -> bool {
        self.has_state() && !["q5", "q8", "q11", "q12"].contains(&self.name)
    }

    pub fn depends_on_the_clock(&self) -> bool {
        !self.is_lookup() && self.sql.contains("PROCTIME")
    }

    /// Of the final table in an `output` of this query's script.
    pub fn digest(&self, output: &Path) -> Result<Digest> {
        match self.name {
            // Flink writes each better bid without taking back the one before.
            "q9" => Digest::of_changes(output, Some("id")),
            "q10" => Digest::of_partitions(output),
            _ => Digest::of_changes(output, None),
        }
    }

    /// With no `output`, the results are discarded.
    pub fn script(&self, input: &Path, output: Option<&Path>, memory_mib: usize) -> String {
        format!(
            "SET 'execution.checkpointing.interval' = '3min';\n\
             SET 'mqflow.state.memory-mb' = '{memory_mib}';\n{}",
            self.with_side(&files(&side_input(input), "'csv'"), input, output)
        )
    }

    /// Only Flink's old CSV connector can look up a file.
    pub fn flink_script(&self, input: &Path, output: Option<&Path>) -> String {
        let side = format!(
            "'connector.type' = 'filesystem', 'connector.path' = '{}', 'format.type' = 'csv'",
            side_input(input).display()
        );
        let mini_batches = if MINI_BATCHED.contains(&self.name) { MINI_BATCHES } else { "" };
        format!("{FULL_BUFFERS}{mini_batches}{}", self.with_side(&side, input, output))
    }

    fn with_side(&self, side: &str, input: &Path, output: Option<&Path>) -> String {
        let sink = match output {
            Some(folder) => files(folder, "'debezium-json'"),
            None => "'connector' = 'blackhole'".into(),
        };
        let csv = files(output.unwrap_or(&discarded(input)), "'csv'");
        format!(
            "SET 'parallelism.default' = '1';\n\
             SET 'table.local-time-zone' = 'UTC';\n{}{}",
            TABLES.replace("{source}", &files(input, "'json'")),
            self.sql.replace("{sink}", &sink).replace("{csv}", &csv).replace("{side}", side)
        )
    }
}
