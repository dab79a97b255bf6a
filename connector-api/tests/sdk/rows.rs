use mqflow_connector_api::{Batch, Column, DataType, Payload, Row, RowKind, TableColumn, Value};
use proptest::prelude::*;

fn any_value() -> impl Strategy<Value = Value<'static>> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<(i128, u8)>().prop_map(|(unscaled, scale)| Value::Decimal { unscaled, scale }),
        any::<String>().prop_map(Value::from),
        any::<Vec<u8>>().prop_map(Value::from),
        any::<i32>().prop_map(Value::Date),
        any::<i64>().prop_map(Value::Time),
        any::<i128>().prop_map(Value::Timestamp),
    ];
    leaf.prop_recursive(3, 24, 4, |part| {
        let parts = prop::collection::vec(part.clone(), 0..4);
        prop_oneof![
            parts.clone().prop_map(Value::Array),
            parts.prop_map(Value::Row),
            prop::collection::vec((part.clone(), part), 0..4).prop_map(Value::Map),
        ]
    })
}

fn one_of_each() -> Vec<Value<'static>> {
    vec![
        Value::Null,
        true.into(),
        (-2).into(),
        1.5.into(),
        Value::Decimal { unscaled: -5, scale: 2 },
        "é".into(),
        vec![255, 0].into(),
        Value::Date(-1),
        Value::Time(1_500_000_000),
        Value::Timestamp(-1),
        Value::Array(vec![Value::Null]),
        Value::Map(vec![(false.into(), Value::Null)]),
        Value::Row(vec![]),
    ]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_row_comes_back_as_it_was_pushed(values in prop::collection::vec(any_value(), 0..6)) {
        let (mut batch, mut column) = (Batch::default(), Column::default());
        batch.push_row(RowKind::Delete, &values, None);
        batch.push_found(7, &values);
        prop_assert_eq!(batch.row(0)?, Row { kind: RowKind::Delete, values: values.clone() });
        prop_assert_eq!(&batch.row(1)?.values, &values);
        prop_assert_eq!([batch.offset(0), batch.offset(1)], [None, Some(7)]);
        for (index, value) in values.iter().enumerate() {
            column.push_value(value);
            prop_assert_eq!(&column.value(index)?.into_owned(), value);
        }
        let columns = vec![TableColumn::new("c", ""); values.len()];
        serde_json::from_slice::<serde_json::Value>(&batch.row(0)?.to_json(&columns))?;
    }

    #[test]
    fn a_value_that_is_cut_short_is_an_error(value in any_value(), cut: prop::sample::Index) {
        let mut message = Vec::new();
        Row { kind: RowKind::Insert, values: vec![value] }.write(&mut message);
        let length = cut.index(message.len());
        prop_assert_eq!(Row::read(&message[..length]).is_ok(), length == 1);
    }
}

#[test]
fn the_bytes_of_values_are_frozen() {
    let mut message = Vec::new();
    Row { kind: RowKind::UpdateAfter, values: one_of_each() }.write(&mut message);
    let expected = [
        "02 00 0101 02feffffffffffffff 03000000000000f83f 04fbffffffffffffffffffffffffffffff02",
        "0502000000c3a9 0602000000ff00 07ffffffff 08002f685900000000",
        "09ffffffffffffffffffffffffffffffff 0a0100000000 0b01000000010000 0c00000000",
    ];
    assert_eq!(Value::from(message).to_string(), expected.concat().replace(' ', ""));
}

#[test]
fn a_row_as_json_has_its_columns_names_and_loses_no_digit() {
    let columns = Vec::from_iter(('a'..='m').map(|name| TableColumn::new(&name.to_string(), "")));
    let json = Row { kind: RowKind::Insert, values: one_of_each() }.to_json(&columns);
    let expected = concat!(
        r#"{"a":null,"b":true,"c":-2,"d":1.5,"e":"-0.05","f":"é","g":"ff00","h":"1969-12-31","#,
        r#""i":"00:00:01.500","j":"1969-12-31 23:59:59.999999999","k":[null],"#,
        r#""l":{"false":null},"m":[]}"#
    );
    assert_eq!(String::from_utf8(json).unwrap(), expected);
}

#[test]
fn types_print_as_sql() {
    let map = DataType::Map(DataType::String.into(), DataType::TimestampLtz(3).into());
    let row = DataType::Row(vec![("a".into(), DataType::BigInt), ("b".into(), map)]);
    assert_eq!(row.to_string(), "ROW<a BIGINT, b MAP<STRING, TIMESTAMP_LTZ(3)>>");
}

#[test]
fn a_host_that_does_not_declare_rows_is_refused_them() {
    let older = r#"{"columns": [{"name": "id", "sql_type": "INT"}]}"#;
    let error = Payload::rows(&serde_json::from_str(older).unwrap()).unwrap_err();
    assert!(error.to_string().contains("too old for a table of rows"));
}
