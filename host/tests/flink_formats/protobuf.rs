use mqflow_testkit::Job;

use crate::{JSON, Messages, by_both, bytes, copy, run, table};

const CLASSES: [&str; 2] = ["samples.Old$Two", "samples.Three"];

/// Protobuf's types, the column's, and its least and greatest value.
const SCALARS: &[(&str, &str, [&str; 2])] = &[
    ("bool", "BOOLEAN", ["false", "true"]),
    ("int32 uint32 sint32 fixed32 sfixed32", "INT", ["-2147483648", "2147483647"]),
    (
        "int64 uint64 sint64 fixed64 sfixed64",
        "BIGINT",
        ["-9223372036854775808", "9223372036854775807"],
    ),
    ("float", "FLOAT", ["-1.5", r#""NaN""#]),
    ("double", "DOUBLE", [r#""-Infinity""#, "0.1"]),
    ("string", "STRING", [r#""""#, r#""naïve 名前""#]),
    ("bytes", "BYTES", [r#""""#, r#""AP8KDQ==""#]),
];

const PART: &str = "ROW<n INT, tags ARRAY<STRING>>";

/// The columns, and rows of them in JSON.
fn every_type() -> (String, Messages) {
    let mut columns = format!(
        "color STRING, shade INT, colors ARRAY<STRING>, part {PART}, parts ARRAY<{PART}>, \
         by_name MAP<STRING, {PART}>, labels MAP<STRING, STRING>, note STRING, \
         sent ROW<`seconds` BIGINT, nanos INT>, chosen {PART}, text STRING"
    );
    let mut rows = [
        r#"{"color":"BLUE","shade":-2,"colors":["GREEN",null,"other"],"part":{},"parts":[null,{"n":0,"tags":["a",null]}],"by_name":{"k":null},"labels":{"k":null},"note":"","sent":{"seconds":1},"chosen":{"n":1}"#,
        r#"{"color":"RED","shade":9,"colors":[],"part":{"n":3},"by_name":{"":{"tags":["b"]}},"labels":{},"chosen":{"n":1},"text":"last""#,
    ]
    .map(String::from);
    for (names, sql_type, values) in SCALARS {
        for name in names.split(' ') {
            columns += &format!(", one_{name} {sql_type}, many_{name} ARRAY<{sql_type}>");
            for (row, value) in rows.iter_mut().zip(values) {
                *row += &format!(r#","one_{name}":{value},"many_{name}":[{value},null,{value}]"#);
            }
        }
    }
    let [least, greatest] = rows.map(|row| row + "}");
    (columns, bytes(&[&least, "{}", &greatest]))
}

#[test]
fn flink_and_we_write_the_same_bytes_and_read_the_same_rows_for_every_type() {
    let (columns, rows) = every_type();
    for class in CLASSES {
        let name = ("message-class-name", class);
        let writing = [name, ("write-null-string-literal", "none")];
        let mut messages = by_both(&columns, JSON, ("protobuf", &writing), &rows);
        // Messages that follow each other are one message, which merges them.
        messages.push([&messages[0][..], &messages[0]].concat());
        for defaults in ["false", "true"] {
            let reading = [name, ("read-default-values", defaults)];
            by_both(&columns, ("protobuf", &reading), JSON, &messages);
        }
    }
}

#[test]
fn maps_with_keys_that_json_lacks_pass_through_flink() {
    let columns = "by_id MAP<BIGINT, STRING>, by_flag MAP<BOOLEAN, BYTES>";
    for class in CLASSES {
        let options = [("message-class-name", class)];
        let format = ("protobuf", &options[..]);
        let insert = "INSERT INTO dst SELECT MAP[CAST(-5 AS BIGINT), 'BLUE'], MAP[TRUE, x'00ff'];";
        let ours = run(&(table("dst", columns, format) + insert), &[]);
        assert_eq!(by_both(columns, format, format, &ours), ours);
        let tables = table("src", columns, format) + &table("dst", "v STRING", ("raw", &[]));
        let select = "INSERT INTO dst SELECT by_id[CAST(-5 AS BIGINT)] FROM src;";
        assert_eq!(run(&(tables + select), &ours), bytes(&["BLUE"]));
    }
}

#[test]
fn an_empty_message_is_a_row() {
    let format = ("protobuf", &[("message-class-name", "samples.Three")][..]);
    let rows = copy("one_int32 INT", format, JSON, &bytes(&["", "\x10\x01", ""]));
    assert_eq!(rows, bytes(&[r#"{"one_int32":0}"#, r#"{"one_int32":1}"#, r#"{"one_int32":0}"#]));
}

#[test]
fn a_file_needs_base64_framing() {
    let sink =
        table("dst", "one_int32 INT", ("protobuf", &[("message-class-name", "samples.Three")]));
    let job =
        Job::new(&(sink.replace("'framing' = 'base64',", "") + "INSERT INTO dst VALUES (10);"));
    job.check().exit_code(2).stderr_has("set 'framing' = 'base64'");
}
