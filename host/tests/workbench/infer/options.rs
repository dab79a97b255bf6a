//! Flags, given options, secrets, and the sources that need no server.

use std::time::Duration;

use mqflow_testkit::Job;
use mqflow_testkit::cmq::StandIn;
use serde_json::json;

use super::{Table, infer, infer_file, lines, with_file};

#[test]
fn the_name_is_quoted_and_the_limit_ends_the_sample() {
    let job = with_file(lines([json!({"a": 1}), json!({"b": 1})]));
    let flags = ["--name", "order", "--limit", "1"];
    let table = Table::new(&job, infer(&job, &["connector=filesystem", "path=in"], &flags));
    assert_eq!(table.has(&["CREATE TABLE `order` ("]).columns(), "a BIGINT");
}

#[test]
fn a_given_format_and_its_options_are_kept() {
    assert_eq!(Table::of_file(r#"{"a":1}"#, &["format=raw"]).columns(), "message STRING");
    let table = Table::of_file("1,5:x\n", &["csv.field-delimiter=:", "source.monitor-interval=1s"]);
    table.has(&["'source.monitor-interval' = '1s'"]);
    assert_eq!(table.select("SELECT * FROM t", 1), [json!({"col1": "1,5", "col2": "x"})]);
}

#[test]
fn what_cannot_be_inferred_is_refused_by_name() {
    let job = with_file("a,b\n1,2\n");
    for (options, status, cause) in [
        (&["format=jsn"][..], 2, "did you mean 'json'?"),
        (&["format=json"], 1, "no column as json"),
        (&["format=json", "csv.trim-spaces=true"], 2, "not one of the json format"),
        (&["csv.delimiter=,"], 2, "'csv.delimiter'"),
        (&["path=other"], 2, "given twice"),
        (&["nonsense"], 2, "KEY=VALUE"),
    ] {
        assert_eq!(infer_file(&job, options).exit_code(status).stderr_has(cause).stdout, "");
    }
    infer(&job, &["path=in"], &[]).exit_code(2).stderr_has("--option connector=NAME");
    infer(&job, &["connector=datagen"], &[]).exit_code(2).stderr_has("no messages to infer from");
    infer_file(&with_file("\n \n"), &[]).exit_code(1).stderr_has("the source is empty");
    let encoded = with_file("AAAAAAEC\n");
    infer_file(&encoded, &["framing=base64"]).exit_code(2).stderr_has("'avro-confluent.url'");
    infer_file(&encoded, &["framing=base64", "format=avro"]).exit_code(2).stderr_has("no schema");
}

#[test]
fn a_container_file_gives_its_own_schema() {
    let columns = "id INT, price DECIMAL(7, 2), sold DATE, tags ARRAY<STRING>, \
                   counts MAP<STRING, BIGINT>, place ROW<x DOUBLE, y FLOAT>";
    for format in ["avro", "parquet"] {
        let job = Job::new(&format!(
            "CREATE TABLE o ({columns})
             WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = '{format}');
             INSERT INTO o SELECT 1, 2.5, DATE '2024-03-15', ARRAY['a'], MAP['k', 3], ROW(1, 2);"
        ));
        job.run().success();
        let table = Table::new(&job, infer_file(&job, &[]));
        assert_eq!(table.has(&[&format!("'format' = '{format}'")]).columns(), columns);
        assert_eq!(table.rows()[0]["counts"], json!({"k": 3}));
    }
}

#[test]
fn a_protobuf_file_gives_the_columns() {
    let job = with_file("CAc=\n");
    let message =
        "message Tree { map<int32, bytes> z = 3; sint64 id = 2; int32 n = 1; Tree up = 4; }";
    job.write("t.proto", format!("syntax = \"proto3\"; {message}"));
    let options =
        ["framing=base64", "protobuf.schema-file=t.proto", "protobuf.message-class-name=Tree"];
    let table = Table::new(&job, infer_file(&job, &options));
    assert_eq!(table.has(&["up: left out"]).columns(), "z MAP<INT, BYTES>, id BIGINT, n INT");
    assert_eq!(table.select("SELECT n FROM t", 1), [json!({"n": 7})]);
}

#[test]
fn a_queue_keeps_its_messages_and_its_secret() {
    let server = StandIn::start();
    let queue = server.create_queue("q", Duration::from_secs(600));
    let options = server.options("q").replace(['\'', ' '], "");
    let options = Vec::from_iter(options.split(','));
    let secret = options.iter().find_map(|option| option.strip_prefix("secret-key=")).unwrap();
    queue.push_all([json!({"v": 1}), json!({"v": secret})].map(|it| it.to_string()));

    let job = Job::new("");
    let outcome = infer(&job, &options, &["--limit", "2"]);
    assert!(!outcome.stdout.contains(secret) && !outcome.stderr.contains(secret));
    let job = job.env("secret_key", secret).env("secret_id", "id");
    Table::new(&job, outcome).has(&["'secret-key' = '${secret_key}'", "such as `***`"]);
    assert_eq!((queue.len(), queue.deleted()), (2, 0));
}

#[test]
fn a_variable_stays_one() {
    let job = with_file(r#"{"a":1}"#).env("folder", ".");
    let outcome = infer(&job, &["connector=filesystem", "path=${folder}/in"], &[]);
    Table::new(&job, outcome).has(&["'path' = '${folder}/in'"]);
}
