//! The `avro` format. Flink's own Avro code judges it in the host's tests.

use mqflow_types::{Field, SqlType};
use proptest::prelude::*;

use crate::codec::{Codec, array, assert_mentions, decimal, fields, map};
use crate::properties::*;
use crate::tables::{Table, nested_types, scalar_types, schemas, tables};

fn column(sql_type: SqlType) -> Codec {
    Codec::single("avro", sql_type)
}

pub fn required(name: &str, sql_type: SqlType) -> Field {
    Field { nullable: false, ..Field::new(name, sql_type) }
}

pub fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

#[test]
fn only_a_nullable_field_is_a_union() {
    let codec = Codec::new("avro", &[required("id", SqlType::Int), Field::new("n", SqlType::Int)]);
    let messages = [hex("02 00"), hex("01 02 8001")];
    assert_eq!(codec.show(&messages), ["+I[1, null]", "+I[-1, 64]"]);
    assert_eq!(codec.write(&codec.read(&messages).columns), messages.map(Some));
}

#[test]
fn a_null_message_is_passed_over_and_an_empty_one_fails() {
    assert_eq!(column(SqlType::Int).decoder().unwrap().decode(None), Ok(0));
    assert_mentions(&column(SqlType::Int).fault([]).cause, "ends too soon");
}

#[test]
fn blocks_may_be_many_and_may_state_their_size() {
    let message = hex("02 03 08 0202 0204 02 00 00");
    assert_eq!(column(array(SqlType::Int)).show(&[message]), ["+I[[1, 2, null]]"]);
}

#[test]
fn the_last_entry_of_a_key_counts() {
    let message = hex("02 06 0261 0202 0262 0204 0261 0206 00");
    assert_eq!(column(map(SqlType::STRING, SqlType::Int)).show(&[message]), ["+I[{b=2, a=3}]"]);
}

#[test]
fn keys_repeated_at_every_depth_are_read_once() {
    let (mut sql_type, mut value, mut shown) = (SqlType::Int, "020e".to_owned(), "7".to_owned());
    for _ in 0..60 {
        sql_type = map(SqlType::STRING, sql_type);
        value = format!("02 04 026b 00 026b {value} 00");
        shown = format!("{{k={shown}}}");
    }
    assert_eq!(column(sql_type).show(&[hex(&value)]), [format!("+I[{shown}]")]);
}

#[test]
fn a_schema_registrys_header_is_named() {
    let nullable = fields([("id", SqlType::Int), ("name", SqlType::STRING)]);
    let plain = vec![required("id", SqlType::Int), required("price", decimal(4, 2))];
    for (fields, datum) in [(nullable, "0202 02 0261"), (plain, "02 0207")] {
        let codec = Codec::new("avro", &fields);
        let framed = hex(&format!("00 0000002a {datum}"));
        assert_mentions(&codec.fault(&framed).cause, "(schema 42)");
        assert_mentions(&codec.fault(&framed).cause, "avro-confluent");
        assert_bad_messages_leave_no_trace(&codec, &[Some(framed), Some(hex(datum))]);
    }
}

#[test]
fn a_datum_that_only_looks_like_a_header_is_read() {
    let codec =
        Codec::new("avro", &[Field::new("a", SqlType::Int), required("b", SqlType::Double)]);
    assert_eq!(codec.show(&[hex("00 0000000000000040")]), ["+I[null, 2.0]"]);
    assert_eq!(codec.show(&[hex("00 0000000000000040 ff")]), ["+I[null, 2.0]"]);
}

#[test]
fn what_flink_changes_in_silence_gets_one_warning() {
    let too_wide = format!("02 22 01{}", "00".repeat(16));
    for (sql_type, message, row, warning) in [
        (SqlType::TinyInt, "02 d804", "+I[44]", "wraps around"),
        (SqlType::Boolean, "02 02", "+I[false]", "read as false"),
        (decimal(4, 2), "02 06 0f4240", "+I[null]", "too many digits"),
        (decimal(38, 0), &too_wide, "+I[null]", "too many digits"),
        (SqlType::STRING, "02 02 ff", "+I[\u{fffd}]", "not UTF-8"),
        (SqlType::Int, "02 02 ff", "+I[1]", "after the table's last column"),
    ] {
        let (codec, messages) = (column(sql_type), [hex(message), hex(message)]);
        assert_eq!(codec.show(&messages), [row, row]);
        let warnings = codec.read(&messages).warnings;
        assert_eq!(warnings.len(), 1);
        assert_mentions(&warnings[0], warning);
    }
}

