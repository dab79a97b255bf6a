//! Reading a lake's files: partitioned, compressed, in containers, and in S3.

mod packed;
mod partitions;
mod with_servers;

use std::fs::{self, File};
use std::ops::Range;
use std::time::{Duration, UNIX_EPOCH};

use mqflow_testkit::faults::Step;
use mqflow_testkit::{Job, Signal};

const CSV: &str = "'format' = 'csv'";
const MANY: Range<u32> = 0..100_000;

/// `declaration` is what stands between a table's name and `WITH`.
fn table(declaration: &str, path: &str, options: &str) -> String {
    format!(
        "CREATE TABLE t {declaration} WITH ('connector' = 'filesystem', 'path' = '{path}', {options});"
    )
}

fn printing(declaration: &str, options: &str) -> Job {
    Job::new(&(table(declaration, "in", options) + "SELECT * FROM t;"))
}

fn lines(numbers: Range<u32>) -> String {
    String::from_iter(numbers.map(|number| format!("{number}\n")))
}

/// The bytes of a file of this format, with one column `a` of the numbers.
fn container(format: &str, numbers: Range<u32>) -> Vec<u8> {
    let job = Job::new(&format!(
        "SET 'execution.checkpointing.interval' = '1h';
         CREATE TABLE u (a INT) WITH ('connector' = 'filesystem', 'path' = 'in', {CSV});
         {} INSERT INTO t SELECT a FROM u;",
        table("(a INT)", "out", &format!("'format' = '{format}'"))
    ));
    job.write("in", lines(numbers));
    job.run().success();
    let parts = fs::read_dir(job.dir().join("out")).unwrap().map(|entry| entry.unwrap());
    let parts =
        Vec::from_iter(parts.filter(|it| !it.file_name().to_string_lossy().starts_with('.')));
    assert_eq!(parts.len(), 1);
    fs::read(parts[0].path()).unwrap()
}

/// Copies column `a` of the partition `p=7` to the folder `out`.
fn copying(path: &str, format: &str) -> Job {
    Job::new(&format!(
        "SET 'execution.checkpointing.interval' = '10ms';
         {} CREATE TABLE u (a INT) WITH ('connector' = 'filesystem', 'path' = 'out', {CSV});
         INSERT INTO u SELECT a FROM t WHERE p = 7;",
        table("(p INT, a INT) PARTITIONED BY (p)", path, &format!("'format' = '{format}'"))
    ))
}

#[track_caller]
fn assert_has_many(job: &Job) {
    let mut found =
        Vec::from_iter(crate::published(job, "out").iter().map(|it| it.parse::<u32>().unwrap()));
    found.sort_unstable();
    assert!(found.iter().copied().eq(MANY), "{} rows", found.len());
}

#[track_caller]
fn assert_resumes_after_a_kill(job: &Job) {
    Step::COMMIT.crashing(job, 1).run().killed_by(Signal::KILL);
    let outcome = job.run().success();
    assert!(!outcome.stderr.contains("replaced"), "{}", outcome.stderr);
    assert_has_many(job);
}

/// Looks the numbers 1 and 2 up in a table of `a` that is partitioned by `p`.
fn looking_up(path: &str, format: &str) -> Job {
    let declaration = "(a INT, p STRING) PARTITIONED BY (p)";
    Job::new(&format!(
        "{} {} SELECT id, p FROM numbers LEFT JOIN t FOR SYSTEM_TIME AS OF PROCTIME() ON id = a;",
        crate::numbers(2, 200),
        table(declaration, path, &format!("'format' = '{format}'"))
    ))
}

#[test]
fn a_row_knows_its_files_size_and_time() {
    let job = Job::new(&format!(
        "SET 'table.local-time-zone' = 'UTC'; {} SELECT * FROM t;",
        table(
            "(a INT, `file.size` BIGINT METADATA, `file.modification-time` TIMESTAMP_LTZ(3) METADATA)",
            "in",
            CSV
        )
    ));
    let file = File::open(job.write("in/a", "1\n22\n")).unwrap();
    file.set_modified(UNIX_EPOCH + Duration::from_millis(86_400_123)).unwrap();
    let expected = [1, 22].map(|a| format!("+I[{a}, 5, 1970-01-02T00:00:00.123Z]"));
    assert_eq!(job.run().success().lines(), expected);
}

#[test]
fn a_pattern_must_match_a_files_whole_path() {
    let with =
        |pattern| printing("(a INT)", &format!("{CSV}, 'source.path.regex-pattern' = '{pattern}'"));
    let job = with(r"/.*/in/(?!old/).*\.csv");
    let names = ["a.csv", "a.csv.bak", "new/b.csv", "new/_c.csv", "old/d.csv"];
    for (number, name) in names.into_iter().enumerate() {
        job.write(&format!("in/{name}"), number.to_string());
    }
    assert_eq!(job.run().success().lines(), ["+I[0]", "+I[2]"]);
    with("a)(b").check().exit_code(2).stderr_has("'source.path.regex-pattern' cannot be used");
}

#[test]
fn asking_for_statistics_gets_a_warning() {
    let with =
        |value| printing("(a INT)", &format!("{CSV}, 'source.report-statistics' = '{value}'"));
    with("all").check().success().stderr_has("no plan uses statistics");
    assert!(!with("NONE").check().success().stderr.contains("statistics"));
    with("some").check().exit_code(2);
}
