//! Parquet files and Avro containers, through the built program.

mod faults;
mod with_servers;

use mqflow_testkit::{Job, files};
use serde_json::Value;

const JSON: &str = "'json', 'json.encode.decimal-as-plain-number' = 'true'";

/// `schema` is what follows the table's name. `format` may go on with other options.
fn table(name: &str, schema: &str, path: &str, format: &str) -> String {
    format!(
        "CREATE TABLE {name} {schema} WITH ('connector' = 'filesystem', 'path' = '{path}', \
         'format' = {format});\n"
    )
}

/// Makes the job copy a table, each side given by its path and format.
fn set_copy(job: &Job, schema: &str, from: (&str, &str), to: (&str, &str)) {
    let tables = table("src", schema, from.0, from.1) + &table("dst", schema, to.0, to.1);
    job.write(Job::SCRIPT, tables + "INSERT INTO dst SELECT * FROM src;");
}

/// In the order of their column `id`.
fn json_rows(job: &Job, folder: &str) -> Vec<Value> {
    let texts = files::texts(&job.dir().join(folder));
    let lines = texts.iter().flat_map(|(_, text)| text.lines());
    let mut rows = Vec::from_iter(lines.map(|line| line.parse::<Value>().unwrap()));
    rows.sort_by_key(|row| row["id"].as_i64());
    rows
}