#[test]
fn a_decimal_may_repeat_its_sign() {
    let message = hex(&format!("02 28 {}85", "ff".repeat(19)));
    assert_eq!(column(decimal(4, 2)).show(&[message]), ["+I[-1.23]"]);
}

#[test]
fn a_mix_up_of_millis_and_micros_is_pointed_out() {
    let [millis, micros] = [hex("02 80a0abfef962"), hex("02 8080f28183898506")];
    let newer = column(SqlType::Timestamp(6)).with("timestamp_mapping.legacy", false);
    assert_mentions(&newer.read(&[millis]).warnings[0], "declare a precision of 3");
    assert_eq!(newer.read(&[&micros]).warnings, [""; 0]);
    let help = column(SqlType::Timestamp(3)).fault(micros).help.unwrap();
    assert_mentions(&help, "declare a precision of 6");
}

#[test]
fn a_fault_names_its_column_and_cause() {
    let huge = "feffffffffffffff7f";
    let row = SqlType::Row(fields([("zip", SqlType::Int)]));
    for (sql_type, message, path, cause) in [
        (SqlType::STRING, format!("02 {huge}"), "v", "does not fit"),
        (SqlType::BYTES, "02 01".into(), "v", "the length -1"),
        (array(SqlType::Int), format!("02 {huge} 00"), "v", "does not fit"),
        (array(SqlType::Int), "02 ffffffffffffffffff01 00".into(), "v", "does not fit"),
        (map(SqlType::STRING, SqlType::Int), format!("02 {huge}"), "v", "does not fit"),
        (SqlType::BigInt, format!("02 {}", "ff".repeat(11)), "v", "over 64 bits"),
        (SqlType::Int, format!("02 {huge}"), "v", "out of range"),
        (SqlType::Time(3), "02 01".into(), "v", "-1 is out of range"),
        (decimal(4, 2), "02 00".into(), "v", "no bytes"),
        (array(row), "02 02 02 06".into(), "v[].zip", "at byte 4: the union branch is 3"),
    ] {
        let fault = column(sql_type).fault(hex(&message));
        assert_eq!(fault.column.as_deref(), Some(path));
        assert_mentions(&fault.cause, cause);
    }
}

#[test]
fn a_null_in_a_required_field_ends_the_writing() {
    let columns = column(SqlType::Int).read(&[hex("0202"), hex("00")]).columns;
    let codec = Codec::new("avro", &[required("v", SqlType::Int)]);
    let (messages, error) = codec.try_write(&columns, &[]);
    assert_eq!(messages, [Some(hex("02"))]);
    assert_eq!(error.map(|it| (it.row, it.column)), Some((1, Some("v".into()))));
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    for (codec, reason) in [
        (column(SqlType::Int).with("encoding", "json"), "JSON encoding"),
        (column(SqlType::Int).with("codec", "snappy"), "container files"),
        (column(array(SqlType::Timestamp(9))), "column 'v[]' is TIMESTAMP(9)"),
        (column(SqlType::Time(6)), "TIME(6)"),
        (column(map(SqlType::Int, SqlType::Int)), "keys"),
        (column(SqlType::IntervalMonths), "no such type"),
    ] {
        assert_mentions(&codec.refusal(), reason);
        assert!(codec.encoder().is_err());
    }
}

pub fn avro_tables() -> impl Strategy<Value = Table> {
    let mut scalars = scalar_types();
    scalars.retain(|it| {
        use SqlType::*;
        !matches!(it, Null | IntervalMonths | IntervalMillis | Timestamp(9) | TimestampLtz(9))
    });
    tables(schemas(nested_types(scalars)))
}

/// Union branches, short lengths, and U+10FFFF, whose bytes all continue a number.
pub const TOKENS: &[&str] = &["\0", "\x01", "\x02", "\x03", "\x7e", "\u{10ffff}\u{10ffff}\x7e"];

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn rows_survive_a_round_trip(table in avro_tables()) {
        let mut codec = Codec::new("avro", &table.fields);
        assert_round_trip(&codec, &table.columns);
        for (field, column) in codec.fields.iter_mut().zip(&table.columns) {
            field.nullable = column.null_count() > 0;
        }
        assert_round_trip(&codec, &table.columns);
    }

    #[test]
    fn bad_messages_leave_no_trace(
        table in avro_tables(),
        noise in arbitrary_messages(),
        mutations in mutations(TOKENS),
    ) {
        let codec = Codec::new("avro", &table.fields);
        let mutants = with_mutants(&codec.write(&table.columns), &mutations);
        assert_bad_messages_leave_no_trace(&codec, &[noise, mutants].concat());
    }
}
