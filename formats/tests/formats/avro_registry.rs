//! `avro-confluent` and `debezium-avro-confluent`, with the test in the registry's place.

use mqflow_connector_api::{OptionSpec, Result};
use mqflow_formats::avro::{AvroConfluent, DebeziumAvroConfluent};
use mqflow_formats::registry::{self, Plans, Schema};
use mqflow_formats::{DecodeRequest, Decoder, EncodeRequest, Encoder, Format};
use mqflow_types::{Field, RowKind, SqlType};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::avro::{TOKENS, avro_tables, hex, required};
use crate::avro_resolution::record;
use crate::codec::{Codec, array, assert_mentions, decimal, fields, printed};
use crate::properties::*;
use crate::tables::Table;

const ID: u32 = 7;

/// A format whose decoder knows one schema: that in the option `written`, or else its own.
struct Knowing(&'static dyn Format);

impl Format for Knowing {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn options(&self) -> Vec<OptionSpec> {
        self.0.options()
    }

    fn decoder(&self, request: &DecodeRequest<'_>) -> Result<Box<dyn Decoder>> {
        let &DecodeRequest { fields, options, zone, .. } = request;
        let mut decoder = self.0.decoder(request)?;
        let schema = match options.get("written") {
            Some(text) => avro(text),
            None => self.0.encoder(&EncodeRequest { fields, options, zone })?.schema().unwrap(),
        };
        decoder.learn_schema(ID, &schema);
        Ok(decoder)
    }

    fn encoder(&self, request: &EncodeRequest<'_>) -> Result<Box<dyn Encoder>> {
        let mut encoder = self.0.encoder(request)?;
        encoder.set_schema_id(ID);
        Ok(encoder)
    }
}

fn avro(text: &str) -> Schema {
    Schema { language: registry::AVRO.into(), text: text.into(), references: Vec::new() }
}

pub fn confluent(fields: &[Field]) -> Codec {
    Codec::of(&Knowing(&AvroConfluent), fields)
}

fn debezium(fields: &[Field]) -> Codec {
    Codec::of(&Knowing(&DebeziumAvroConfluent), fields)
}

pub fn framed(datum: &str) -> Vec<u8> {
    [&registry::header(ID)[..], &hex(datum)].concat()
}

#[test]
fn a_decoder_asks_for_the_schema_that_it_lacks() {
    let mut decoder = Codec::single("avro-confluent", SqlType::Int).decoder().unwrap();
    assert!(decoder.decode(Some(&framed("02"))).is_err());
    assert_eq!([decoder.lacking_schema(), decoder.lacking_schema()], [Some(ID), None]);
    decoder.learn_schema(ID, &avro(&record([("v", json!("int"))]).to_string()));
    assert_eq!(decoder.decode(Some(&framed("02"))), Ok(1));
    assert!(decoder.decode(Some(&framed(""))).is_err());
    assert_eq!(decoder.lacking_schema(), None);

    decoder.learn_schema(ID, &Schema { language: "PROTOBUF".into(), ..avro("") });
    assert_mentions(&decoder.decode(Some(&framed("02"))).unwrap_err().cause, "it is PROTOBUF");
}

#[test]
fn only_so_many_plans_are_kept() {
    let mut plans = Plans::default();
    (0..5000).for_each(|id| plans.learn(id, Ok(id)));
    let kept = Vec::from_iter((0..5000).filter_map(|id| plans.get(id).ok().copied()));
    assert_eq!(kept, Vec::from_iter(5000 - 1024..5000));
}

#[test]
fn a_message_without_the_header_is_described() {
    for (message, looks) in [
        (&b""[..], "it is empty"),
        (b"\0\0\0", "only 3 bytes"),
        (br#" {"id":1}"#, r#"looks like JSON: ` {"id":1}`"#),
        ("1,北京".as_bytes(), "looks like text: `1,北京`"),
        (b"Obj\x01\x04", "container file"),
        (b"\x02\x02\x02\x02\x61", "starts with byte 0x02"),
    ] {
        assert_mentions(&confluent(&fields([("v", SqlType::Int)])).fault(message).cause, looks);
    }
}

#[test]
fn a_stated_schema_is_registered_and_shapes_the_bytes() {
    let stated = record([
        ("colour", json!([{"type": "enum", "name": "C", "symbols": ["RED", "BLUE"]}, "null"])),
        ("hash", json!({"type": "fixed", "name": "H", "size": 2})),
        (
            "price",
            json!({"type": "fixed", "name": "P", "size": 3, "logicalType": "decimal",
                   "precision": 4, "scale": 2}),
        ),
        ("at", json!({"type": "long", "logicalType": "time-micros"})),
    ]);
    let table = fields([
        ("hash", SqlType::BYTES),
        ("colour", SqlType::STRING),
        ("price", decimal(4, 2)),
        ("at", SqlType::Time(3)),
    ]);
    let codec = confluent(&table).with("schema", &stated);
    assert_eq!(codec.encoder().unwrap().schema(), Some(avro(&stated.to_string())));
    let messages = [framed("0002 0102 ffff85 d00f"), framed("02 0304 000001 00")];
    assert_eq!(codec.write(&codec.read(&messages).columns), messages.map(Some));

    for (datum, column, cause) in [
        ("02 04 0102 02 02 58 00 00", "colour", "no symbol"),
        ("02 02 01 00 00 00", "hash", "size of its `fixed`"),
        ("02 04 0102 00 00 00", "price", "is NULL"),
    ] {
        let columns = Codec::new("avro", &table).read(&[hex(datum)]).columns;
        let error = codec.try_write(&columns, &[]).1.unwrap();
        assert_eq!(error.column.as_deref(), Some(column));
        assert_mentions(&error.cause, cause);
    }
}

#[test]
fn a_stated_schema_must_match_the_table() {
    let codec = confluent(&fields([("v", SqlType::BigInt)]));
    for (stated, cause) in [
        (json!({"type": "recrod"}), "is not an Avro schema: the type `recrod` is not defined"),
        (record([("v", json!("int"))]), "at column 'v', the schema has `int`, which is not BIGINT"),
        (record([("v", json!(["long", "string"]))]), "union"),
        (record([("v", json!("long")), ("w", json!("long"))]), "a field 'w' too many"),
        (record([]), "at column 'v', the schema has no such field"),
    ] {
        for key in ["schema", "schema-registry.schema"] {
            let codec = codec.clone().with(key, &stated);
            assert_mentions(&codec.refusal(), cause);
            assert!(codec.encoder().is_err());
        }
    }
}

#[test]
fn a_derived_schema_has_valid_names() {
    let row = |name: &str, sql_type| SqlType::Row(fields([(name, sql_type)]));
    let table = fields([("a_b", row("x", SqlType::Int)), ("a", row("b", row("y", SqlType::Int)))]);
    let text = confluent(&table).encoder().unwrap().schema().unwrap().text;
    assert_eq!(text.matches(r#""record_a_b""#).count(), 1, "{text}");
    let refusal = confluent(&fields([("a", array(row("b-c", SqlType::Int)))])).encoder().err();
    assert_mentions(&refusal.unwrap().message, "column 'a[].b-c' has a name");
}

/// As Debezium's converter registers it: the image is named, and there is more than Flink writes.
fn event_schema() -> Value {
    let micros = json!({"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"});
    let mut image = record([("id", json!("int")), ("at", micros)]);
    image["name"] = "Value".into();
    let mut source = record([("db", json!("string"))]);
    source["name"] = "io.debezium.connector.Source".into();
    let mut envelope = record([
        ("before", json!(["null", image])),
        ("after", json!(["null", "Value"])),
        ("source", source),
        ("op", json!("string")),
        ("ts_ms", json!(["null", "long"])),
    ]);
    envelope["namespace"] = "shop.orders".into();
    envelope
}

#[test]
fn debeziums_events_become_changes() {
    let table = [required("id", SqlType::Int), Field::new("at", SqlType::Timestamp(3))];
    let codec = debezium(&table).with("written", event_schema());
    let event = |images: &str, op: u8| framed(&format!("{images} 0278 02{op:02x} 0202"));
    let decoded = codec.read(&[
        event("00 0202d00f", b'r'),
        event("0202d00f 0202a01f", b'u'),
        event("00 00", b'm'),
        event("0202a01f 00", b'd'),
        Vec::new(),
    ]);
    let row = |kind: &str, millis: u8| format!("{kind}[1, 1970-01-01T00:00:00.00{millis}]");
    assert_eq!(
        printed(&table, &decoded.columns, &decoded.kinds),
        [row("+I", 1), row("-U", 1), row("+U", 2), row("-D", 2)]
    );
    assert_eq!(decoded.rowless, 1);

    assert_mentions(&codec.fault(event("00 020200", b'u')).help.unwrap(), "REPLICA IDENTITY");
    assert_mentions(&codec.fault(event("00 00", b't')).cause, "truncated");
    let bare = debezium(&table).with("written", record([("id", json!("int"))]));
    assert_mentions(&bare.fault(framed("02")).cause, "no \"op\"");
}

#[test]
fn an_update_is_written_as_a_delete_and_an_insert() {
    let table = [required("id", SqlType::Int)];
    let columns = Codec::new("avro", &table).read(&[hex("02"), hex("04")]).columns;
    let kinds = [RowKind::UpdateBefore, RowKind::UpdateAfter];
    let expected = ["02 0202 00 020264", "02 00 0204 020263"].map(|it| Some(framed(it)));
    assert_eq!(debezium(&table).try_write(&columns, &kinds), (expected.into(), None));
}

fn tables() -> impl Strategy<Value = Table> {
    let has_avro_names = |table: &Table| !format!("{:?}", table.fields).contains("quotes");
    avro_tables().prop_filter("a name that Avro cannot hold", has_avro_names)
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn rows_survive_a_round_trip(table in tables()) {
        assert_round_trip(&confluent(&table.fields), &table.columns);
        assert_round_trip(&debezium(&table.fields), &table.columns);
    }

    #[test]
    fn bad_messages_leave_no_trace(
        table in tables(),
        noise in arbitrary_messages(),
        mutations in mutations(TOKENS),
    ) {
        for codec in [confluent(&table.fields), debezium(&table.fields)] {
            let mutants = with_mutants(&codec.write(&table.columns), &mutations);
            assert_bad_messages_leave_no_trace(&codec, &[noise.clone(), mutants].concat());
        }
    }

    #[test]
    fn any_columns_are_read_in_any_order(table in tables(), wanted in any::<u32>()) {
        let writer = confluent(&table.fields);
        let kept = Vec::from_iter((0..table.fields.len()).rev().filter(|at| wanted >> at & 1 == 1));
        let mut fields = vec![Field::new("added", array(SqlType::Int))];
        fields.extend(kept.iter().map(|at| table.fields[*at].clone()));
        let written = writer.encoder().unwrap().schema().unwrap().text;
        let messages = Vec::from_iter(writer.write(&table.columns).into_iter().flatten());
        let decoded = confluent(&fields).with("written", written).read(&messages);
        let expected = Vec::from_iter(kept.iter().map(|at| table.columns[*at].clone()));
        assert_eq!(decoded.columns[1..], expected);
        assert_eq!(decoded.columns[0].null_count(), messages.len());
        assert_eq!(decoded.warnings.len(), 1);
    }
}
