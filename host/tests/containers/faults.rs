//! Tables and files that cannot be served.

use std::fs;

use mqflow_testkit::{Job, files};
use serde_json::json;

use crate::{JSON, json_rows, set_copy, table};

/// With the rows in the folder `stored`.
fn stored(schema: &str, format: &str, rows: &str) -> Job {
    let job = Job::new("");
    job.write("input", rows);
    set_copy(&job, schema, ("input", JSON), ("stored", format));
    job.run().success();
    job
}

#[test]
fn what_a_container_cannot_do_is_refused_by_name() {
    for (schema, format, cause) in [
        ("(a INT)", "'parquet', 'parquet.compression' = 'brotli'", "'parquet.compression' must"),
        ("(a INT)", "'parquet', 'parquet.bloom.filter.enabled' = 'true'", "of the parquet format"),
        ("(a INT)", "'parquet', 'framing' = 'base64'", "'framing' is for files of lines"),
        ("(a INT)", "'avro', 'source.skip-header' = 'true'", "is for files of lines"),
        ("(a INT)", "'avro', 'avro.codec' = 'lzo'", "'avro.codec' must be one of"),
        ("(a INT)", "'avro', 'avro.codex' = 'xz'", "'avro.codex' is not an option"),
        ("(a INT)", "'json', 'parquet.page.size' = '1'", "belongs to no format"),
    ] {
        for sides in [[format, "'json'"], ["'json'", format]] {
            let job = Job::new("");
            set_copy(&job, schema, ("from", sides[0]), ("to", sides[1]));
            job.check().exit_code(2).stderr_has(cause);
        }
    }
}

#[test]
fn an_option_that_another_leaves_idle_gets_a_warning() {
    let job = Job::new("");
    let format = "'parquet', 'parquet.timestamp.time.unit' = 'nanos'";
    set_copy(&job, "(a INT)", ("from", JSON), ("to", format));
    job.check().success().stderr_has("no effect without 'parquet.write.int64.timestamp'");
}

#[test]
fn a_queue_refuses_parquet() {
    let job = Job::new(
        "CREATE TABLE src (a INT) WITH ('connector' = 'kafka', 'topic' = 't', 'format' = 'parquet',
           'properties.bootstrap.servers' = '127.0.0.1:1', 'scan.startup.mode' = 'earliest-offset');
         SELECT * FROM src;",
    );
    job.check().exit_code(2).stderr_has("parquet, a format of whole files");
}

#[test]
fn a_cut_file_and_a_column_of_another_type_are_named() {
    for format in ["'parquet'", "'avro'"] {
        let job = stored("(id INT, name STRING)", format, r#"{"id":1,"name":"a"}"#);
        let name = &files::all(&job.dir().join("stored"))[0];
        set_copy(&job, "(name INT)", ("stored", format), ("out", JSON));
        job.run().exit_code(1).stderr_has(name).stderr_has("column 'name'");

        let whole = fs::read(job.dir().join("stored").join(name)).unwrap();
        let job = Job::new("");
        job.write("cut-file", &whole[..whole.len() - 3]);
        set_copy(&job, "(id INT)", ("cut-file", format), ("out", JSON));
        job.run().exit_code(1).stderr_has("cut-file").stderr_has("cut short");
    }
}

#[test]
fn parquet_reads_no_unused_column_and_a_value_out_of_range_is_a_dead_letter() {
    let job = stored("(id BIGINT, name STRING)", "'parquet'", "{\"id\":1}\n{\"id\":300}");
    let format = "'parquet', 'dead-letter.table' = 'dead'";
    let tables = table("src", "(id TINYINT, name DATE)", "stored", format)
        + &table("dead", "(error STRING, source_position STRING)", "dead", JSON)
        + &table("dst", "(id INT)", "out", JSON);
    job.write(Job::SCRIPT, tables + "INSERT INTO dst SELECT id FROM src;");
    job.run().success();
    assert_eq!(json_rows(&job, "out"), [json!({"id": 1})]);
    let letters = Vec::from_iter(json_rows(&job, "dead").iter().map(|it| it.to_string()));
    assert!(
        matches!(&letters[..], [it] if it.contains("300") && it.contains("row 2")),
        "{letters:?}"
    );
}

#[test]
fn a_value_that_parquet_cannot_hold_fails_the_job_and_publishes_nothing() {
    let nanos =
        ", 'parquet.write.int64.timestamp' = 'true', 'parquet.timestamp.time.unit' = 'nanos'";
    for (sql_type, options, value, cause) in [
        ("MAP<STRING, INT>", "", "MAP[CAST(NULL AS STRING), 1]", "its `key` is NULL"),
        ("TIMESTAMP(3)", nanos, "TIMESTAMP '9999-01-01 00:00:00'", "1678 to 2261"),
    ] {
        let dst = table("dst", &format!("(v {sql_type})"), "out", &format!("'parquet'{options}"));
        let job = Job::new(&format!("{dst}INSERT INTO dst SELECT {value};"));
        job.run().exit_code(1).stderr_has("column 'v'").stderr_has(cause);
        assert_eq!(files::texts(&job.dir().join("out")), []);
    }
}
