//! A job with windows, whose state is on a real S3 server.

use std::fs;

use mqflow_testkit::faults::{self, Rng, Step};
use mqflow_testkit::s3::{Bucket, PrivateS3, S3};
use mqflow_testkit::{Job, Relay, Running, Signal, wait_until};

use crate::published;
use crate::windows::{SALES, TOTALS, run_until, sales, stopped_job};

const QUICK: &str = "execution.checkpointing.interval=50ms\nmqflow.state.lease=500ms";

/// Input and output outlive the processes, each of which begins in an empty folder.
struct Shop {
    files: Job,
    bucket: Bucket,
}

impl Shop {
    fn new(bucket: Bucket) -> Self {
        let files = Job::new("");
        fs::create_dir(files.dir().join("in")).unwrap();
        Self { files, bucket }
    }

    fn job(&self) -> Job {
        let path = |name| format!("'path' = '{}'", self.files.dir().join(name).display());
        let sink = format!("'filesystem', 'format' = 'csv', {}", path("out"));
        let tables = SALES.replace("'path' = 'in'", &path("in")).replace("'print'", &sink);
        let job = Job::new(&[&tables, TOTALS].concat()).env("MQFLOW_SET", QUICK);
        let scratch = job.dir().to_owned();
        let job = job.env("TMPDIR", scratch).env("MQFLOW_STATE_DIR", self.bucket.url("state"));
        self.bucket.given_to(job)
    }

    /// Sells 1 in the minute before, which is still open, and `minute` in that one, which closes it.
    fn sell(&self, minute: u32) {
        let row =
            |qty, at: u32| format!("north,{qty},2024-05-20 {:02}:{:02}:30\n", at / 60, at % 60);
        let draft = self.files.write("draft", row(1, minute - 1) + &row(minute, minute));
        fs::rename(draft, self.files.dir().join(format!("in/{minute:04}"))).unwrap();
    }

    /// Each minute before this one has its total, once.
    #[track_caller]
    fn await_totals(&self, running: &Running, minute: u32) {
        let totals = || published(&self.files, "out");
        wait_until("the totals are out", || {
            !running.is_running() || totals().len() >= minute as usize
        });
        let expected = (0..minute).map(|it| format!("{},north,{}", it % 60, it + 1));
        let [mut found, mut expected] = [totals(), expected.collect()];
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{}", running.stderr());
    }

    #[track_caller]
    fn sell_through(&self, running: &Running, minute: u32) {
        self.sell(minute);
        self.await_totals(running, minute);
    }

    fn state(&self) -> Vec<(Option<Vec<u8>>, String)> {
        let names = self.bucket.names("state").into_iter();
        names.map(|name| (self.bucket.get(&format!("state/{name}")), name)).collect()
    }

    #[track_caller]
    fn assert_only_listed_files_remain(&self) {
        let checkpoint = String::from_utf8(self.bucket.get("state/checkpoint").unwrap()).unwrap();
        let mut unlisted = self.bucket.names("state");
        unlisted.retain(|name| !checkpoint.contains(&format!("\"{name}\"")));
        assert_eq!(unlisted, ["checkpoint", "mqflow-owner"]);
    }
}

#[test]
fn a_killed_job_resumes_in_an_empty_folder_with_exact_totals() {
    let (shop, seed) = (Shop::new(S3::bucket()), faults::seed());
    println!("FAULT_SEED={seed}");
    let (mut rng, mut minute) = (Rng::with_seed(seed), 0);
    let mut next_minute = || {
        minute += 1;
        minute
    };
    for step in [Step::PREPARE, Step::STORE] {
        shop.sell(next_minute());
        step.crashing(&shop.job(), 1).run().killed_by(Signal::KILL);
    }
    for _ in 0..faults::kills() {
        let running = shop.job().spawn();
        shop.sell_through(&running, next_minute());
        shop.sell(next_minute());
        std::thread::sleep(std::time::Duration::from_millis(rng.u64(..150)));
        running.stop(Signal::KILL).killed_by(Signal::KILL);
    }
    let running = shop.job().spawn();
    shop.sell_through(&running, next_minute());
    running.stop(Signal::TERM).success().stderr_has("resuming from checkpoint");
    shop.assert_only_listed_files_remain();
}

#[test]
fn a_second_process_is_refused_until_the_first_has_stopped() {
    let shop = Shop::new(S3::bucket());
    let first = shop.job().spawn_mqflow(&["run", Job::SCRIPT, "--set", "mqflow.state.lease=1h"]);
    shop.sell_through(&first, 1);
    let refused = shop.job().run().exit_code(2).stderr_has("waiting up to 3600s");
    refused.stderr_has("another mqflow process is using the state folder s3://");
    shop.sell_through(&first, 2);
    first.stop(Signal::TERM).success();
    shop.sell_through(&shop.job().spawn(), 3);
}

#[test]
fn a_frozen_owner_that_wakes_after_a_takeover_changes_nothing() {
    let shop = Shop::new(S3::bucket());
    let former = shop.job().spawn();
    shop.sell_through(&former, 1);
    former.signal(Signal::STOP);
    let successor = shop.job().spawn();
    (2..=3).for_each(|minute| shop.sell_through(&successor, minute));
    successor.stop(Signal::TERM).success();

    let before = shop.state();
    former.stop(Signal::CONT).exit_code(1).stderr_has("has taken over the state in s3://");
    let after = shop.state();
    assert!(before.iter().all(|object| after.contains(object)));
    assert_eq!(published(&shop.files, "out").len(), 3);
    let last = shop.job().spawn();
    shop.sell_through(&last, 4);
    last.stop(Signal::TERM).success();
    shop.assert_only_listed_files_remain();
}

