//! Keys, metadata, tombstones and changes.

use super::*;

const JSON_PAIR: &str = "'key.format' = 'json', 'value.format' = 'json'";

#[test]
fn upserts_replace_and_delete_by_their_keys() {
    let options = format!("{JSON_PAIR}, 'value.fields-include' = 'EXCEPT_KEY'");
    let job = Job::new(
        &(upsert_kafka("users", "id INT PRIMARY KEY NOT ENFORCED, city STRING", &options)
            + &upsert_kafka("cities", "city STRING PRIMARY KEY NOT ENFORCED, n BIGINT", JSON_PAIR)
            + "INSERT INTO cities SELECT city, COUNT(*) FROM users GROUP BY city"),
    );
    let users = r#"{"$key": {"id": 1}, "$value": {"city": "Oslo"}}
        {"$key": {"id": 2}, "$value": {"city": "Rome"}}
        {"$row": {"id": 3, "city": "Bern"}}
        {"$value": "{\"city\": \"Oslo\"}", "$key": {"id": 2}}
        {"$row": {"id": 4, "city": "Lima"}}
        {"$key": {"id": 3}, "$value": null}
        {"$delete": {"id": 4}}"#;
    assert_eq!(rows_with(&job, &[("users", users)], "cities", &[]), [r#"{"city":"Oslo","n":2}"#]);
}

fn with_metadata() -> String {
    let columns = "k STRING, n INT, `offset` BIGINT METADATA, headers MAP<STRING, BYTES> METADATA,
                   sent TIMESTAMP_LTZ(3) METADATA FROM 'timestamp'";
    let options = "'key.format' = 'raw', 'key.fields' = 'k', 'value.format' = 'csv',
                   'value.fields-include' = 'EXCEPT_KEY'";
    kafka("t", columns, options) + "SELECT n, k, `offset`, headers, sent FROM t"
}

#[test]
fn metadata_is_given_or_has_its_default() {
    let lines = r#"1
{"$key": "a", "$value": "2", "$metadata": {"offset": 7, "topic": "unread", "timestamp": "2024-05-06T09:00:00+02:00", "headers": {"x": "abc", "y": {"base64": "/w=="}}}}"#;
    assert_eq!(
        selected(&with_metadata(), &[("t", lines)]),
        [
            r#"{"n":1,"k":null,"offset":null,"headers":{},"sent":"2025-01-01 00:00:00Z"}"#,
            r#"{"n":2,"k":"a","offset":7,"headers":{"x":"YWJj","y":"/w=="},"sent":"2024-05-06 07:00:00Z"}"#,
        ]
    );
}

#[test]
fn a_slip_in_an_envelope_is_an_error_and_no_bad_message() {
    let job = Job::new(&with_metadata());
    for (line, error) in [
        (r#"{"$value": "1", "$metadata": {"ofset": 1}}"#, "did you mean 'offset'?"),
        (r#"{"$vaule": "1", "$key": "a"}"#, "did you mean '$value'?"),
        (r#"{"$key": "a"}"#, "needs one of $value, $row and $delete"),
        (r#"{"$value": "1""#, "not JSON"),
        (r#"{"$delete": {"n": 1}}"#, "has only inserts"),
        (r#"{"$row": {"m": 1}}"#, "no field `m`"),
    ] {
        test(&job, &[("t", line)], &[]).exit_code(2).stderr_has("t, line 1: ").stderr_has(error);
    }
}

#[test]
fn a_message_may_have_dollar_fields_of_its_own() {
    let script = kafka("t", "`$id` INT, `$key` INT", JSON) + "SELECT * FROM t";
    let lines = "{\"$id\": 1}\n{\"$value\": {\"$id\": 2, \"$key\": 3}}";
    let rows = [r#"{"$id":1,"$key":null}"#, r#"{"$id":2,"$key":3}"#];
    assert_eq!(selected(&script, &[("t", lines)]), rows);
}

#[test]
fn a_changelog_leaves_its_final_rows() {
    let script = kafka("t", "id INT", "'format' = 'debezium-json'") + "SELECT * FROM t";
    let lines = r#"{"op": "c", "after": {"id": 1}}
        {"op": "u", "before": {"id": 1}, "after": {"id": 2}}
        {"$row": {"id": 3}}
        {"$row": {"id": 4}}
        {"$delete": {"id": 3}}"#;
    assert_eq!(selected(&script, &[("t", lines)]), [r#"{"id":2}"#, r#"{"id":4}"#]);
}

#[test]
fn a_binary_message_is_base64_or_a_row() {
    let script = kafka("t", "n INT NOT NULL", "'format' = 'avro'") + "SELECT * FROM t";
    // The byte 0x0e is Avro's 7.
    assert_eq!(selected(&script, &[("t", "Dg==\n{\"n\": 8}")]), [r#"{"n":7}"#, r#"{"n":8}"#]);
    let job = Job::new(&script);
    test(&job, &[("t", "7!")], &[]).exit_code(2).stderr_has("t, line 1: not Base64");
    test(&job, &[("t", "{}")], &[]).exit_code(2).stderr_has("`n` cannot be NULL");
}

#[test]
fn a_dead_letter_keeps_a_key_that_the_table_does_not_read() {
    let columns = "message_key BYTES, message_headers ARRAY<ROW<name STRING, content BYTES>>";
    let job = Job::new(
        &(kafka("t", "n INT", "'format' = 'json', 'dead-letter.table' = 'rejected'")
            + &kafka("rejected", columns, JSON)
            + "SELECT * FROM t"),
    );
    let line = r#"{"$key": "abc", "$value": "oops", "$metadata": {"headers": {"h": "abc"}}}"#;
    let letter = r#"{"message_key":"YWJj","message_headers":[{"name":"h","content":"YWJj"}]}"#;
    assert_eq!(rows_with(&job, &[("t", line)], "rejected", &[]), [letter]);
}
