use std::fs;

use mqflow_testkit::{Job, Signal, wait_until};

use crate::job_with;
use crate::redis::{REDIS, Redis};

#[test]
fn redis_entries_go_in_and_out_also_after_a_lost_connection() {
    let redis = Redis::start();
    let script = redis.table("input", "word STRING, id STRING METADATA", "'format' = 'raw'")
        + &redis.table("output", "word STRING, id STRING", "'format' = 'json', 'field' = 'body'")
        + "INSERT INTO output SELECT UPPER(word), id FROM input";
    redis.cli("XADD input 1-1 other x payload 'tea 茶'");
    let running = job_with(&REDIS, &script).spawn();
    wait_until("the first entry is copied", || redis.cli("XLEN output") == ["1"]);
    redis.cli("CLIENT KILL TYPE normal\nXADD input 2-7 payload milk");
    let entries = || redis.cli("XRANGE output - +");
    let last = r#"{"word":"MILK","id":"2-7"}"#;
    wait_until("the second entry is copied", || entries().last().is_some_and(|line| line == last));
    running.stop(Signal::TERM).success();

    // The writer's failure rewinds the job, so the first entry may repeat.
    let mut written: Vec<_> = entries().chunks(3).map(|entry| entry[1..].join(" ")).collect();
    written.dedup();
    assert_eq!(written, [r#"body {"word":"TEA 茶","id":"1-1"}"#.into(), format!("body {last}")]);
}

/// Copies the numbers of the stream `input` to files, which show only what is committed.
fn redis_to_files(redis: &Redis, startup_mode: &str) -> Job {
    let options = format!("'format' = 'csv', 'scan.startup.mode' = '{startup_mode}'");
    let script = redis.table("input", "n INT", &options)
        + "SET 'execution.checkpointing.interval' = '100ms';
           CREATE TABLE files (n INT)
           WITH ('connector' = 'filesystem', 'path' = 'files', 'format' = 'csv');
           INSERT INTO files SELECT * FROM input";
    job_with(&REDIS, &script)
}

fn published(job: &Job) -> Vec<u32> {
    let mut numbers = Vec::new();
    for file in fs::read_dir(job.dir().join("files")).into_iter().flatten().flatten() {
        if file.file_name().to_string_lossy().starts_with("part-") {
            let text = fs::read_to_string(file.path()).unwrap();
            numbers.extend(text.lines().map(|line| line.parse::<u32>().unwrap()));
        }
    }
    numbers.sort_unstable();
    numbers
}

#[test]
fn a_killed_redis_job_resumes_with_each_entry_once() {
    let redis = Redis::start();
    let job = redis_to_files(&redis, "earliest");
    for first in [1, 1201, 2401] {
        let running = job.spawn();
        redis.add(first..=first + 599);
        wait_until("the entries are committed", || published(&job).contains(&(first + 599)));
        redis.add(first + 600..=first + 1199);
        running.stop(Signal::KILL).killed_by(Signal::KILL);
    }
    let running = job.spawn();
    wait_until("the last entry is committed", || published(&job).contains(&3600));
    running.stop(Signal::TERM).success();
    assert_eq!(published(&job), Vec::from_iter(1..=3600));
}

#[test]
fn latest_skips_only_what_redis_held_before_the_first_start() {
    let redis = Redis::start();
    redis.add(1..=3);
    let job = redis_to_files(&redis, "latest");
    let running = job.spawn();
    wait_until("the job reads", || redis.cli("CLIENT LIST").concat().contains("cmd=xread"));
    running.stop(Signal::KILL);
    redis.add(4..=5);
    let running = job.spawn();
    wait_until("the last entry is committed", || published(&job).contains(&5));
    running.stop(Signal::TERM).success();
    assert_eq!(published(&job), [4, 5]);
}

#[test]
fn a_redis_entry_without_the_field_is_named() {
    let redis = Redis::start();
    redis.cli("XADD input 5-0 other 1");
    let outcome = redis_to_files(&redis, "earliest").run().exit_code(1);
    outcome.stderr_has("stream input, entry 5-0: there is no field 'payload'");
}

#[test]
fn the_redis_example_keeps_the_connector_contract() {
    let redis = Redis::start();
    let url = format!("url={}", redis.url());
    let library = REDIS.to_str().unwrap();
    let args = ["plugins", "test", library, "--option", &url, "stream=contract", "format=raw"];
    let outcome = Job::new("").mqflow(&args).success();
    assert!(outcome.lines().iter().any(|line| line.starts_with("ok")), "{outcome}");
    assert_ne!(redis.cli("XLEN contract"), ["0"]);
}
