//! Reading messages in runs gives what reading each alone does.

use mqflow_connector_api::Column;
use mqflow_formats::DecodeError;
use mqflow_types::{Field, SqlType};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::codec::{Codec, Message, decimal, fields, printed};
use crate::properties::{mutations, seeded, with_mutants};
use crate::tables::{nested_types, scalar_types, schemas, tables};

const TOKENS: &[&str] = &[
    "{", "}", "[", "]", "\"", ",", ":", "\\", "\\n", "null", "true", "-", "0", "9", ".", "e1", " ",
    "é", "\n", "\r", "Z", "\u{feff}",
];

/// Returns how many messages were in runs.
fn assert_runs_change_nothing(codec: &Codec, messages: &[Message]) -> usize {
    let mut values = Column::default();
    messages.iter().for_each(|message| values.push(message.as_deref()));
    let (mut alone, mut in_runs) = (codec.decoder().unwrap(), codec.decoder().unwrap());
    let mut taken = 0;
    for _batch in 0..2 {
        let expected = Vec::from_iter(messages.iter().map(|it| alone.decode(it.as_deref())));
        let mut outcomes: Vec<Result<usize, DecodeError>> = Vec::new();
        while outcomes.len() < messages.len() {
            let run = in_runs.decode_run(&values, outcomes.len());
            taken += run;
            outcomes.extend(vec![Ok(1); run]);
            outcomes.extend(messages.get(outcomes.len()).map(|it| in_runs.decode(it.as_deref())));
        }
        assert_eq!(outcomes, expected);
        let (got, expected) = (in_runs.finish(), alone.finish());
        assert_eq!(got.columns, expected.columns);
        assert_eq!((got.warnings, got.dropped), (expected.warnings, expected.dropped));
    }
    assert_eq!(in_runs.last_warnings(), alone.last_warnings());
    taken
}

fn texts(messages: impl IntoIterator<Item = impl Into<String>>) -> Vec<Message> {
    messages.into_iter().map(|text| Some(text.into().into_bytes())).collect()
}

fn plain_types() -> Vec<SqlType> {
    use SqlType::{BigInt, Boolean, Date, Double, Float, Int, Timestamp, TimestampLtz, TinyInt};
    let numbers = [TinyInt, Int, BigInt, Float, Double, decimal(20, 3)];
    [&numbers[..], &[Boolean, SqlType::STRING, Date, Timestamp(9), TimestampLtz(9)]].concat()
}

fn spellings() -> impl Strategy<Value = String> {
    prop_oneof![
        "-?[0-9]{1,21}",
        "-?[0-9]{0,12}[.][0-9]{0,21}(e1)?",
        "-?922337203685477580[6-9]|-?12[6-9]|-?0|true|false|null|tru|",
        "\"(0000|1900|1969|2000|2024|9999)-[01][0-3]-[0-3][0189]\"",
        "\"[0-9]{4}-(0[0-9]|1[0-3])-[0-3][0189][ T][0-2][0-4]:[056]9:[056]0([.][0-9]{0,10})?Z?\"",
        "\"[a-zé, ]{0,70}\"",
    ]
}

fn event_fields() -> Vec<Field> {
    let inner = fields([("n", SqlType::BigInt), ("s", SqlType::STRING), ("lost", SqlType::Int)]);
    let row = SqlType::Row(inner);
    fields([("a", row.clone()), ("b", row), ("at", SqlType::Timestamp(3)), ("x", SqlType::Double)])
}

