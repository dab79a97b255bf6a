//! The built program, driven as a user would, on built-in tables.

mod builtin_tables;
mod calling;
mod changelog;
mod check;
mod dead_letters;
mod errors;
mod expansion;
mod files;
mod files_read;
mod files_replaced;
mod files_unpublished;
mod files_written;
mod functions;
mod limit;
mod long_values;
mod lookups;
mod observing;
mod ownership;
mod preview;
mod secrets;
mod shown;
mod stalls;
mod state_edits;
mod state_faults;
mod state_on_s3;
mod statements;
mod steps;
mod watermarks;
mod windows;

use std::fs;

use mqflow_testkit::Job;

/// The lines of the published part files in a folder of the job.
fn published(job: &Job, folder: &str) -> Vec<String> {
    let Ok(entries) = fs::read_dir(job.dir().join(folder)) else { return Vec::new() };
    let mut parts: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    parts.retain(|path| !path.file_name().unwrap().as_encoded_bytes().starts_with(b"."));
    parts.sort();
    let texts: Vec<String> = parts.iter().map(|part| fs::read_to_string(part).unwrap()).collect();
    texts.iter().flat_map(|text| text.lines()).map(str::to_owned).collect()
}

/// A table `numbers` of `id`s from 1 to `last`.
fn numbers(last: u64, rows_per_second: u64) -> String {
    format!(
        "CREATE TABLE numbers (id BIGINT) WITH ('connector' = 'datagen', 'fields.id.kind' = 'sequence',
           'fields.id.start' = '1', 'fields.id.end' = '{last}', 'rows-per-second' = '{rows_per_second}');"
    )
}

/// A JSON `filesystem` table whose path is its name.
fn json_files(name: &str, columns: &str) -> String {
    format!(
        "CREATE TABLE {name} ({columns})
           WITH ('connector' = 'filesystem', 'path' = '{name}', 'format' = 'json');"
    )
}
