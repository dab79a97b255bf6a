//! When a part is closed, and what becomes of an open one.

use std::fs;

use mqflow_testkit::{Job, Signal, wait_until};

use super::{check, edit, fed_job, feed, names, output, rows, texts};
use crate::numbers;

const NEVER: &str = "'sink.rolling-policy.rollover-interval' = '1d'";

#[test]
fn with_no_policy_each_checkpoint_publishes_under_the_plain_name() {
    let job = fed_job("", "");
    let _running = job.spawn();
    feed(&job, "1,a,0\n");
    feed(&job, "2,a,0\n");
    assert_eq!(texts(&job), ["1,a\n", "2,a\n"]);
    let plain = regex::Regex::new("^part-[0-9a-f]{16}-[0-9]{10}-0-[0-9a-f]{8}$").unwrap();
    assert!(names(&job).iter().all(|name| plain.is_match(name)), "{:?}", names(&job));
}

#[test]
fn a_part_stays_open_across_checkpoints_until_a_stop() {
    let job = fed_job("", NEVER);
    let running = job.spawn();
    feed(&job, "1,a,0\n");
    feed(&job, "2,a,0\n");
    assert!(texts(&job).is_empty());
    running.stop(Signal::TERM).success();
    assert_eq!(texts(&job), ["1,a\n2,a\n"]);
}

#[test]
fn a_part_is_closed_once_it_is_too_large_and_at_the_end_of_the_input() {
    let job = Job::new(&format!(
        "{} {} INSERT INTO output SELECT id + 100 FROM numbers;",
        numbers(600, 1_000_000),
        output("(id BIGINT)", "'sink.rolling-policy.file-size' = '1 kb'")
    ));
    job.run().success();
    let texts = texts(&job);
    assert_eq!(Vec::from_iter(texts.iter().map(String::len)), [1028, 1028, 344]);
    assert_eq!(texts.concat(), String::from_iter((101..=700).map(|id| format!("{id}\n"))));
}

#[test]
fn a_part_is_closed_by_age_or_inactivity_when_those_are_looked_at() {
    for key in ["rollover-interval", "inactivity-interval"] {
        let options = format!(
            "'sink.rolling-policy.{key}' = '0ms', 'sink.rolling-policy.check-interval' = '1h'"
        );
        let job = fed_job("", &options);
        let running = job.spawn();
        feed(&job, "1,a,0\n");
        assert!(texts(&job).is_empty());
        running.stop(Signal::TERM).success();

        edit(&job, "'1h'", "'10ms'");
        let _running = job.spawn();
        feed(&job, "2,a,0\n");
        wait_until("the part is closed", || texts(&job) == ["1,a\n", "2,a\n"]);
    }
}

#[test]
fn compaction_and_containers_close_parts_at_each_checkpoint() {
    let job = fed_job("", &format!("{NEVER}, 'auto-compaction' = 'true'"));
    let running = job.spawn();
    feed(&job, "1,a,0\n");
    assert_eq!(texts(&job), ["1,a\n"]);
    running.wait_for_stderr("merges no files");

    for (format, magic) in [("parquet", "PAR1"), ("avro", "Obj")] {
        let job = fed_job("PARTITIONED BY (p)", NEVER);
        edit(&job, "'out', 'format' = 'csv'", &format!("'out', 'format' = '{format}'"));
        let _running = job.spawn();
        feed(&job, "1,a,0\n");
        let [name] = &names(&job)[..] else { panic!("{:?}", names(&job)) };
        assert!(name.starts_with("p=a/part-"));
        assert!(fs::read(job.dir().join("out").join(name)).unwrap().starts_with(magic.as_bytes()));
    }
}

/// Killed with open parts in two partitions, each longer than the checkpoint says.
fn killed_with_open_parts() -> Job {
    let job = fed_job("PARTITIONED BY (p)", &format!("{NEVER}, 'sink.parallelism' = '3'"));
    let running = job.spawn();
    (1..=4).for_each(|id| feed(&job, &format!("{id},{},0\n", id % 2)));
    running.stop(Signal::KILL);
    for name in names(&job) {
        let path = format!("out/{name}");
        job.write(&path, fs::read_to_string(job.dir().join(&path)).unwrap() + "uncovered");
    }
    assert!(texts(&job).is_empty());
    job
}

const COVERED: [&str; 4] = ["p=0/2", "p=0/4", "p=1/1", "p=1/3"];

#[test]
fn after_a_kill_fewer_writers_publish_the_open_parts_as_the_checkpoint_had_them() {
    let job = killed_with_open_parts();
    edit(&job, "'sink.parallelism' = '3'", "'sink.parallelism' = '1'");
    edit(&job, ", 'source.monitor-interval' = '20ms'", "");
    job.run().success();
    assert_eq!(rows(&job), COVERED);
    assert_eq!(names(&job).len(), texts(&job).len());
}

#[test]
fn a_fresh_start_publishes_the_open_parts_first() {
    let job = killed_with_open_parts();
    fs::remove_dir_all(job.dir().join("in")).unwrap();
    job.write("in", "");
    edit(&job, ", 'source.monitor-interval' = '20ms'", "");
    job.mqflow(&["run", Job::SCRIPT, "--fresh"]).success();
    assert_eq!(rows(&job), COVERED);
}

#[test]
fn an_open_part_that_was_cut_short_is_not_filled_with_zeros() {
    let job = killed_with_open_parts();
    job.write(&format!("out/{}", names(&job)[0]), "");
    job.run().exit_code(1).stderr_has("has 0 bytes, but had");
}

#[test]
fn parts_that_were_copied_to_a_new_path_are_published_there() {
    let job = killed_with_open_parts();
    for name in names(&job) {
        job.write(&format!("new/{name}"), fs::read(job.dir().join("out").join(name)).unwrap());
    }
    edit(&job, "'out'", "'new'");
    edit(&job, ", 'source.monitor-interval' = '20ms'", "");
    job.run().success();
    fs::remove_dir_all(job.dir().join("out")).unwrap();
    fs::rename(job.dir().join("new"), job.dir().join("out")).unwrap();
    assert_eq!(rows(&job), COVERED);
}

#[test]
fn a_former_owner_cannot_write_into_a_part_that_its_successor_has_published() {
    let job = fed_job("", NEVER);
    let former = job.spawn();
    feed(&job, "1,a,0\n");
    former.signal(Signal::STOP);
    job.write("taken/checkpoint", fs::read(job.dir().join(".mqflow/job/checkpoint")).unwrap());
    edit(&job, ", 'source.monitor-interval' = '20ms'", "");
    job.mqflow(&["run", Job::SCRIPT, "--state-dir", "taken"]).success();
    former.signal(Signal::CONT);
    feed(&job, "2,a,0\n");
    assert_eq!(texts(&job), ["1,a\n"]);
}

#[test]
fn a_job_can_read_the_folder_that_its_own_sink_makes() {
    let inserts = "EXECUTE STATEMENT SET BEGIN
                     INSERT INTO output VALUES (1); INSERT INTO seen SELECT * FROM output; END;";
    let tables = output("(id INT)", "") + &crate::json_files("seen", "id INT");
    let job = Job::new(&(tables + inserts));
    job.run().success();
    assert_eq!(rows(&job), ["1"]);
}

#[test]
fn a_size_must_be_one() {
    check("(id INT, p STRING)", "'sink.rolling-policy.file-size' = 'big'")
        .exit_code(2)
        .stderr_has("must be a size");
}
