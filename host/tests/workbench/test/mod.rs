//! `mqflow test`. Every server that these scripts name is a closed port.

mod clock;
mod files;
mod messages;
mod order;
mod registries;
mod tables;
mod verdicts;

use std::sync::LazyLock;

use mqflow_testkit::{ClosedPort, Job, Outcome};

static NOWHERE: LazyLock<ClosedPort> = LazyLock::new(ClosedPort::reserve);

fn table(name: &str, columns: &str, options: &str) -> String {
    let options = options.replace("NOWHERE", &NOWHERE.address().to_string());
    format!("CREATE TABLE {name} ({columns}) WITH ({options});\n")
}

const BROKER: &str = "'topic' = 't', 'properties.bootstrap.servers' = 'NOWHERE'";
const JSON: &str = "'format' = 'json'";
const DATABASE: &str =
    "'connector' = 'jdbc', 'url' = 'jdbc:postgresql://NOWHERE/shop', 'table-name' = 't'";

fn kafka(name: &str, columns: &str, options: &str) -> String {
    table(
        name,
        columns,
        &format!("'connector' = 'kafka', 'properties.group.id' = 'g', {BROKER}, {options}"),
    )
}

fn upsert_kafka(name: &str, columns: &str, options: &str) -> String {
    table(name, columns, &format!("'connector' = 'upsert-kafka', {BROKER}, {options}"))
}

/// Each input is a table, and the text of a file of that name.
fn test(job: &Job, inputs: &[(&str, &str)], flags: &[&str]) -> Outcome {
    let inputs = inputs.iter().map(|(table, text)| {
        job.write(table, text);
        format!("--input={table}={table}")
    });
    let inputs = Vec::from_iter(inputs);
    let inputs = Vec::from_iter(inputs.iter().map(String::as_str));
    job.mqflow(&[&["test", Job::SCRIPT], &inputs[..], flags].concat())
}

const FIRST_SELECT: &str = "SELECT 1";

/// What `--update` writes for `sink`, which a second run must then accept.
#[track_caller]
fn rows_with(job: &Job, inputs: &[(&str, &str)], sink: &str, flags: &[&str]) -> Vec<String> {
    let expect = format!("--expect={sink}=expected");
    test(job, inputs, &[&[&*expect, "--update"], flags].concat()).success();
    test(job, inputs, &[&[&*expect], flags].concat()).success();
    read(job, "expected").lines().map(String::from).collect()
}

#[track_caller]
fn selected(script: &str, inputs: &[(&str, &str)]) -> Vec<String> {
    rows_with(&Job::new(script), inputs, FIRST_SELECT, &[])
}

fn read(job: &Job, file: &str) -> String {
    std::fs::read_to_string(job.dir().join(file)).unwrap()
}
