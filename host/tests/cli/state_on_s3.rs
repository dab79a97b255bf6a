//! `--state-dir s3://…`.

mod with_servers;

use mqflow_testkit::{ClosedPort, Job};

use crate::windows::{SALES, TOTALS};

fn job_with_settings(endpoint: &str) -> Job {
    Job::new(&format!(
        "SET 'fs.s3a.endpoint' = 'http://{endpoint}';
         SET 's3.access-key' = 'hunter1';
         SET 's3.secret-key' = 'hunter2';
         SET; {SALES} {TOTALS}"
    ))
}

#[test]
fn a_server_that_was_never_reached_fails_the_start_and_no_key_is_shown() {
    let closed = ClosedPort::reserve();
    let job = job_with_settings(&closed.address().to_string()).env("MQFLOW_LOG_LEVEL", "debug");
    let checked = job.check().success();
    assert!(!checked.stderr.contains("no effect"), "{checked}");
    for (url, status, expected) in [
        ("s3a://lake/job", 1, "cannot read s3://lake/job/"),
        ("s3://ann:hunter3@lake/job", 2, "--state-dir: the S3 URL does not begin with a bucket"),
    ] {
        for command in ["run", "check"] {
            let outcome = job.mqflow(&[command, Job::SCRIPT, "--state-dir", url]);
            let shown = outcome.exit_code(status).stderr_has(expected).to_string();
            assert!(!shown.contains("hunter"), "{shown}");
        }
    }
    let brief = job.mqflow(&["check", Job::SCRIPT, "--set", "mqflow.state.lease=0"]);
    brief.exit_code(2).stderr_has("must be from 500ms to 1h");
}

#[test]
fn a_url_of_another_store_is_a_local_folder_with_a_warning() {
    let job = Job::new("SELECT 1").env("MQFLOW_STATE_DIR", "gs://lake/job");
    job.run().success().stderr_has("--state-dir is taken for a local folder");
}
