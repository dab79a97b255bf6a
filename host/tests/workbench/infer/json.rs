//! Types from JSON values, and the watermark.

use serde_json::json;

use super::{Table, lines};

const COUNT_BY_MINUTE: &str = "SELECT window_start AS `start`, COUNT(*) AS n FROM TABLE(TUMBLE(TABLE t, \
     DESCRIPTOR(event_time), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end";

#[test]
fn columns_keep_their_order_and_get_the_narrowest_safe_types() {
    let table = Table::of_file(
        r#"{"z":1,"user":{"name":"a","tags":["x"]},"price":10.50,"ratio":1,"ok":true,"zip":"007"}
           {"z":2,"user":{"geo":{"lat":1.5}},"price":3.25,"ratio":0.5,"big":18446744073709551615}
           {"day":"2024-03-15","at":"10:20:30.5","lines":[{"sku":1},{"sku":2,"gift":false}]}"#,
        &[],
    );
    assert_eq!(
        table.columns(),
        "z BIGINT, `user` ROW<name STRING, tags ARRAY<STRING>, geo ROW<lat DOUBLE>>, \
         price DECIMAL(18, 2), ratio DOUBLE, ok BOOLEAN, zip STRING, big DECIMAL(38, 0), \
         `day` DATE, `at` TIME(3), lines ARRAY<ROW<sku BIGINT, gift BOOLEAN>>"
    );
    let rows = table.select("SELECT CAST(big AS STRING) AS big, `user`.geo.lat FROM t", 3);
    assert_eq!(rows[1], json!({"big": "18446744073709551615", "lat": 1.5}));
}

#[test]
fn each_guess_has_a_comment_and_a_clean_sample_has_none() {
    let usual = (0..20).map(|id| json!({"id": id, "none": null, "list": [], "mixed": 1, "o": {}}));
    let odd = json!({"id": 20, "mixed": "x", "seldom": 1});
    Table::of_file(lines(usual.chain([odd])) + "oops\n", &[]).has(&[
        "-- none: only nulls",
        "-- list: only empty arrays",
        "-- o: only empty objects",
        "-- mixed: mixed types, read as text: numbers (20), text (1), such as `x`",
        "-- seldom: rare, in only 1 of 21",
        "cannot read 1 of the 22 messages",
        "in, line 22: not JSON",
    ]);
    assert!(!Table::of_file(r#"{"id":1}"#, &[]).text.contains("--"));
}

#[test]
fn objects_whose_names_are_data_are_maps() {
    let names = ('a'..='z').map(|letter| letter.to_string().repeat(3));
    let rows = names.zip(100..).map(
        |(name, id)| json!({"by_id": {id.to_string(): {"n": 1}}, "by_name": {name: 1.5}, "fixed": {"v1": 1}}),
    );
    assert_eq!(
        Table::of_file(lines(rows), &[]).columns(),
        "by_id MAP<STRING, ROW<n BIGINT>>, by_name MAP<STRING, DOUBLE>, fixed ROW<v1 BIGINT>"
    );
}

#[test]
fn the_commoner_or_given_spelling_of_timestamps_wins() {
    let row = r#"{"a":"2024-03-15T10:20:30Z","b":"2024-03-15T10:20:30.1234","c":"2024-03-15 10:20:30","d":"2024-02-30T10:20:30"}"#;
    let table = Table::of_file(row, &[]);
    assert_eq!(
        table.has(&["'json.timestamp-format.standard' = 'ISO-8601'", "-- c: SQL"]).columns(),
        "a TIMESTAMP_LTZ(3), b TIMESTAMP(6), c STRING, d STRING, \
         WATERMARK FOR a AS a - INTERVAL '5' SECOND"
    );
    let given = Table::of_file(row, &["json.timestamp-format.standard=SQL"]);
    assert!(given.columns().starts_with("a STRING, b STRING, c TIMESTAMP(3), d STRING, WATER"));
}

#[test]
fn a_window_runs_on_each_kind_of_time() {
    for contents in [
        r#"{"ts":1710498030}"#,
        r#"{"ts":1710498030.25}"#,
        r#"{"order_id":1710498030123,"createdAt":1710498030123}"#,
        r#"{"time_us":1710498030123456}"#,
        r#"{"meta":{"timestamp":1710498030123456789}}"#,
        r#"{"seen":"2024-03-15T18:20:30.123456+08:00"}"#,
        "id,seen\n1,2024-03-15T10:20:30Z",
        "id,seen\n1,2024-03-15T10:20:30.5",
    ] {
        let rows = Table::of_file(contents, &[]).select(COUNT_BY_MINUTE, 5);
        assert_eq!(rows, [json!({"start": "2024-03-15 10:20:00", "n": 1})], "{contents}");
    }
}

#[test]
fn the_delay_covers_the_disorder_and_a_time_with_gaps_gets_no_watermark() {
    let rows = [300, 0, 310].map(|second| json!({"ts": 1_710_498_030 + second}));
    Table::of_file(lines(rows), &[]).has(&["300 seconds out of order", "INTERVAL '5' MINUTE"]);
    let table = Table::of_file(lines([json!({"ts": 1_710_498_030}), json!({"ts": null})]), &[]);
    assert_eq!(table.has(&["-- ts may be a time since 1970"]).columns(), "ts BIGINT");

    let many = json!(vec![json!({"ts": 1_710_498_030}); 10_000]);
    assert_eq!(Table::of_file(lines([many, json!({"ts": null})]), &[]).columns(), "ts BIGINT");
}

#[test]
fn no_text_of_a_message_leaves_its_comment_or_name() {
    let attack = "x\r\n); DROP TABLE t; --\u{2028}\u{1b}[2J */ '${a}";
    let name = "a` INT); DROP TABLE t; --";
    let rows = [json!({name: 1, "v": 1, attack: 1}), json!({name: 2, "v": attack})];
    let table = Table::of_file(lines(rows), &[]);
    assert_eq!(table.columns(), "`a`` INT); DROP TABLE t; --` BIGINT, v STRING");
    assert!(!table.text.contains(['\r', '\u{1b}', '\u{2028}']), "{}", table.text);
    assert_eq!(table.rows()[1], json!({name: 2, "v": attack}));
}

#[test]
fn depth_and_the_number_of_fields_have_limits() {
    let deep = format!("{}1{}", r#"{"a":"#.repeat(900), "}".repeat(900));
    let table = Table::of_file(deep, &[]);
    assert_eq!(table.has(&["over 16 levels deep"]).text.matches("ROW<").count(), 15);

    let fields = Vec::from_iter((0..5000).map(|number| format!(r#""field_{number}":1"#)));
    let table = Table::of_file(format!("{{{}}}", fields.join(",")), &[]);
    assert_eq!(table.has(&["2000th are left out"]).text.matches("BIGINT").count(), 2000);
}

#[test]
fn a_file_as_people_save_it_gives_the_same_table() {
    let clean = Table::of_file("{\"a\":1,\"b\":[\"张\"]}\n{\"a\":2}\n", &[]).text;
    let indented =
        "\u{FEFF}[\r\n {\r\n  \"a\": 1,\r\n  \"b\": [\"张\"]\r\n },\r\n\r\n {\"a\": 2}\r\n]";
    let utf16 = Vec::from_iter(indented.encode_utf16().flat_map(u16::to_le_bytes));
    for contents in [indented.as_bytes(), &utf16] {
        assert_eq!(Table::of_file(contents, &[]).text, clean);
    }
}
