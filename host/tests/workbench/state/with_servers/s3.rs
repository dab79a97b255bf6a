use mqflow_testkit::s3::S3;
use mqflow_testkit::{Job, Signal, wait_until};

use super::super::{SALES, assert_shows, reset, run_for, show, stop_amid_sales};

#[test]
fn state_in_a_bucket_is_shown_untouched_and_moved_only_once_the_job_has_ended() {
    let bucket = S3::bucket();
    let job = Job::new(SALES).env("MQFLOW_STATE_DIR", bucket.url("state"));
    let scratch = job.dir().to_owned();
    let job = stop_amid_sales(bucket.given_to(job.env("TMPDIR", scratch)));
    let objects = || ["state/checkpoint", "state/mqflow-owner"].map(|name| bucket.get(name));
    let before = objects();
    assert_shows(&job, &[&bucket.url("state"), "No process holds it", "`: 2 keys, "]);
    assert_eq!(objects(), before);

    let running = job.spawn();
    running.wait_for_stderr("begins where the saved state says");
    reset(&job, "sales", "earliest").exit_code(2).stderr_has("another mqflow process is using");
    wait_until("it renews its lease", || show(&job).stdout.contains("A running process holds it"));
    running.stop(Signal::TERM).success();

    reset(&job, "sales", "earliest").success();
    assert_shows(&job, &["No process holds it", "in/a: not begun", "`: 2 keys, "]);
    assert_eq!(run_for(&job, 1), ["+I[0, north, 1]"]);
}
