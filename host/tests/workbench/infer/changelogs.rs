//! Change events: their format, their declared types and their keys.

use serde_json::json;

use super::{Table, lines};

#[test]
fn each_changelog_is_told_by_its_envelope() {
    for (format, key, event) in [
        (
            "debezium-json",
            false,
            r#"{"before":{"id":1,"n":"a"},"after":{"id":1,"n":"b"},"op":"u"}"#,
        ),
        (
            "canal-json",
            true,
            r#"{"data":[{"id":"1","n":"b"}],"old":[{"n":"a"}],"type":"UPDATE","database":"d","table":"t","pkNames":["id"]}"#,
        ),
        (
            "maxwell-json",
            true,
            r#"{"database":"d","table":"t","type":"update","data":{"id":1,"n":"b"},"old":{"n":"a"},"primary_key_columns":["id"]}"#,
        ),
        (
            "ogg-json",
            true,
            r#"{"op_type":"U","primary_keys":["id"],"before":{"id":1,"n":"a"},"after":{"id":1,"n":"b"}}"#,
        ),
    ] {
        let table = Table::of_file(event, &[]);
        let key = if key { ", PRIMARY KEY (id) NOT ENFORCED" } else { "" };
        assert_eq!(table.columns(), format!("id BIGINT, n STRING{key}"));
        let rows = table.has(&[&format!("'format' = '{format}'")]).rows();
        assert_eq!(rows.last(), Some(&json!({"id": 1, "n": "b"})));
    }
}

#[test]
fn an_applications_own_event_is_no_changelog() {
    let event = r#"{"type":"update","data":{"id":1},"user":"ann"}"#;
    Table::of_file(event, &[]).has(&["'format' = 'json'", "data ROW<id BIGINT>"]);
}

#[test]
fn debeziums_schema_gives_the_types() {
    let decimal = json!({"scale": "2", "connect.decimal.precision": "10"});
    let fields = json!([
        {"field": "id", "type": "int32"},
        {"field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": decimal},
        {"field": "sold", "type": "int32", "name": "io.debezium.time.Date"},
        {"field": "tags", "type": "array", "items": {"type": "int16"}},
        {"field": "ts", "type": "int64", "name": "io.debezium.time.Timestamp"},
    ]);
    let after =
        json!({"id": 1, "price": "BBo=", "sold": 19797, "tags": null, "ts": 1_710_498_030_000_i64});
    let event = json!({
        "schema": {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": fields}]},
        "payload": {"before": null, "after": after, "op": "c"},
    });
    let table = Table::of_file(event.to_string(), &[]);
    assert_eq!(
        table.has(&["'debezium-json.schema-include' = 'true'", "not tell their primary"]).columns(),
        "id INT, price DECIMAL(10, 2), sold DATE, tags ARRAY<SMALLINT>, ts TIMESTAMP(3), \
         WATERMARK FOR ts AS ts - INTERVAL '5' SECOND"
    );
    let row = &table.rows()[0];
    assert_eq!((&row["price"], &row["sold"]), (&json!(10.5), &json!("2024-03-15")));
}

#[test]
fn canals_types_count_unless_a_value_does_not_fit() {
    let event = |table, data, types| json!({"database": "d", "table": table, "type": "INSERT", "data": [data], "mysqlType": types});
    let types =
        json!({"a": "bigint(20) unsigned", "b": "decimal(8,3)", "c": "time", "d": "varchar(9)"});
    let events = lines([
        event("one", json!({"a": "1", "b": "2.5", "c": "100:00:00", "d": "12"}), types),
        event("two", json!({"e": "1"}), json!({"e": "int(11)"})),
    ]);
    let both = Table::of_file(&events, &[]);
    assert_eq!(
        both.has(&["2 tables together (one, two)", "-- c: STRING, as"]).columns(),
        "a DECIMAL(20, 0), b DECIMAL(8, 3), c STRING, d STRING, e INT"
    );
    assert_eq!(both.rows().len(), 2);
    assert_eq!(Table::of_file(&events, &["canal-json.table.include=tw."]).columns(), "e INT");
}

#[test]
fn an_event_that_no_table_reads_is_counted() {
    let events = lines(["c", "u"].map(|op| json!({"after": {"id": 1}, "op": op})));
    Table::of_file(events, &[]).has(&["cannot read 1 of the 2", "line 2"]);
}
