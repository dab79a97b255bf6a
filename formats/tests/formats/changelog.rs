use mqflow_connector_api::Options;
use mqflow_formats::{DecodeRequest, Decoded, MAX_MESSAGE_BYTES, formats};
use mqflow_types::{Field, RowKind, SessionZone, SqlType};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::codec::{Codec, assert_mentions, fields};
use crate::properties::*;
use crate::tables::{nested_types, scalar_types, schemas, tables};

const DEBEZIUM: &str = "debezium-json";
const CANAL: &str = "canal-json";
const MAXWELL: &str = "maxwell-json";
const OGG: &str = "ogg-json";
const ALL: &[&str] = &[DEBEZIUM, CANAL, MAXWELL, OGG];

const TOKENS: &[&str] = &["{", "}", "[", "]", ",", ":", "\"", "null", "7", "{},", "\"old\":[{}],"];

const DEBEZIUM_EVENTS: &[&str] = &[
    r#"{"before":{"id":1,"name":"a"},"after":{"id":1},"source":{"db":"d","ts_ms":5},"op":"u","ts_ms":6}"#,
    r#"{"after":{"id":2,"name":"b"},"before":{"name":"c"},"op":"u","schema":{"type":"struct"}}"#,
    r#"{"op":"d","before":{"id":3},"source":{"table":"t","schema":"s"}}"#,
];

const CANAL_EVENTS: &[&str] = &[
    r#"{"data":[{"id":"1","name":"a"},{"id":"2"}],"es":5,"old":[{"name":null},{"id":"3"}],"table":"t","type":"UPDATE"}"#,
    r#"{"type":"DELETE","table":"t","pkNames":["id"],"sqlType":{"id":4},"data":[{"id":"4"}]}"#,
];

const MAXWELL_EVENTS: &[&str] = &[
    r#"{"database":"d","table":"t","type":"update","ts":5,"data":{"id":1,"name":"a"},"old":{"name":null}}"#,
    r#"{"old":{"id":2},"data":{"id":3,"name":"b"},"primary_key_columns":["id"],"type":"update"}"#,
    r#"{"type":"bootstrap-start","data":{}}{"type":"bootstrap-insert","data":{"id":4}}"#,
    r#"{"type":"table-alter","old":{"table":"t"},"def":{},"ts":1477053126000}"#,
    r#"{"type":"delete","data":{"id":5},"old":{"id":6}}"#,
];

const OGG_EVENTS: &[&str] = &[
    r#"{"table":"S.T","op_type":"U","op_ts":"2024-03-15 10:20:30.001999","before":{"id":1,"name":"a"},"after":{"id":2}}"#,
    r#"{"after":{"id":3},"primary_keys":["id"],"current_ts":"2024-03-15T10:20:31.5","op_type":"I"}"#,
    r#"{"op_type":"D","before":{"id":4},"after":null}"#,
];

fn people(format: &str) -> Codec {
    Codec::new(format, &fields([("id", SqlType::Int), ("name", SqlType::STRING)]))
}

fn printed(fields: &[Field], decoded: &Decoded) -> Vec<String> {
    crate::codec::printed(fields, &decoded.columns, &decoded.kinds)
}

fn changes(codec: &Codec, messages: &[&str]) -> Vec<String> {
    printed(&codec.fields, &codec.read(messages))
}

/// The rows of the good `messages`, as `id` and then the metadata that passes `wanted`.
fn with_metadata(
    format: &str,
    options: &[(&str, &str)],
    wanted: fn(&str) -> bool,
    messages: &[impl AsRef<[u8]>],
) -> Vec<String> {
    let format = formats().iter().find(|it| it.name() == format).unwrap();
    let mut columns = fields([("id", SqlType::Int)]);
    columns.extend(format.metadata().into_iter().filter(|field| wanted(&field.name)));
    let keys: Vec<String> = columns[1..].iter().map(|field| field.name.clone()).collect();
    let request = DecodeRequest {
        fields: &columns[..1],
        used: &[true],
        metadata: &keys,
        options: &Options::new(options.iter().copied()),
        zone: SessionZone::UTC,
        strict: false,
    };
    let mut decoder = format.decoder(&request).unwrap();
    let rows: usize = messages.iter().flat_map(|it| decoder.decode(Some(it.as_ref()))).sum();
    let decoded = decoder.finish();
    assert!(decoded.columns.iter().all(|column| column.len() == rows));
    printed(&columns, &decoded)
}

