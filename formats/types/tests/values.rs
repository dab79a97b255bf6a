//! Values, rows and keys, against columns that Arrow alone has built.

use arrow::array::{Array, ArrayRef};
use mqflow_formats_testkit::tables::{Table, nested_types, scalar_types, schemas, tables};
use mqflow_types::{
    Cell, Cells, Field, Keys, Packed, Row, RowKind, RowPart, Rows, RowsBuilder, SqlType, Value,
    bitmap,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn any_table() -> impl Strategy<Value = (Vec<SqlType>, Rows)> {
    let scalars = [scalar_types(), vec![SqlType::Bitmap]].concat();
    tables(schemas(nested_types(scalars))).prop_map(|Table { fields, columns }| {
        let messages = (0..columns[0].len() as u32).collect();
        let types = fields.into_iter().map(|field| field.sql_type).collect();
        (types, Rows { columns, kinds: Vec::new(), messages })
    })
}

fn all(rows: &Rows) -> Vec<Row> {
    rows.values(0..rows.columns.len()).collect()
}

fn build(types: &[SqlType], rows: &[Row]) -> Rows {
    let mut builder = RowsBuilder::new(types);
    rows.iter().for_each(|row| builder.push(RowKind::Insert, row));
    builder.finish().unwrap()
}

fn key(sql_type: &SqlType, value: Value) -> Vec<u8> {
    let types = [sql_type.clone()];
    Keys::of(&build(&types, &[vec![value]]).columns, &types, 1).get(0).to_vec()
}

fn map(entries: &[(&str, i32)]) -> Value {
    Value::List(entries.iter().map(|(k, v)| Value::Row(vec![(*k).into(), (*v).into()])).collect())
}

fn map_type() -> SqlType {
    SqlType::Map(SqlType::STRING.into(), SqlType::Int.into())
}

/// With the entries of each map in order.
fn sorted(value: &Value, sql_type: &SqlType) -> Value {
    match (value, sql_type) {
        (Value::List(values), SqlType::Array(of)) => {
            Value::List(values.iter().map(|it| sorted(it, of)).collect())
        }
        (Value::List(entries), SqlType::Map(_, of) | SqlType::Multiset(of)) => {
            let of =
                SqlType::Row(vec![Field::new("k", SqlType::STRING), Field::new("v", *of.clone())]);
            let mut entries: Vec<_> = entries.iter().map(|it| sorted(it, &of)).collect();
            entries.sort();
            Value::List(entries)
        }
        (Value::Row(values), SqlType::Row(fields)) => {
            Value::Row(values.iter().zip(fields).map(|(it, of)| sorted(it, &of.sql_type)).collect())
        }
        _ => value.clone(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn stored_values_build_the_columns_that_they_came_from((types, rows) in any_table()) {
        let stored = postcard::to_stdvec(&all(&rows)).unwrap();
        let values: Vec<Row> = postcard::from_bytes(&stored).unwrap();
        prop_assert_eq!(&values[0], &rows.row(0));
        let built = build(&types, &values);
        prop_assert_eq!(built.columns, rows.columns);
        prop_assert_eq!(built.messages, rows.messages);
    }

    #[test]
    fn packed_rows_are_stored_compared_and_built_as_their_values((types, rows) in any_table()) {
        let (cells, values) = (Cells::of_all(&rows.columns), all(&rows));
        let (first, mut builder) = (Packed::of(&values[0]), RowsBuilder::new(&types));
        for _ in 0..2 {
            for (at, row) in values.iter().enumerate() {
                let packed = Packed::at(&cells, at, &mut Vec::new());
                prop_assert_eq!(&Row::from_iter(packed.cells().map(Cell::to_value)), row);
                prop_assert_eq!(packed == first, *row == values[0]);
                for (column, value) in row.iter().enumerate() {
                    let order = packed.get(column).order(first.get(column));
                    prop_assert_eq!(order, value.cmp(&values[0][column]));
                }
                let stored = postcard::to_stdvec(&packed).unwrap();
                prop_assert_eq!(&postcard::from_bytes::<Row>(&stored).unwrap(), row);
                let stored = postcard::to_stdvec(row).unwrap();
                prop_assert!(postcard::from_bytes::<Packed>(&stored).unwrap() == packed);
                builder.begin(RowKind::Insert);
                packed.add_to(&mut builder);
            }
            prop_assert_eq!(&builder.finish().unwrap().columns, &rows.columns);
        }
    }

    #[test]
    fn a_packed_value_keeps_its_stored_bytes(length in 250..260usize, wide: i128, shift in 0..128u32) {
        let number = wide >> shift;
        let text = Value::from("x".repeat(length));
        let row = vec![Value::List(vec![text.clone()]), text, number.into(), (number as i64).into()];
        prop_assert_eq!(postcard::to_stdvec(&Packed::of(&row)), postcard::to_stdvec(&row));
    }

    #[test]
    fn a_key_decodes_to_its_row_wherever_that_lies((types, rows) in any_table()) {
        let keys = Keys::of(&rows.columns, &types, rows.messages.len());
        for (at, row) in all(&rows).iter().enumerate() {
            let alone: Vec<ArrayRef> = rows.columns.iter().map(|it| it.slice(at, 1)).collect();
            let alone = Keys::of(&alone, &types, 1);
            prop_assert_eq!(keys.get(at), alone.get(0));
            prop_assert_eq!(keys.get(at), Keys::encode(row, &types));
            let decoded = Keys::decode(keys.get(at), &types).unwrap();
            prop_assert_eq!(decoded.len(), row.len());
            for ((decoded, value), of) in decoded.iter().zip(row).zip(&types) {
                prop_assert_eq!(sorted(decoded, of), sorted(value, of));
            }
        }
    }

    #[test]
    fn damaged_bytes_are_refused_or_give_a_row(
        (types, rows) in any_table(), at: prop::sample::Index, byte: u8,
    ) {
        let mut key = Keys::encode(&rows.row(0), &types);
        let place = at.index(key.len());
        prop_assert!(Keys::decode(&key[..place], &types).is_err());
        prop_assert!(Keys::decode(&[&key[..], &[byte]].concat(), &types).is_err());
        key[place] = byte;
        if let Ok(row) = Keys::decode(&key, &types) {
            prop_assert_eq!(build(&types, &[row]).messages.len(), 1);
        }

        let mut stored = postcard::to_stdvec(&rows.row(0)).unwrap();
        let place = at.index(stored.len());
        prop_assert!(postcard::from_bytes::<Row>(&stored[..place]).is_err());
        stored[place] = byte;
        let mut builder = RowsBuilder::new(&types);
        builder.push(RowKind::Insert, &postcard::from_bytes::<Row>(&stored).unwrap_or_default());
        prop_assert!(builder.finish().map_or(true, |rows| rows.messages.len() == 1));
    }

    #[test]
    fn text_is_in_the_order_of_its_utf16(a in "[a\u{e9}\u{ff5e}\u{1f600}]{0,4}", b in "\\PC{0,3}") {
        for b in [b, a.chars().rev().collect()] {
            let expected = a.encode_utf16().cmp(b.encode_utf16());
            prop_assert_eq!(Value::from(&*a).cmp(&b.into()), expected);
        }
    }

    #[test]
    fn a_damaged_bitmap_is_refused_or_can_be_written(
        values in prop::collection::vec(prop_oneof![0..20u32, any::<u32>()], 0..30),
        at: prop::sample::Index,
        byte: u8,
    ) {
        let mut bytes = bitmap::to_bytes(values.iter().collect());
        prop_assert_eq!(bitmap::read(&bytes), Some(values.iter().collect()));
        let place = at.index(bytes.len());
        bytes[place] = byte;
        if let Some(read) = bitmap::read(&bytes) {
            prop_assert_eq!(bitmap::read(&bitmap::to_bytes(read.clone())).unwrap().len(), read.len());
        }
    }
}

#[test]
fn the_bytes_of_keys_and_values_never_change() {
    let pair = SqlType::Row(vec![Field::new("a", SqlType::Date), Field::new("b", SqlType::BYTES)]);
    let half = [0, 0, 0, 0, 0, 0, 0xE0, 0x3F];
    let cases: [(SqlType, Value, &[u8], &[u8]); 10] = [
        (SqlType::Int, Value::Null, &[0], &[0]),
        (SqlType::Boolean, true.into(), &[1, 1], &[1, 1]),
        (SqlType::Int, (-2).into(), &[1, 3], &[2, 3]),
        (SqlType::BigInt, 300.into(), &[1, 0xD8, 4], &[2, 0xD8, 4]),
        (SqlType::Float, 0.5.into(), &[&[1], &half[..]].concat(), &[&[3], &half[..]].concat()),
        (SqlType::Timestamp(9), Value::Decimal(-65), &[1, 0x81, 1], &[4, 0x81, 1]),
        (SqlType::STRING, "é".into(), &[1, 2, 0xC3, 0xA9], &[5, 2, 0xC3, 0xA9]),
        (
            SqlType::Array(SqlType::Int.into()),
            Value::List(vec![1.into(), Value::Null]),
            &[1, 2, 1, 2, 0],
            &[7, 2, 2, 2, 0],
        ),
        (
            map_type(),
            map(&[("b", 1), ("a", 2)]),
            &[1, 2, 1, 1, b'a', 1, 4, 1, 1, b'b', 1, 2],
            &[7, 2, 8, 2, 5, 1, b'b', 2, 2, 8, 2, 5, 1, b'a', 2, 4],
        ),
        (
            pair,
            Value::Row(vec![1.into(), Value::Bytes(vec![200])]),
            &[1, 1, 2, 1, 1, 200],
            &[8, 2, 2, 2, 6, 1, 200],
        ),
    ];
    for (sql_type, value, as_key, as_value) in cases {
        assert_eq!(postcard::to_stdvec(&value).unwrap(), as_value, "{value:?}");
        assert_eq!(key(&sql_type, value), as_key, "{sql_type}");
    }
    let kinds = [RowKind::Insert, RowKind::UpdateBefore, RowKind::UpdateAfter, RowKind::Delete];
    assert_eq!(postcard::to_stdvec(&kinds).unwrap(), [0, 1, 2, 3]);
    assert!(size_of::<Value>() <= 32);
}

#[test]
fn all_nans_are_one_key_and_the_two_zeros_are_two() {
    for of in [SqlType::Float, SqlType::Double] {
        assert_eq!(key(&of, f64::NAN.into()), key(&of, (-f64::NAN).into()));
        assert_ne!(key(&of, 0.0.into()), key(&of, (-0.0).into()));
    }
    let ascending = [f64::NEG_INFINITY, -0.0, 0.0, f64::INFINITY, -f64::NAN].map(Value::from);
    assert!(Value::Null < ascending[0] && ascending.is_sorted_by(|a, b| a < b));
    assert_eq!(ascending[4], f64::NAN.into());
}

#[test]
fn the_order_of_a_maps_entries_is_no_part_of_a_key() {
    let (forwards, backwards) = (map(&[("a", 1), ("b", 2)]), map(&[("b", 2), ("a", 1)]));
    assert_eq!(key(&map_type(), forwards), key(&map_type(), backwards));
}

#[test]
fn a_bitmap_has_the_same_bytes_however_it_was_made() {
    let mut run = bitmap::Bitmap::from_iter(1..=10);
    run.optimize();
    run.remove_range(4..);
    let portable = [0x3A, 0x30, 0, 0, 1, 0, 0, 0, 0, 0, 2, 0, 16, 0, 0, 0, 1, 0, 2, 0, 3, 0];
    assert_eq!(bitmap::to_bytes(run), portable);
    assert_eq!(bitmap::to_bytes([3, 2, 1].into()), portable);
    assert!(bitmap::to_text(&bitmap::Bitmap::from_iter(0..200_000)).ends_with(",...}"));
}

#[test]
fn rows_of_no_columns_are_counted_and_have_the_empty_key() {
    assert_eq!(build(&[], &[vec![], vec![]]).messages, [0, 1]);
    let keys = Keys::of(&[], &[], 2);
    assert!(keys.len() == 2 && keys.get(1).is_empty());
}

#[test]
fn a_builder_starts_again_after_rows_and_after_a_misfit() {
    let mut builder = RowsBuilder::new(&[SqlType::Int, SqlType::STRING]);
    builder.push(RowKind::Insert, &["no number".into(), "a".into()]);
    assert!(builder.bytes() > 0 && builder.finish().is_err());
    let row: Row = vec![1.into(), "b".into()];
    builder.push(RowKind::Delete, &row);
    let rows = builder.finish().unwrap();
    assert_eq!((all(&rows), rows.kind(0)), (vec![row.clone()], RowKind::Delete));
    assert!(builder.is_empty() && builder.bytes() == 0);
    builder.push(RowKind::Insert, &row);
    assert!(builder.finish().unwrap().kinds.is_empty());
}