fn events() -> Vec<Message> {
    texts((0..120).map(|n| match n % 40 {
        0..3 => format!(r#"{{"a":{{"n":{n},"s":null}},"b":null,"x":-{n}.5}}"#),
        3 => format!(r#"{{"a":{{"n":1}},"a":{{"n":{n}}}}}"#),
        _ => format!(
            r#"{{ "a_name_of_more_than_32_bytes_that_is_not_declared": {{"p":true,"q":1.5}}, "b":{{"s":"é{n}","n":{n}}},"at":"2024-02-29 01:02:03.{n}"}} "#
        ),
    }))
}

#[test]
fn usual_messages_are_read_in_runs() {
    assert!(assert_runs_change_nothing(&Codec::new("json", &event_fields()), &events()) > 220);
    let columns = [("a", SqlType::Int), ("b", SqlType::STRING), ("c", SqlType::Double)];
    let lines = texts((0..100).map(|n| format!("{n},\"é,{n}\",{n}.25")));
    assert!(assert_runs_change_nothing(&Codec::new("csv", &fields(columns)), &lines) > 180);
}

#[test]
fn a_character_that_spans_two_messages_is_refused() {
    let mut lines = texts(vec!["some text"; 30]);
    (lines[3], lines[4]) = (Some(b"a\xC3".to_vec()), Some(b"\xA9b".to_vec()));
    assert_runs_change_nothing(&Codec::single("csv", SqlType::STRING), &lines);
}

#[test]
fn a_field_that_is_left_out_is_still_checked() {
    let codec = Codec::new("json", &event_fields());
    let mut decoder = codec.decoder().unwrap();
    decoder.leave_out(0, 0);
    assert!(decoder.decode(Some(br#"{"a":{"n":"x"}}"#)).is_err());
    assert_eq!(decoder.decode(Some(br#"{"a":{"n":1,"s":"t"}}"#)), Ok(1));
    let rows = printed(&codec.fields, &decoder.finish().columns, &[]);
    assert_eq!(rows, codec.show(&[r#"{"a":{"s":"t"}}"#]));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn values_of_any_spelling(values in vec(spellings(), 1..12), is_iso: bool) {
        for sql_type in plain_types() {
            let standard = if is_iso { "ISO-8601" } else { "SQL" };
            let json = Codec::single("json", sql_type.clone());
            let json = json.with("timestamp-format.standard", standard);
            let all = || ["null"].into_iter().chain(values.iter().map(String::as_str)).chain(["null"; 24]);
            let objects = texts(all().map(|value| format!("{{\"v\":{value}}}")));
            prop_assert!(assert_runs_change_nothing(&json, &objects) > 0);
            let csv = Codec::single("csv", sql_type).with("null-literal", "null");
            prop_assert!(assert_runs_change_nothing(&csv, &texts(all())) > 0);
        }
    }

    #[test]
    fn damaged_events(mutations in mutations(TOKENS), forgives: bool) {
        let codec = Codec::new("json", &event_fields()).with("ignore-parse-errors", forgives);
        let events = events();
        let damaged = with_mutants(&events[2..5], &mutations);
        assert_runs_change_nothing(&codec, &[&events[..6], &damaged, &[None], &events[..6]].concat());
    }

    #[test]
    fn damaged_rows_of_any_types(
        table in tables(schemas(nested_types(scalar_types()))),
        mutations in mutations(TOKENS),
    ) {
        let codec = Codec::new("json", &table.fields);
        let messages = codec.write(&table.columns);
        let damaged = with_mutants(&messages, &mutations);
        assert_runs_change_nothing(&codec, &[&messages[..], &damaged, &messages].concat());
    }

    #[test]
    fn any_lines(
        lines in vec("([a1\",; \r\n]{0,3}|1|\"a\")(,([a1\",é]{0,2}|1|\"1\")){1,3}", 1..60),
        options in proptest::sample::subsequence(vec![
            ("empty-string-as-null", "true"),
            ("null-literal", "a"),
            ("disable-quote-character", "true"),
            ("ignore-parse-errors", "true"),
            ("trim-spaces", "true"),
        ], 0..3),
    ) {
        let columns = [("a", SqlType::STRING), ("b", SqlType::STRING), ("c", SqlType::Int)];
        let codec = Codec::new("csv", &fields(columns));
        let codec = options.into_iter().fold(codec, |codec, (key, value)| codec.with(key, value));
        assert_runs_change_nothing(&codec, &texts(lines));
    }
}