#[test]
fn a_tombstone_is_passed_over_and_a_missing_before_points_at_the_replica_identity() {
    let codec = people(DEBEZIUM);
    let mut decoder = codec.decoder().unwrap();
    assert_eq!(decoder.decode(Some(br#"{"before":{"id":1},"after":null,"op":"d"}"#)), Ok(1));
    assert_eq!(decoder.decode(None), Ok(0));
    let error = decoder.decode(Some(br#"{"before":null,"after":{"id":2},"op":"u"}"#)).unwrap_err();
    assert_mentions(&error.help.unwrap(), "REPLICA IDENTITY");
    assert!(!error.skippable);
    assert_eq!(printed(&codec.fields, &decoder.finish()), ["-D[1, null]"]);
}

#[test]
fn a_tombstone_may_be_spelt_out() {
    for format in ALL {
        assert_eq!(changes(&people(format), &["", " \r\n", "null", "\u{feff}"]), [""; 0]);
    }
    let wrapped = people(DEBEZIUM).with("schema-include", true);
    assert_eq!(changes(&wrapped, &[r#"{"schema":null,"payload":null}"#]), [""; 0]);
}

#[test]
fn the_members_of_an_envelope_come_in_any_order() {
    assert_eq!(
        changes(&people(DEBEZIUM), DEBEZIUM_EVENTS),
        ["-U[1, a]", "+U[1, null]", "-U[null, c]", "+U[2, b]", "-D[3, null]"]
    );
    let update = r#"{"type":"UPDATE","old":[{"id":"1"}],"data":[{"id":"2","name":"a"}]}"#;
    assert_eq!(changes(&people(CANAL), &[update]), ["-U[1, a]", "+U[2, a]"]);
}

#[test]
fn an_image_that_the_operation_does_not_need_gives_no_row() {
    let events =
        ["r", "d"].map(|op| format!(r#"{{"before":{{"id":1}},"after":{{"id":2}},"op":"{op}"}}"#));
    assert_eq!(
        changes(&people(DEBEZIUM), &[&events[0], &events[1]]),
        ["+I[2, null]", "-D[1, null]"]
    );
}

#[test]
fn canal_tells_an_old_null_from_an_unchanged_column_in_each_row() {
    assert_eq!(
        changes(&people(CANAL), CANAL_EVENTS),
        ["-U[1, null]", "+U[1, a]", "-U[3, null]", "+U[2, null]", "-D[4, null]"]
    );
}

#[test]
fn maxwell_tells_an_old_null_from_an_unchanged_column_and_counts_events_with_no_row() {
    assert_eq!(
        changes(&people(MAXWELL), MAXWELL_EVENTS),
        ["-U[1, null]", "+U[1, a]", "-U[2, b]", "+U[3, b]", "+I[4, null]", "-D[5, null]"]
    );
    assert_eq!(people(MAXWELL).read(MAXWELL_EVENTS).rowless, 2);
}

#[test]
fn goldengate_has_whole_rows_and_times_as_text() {
    assert_eq!(
        with_metadata(OGG, &[], |_| true, OGG_EVENTS),
        [
            "-U[1, S.T, null, null, 2024-03-15T10:20:30.001Z]",
            "+U[2, S.T, null, null, 2024-03-15T10:20:30.001Z]",
            "+I[3, null, [id], 2024-03-15T10:20:31.500Z, null]",
            "-D[4, null, null, null, null]"
        ]
    );
    assert_eq!(changes(&people(OGG), &OGG_EVENTS[..1]), ["-U[1, a]", "+U[2, null]"]);
}

#[test]
fn maxwell_and_goldengate_take_the_options_of_json() {
    for (format, head, tail) in [
        (MAXWELL, r#"{"data":"#, r#","type":"insert"}"#),
        (OGG, r#"{"after":"#, r#","op_type":"I"}"#),
    ] {
        let event = |row: &str| format!("{head}{row}{tail}");
        let codec = Codec::single(format, SqlType::Timestamp(0))
            .with("timestamp-format.standard", "ISO-8601")
            .with("encode.ignore-null-fields", true)
            .with("ignore-parse-errors", true);
        let good = event(r#"{"v":"2024-03-15T10:20:30"}"#);
        let columns = codec.read(&[&good, &event(r#"{"v":"soon"}"#)]).columns;
        assert_eq!(codec.write_text(&columns), [good, event("{}")]);
        assert!(codec.fault("{").skippable);
    }
}

#[test]
fn a_message_may_hold_several_events_each_with_its_metadata() {
    let event = |id| format!(r#"{{"type":"INSERT","table":"t{id}","data":[{{"id":{id}}}]}}"#);
    let messages = [
        format!("{}\n{{\"type\":\"ALTER\",\"table\":\"x\"}}{}\0", event(1), event(2)),
        format!("{}{{", event(3)),
        event(4),
    ];
    let rows = with_metadata(CANAL, &[], |key| key == "table", &messages);
    assert_eq!(rows, ["+I[1, t1]", "+I[2, t2]", "+I[4, t4]"]);
}

#[test]
fn a_bad_envelope_is_named() {
    for (format, message, expected) in [
        (DEBEZIUM, r#"{"payload":{}}"#, "'schema-include' = 'true'"),
        (DEBEZIUM, r#"{"id":1}"#, "json format"),
        (DEBEZIUM, r#"{"op":"c"}"#, "no \"after\""),
        (DEBEZIUM, r#"{"op":"c","after":"text"}"#, "\"after\" holds `\"text\"`"),
        (DEBEZIUM, r#"{"op":"c","after":{}} x"#, "the end of the message"),
        (MAXWELL, r#"{"id":1}"#, "no Maxwell envelope"),
        (MAXWELL, r#"{"type":"insert"}"#, "no \"data\""),
        (MAXWELL, r#"{"type":"update","data":{}}"#, "no \"old\""),
        (MAXWELL, r#"{"type":"INSERT","data":{}}"#, "`INSERT`"),
        (OGG, r#"{"after":{}}"#, "no \"op_type\""),
        (OGG, r#"{"op_type":"U","after":{}}"#, "before images"),
        (OGG, r#"{"op_type":"I"}"#, "no \"after\""),
        (OGG, r#"{"op_type":"T"}"#, "truncated"),
        (OGG, r#"{"op_type":"K"}"#, "`K`"),
        (CANAL, r#"[]"#, "not a JSON object"),
        (CANAL, r#"{"type":"click"}"#, "`click`"),
        (CANAL, r#"{"type":"MERGE","isDdl":false,"data":[{}]}"#, "`MERGE`"),
        (CANAL, r#"{"type":"TRUNCATE","isDdl":true}"#, "truncated"),
        (DEBEZIUM, r#"{"op":"t"}"#, "truncated"),
        (DEBEZIUM, r#"{"ts_ms":1,"status":"paid"}"#, "no \"op\""),
        (CANAL, r#"{"type":"INSERT","data":[{},null]}"#, "not an array of rows"),
        (CANAL, r#"{"type":"UPDATE","data":[{},{}],"old":[{}]}"#, "\"old\" row"),
    ] {
        let error = people(format).fault(message);
        assert_mentions(&format!("{}; {}", error.cause, error.help.unwrap()), expected);
    }
    let unwrapped = people(DEBEZIUM).with("schema-include", true).fault(DEBEZIUM_EVENTS[0]);
    assert_mentions(&unwrapped.help.unwrap(), "'schema-include' = 'false'");
}

#[test]
fn strict_reports_what_ignore_parse_errors_would_read_as_null() {
    let message = r#"{"op":"c","after":{"id":"x"},"type":"INSERT","data":[{"id":"x"}]}"#;
    for format in [DEBEZIUM, CANAL] {
        let mut codec = people(format).with("ignore-parse-errors", true);
        assert_eq!(changes(&codec, &[message]), ["+I[null, null]"]);
        codec.strict = true;
        assert_eq!(codec.fault(message).column.as_deref(), Some("id"));
    }
}

#[test]
fn only_debezium_reads_a_day_number_and_only_within_the_calendar() {
    let event = |day: &str| format!(r#"{{"op":"c","after":{{"v": {day}}}}}"#);
    let codec = Codec::single(DEBEZIUM, SqlType::Date);
    let events = ["-1", "\"2024-03-15\""].map(event);
    assert_eq!(codec.show(&events), ["+I[1969-12-31]", "+I[2024-03-15]"]);
    assert_mentions(&codec.fault(event("20240315")).cause, "`20240315` is not a valid DATE");
    let canal = Codec::single(CANAL, SqlType::Date).fault(r#"{"type":"INSERT","data":[{"v":1}]}"#);
    assert_mentions(&canal.cause, "not a valid DATE");
}

#[test]
fn the_rows_of_a_table_that_is_not_included_need_not_fit() {
    let codec = people(CANAL).with("table.include", "a|b");
    let event =
        |table, id| format!(r#"{{"data":[{{"id":"{id}"}}],"table":"{table}","type":"INSERT"}}"#);
    assert_eq!(codec.show(&[event("ab", "x"), event("b", "1")]), ["+I[1, null]"]);
    assert_mentions(&codec.fault(r#"{"data":[],"type":"INSERT"}"#).cause, "no \"table\"");
    assert_mentions(&people(CANAL).with("table.include", "a)(b").refusal(), "table.include");
}

#[test]
fn a_message_past_the_size_limit_is_refused() {
    assert_mentions(&people(DEBEZIUM).fault(vec![0; MAX_MESSAGE_BYTES + 1]).cause, "limit");
}

#[test]
fn a_schema_cannot_be_written() {
    let refusal = people(DEBEZIUM).with("schema-include", true).encoder().err().unwrap();
    assert_mentions(&refusal.to_string(), "schema-include");
}

#[test]
fn debezium_gives_its_metadata_to_each_row() {
    let events = [
        r#"{"schema":{"a": 1},"payload":{"before":{"id":1},"after":{"id":2},"op":"u","ts_ms":1000,
            "source":{"db":"d","schema":"s","table":"t","ts_ms":2000}}}"#,
        r#"{"schema":"of a bad event","payload":{"op":"c","after":{},"ts_ms":999999999999999999}}"#,
        r#"{"payload":{"after":{"id":3},"op":"c","source":null}}"#,
    ];
    let read = |wanted| with_metadata(DEBEZIUM, &[("schema-include", "true")], wanted, &events);
    let shared = "{\"a\":1}, 1970-01-01T00:00:01Z, 1970-01-01T00:00:02Z, d, s, t, \
                  {db=d, schema=s, table=t, ts_ms=2000}";
    let absent = ["null"; 7].join(", ");
    assert_eq!(
        read(|_| true),
        [format!("-U[1, {shared}]"), format!("+U[2, {shared}]"), format!("+I[3, {absent}]")]
    );
    assert_eq!(read(|key| key == "source.table")[0], "-U[1, t]");
    assert_mentions(&read(|key| key == "source.properties")[0], "{db=d,");
}

#[test]
fn canal_gives_its_metadata_to_each_row() {
    let event = r#"{"data":[{"id":"1"},{"id":"2"}],"database":"d","es":1000,"pkNames":["id"],
                    "sqlType":{"id":4},"table":"t","ts":2000,"type":"INSERT"}"#;
    let shared = "d, t, {id=4}, [id], 1970-01-01T00:00:02Z, 1970-01-01T00:00:01Z";
    assert_eq!(
        with_metadata(CANAL, &[], |_| true, &[r#"{"type":"CREATE","table":"x"}"#, event]),
        [format!("+I[1, {shared}]"), format!("+I[2, {shared}]")]
    );
}

#[test]
fn metadata_repeated_past_the_batch_limit_is_refused() {
    let (rows, table) = (["{}"; 10_000].join(","), "t".repeat(300_000));
    let event = format!(r#"{{"type":"INSERT","table":"{table}","data":[{rows}]}}"#);
    assert_eq!(with_metadata(CANAL, &[], |key| key == "table", &[&event]), [""; 0]);
    assert_eq!(with_metadata(CANAL, &[], |_| false, &[&event]).len(), 10_000);
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn rows_and_their_signs_survive_a_round_trip(
        table in tables(schemas(nested_types(scalar_types()))),
        format in select(ALL),
        omit_nulls: bool,
        kinds in vec(select(&[RowKind::UpdateBefore, RowKind::UpdateAfter, RowKind::Delete][..]), 5),
    ) {
        let codec = Codec::new(format, &table.fields).with("encode.ignore-null-fields", omit_nulls);
        assert_round_trip(&codec, &table.columns);

        let kinds = &kinds[..table.columns[0].len()];
        let (messages, _) = codec.try_write(&table.columns, kinds);
        let decoded = codec.read(&messages.into_iter().flatten().collect::<Vec<_>>());
        prop_assert_eq!(decoded.columns, table.columns);
        for (row, written) in kinds.iter().enumerate() {
            let adds = *written == RowKind::UpdateAfter;
            let read = decoded.kinds.get(row).copied().unwrap_or(RowKind::Insert);
            prop_assert_eq!(read, if adds { RowKind::Insert } else { RowKind::Delete });
        }
    }

    #[test]
    fn bad_messages_leave_no_trace(
        noise in arbitrary_messages(),
        mutations in mutations(TOKENS),
        forgiving: bool,
        filtered: bool,
    ) {
        for (format, events) in ALL.iter().copied().zip([DEBEZIUM_EVENTS, CANAL_EVENTS, MAXWELL_EVENTS, OGG_EVENTS]) {
            let events: Vec<_> = events.iter().map(|event| Some(Vec::from(*event))).collect();
            let messages = [with_mutants(&events, &mutations), noise.clone()].concat();
            let mut codec = people(format).with("ignore-parse-errors", forgiving);
            if filtered && format == CANAL {
                codec = codec.with("table.include", "t");
            }
            assert_bad_messages_leave_no_trace(&codec, &messages);

            let messages: Vec<Vec<u8>> = messages.into_iter().flatten().collect();
            let read = |messages: &[Vec<u8>]| with_metadata(format, &[], |_| true, messages);
            let one_by_one: Vec<String> = messages.chunks(1).flat_map(read).collect();
            prop_assert_eq!(read(&messages), one_by_one);
        }
    }
}
