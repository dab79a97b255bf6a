use std::collections::BTreeMap;

use mqflow_testkit::{Job, flink};
use serde_json::{Value, json};

use crate::{JSON, json_rows, table};

/// Of both processes. The session has another, which neither format may use.
const ZONE: &str = "America/New_York";
const SESSION: &str = "SET 'table.local-time-zone' = 'Asia/Shanghai';\n\
    SET 'parallelism.default' = '1';\n";
/// Enough for several batches of Flink's reader, and for a dictionary to be given up.
const ROWS: usize = 4500;

/// A type, and two of its values.
type Sample = (&'static str, Value, Value);

fn plain_types() -> Vec<Sample> {
    vec![
        ("BOOLEAN", json!(true), json!(false)),
        ("TINYINT", json!(i8::MIN), json!(i8::MAX)),
        ("SMALLINT", json!(i16::MIN), json!(i16::MAX)),
        ("INT", json!(i32::MIN), json!(i32::MAX)),
        ("BIGINT", json!(i64::MIN), json!(i64::MAX)),
        ("FLOAT", json!(-1.5), json!("NaN")),
        ("DOUBLE", json!(0.1), json!("-Infinity")),
        ("DECIMAL(5, 2)", json!(1.28), json!(-999.99)),
        ("DECIMAL(18, 0)", json!(999_999_999_999_999_999i64), json!(-129)),
        ("DECIMAL(38, 0)", json!(i64::MIN), json!(u64::MAX)),
        ("CHAR(2)", json!("ab"), json!("名前")),
        ("STRING", json!(""), json!("naïve 😀")),
        ("BINARY(2)", json!("AP8="), json!("Cg0=")),
        ("BYTES", json!(""), json!("3q2+7w==")),
        ("DATE", json!("0001-01-01"), json!("9999-12-31")),
        ("TIME(3)", json!("00:00:00.001"), json!("23:59:59.999")),
        ("TIMESTAMP(0)", json!("1950-01-01 10:00:01"), json!("2024-11-03 01:30:00")),
        ("TIMESTAMP(3)", json!("2024-01-15 00:00:00.001"), json!("2024-07-15 23:59:59.999")),
        ("ARRAY<INT>", json!([]), json!([1, null, -3])),
        ("ARRAY<ARRAY<STRING>>", json!([[], null]), json!([["a", null], ["b"]])),
        ("ARRAY<BIGINT NOT NULL>", json!([1]), json!([2, 3])),
        ("MAP<STRING, DECIMAL(5, 2)>", json!({}), json!({"a": 1.5, "b": null})),
        ("MULTISET<STRING>", json!({}), json!({"a": 2, "b": 1})),
        ("ROW<a INT NOT NULL, b STRING>", json!({"a": 1, "b": null}), json!({"a": 2, "b": "x"})),
        (
            "MAP<STRING, ARRAY<ROW<t TIMESTAMP(3)>>>",
            json!({"k": []}),
            json!({"k": [{"t": "2001-02-03 04:05:06.007"}]}),
        ),
    ]
}

/// Of these, with this many digits of a second.
fn times(digits: &[(&'static str, &str)]) -> Vec<Sample> {
    let sample = |&(sql_type, fraction): &(&'static str, &str)| {
        let zone = if sql_type.contains("LTZ") { "Z" } else { "" };
        let at = |day| json!(format!("2024-{day} 12:00:00.{fraction}{zone}"));
        (sql_type, at("01-15"), at("07-15"))
    };
    digits.iter().map(sample).collect()
}

struct Case {
    format: String,
    samples: Vec<Sample>,
    is_partitioned: bool,
}

fn cases() -> Vec<Case> {
    let case = |format: &str, samples, is_partitioned| Case {
        format: format.into(),
        samples,
        is_partitioned,
    };
    let int64 = |unit, utc| {
        format!(
            "'parquet', 'parquet.write.int64.timestamp' = 'true', \
             'parquet.timestamp.time.unit' = '{unit}', 'parquet.utc-timezone' = '{utc}'"
        )
    };
    let nanos = || times(&[("TIMESTAMP(9)", "123456789"), ("TIMESTAMP_LTZ(6)", "123456")]);
    let millis = times(&[("TIMESTAMP(3)", "123"), ("TIMESTAMP_LTZ(3)", "123")]);
    let small_pages = "'parquet.page.size' = '2000', 'parquet.dictionary.page.size' = '9000'";
    let mut cases = vec![
        case("'parquet'", [plain_types(), nanos()].concat(), true),
        case(&format!("'parquet', 'parquet.compression' = 'GZIP', {small_pages}"), nanos(), false),
        case(
            "'parquet', 'parquet.utc-timezone' = 'true', 'parquet.compression' = 'ZSTD'",
            nanos(),
            false,
        ),
        case(&int64("millis", false), millis, false),
        case(&int64("micros", true), times(&[("TIMESTAMP(6)", "123456")]), false),
        case(&int64("nanos", false), nanos(), false),
        case("'avro'", plain_types(), true),
        case(
            "'avro', 'avro.timestamp_mapping.legacy' = 'false'",
            times(&[("TIMESTAMP(3)", "123")]),
            false,
        ),
    ];
    for codec in ["null", "deflate", "bzip2", "xz", "zstandard"] {
        cases.push(case(&format!("'avro', 'avro.codec' = '{codec}'"), Vec::new(), false));
    }
    cases
}

impl Case {
    fn rows(&self) -> Vec<Value> {
        let row = |id: usize| {
            let mut row = json!({"id": id, "part": (["a/b", "c d"][id % 2])});
            for (at, (_, first, second)) in self.samples.iter().enumerate() {
                row[format!("c{at}")] = [first, second, &Value::Null][(id + at) % 3].clone();
            }
            row
        };
        (0..ROWS).map(row).collect()
    }

    /// The tables, and the statement, that copy between two of this case's folders.
    fn copy(&self, job: &Job, index: usize, [from, to]: [&str; 2]) -> (String, String) {
        let each = self.samples.iter().enumerate().map(|(at, it)| format!("c{at} {}, ", it.0));
        let columns = format!("(id INT NOT NULL, {}part STRING)", String::from_iter(each));
        let declare = |folder: &str| {
            let (name, is_json) = (format!("{folder}{index}"), !folder.ends_with("files"));
            let partitions =
                if self.is_partitioned && !is_json { "PARTITIONED BY (part)" } else { "" };
            let (path, format) = (job.dir().join(&name), if is_json { JSON } else { &self.format });
            table(&name, &format!("{columns} {partitions}"), path.to_str().unwrap(), format)
        };
        (
            declare(from) + &declare(to),
            format!("INSERT INTO {to}{index} SELECT * FROM {from}{index}"),
        )
    }
}

#[test]
fn flink_reads_our_files_and_we_read_its_for_every_type() {
    let (job, cases) = (Job::new("").env("TZ", ZONE), cases());
    let script = |copies: &[[&str; 2]]| {
        let each = cases.iter().enumerate();
        let each = each.flat_map(|(at, case)| copies.iter().map(move |copy| (at, case, *copy)));
        let (tables, inserts): (String, Vec<_>) =
            each.map(|(at, case, copy)| case.copy(&job, at, copy)).collect();
        format!("{SESSION}{tables}{}", flink::statement_set(&inserts))
    };
    for (at, case) in cases.iter().enumerate() {
        job.write(
            &format!("given{at}"),
            String::from_iter(case.rows().iter().map(|it| format!("{it}\n"))),
        );
    }

    job.write(Job::SCRIPT, script(&[["given", "our_files"]]));
    job.run().success();
    let theirs = script(&[["given", "flinks_files"], ["our_files", "flink_read"]]);
    flink::run_in_zone(ZONE, flink::CONTAINERS, &[theirs]);
    job.write(Job::SCRIPT, script(&[["flinks_files", "we_read"]]));
    job.run().success();

    let mut differences = BTreeMap::new();
    for (at, case) in cases.iter().enumerate() {
        for reader in ["flink_read", "we_read"] {
            let found = json_rows(&job, &format!("{reader}{at}"));
            assert_eq!(found.len(), ROWS, "{reader}, {}", case.format);
            for (found, given) in found.iter().zip(case.rows()) {
                let columns = given.as_object().unwrap().iter();
                for (column, value) in columns.filter(|(column, value)| found[column] != **value) {
                    let place = format!("{reader}, {}, {column}", case.format);
                    differences.insert(place, format!("{} for {value}", found[column]));
                }
            }
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}