#[test]
fn an_owner_that_is_cut_off_reads_on_but_commits_nothing() {
    let shop = Shop::new(S3::bucket());
    let relay = Relay::to(shop.bucket.address());
    let former = shop.bucket.at(relay.address()).given_to(shop.job()).spawn();
    shop.sell_through(&former, 1);
    relay.stall();
    shop.sell(2);
    let successor = shop.job().spawn();
    shop.await_totals(&successor, 2);
    relay.release();
    former.wait().exit_code(1);
    shop.sell_through(&successor, 3);
}

#[test]
fn an_outage_is_reported_and_waited_out_past_the_checkpoints_timeout() {
    let mut server = PrivateS3::start();
    let shop = Shop::new(server.bucket());
    let settings = format!("{QUICK}\nexecution.checkpointing.timeout=3s\nmqflow.stall-timeout=5s");
    let running = shop.job().env("MQFLOW_SET", settings).spawn();
    shop.sell_through(&running, 1);
    server.stop();
    shop.sell(2);
    running.wait_for_stderr("checkpoints wait until S3 is back");
    let stall = running.wait_for_stderr(&format!("s: cannot write {}", shop.bucket.url("state")));
    assert!(stall.contains("no progress for"), "{stall}");
    assert_eq!(published(&shop.files, "out").len(), 1);
    // This takes longer than both timeouts, after which a stuck checkpoint would end the job.
    server.restart();
    shop.sell_through(&running, 3);
    running.stop(Signal::TERM).success();
    shop.sell_through(&shop.job().spawn(), 4);
}

/// The same job with its state in a bucket, which only its settings lead to.
fn copy_to_bucket(job: &Job) -> (Bucket, Job) {
    let bucket = S3::bucket();
    bucket.upload(&job.dir().join("state"), "state");
    job.write(Job::SCRIPT, [&bucket.set_statements(), SALES, TOTALS].concat());
    let url = bucket.url("state").replace("s3:", "s3a:");
    (bucket, job.clone().env("MQFLOW_STATE_DIR", url))
}

#[test]
fn a_state_folder_is_copied_to_a_bucket_and_back() {
    let local = stopped_job();
    let (bucket, job) = copy_to_bucket(&local);
    assert_eq!(run_until(&job, &[], "+I[1,").lines(), ["+I[1, north, 6]"]);
    bucket.download("state", &job.dir().join("back"));
    job.write("in/c", sales(&[(16, 2), (32, 3)]));
    assert_eq!(run_until(&local, &["--state-dir", "back"], "+I[2,").lines(), ["+I[2, north, 24]"]);
}

#[test]
fn damage_is_named_and_fresh_starts_over_and_deletes_the_old_files() {
    let (bucket, job) = copy_to_bucket(&stopped_job());
    let old = format!("state/{}", bucket.names("state")[1]);
    bucket.put(&old, "damaged");
    job.run().exit_code(2).stderr_has(&format!("{} is damaged", bucket.url(&old)));
    bucket.delete(&old);
    job.run().exit_code(2).stderr_has("the file is missing");
    for is_readable in [true, false] {
        bucket.put(&old, "old");
        if !is_readable {
            bucket.put("state/checkpoint", "damaged");
            job.run().exit_code(2).stderr_has("state/checkpoint is damaged");
        }
        let outcome = run_until(&job, &["--fresh"], "+I[1,");
        assert_eq!(outcome.lines(), ["+I[0, north, 1]", "+I[1, north, 6]"]);
        assert_eq!(bucket.get(&old), None);
    }
}

#[test]
fn check_judges_the_state_and_writes_nothing() {
    let (bucket, job) = copy_to_bucket(&stopped_job());
    let before = (bucket.names(""), bucket.get("state/checkpoint"));
    assert!(job.check().success().stdout.contains("/state fits"));
    let elsewhere = job.mqflow(&["check", Job::SCRIPT, "--state-dir", &bucket.url("none")]);
    assert!(elsewhere.success().stdout.contains("There is no saved state"));
    let edited = TOTALS.replace("'1' MINUTE", "'2' MINUTE");
    job.write(Job::SCRIPT, [&bucket.set_statements(), SALES, &edited].concat());
    job.check().exit_code(2).stderr_has("operator `totals");
    assert_eq!((bucket.names(""), bucket.get("state/checkpoint")), before);
}

#[test]
fn a_start_removes_the_working_folder_of_a_killed_owner_and_a_stop_its_own() {
    let shop = Shop::new(S3::bucket());
    let job = shop.job();
    let working_folders = || fs::read_dir(job.dir()).unwrap().count() - 1;
    for (minute, signal, left) in [(1, Signal::KILL, 1), (2, Signal::TERM, 0)] {
        let running = job.spawn();
        running.wait_for_stderr("table `sales` begins");
        shop.sell_through(&running, minute);
        running.stop(signal);
        assert_eq!(working_folders(), left);
    }
}
