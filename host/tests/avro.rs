//! The built program against the Avro code of Flink and of Apache.

use std::fs;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mqflow_testkit::Job;
use mqflow_testkit::avro::{JavaAvro, Schema};
use serde_json::{Map, Value};

const JSON: &str = "'format' = 'json', 'json.encode.decimal-as-plain-number' = 'true'";

/// A type, and two of its values in JSON.
type Sample = (&'static str, [&'static str; 2]);

const EVERY_TYPE: &[Sample] = &[
    ("BOOLEAN", ["true", "false"]),
    ("TINYINT", ["-128", "127"]),
    ("SMALLINT", ["-32768", "32767"]),
    ("INT", ["-2147483648", "2147483647"]),
    ("BIGINT", ["-9223372036854775808", "9223372036854775807"]),
    ("FLOAT", ["-1.5", r#""NaN""#]),
    ("DOUBLE", ["0.1", r#""-Infinity""#]),
    ("DECIMAL(5, 2)", ["1.28", "-1.28"]),
    ("DECIMAL(10, 0)", ["0", "-129"]),
    (
        "DECIMAL(38, 1)",
        ["9999999999999999999999999999999999999.9", "-9999999999999999999999999999999999999.9"],
    ),
    ("CHAR(2)", [r#""ab""#, r#""名前""#]),
    ("VARCHAR(5)", [r#""""#, r#""a\nb""#]),
    ("STRING", [r#""naïve 😀""#, r#""\u0000""#]),
    ("BINARY(2)", [r#""AP8=""#, r#""Cg0=""#]),
    ("VARBINARY(4)", [r#""""#, r#""gA==""#]),
    ("BYTES", [r#""3q2+7w==""#, r#""AA==""#]),
    ("DATE", [r#""0001-01-01""#, r#""9999-12-31""#]),
    ("TIME(0)", [r#""00:00:00""#, r#""23:59:59""#]),
    ("TIME(3)", [r#""00:00:00.001""#, r#""23:59:59.999""#]),
    ("TIMESTAMP(0)", [r#""0001-01-01 00:00:00""#, r#""2024-02-29 12:00:01""#]),
    ("TIMESTAMP(3)", [r#""1969-12-31 23:59:59.999""#, r#""9999-12-31 23:59:59.999""#]),
    ("ARRAY<INT>", ["[]", "[1,null,-3]"]),
    ("ARRAY<ARRAY<STRING>>", ["[[],null]", r#"[["a",null],["b"]]"#]),
    ("MAP<STRING, BIGINT>", ["{}", r#"{"a":1,"b":null}"#]),
    ("MULTISET<STRING>", ["{}", r#"{"a":2,"b":1}"#]),
    ("ROW<a INT NOT NULL, b STRING>", [r#"{"a":1,"b":null}"#, r#"{"a":-1,"b":"x"}"#]),
    (
        "MAP<STRING, ARRAY<ROW<t TIMESTAMP(3)>>>",
        [r#"{"k":[null]}"#, r#"{"k":[{"t":"2001-02-03 04:05:06.007"}]}"#],
    ),
];

/// Flink takes it only under the newer mapping.
const INSTANTS: Sample =
    ("TIMESTAMP_LTZ(3)", [r#""1969-12-31 23:59:59.999Z""#, r#""2024-07-01 08:09:10.123Z""#]);

#[test]
fn flink_reads_our_datums_and_we_read_its_for_every_type() {
    let java = JavaAvro::default();
    for (legacy_timestamps, constraint) in [(true, ""), (true, " NOT NULL"), (false, "")] {
        let samples = EVERY_TYPE.iter().chain((!legacy_timestamps).then_some(&INSTANTS));
        let each = |part: &dyn Fn(usize, &Sample) -> String| {
            samples.clone().enumerate().map(|(at, it)| part(at, it)).collect::<Vec<_>>().join(",")
        };
        let columns = &each(&|at, (sql_type, _)| format!("c{at} {sql_type}{constraint}"));
        let row = |pick: usize| each(&|at, (_, values)| format!(r#""c{at}":{}"#, values[pick]));
        let mut rows = vec![format!("{{{}}}", row(0)), format!("{{{}}}", row(1))];
        if constraint.is_empty() {
            rows.push(format!("{{{}}}", each(&|at, _| format!(r#""c{at}":null"#))));
        }
        let schema = Schema { columns, legacy_timestamps };

        let theirs: Vec<_> = rows.iter().map(|row| java.flink_writes(schema, row)).collect();
        assert_eq!(parsed(&we_read(schema, &theirs)), parsed(&rows));
        let ours = we_write(schema, &rows);
        let read: Vec<_> = ours.iter().map(|datum| java.flink_reads(schema, datum)).collect();
        assert_eq!(parsed(&read), parsed(&rows));
        assert_eq!(ours, theirs);
    }
}

#[test]
fn micros_are_the_same_instant_for_apaches_library() {
    let java = JavaAvro::default();
    let instants = [
        "2024-07-01T08:09:10.123456Z",
        "1969-12-31T23:59:59.999999Z",
        "0001-01-01T00:00:00.000001Z",
        "9999-12-31T23:59:59.999999Z",
    ];
    let theirs = instants.map(|instant| java.apache_writes_micros(instant));
    for (columns, zone) in [("v TIMESTAMP_LTZ(6)", "Z"), ("v TIMESTAMP(6)", "")] {
        let row = |it: &str| format!(r#"{{"v":"{}"}}"#, it.replace('T', " ").replace('Z', zone));
        let rows = instants.map(row);
        for legacy_timestamps in [true, false] {
            let schema = Schema { columns, legacy_timestamps };
            assert_eq!(we_read(schema, &theirs), rows);
            let ours = we_write(schema, &rows);
            let read: Vec<_> = ours.iter().map(|datum| java.apache_reads_micros(datum)).collect();
            assert_eq!(read, instants);
        }
    }
}

fn parsed(rows: &[String]) -> Vec<Map<String, Value>> {
    rows.iter().map(|row| serde_json::from_str(row).unwrap()).collect()
}

fn we_read(schema: Schema<'_>, datums: &[Vec<u8>]) -> Vec<String> {
    let lines: Vec<_> = datums.iter().map(|datum| BASE64_STANDARD.encode(datum)).collect();
    copy(copy_job(schema.columns, &avro(schema), JSON), &lines)
}

fn we_write(schema: Schema<'_>, rows: &[String]) -> Vec<Vec<u8>> {
    let lines = copy(copy_job(schema.columns, JSON, &avro(schema)), rows);
    lines.iter().map(|line| BASE64_STANDARD.decode(line).unwrap()).collect()
}

fn avro(Schema { legacy_timestamps: legacy, .. }: Schema<'_>) -> String {
    format!("'format' = 'avro', 'framing' = 'base64', 'avro.timestamp_mapping.legacy' = '{legacy}'")
}

/// The session's zone is not UTC, so that a shift by it would show.
fn copy_job(columns: &str, from: &str, to: &str) -> Job {
    Job::new(&format!(
        "SET 'table.local-time-zone' = 'Asia/Shanghai';
         CREATE TABLE src ({columns}) WITH ('connector' = 'filesystem', 'path' = 'input', {from});
         CREATE TABLE dst ({columns}) WITH ('connector' = 'filesystem', 'path' = 'output', {to});
         INSERT INTO dst SELECT * FROM src;"
    ))
}

fn copy(job: Job, lines: &[String]) -> Vec<String> {
    job.write("input", lines.join("\n"));
    job.run().success();
    let entries = fs::read_dir(job.dir().join("output")).unwrap();
    let mut parts: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    parts.sort();
    let text: String = parts.iter().map(|part| fs::read_to_string(part).unwrap()).collect();
    text.lines().map(str::to_owned).collect()
}
