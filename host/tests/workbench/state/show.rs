use std::fs;

use mqflow_testkit::faults::Step;
use mqflow_testkit::{Job, Signal, files, wait_until};
use serde_json::json;

use super::{SALES, assert_shows, checkpoint, show, show_json, stop_amid_sales};

#[test]
fn it_tells_positions_watermarks_and_keys_and_changes_nothing() {
    let job = stop_amid_sales(Job::new(SALES));
    let before = (checkpoint(&job), files::all(job.dir()));
    assert_shows(
        &job,
        &[
            "State in .mqflow/job\nNo process holds it\nCheckpoint ",
            "\n  file in/a: read to the end; watermark 2024-05-20 09:01:30\n",
            "`: 2 keys, ",
            "No commit is pending\nIt fits the script\n",
        ],
    );
    let report = show_json(&job);
    let (source, operator) = (&report["state"]["sources"][0], &report["state"]["operators"][0]);
    assert_eq!((&report["holder"], &report["state"]["fits"]), (&json!("none"), &json!(true)));
    assert_eq!(
        (&source["table"], &source["splits"][0]["split"]),
        (&json!("sales"), &json!("in/a"))
    );
    assert_eq!((&operator["keys"], &operator["keys_are_exact"]), (&json!(2), &json!(true)));
    assert_eq!([&source["watermark"], &operator["watermark"]], ["2024-05-20 09:01:30"; 2]);
    assert_eq!((checkpoint(&job), files::all(job.dir())), before);
}

#[test]
fn beside_a_running_job_a_key_that_changed_counts_once() {
    let job = stop_amid_sales(Job::new(SALES));
    let running = job.spawn();
    fs::rename(job.write("b", "north,8,2024-05-20 09:01:40\n"), job.dir().join("in/b")).unwrap();
    wait_until("the file is read", || show(&job).stdout.contains("in/b: read to the end"));
    assert_shows(&job, &["A running process holds it"]);
    running.stop(Signal::TERM).success();
    assert_shows(&job, &["No process holds it", "`: 2 keys, "]);
}

#[test]
fn no_state_is_said_and_no_folder_is_made() {
    let job = Job::new(SALES);
    assert_eq!(show(&job).stdout, "There is no saved state in .mqflow/job\n");
    assert_eq!(show_json(&job), json!({ "place": ".mqflow/job", "holder": "none", "state": null }));
    assert!(!job.dir().join(".mqflow").exists());
}

#[test]
fn state_that_does_not_fit_is_shown_as_it_is_stored_with_the_reason() {
    let job = stop_amid_sales(Job::new(SALES));
    job.write(Job::SCRIPT, SALES.replace("sales", "orders"));
    let reason = "It does not fit the script: there is saved state for table `sales`";
    assert_shows(&job, &["  split in/a: {", "\"done\":true", reason]);
    assert_eq!(show_json(&job)["state"]["fits"], false);
}

#[test]
fn a_missing_file_of_keys_is_named() {
    let job = stop_amid_sales(Job::new(SALES));
    let keys = files::all(job.dir()).into_iter().find(|it| it.ends_with(".parquet")).unwrap();
    fs::remove_file(job.dir().join(&keys)).unwrap();
    let outcome = show(&job).stderr_has(&format!("{keys} is damaged: the file is missing"));
    assert!(outcome.stdout.contains("`: at most "), "{outcome}");
}

#[test]
fn commits_are_listed_without_secrets_or_control_characters() {
    let script = "
        CREATE TABLE lines (line STRING) WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'raw');
        CREATE TABLE copies (line STRING) WITH ('connector' = 'filesystem', 'path' = '${OUT}', 'format' = 'raw');
        INSERT INTO copies SELECT * FROM lines;";
    let job = Job::new(script).env("MQFLOW_SECRETS_DIR", "secrets");
    job.write("secrets/OUT", "swordfish");
    job.write("in/swordfish\n\u{1b}[2J", "a\n");
    Step::STORE.crashing(&job, 1).run().killed_by(Signal::KILL);
    assert_shows(&job, &["Sink `copies`: commits of 1 writer", r"\n\u{1b}[2J: read"]);
    for text in [show(&job).stdout, show_json(&job).to_string()] {
        assert!(!text.contains("swordfish") && !text.contains('\u{1b}'), "{text}");
    }
}
