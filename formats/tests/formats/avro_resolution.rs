//! Avro's rules for reading what was written with another schema.

use mqflow_formats::avro::WriterSchema;
use mqflow_types::{Field, SqlType};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::avro::{hex, required};
use crate::avro_registry::{confluent, framed};
use crate::codec::{Codec, array, assert_mentions, decimal, fields, map};
use crate::properties::{assert_bad_messages_leave_no_trace, seeded};

pub fn record<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let fields = Vec::from(fields.map(|(name, schema)| json!({"name": name, "type": schema})));
    json!({"type": "record", "name": "R", "fields": fields})
}

/// A column `v` whose writer gave it this schema.
fn column(sql_type: SqlType, written: Value) -> Codec {
    confluent(&[Field::new("v", sql_type)]).with("written", record([("v", written)]))
}

fn logical(base: &str, name: &str) -> Value {
    json!({"type": base, "logicalType": name})
}

fn colours(symbols: &[&str]) -> Value {
    json!({"type": "enum", "name": "Colour", "symbols": symbols})
}

#[test]
fn an_enum_is_read_as_its_symbol_also_in_a_union() {
    let colour = colours(&["RED", "BLUE"]);
    assert_eq!(column(SqlType::STRING, colour.clone()).show(&[framed("02")]), ["+I[BLUE]"]);
    let codec = column(SqlType::STRING, json!(["null", colour]));
    assert_eq!(codec.show(&[framed("0200"), framed("00")]), ["+I[RED]", "+I[null]"]);
    assert_mentions(&codec.fault(framed("0204")).cause, "no symbol for number 2");
}

#[test]
fn values_are_promoted_and_take_the_writers_unit() {
    let cents = json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2});
    let uuid = json!({"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"});
    let (second, day) = ("1970-01-01T00:00:01", "1970-01-02");
    for (sql_type, written, datum, shown) in [
        (SqlType::BigInt, json!("int"), "03", "-2"),
        (SqlType::Float, json!("int"), "06", "3.0"),
        (SqlType::Double, json!("long"), "06", "3.0"),
        (SqlType::Double, json!("float"), "0000c03f", "1.5"),
        (SqlType::STRING, json!("bytes"), "0261", "a"),
        (SqlType::BYTES, json!("string"), "0261", "[97]"),
        (SqlType::BYTES, json!({"type": "fixed", "name": "F", "size": 2}), "0102", "[1, 2]"),
        (
            SqlType::STRING,
            uuid,
            "00112233445566778899aabbccddeeff",
            "00112233-4455-6677-8899-aabbccddeeff",
        ),
        (decimal(6, 3), cents.clone(), "027d", "1.250"),
        (decimal(6, 1), cents, "027d", "1.3"),
        (SqlType::Date, logical("int", "date"), "02", day),
        (SqlType::Time(3), logical("long", "time-micros"), "80897a", "00:00:01"),
        (SqlType::Timestamp(6), logical("long", "timestamp-millis"), "d00f", second),
        (SqlType::Timestamp(3), logical("long", "local-timestamp-micros"), "82897a", second),
        (SqlType::Timestamp(6), logical("long", "timestamp-nanos"), "82a8d6b907", second),
        (SqlType::Timestamp(3), json!("long"), "d00f", second),
        (SqlType::BigInt, logical("long", "timestamp-micros"), "02", "1"),
        (SqlType::Int, json!(["int", "null"]), "02", "null"),
        (SqlType::Double, json!(["null", "string", "int"]), "0406", "3.0"),
        (
            array(SqlType::Int),
            json!({"type": "array", "items": "null"}),
            "0600",
            "[null, null, null]",
        ),
    ] {
        assert_eq!(column(sql_type, written).show(&[framed(datum)]), [format!("+I[{shown}]")]);
    }
}

#[test]
fn a_misfit_fails_only_the_messages_that_have_it() {
    let codec = column(SqlType::Int, json!(["null", "int", "long"]));
    assert_eq!(codec.show(&[framed("00"), framed("0202")]), ["+I[null]", "+I[1]"]);
    let fault = codec.fault(framed("0402"));
    assert_eq!(fault.column.as_deref(), Some("v"));
    assert_eq!(fault.cause, "the schema has `long`, which is not INT (schema 7)");
    let date = column(SqlType::Timestamp(3), logical("int", "date"));
    assert_mentions(&date.fault(framed("02")).cause, "`int` (a date)");

    let strict = confluent(&[required("v", SqlType::Int)]);
    let nullable = strict.clone().with("written", record([("v", json!(["null", "int"]))]));
    assert_eq!(nullable.show(&[framed("0202")]), ["+I[1]"]);
    assert_mentions(&nullable.fault(framed("00")).cause, "NOT NULL");
    assert_mentions(&strict.with("written", record([])).fault(framed("")).cause, "no such field");
}

#[test]
fn a_stated_schema_gives_aliases_defaults_and_symbols() {
    let mut colour = colours(&["RED", "OTHER"]);
    colour["default"] = "OTHER".into();
    let stated = json!({"type": "record", "name": "R", "fields": [
        {"name": "id", "type": "long", "aliases": ["key"]},
        {"name": "colour", "type": colour},
        {"name": "tags", "type": {"type": "map", "values": ["null", "string"]},
         "default": {"a": "b", "c": null}},
    ]});
    let table = fields([
        ("id", SqlType::BigInt),
        ("colour", SqlType::STRING),
        ("tags", map(SqlType::STRING, SqlType::STRING)),
    ]);
    let codec = confluent(&table).with("schema", stated);
    let written = record([("colour", colours(&["PINK", "RED"])), ("key", json!("int"))]);
    assert_eq!(
        codec.clone().with("written", written).show(&[framed("0002"), framed("0204")]),
        ["+I[1, OTHER, {a=b, c=null}]", "+I[2, RED, {a=b, c=null}]"]
    );
    let keyless = codec.with("written", record([("colour", colours(&["RED"]))]));
    assert_mentions(&keyless.fault(framed("00")).cause, "gives no default");
}

