use mqflow_testkit::formats::{Format, Translation};

use crate::{JSON, by_both, by_flink, bytes, escaped, run, table};

const DEBEZIUM: Format<'_> = ("debezium-json", &[]);

const COLUMNS: &str = "a BOOLEAN, b TINYINT, c SMALLINT, d INT, e BIGINT, f FLOAT, g DOUBLE, \
    h DECIMAL(10, 2), i STRING, j BYTES, k DATE, l TIME(0), m TIMESTAMP(6), n TIMESTAMP_LTZ(3), \
    o ARRAY<INT>, p MAP<STRING, INT>, q MULTISET<STRING>, r ROW<x INT, y STRING>";
const ROW: &str = r#"{"a":true,"b":-128,"c":32767,"d":-1,"e":9223372036854775807,"f":1.5,"g":0.1,"h":100.00,"i":"名前\n","j":"AP8=","k":"2024-02-29","l":"23:59:59","m":"2024-02-29 12:00:01.000001","n":"1969-12-31 23:59:59.999Z","o":[1,null],"p":{"k":null},"q":{"k":2},"r":{"x":1,"y":null}}"#;

#[test]
fn flink_and_we_write_and_read_the_same_changes_for_every_type() {
    let update = format!(r#"{{"before":{ROW},"after":{{"d":1}},"op":"u"}}"#);
    let events = bytes(&[&format!(r#"{{"after":{ROW},"op":"c"}}"#), &update]);
    let sparse =
        [("encode.ignore-null-fields", "true"), ("encode.decimal-as-plain-number", "true")];
    let iso = [("timestamp-format.standard", "ISO-8601")];
    for name in ["maxwell-json", "ogg-json"] {
        by_both(COLUMNS, JSON, (name, &sparse), &bytes(&[ROW]));
        for format in [(name, &[][..]), (name, &iso)] {
            let written = by_both(COLUMNS, DEBEZIUM, format, &events);
            by_both(COLUMNS, format, DEBEZIUM, &written);
        }
    }
}

#[test]
fn updates_and_their_metadata_are_read_as_flink_reads_them() {
    let columns = "id INT, name STRING, city STRING";
    let maxwell = r#"{"database":"d","table":"t","type":"update","ts":1710498030,"primary_key_columns":["id"],"data":{"id":1,"name":"a","city":"b"},"old":{"name":null,"id":2}}"#;
    let ogg = r#"{"table":"S.T","op_type":"U","op_ts":"2024-03-15 10:20:30.000001","current_ts":"2024-03-15T10:20:31.123456","primary_keys":["id"],"before":{"id":2},"after":{"id":1,"name":"a"}}"#;
    let (table_name, time) = (("table", "STRING"), "TIMESTAMP_LTZ(6)");
    for (name, event, metadata) in [
        (
            "maxwell-json",
            maxwell,
            [
                ("database", "STRING"),
                table_name,
                ("primary-key-columns", "ARRAY<STRING>"),
                ("ingestion-timestamp", "TIMESTAMP_LTZ(3)"),
            ],
        ),
        (
            "ogg-json",
            ogg,
            [
                table_name,
                ("primary-keys", "ARRAY<STRING>"),
                ("ingestion-timestamp", time),
                ("event-timestamp", time),
            ],
        ),
    ] {
        let (from, events) = ((name, &[][..]), bytes(&[event]));
        let read = metadata.map(|(key, it)| format!(", `{key}` {it} METADATA FROM 'value.{key}'"));
        let written = metadata.map(|(key, it)| format!(", `{key}` {it}"));
        let source = table("src", &format!("{columns}{}", read.concat()), from);
        let sink = table("dst", &format!("{columns}{}", written.concat()), DEBEZIUM);
        let ours = run(&format!("{source}{sink}INSERT INTO dst SELECT * FROM src;"), &events);
        let translation = Translation { columns, from, to: DEBEZIUM, with_metadata: true };
        assert_eq!(escaped(&ours), escaped(&by_flink(translation, &events)));
    }
}
