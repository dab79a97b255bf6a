//! The folders that rows go to.

use std::process::Command;

use mqflow_testkit::{Job, binary};

use super::{check, edit, names, output, rows, texts};
use crate::{json_files, numbers, published};

const BY_P: &str = "(id INT, p STRING) PARTITIONED BY (p)";

#[test]
fn values_name_the_folders_as_in_flink_and_are_left_out_of_the_files() {
    let columns = "b BOOLEAN, id INT, n DECIMAL(4, 2), d DATE, t TIMESTAMP(6)";
    let job = Job::new(
        &(output(&format!("({columns}) PARTITIONED BY (d, t, b, n)"), "")
            + "INSERT INTO output VALUES
                (TRUE, 1, 1.5, DATE '2024-01-31', TIMESTAMP '2024-01-31 10:00:00'),
                (FALSE, 2, -2, DATE '2024-01-31', TIMESTAMP '2024-01-31 10:00:00.12');"),
    );
    job.run().success();
    assert_eq!(
        rows(&job),
        [
            "d=2024-01-31/t=2024-01-31T10%3A00%3A00.120/b=false/n=-2.00/2",
            "d=2024-01-31/t=2024-01-31T10%3A00/b=true/n=1.50/1"
        ]
    );
}

#[test]
fn null_and_empty_values_take_the_default_name_and_parts_their_extension() {
    let insert = "INSERT INTO output VALUES (1, ''), (2, CAST(NULL AS STRING));";
    let job = Job::new(&(output(BY_P, "") + insert));
    job.run().success();
    assert_eq!(rows(&job), ["p=__DEFAULT_PARTITION__/1", "p=__DEFAULT_PARTITION__/2"]);

    let options = "'partition.default-name' = 'n/a', 'sink.file-extension' = 'csv'";
    let job = Job::new(&(output(BY_P, options) + insert));
    job.run().success();
    assert_eq!(rows(&job), ["p=n%2Fa/1", "p=n%2Fa/2"]);
    assert!(names(&job).iter().all(|name| name.ends_with(".csv")));
}

#[test]
fn an_insert_may_fix_some_partition_columns() {
    let job = Job::new(
        &(output("(a INT, id INT, b STRING) PARTITIONED BY (a, b)", "")
            + "INSERT INTO output PARTITION (a = '7') VALUES (1, 'x');
               INSERT INTO output PARTITION (b = 'y', a = 8) VALUES (2);
               INSERT INTO output PARTITION (b = 'z') (id, a) VALUES (3, 9);"),
    );
    job.run().success();
    assert_eq!(rows(&job), ["a=7/b=x/1", "a=8/b=y/2", "a=9/b=z/3"]);
}

#[test]
fn partitions_are_inherited_renamed_and_shown() {
    let script = output(BY_P, "")
        + "CREATE TABLE heir LIKE output; ALTER TABLE heir RENAME p TO q; SHOW CREATE TABLE heir;
           CREATE TABLE flat LIKE output (EXCLUDING PARTITIONS); SHOW CREATE TABLE flat;";
    let shown = Job::new(&script).run().success().stdout;
    assert!(shown.contains(") PARTITIONED BY (`q`) WITH ("), "{shown}");
    assert_eq!(shown.matches("PARTITIONED").count(), 1);
}

fn copying(source_options: &str, values: &[&str]) -> Job {
    let job = Job::new(&format!(
        "CREATE TABLE input (id INT, p STRING) WITH (
           'connector' = 'filesystem', 'path' = 'in', 'format' = 'json', {source_options});
         {} {} INSERT INTO output SELECT * FROM input;",
        output(BY_P, ""),
        json_files("rejected", "error STRING"),
    ));
    let lines = values.iter().zip(1..).map(|(p, id)| serde_json::json!({"id": id, "p": p}));
    job.write("in", String::from_iter(lines.map(|line| format!("{line}\n"))));
    job
}

#[test]
fn any_value_is_one_folder() {
    let job = copying("", &["..", "../../up", "/root", "a\0b\n", "é%2F"]);
    job.run().success();
    assert_eq!(
        rows(&job),
        ["p=%2Froot/3", "p=..%2F..%2Fup/2", "p=../1", "p=a%00b%0A/4", "p=é%252F/5"]
    );
}

#[test]
fn a_value_too_long_for_a_name_is_a_dead_letter_or_fails_the_job() {
    let (longest, too_long) = ("x".repeat(253), "/".repeat(85));
    let values = [&*longest, &*too_long];
    copying("", &values).run().exit_code(1).stderr_has("line 2").stderr_has("257 bytes");
    let job = copying("'dead-letter.table' = 'rejected'", &values);
    job.run().success();
    assert_eq!(rows(&job), [format!("p={longest}/1")]);
    assert!(matches!(&published(&job, "rejected")[..], [letter] if letter.contains("257 bytes")));
}

#[test]
fn the_dead_letter_of_a_parquet_row_is_json_and_has_the_partitions_value() {
    let too_long = "x".repeat(254);
    let job = copying("'dead-letter.table' = 'rejected'", &[&too_long]);
    edit(&job, "'csv'", "'parquet'");
    edit(&job, "error STRING", "payload STRING, error STRING");
    job.run().success();
    let letter: serde_json::Value = published(&job, "rejected")[0].parse().unwrap();
    assert_eq!(letter["payload"], r#"{"id":1}"#);
    assert!(letter["error"].as_str().unwrap().contains(&too_long));
}

#[test]
fn thousands_of_partitions_need_few_open_files_and_get_one_part_each() {
    let job = Job::new(&format!(
        "SET 'execution.checkpointing.interval' = '1h'; {} {}
         INSERT INTO output SELECT id, MOD(id, 2000) FROM numbers;",
        numbers(20_000, 1_000_000),
        output("(id BIGINT, p BIGINT) PARTITIONED BY (p)", "'sink.parallelism' = '1'"),
    ));
    let mut shell = Command::new("sh");
    shell.args(["-c", "ulimit -n 128 && exec \"$0\" run job.sql"]).arg(binary());
    let ran = shell.current_dir(job.dir()).env_clear().output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let mut expected = Vec::from_iter((1..=20_000).map(|id| format!("p={}/{id}", id % 2000)));
    expected.sort();
    assert_eq!(rows(&job), expected);
    assert_eq!(names(&job).len(), 2000);
}

#[test]
fn rows_of_many_partitions_leave_memory_before_the_checkpoint() {
    let job = Job::new(&format!(
        "SET 'execution.checkpointing.interval' = '1h'; SET 'mqflow.buffer-mb' = '1'; {} {}
         INSERT INTO output SELECT REPEAT('x', 9999), MOD(id, 200) FROM numbers;",
        numbers(4000, 1_000_000),
        output("(text STRING, p BIGINT) PARTITIONED BY (p)", "'sink.parallelism' = '1'")
            .replace("'csv'", "'raw'"),
    ));
    job.run().success();
    let texts = texts(&job);
    assert_eq!(texts.iter().map(String::len).sum::<usize>(), 4000 * 10_000);
    assert!(texts.len() > 200, "no waiting rows were written early");
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    for (declaration, cause) in [
        ("(id INT, p STRING) PARTITIONED BY (q)", "physical column"),
        ("(id INT, p STRING) PARTITIONED BY (p, p)", "in PARTITIONED BY twice"),
        ("(id INT, p STRING) PARTITIONED BY (p, id)", "no column for the files"),
    ] {
        check(declaration, "").exit_code(2).stderr_has(cause);
    }
    check(BY_P, "'partition.default-name' = ''").exit_code(2).stderr_has("is empty");
    check(BY_P, "'sink.file-extension' = '/x'").exit_code(2).stderr_has("sink.file-extension");
    let bytes = output("(id INT, p BYTES) PARTITIONED BY (p)", "").replace("output", "of_bytes");
    let print = format!("CREATE TABLE shown {BY_P} WITH ('connector' = 'print');");
    for (insert, cause) in [
        ("INTO of_bytes VALUES (1, x'00')", "names no folder"),
        ("INTO shown VALUES (1, 'a')", "has no partitions"),
        ("INTO output PARTITION (id = 1) VALUES ('a')", "not PARTITIONED BY `id`"),
        ("INTO output PARTITION (p = 'a') VALUES (1, 'a')", "takes 1"),
        ("INTO output PARTITION (p = 'a') (id, p) VALUES (1, 'a')", "listed twice"),
        ("OVERWRITE output VALUES (1, 'a')", "INSERT OVERWRITE"),
    ] {
        let script = format!("{} {bytes} {print} INSERT {insert};", output(BY_P, ""));
        Job::new(&script).check().exit_code(2).stderr_has(cause);
    }
}

#[test]
fn options_that_do_nothing_are_named() {
    let options = "'compaction.file-size' = '1mb', 'compaction.parallelism' = '2',
                   'sink.shuffle-by-partition.enable' = 'true', 'sink.partition-commit.delay' = '1h'";
    let warnings = check(BY_P, options).success().stderr;
    for key in options.split('\'').skip(1).step_by(4) {
        assert!(warnings.contains(&format!("'{key}' has no effect")), "{warnings}");
    }
}