#[test]
fn a_bare_value_is_the_one_column_and_a_union_of_records_is_a_row() {
    let codec = confluent(&fields([("v", SqlType::STRING)]));
    assert_eq!(codec.clone().with("written", r#""string""#).show(&[framed("0261")]), ["+I[a]"]);
    let mut other = record([("n", json!("int")), ("v", json!("string"))]);
    other["name"] = "Other".into();
    let either = codec.with("written", json!([record([("v", json!("string"))]), other]));
    assert_eq!(either.show(&[framed("00 0261"), framed("02 02 0262")]), ["+I[a]", "+I[b]"]);
}

#[test]
fn a_type_that_holds_itself_is_read_as_deep_as_the_table_and_skipped_to_a_limit() {
    let list = record([("n", json!("int")), ("next", json!(["null", "R"]))]);
    let table =
        fields([("n", SqlType::Int), ("next", SqlType::Row(fields([("n", SqlType::Int)])))]);
    let codec = confluent(&table).with("written", list);
    let of_length = |length: usize| framed(&format!("{}0200", "0202".repeat(length - 1)));
    assert_eq!(codec.show(&[of_length(1), of_length(400)]), ["+I[1, null]", "+I[1, +I[1]]"]);
    assert_mentions(&codec.fault(of_length(100_000)).cause, "deeper than the limit");
    let endless = confluent(&table[..1]).with("written", record([("again", json!("R"))]));
    assert_mentions(&endless.fault(framed("")).cause, "deeper than the limit");
}

#[test]
fn a_short_message_cannot_stand_for_endless_work() {
    let (huge, nulls) = ("feffffffffffffff7f", json!({"type": "array", "items": "null"}));
    let many = framed(&format!("{huge} 00"));
    assert_mentions(&column(array(SqlType::Int), nulls.clone()).fault(&many).cause, "does not fit");
    let skipping =
        confluent(&fields([("w", SqlType::Int)])).with("written", record([("v", nulls)]));
    assert_eq!(skipping.show(&[many]), ["+I[null]"]);

    let symbols = json!({"type": "array", "items": colours(&[&"A".repeat(1 << 20)])});
    let repeated = framed(&format!("c801 {}", "00".repeat(101)));
    assert_mentions(&column(array(SqlType::STRING), symbols).fault(repeated).cause, "64 MiB");

    let branching = record([("v", json!(["R", "R", "R", "R"]))]);
    let deep = (0..30).fold(SqlType::Int, |inner, _| SqlType::Row(fields([("v", inner)])));
    let codec = confluent(&fields([("v", deep)])).with("written", branching);
    assert_mentions(&codec.fault(framed("06")).cause, "fields and branches");
}

#[test]
fn a_schema_may_name_the_types_of_its_references() {
    let money = r#"{"type": "fixed", "name": "Money", "namespace": "shop", "size": 2}"#;
    let order = record([("price", json!("shop.Money"))]).to_string();
    assert_mentions(&WriterSchema::parse(&order).err().unwrap(), "`shop.Money` is not defined");
    let schema = WriterSchema::parse_after([money], &order).unwrap();
    assert_eq!(schema.datum_length(&hex("010203")), Ok(2));
}

fn any_schema() -> impl Strategy<Value = Value> {
    let names = ["null", "boolean", "int", "long", "float", "double", "bytes", "string", "R"];
    let mut leaves = Vec::from(names.map(Value::from));
    leaves.extend([
        colours(&["A", "B"]),
        logical("long", "timestamp-nanos"),
        logical("long", "time-micros"),
        json!({"type": "fixed", "name": "F", "size": 0}),
        json!({"type": "fixed", "name": "D", "size": 2, "logicalType": "decimal", "scale": 38}),
        json!({"type": "fixed", "size": -1}),
    ]);
    select(leaves).prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(|it| json!({"type": "array", "items": it})),
            inner.clone().prop_map(|it| json!({"type": "map", "values": it})),
            vec(inner.clone(), 0..4).prop_map(Value::from),
            (inner.clone(), inner).prop_map(|(w, v)| record([("w", w), ("v", v)])),
        ]
    })
}

fn any_column() -> impl Strategy<Value = SqlType> {
    use SqlType::*;
    let scalars = vec![Int, Double, SqlType::STRING, SqlType::BYTES, decimal(4, 2), Timestamp(3)];
    select(scalars).prop_recursive(2, 4, 1, |inner| {
        inner.prop_flat_map(|it| {
            let row = Row(fields([("v", it.clone()), ("x", Time(3))]));
            select(vec![array(it.clone()), map(SqlType::STRING, it), row])
        })
    })
}

proptest! {
    #![proptest_config(seeded(1024))]

    #[test]
    fn any_schema_and_any_bytes_give_rows_or_leave_no_trace(
        (skipped, written, sql_type) in (any_schema(), any_schema(), any_column()),
        datums in vec(vec(select(vec![0u8, 0, 1, 2, 2, 4, 0x81]), 0..12), 24),
    ) {
        let codec = confluent(&fields([("v", sql_type), ("absent", SqlType::Int)]))
            .with("written", record([("w", skipped), ("v", written)]));
        let messages = Vec::from_iter(datums.iter().map(|it| Some([&framed(""), &it[..]].concat())));
        assert_bad_messages_leave_no_trace(&codec, &messages);
    }
}
