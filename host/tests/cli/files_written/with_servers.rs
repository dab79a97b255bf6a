//! Parts on a real S3 server, and beside those of real Flink.

use mqflow_testkit::faults::Step;
use mqflow_testkit::s3::{Bucket, S3};
use mqflow_testkit::{Job, Signal, files, flink};

use super::{edit, fed_job, feed, marks, output, rows};
use crate::{json_files, published};

const NEVER: &str = "'sink.rolling-policy.rollover-interval' = '1d'";

fn on_s3(bucket: &Bucket, partitioning: &str, options: &str) -> Job {
    let job = bucket.given_to(fed_job(partitioning, options));
    edit(&job, "'out'", &format!("'{}'", bucket.url("out").replace("s3:", "s3a:")));
    job
}

/// Reads what is left of the input, and fetches the output.
fn run_to_end(job: &Job, bucket: &Bucket) {
    edit(job, ", 'source.monitor-interval' = '20ms'", "");
    job.run().success();
    bucket.download("out", &job.dir().join("out"));
    assert!(bucket.names("out").iter().all(|name| !name.starts_with('.')));
    assert_eq!(bucket.open_uploads(), [""; 0]);
}

/// Three of them fill more than one piece of an upload.
fn large(id: u32) -> String {
    format!("{id},\"{}\"", "x".repeat(2 << 20))
}

#[test]
fn partitions_are_keys_and_are_committed() {
    let bucket = S3::bucket();
    let options = "'sink.partition-commit.policy.kind' = 'success-file'";
    let job = on_s3(&bucket, "PARTITIONED BY (p)", options);
    job.write("in/a", "1,../a b,0\n2,é,0\n");
    run_to_end(&job, &bucket);
    assert_eq!(rows(&job), ["p=..%2Fa b/1", "p=é/2"]);
    assert_eq!(bucket.get("out/p=é/_SUCCESS"), Some(Vec::new()));
}

#[test]
fn an_open_part_outlasts_a_kill_with_its_upload_and_its_tail() {
    for lines in [vec!["1,a".to_owned(), "2,b".to_owned()], (1..=4).map(large).collect()] {
        let bucket = S3::bucket();
        let job = on_s3(&bucket, "", NEVER);
        let running = job.spawn();
        lines.iter().for_each(|line| feed(&job, &format!("{line},0\n")));
        running.stop(Signal::KILL);
        assert!(!bucket.names("out").iter().any(|name| files::is_data(name)));
        assert_eq!(bucket.open_uploads().len(), usize::from(lines.len() == 4));
        run_to_end(&job, &bucket);
        assert!(rows(&job) == lines);
        assert_eq!(bucket.names("out").len(), 1);
    }
}

#[test]
fn an_upload_is_completed_if_the_checkpoint_lists_it_and_else_given_up() {
    for step in [Step::PREPARE, Step::STORE, Step::COMMIT] {
        let (bucket, lines) = (S3::bucket(), Vec::from_iter((1..=3).map(large)));
        let job = on_s3(&bucket, "", "");
        let script = std::fs::read(job.dir().join(Job::SCRIPT)).unwrap();
        job.write("in/a", lines.join(",0\n") + ",0\n");
        edit(&job, ", 'source.monitor-interval' = '20ms'", "");
        edit(&job, "'20ms'", "'1h'");
        step.crashing(&job, 1).run().killed_by(Signal::KILL);
        assert_eq!(bucket.open_uploads().len(), usize::from(step != Step::COMMIT));
        job.write(Job::SCRIPT, script);
        run_to_end(&job, &bucket);
        assert!(rows(&job) == lines, "{step:?}");
    }
}

#[test]
fn an_open_part_whose_upload_was_aborted_is_named_with_a_way_on() {
    let bucket = S3::bucket();
    let job = on_s3(&bucket, "", NEVER);
    let running = job.spawn();
    feed(&job, &String::from_iter((1..=3).map(|id| large(id) + ",0\n")));
    running.stop(Signal::KILL);
    bucket.abort_uploads();
    job.run().exit_code(1).stderr_has("move that object away");
    bucket.names("out").iter().for_each(|name| bucket.delete(&format!("out/{name}")));
    job.spawn().wait_for_stderr("is missing from");
}

#[test]
fn flink_writes_the_same_folders_and_marks_and_reads_our_dates() {
    let columns = "id INT, s STRING, b BOOLEAN, n DECIMAL(4, 2), f DOUBLE, t TIMESTAMP(6)";
    let script = output(
        &format!("({columns}, a INT) PARTITIONED BY (a, s, b, n, f, t)"),
        "'sink.partition-commit.policy.kind' = 'success-file'",
    ) + r##"
        INSERT INTO output PARTITION (a = '7') VALUES
          (1, '../"#%''*:=?[\]^{|}~ +', TRUE, 1.5, 1e10, TIMESTAMP '2024-01-31 10:00:00'),
          (2, '', FALSE, -2, 0.5e0, TIMESTAMP '2024-01-31 10:00:00.12'),
          (3, CAST(NULL AS STRING), FALSE, 0, 0e0, TIMESTAMP '2024-01-31 10:00:07.0001');
    "##;
    let (ours, flinks) = (Job::new(&script), Job::new(""));
    ours.run().success();
    let dated = output("(id INT, d DATE) PARTITIONED BY (d)", "'sink.parallelism' = '1'");
    let dates = Job::new(&format!("{dated} INSERT INTO output VALUES (1, DATE '2024-01-31');"));
    dates.run().success();

    let at = |script: &str, job: &Job| {
        script.replace("'out'", &format!("'{}/out'", job.dir().display()))
    };
    let copy = json_files("copied", "id INT, d DATE")
        .replace("'copied'", &format!("'{}/copied'", dates.dir().display()));
    let reading =
        format!("{}\n{copy}\nINSERT INTO copied SELECT * FROM output;\n", at(&dated, &dates));
    flink::run(&[], &[at(&script, &flinks), reading]);
    assert_eq!(rows(&ours), rows(&flinks));
    assert_eq!(marks(&ours), marks(&flinks));
    assert_eq!(published(&dates, "copied"), [r#"{"id":1,"d":"2024-01-31"}"#]);
}
