//! The types and values that a function is called with.

use mqflow_connector_api::{DataType, Signature, Value};
use mqflow_types::SqlType;
use mqflow_types::calendar::NANOS_PER_DAY;

use crate::commands::plugins::test::samples::{Values, storable};

/// The first day of the year 0000, and the one after 9999.
const DAYS: [i32; 2] = [-719_528, 2_932_897];
/// Odd ones, and some of the forms that functions often take apart.
const TEXTS: [&str; 8] =
    [" ", "\0", "é", "茶茶茶", "zoë@example.org", "2024-02-29 23:59:59", "-1.5", r#"{"a":[1]}"#];

/// What `bind` is asked about: up to three arguments.
pub fn type_lists() -> Vec<Vec<DataType>> {
    use DataType as T;
    let types = [
        T::String,
        T::Int,
        T::BigInt,
        T::Double,
        T::Boolean,
        T::Decimal { precision: 10, scale: 2 },
        T::Bytes,
        T::Date,
        T::Timestamp(3),
        T::Array(T::String.into()),
        T::Map(T::String.into(), T::Int.into()),
    ];
    let lists = types.iter().flat_map(|first| {
        let alike = (1..=3).map(|count| vec![first.clone(); count]);
        alike.chain([T::String, T::Int].map(|second| vec![first.clone(), second]))
    });
    [Vec::new()].into_iter().chain(lists).collect()
}

/// A variadic signature with its last argument left out, once and thrice.
pub fn spelt_out(signature: &Signature) -> Vec<Signature> {
    let Signature { arguments, result, .. } = signature;
    match arguments.split_last().filter(|_| signature.is_variadic) {
        None => vec![Signature::new(arguments.clone(), result.clone())],
        Some((last, fixed)) => [0, 1, 3]
            .map(|count| {
                Signature::new([fixed, &vec![last.clone(); count]].concat(), result.clone())
            })
            .into(),
    }
}

/// Each argument takes each of its edge values: among ordinary ones, and with all at their edges.
pub fn edge_rows(types: &[SqlType]) -> Vec<Values> {
    let edges: Vec<Values> = types.iter().map(edges).collect();
    let mut rows = ordinary_rows(types);
    for (place, values) in edges.iter().enumerate() {
        for value in values {
            let mut row = rows[0].clone();
            row[place] = value.clone();
            rows.push(row);
        }
    }
    if types.len() > 1 {
        let longest = edges.iter().map(Vec::len).max().unwrap_or(0);
        rows.extend(
            (0..longest).map(|turn| edges.iter().map(|it| it[turn % it.len()].clone()).collect()),
        );
    }
    rows
}

/// Small values, whose sums and products are exact. One row repeats, and the last is all NULL.
pub fn ordinary_rows(types: &[SqlType]) -> Vec<Values> {
    let value = |sql_type: &SqlType, small: u8| match sql_type {
        SqlType::TinyInt | SqlType::SmallInt | SqlType::Int | SqlType::BigInt => {
            Value::Integer(small.into())
        }
        SqlType::Float | SqlType::Double => Value::Float(f64::from(small) / 2.0),
        &SqlType::Decimal { scale, .. } => Value::Decimal { unscaled: small.into(), scale },
        SqlType::Varchar(_) => small.to_string().repeat(small.into()).into(),
        other => {
            let mut values = storable(other);
            values.swap_remove(usize::from(small) % values.len())
        }
    };
    let rows = [3, 7, 1, 4, 1, 2].map(|small| types.iter().map(|it| value(it, small)).collect());
    rows.into_iter().chain([vec![Value::Null; types.len()]]).collect()
}

fn edges(sql_type: &SqlType) -> Values {
    let floats = |most: f64| [f64::NAN, f64::INFINITY, -most, -0.0].map(Value::Float).into();
    let more: Values = match sql_type {
        SqlType::Float => floats(f32::MAX.into()),
        SqlType::Double => floats(f64::MAX),
        SqlType::Varchar(_) => {
            TEXTS.map(Value::from).into_iter().chain(["long ".repeat(2000).into()]).collect()
        }
        SqlType::Date => vec![Value::Date(DAYS[0])],
        SqlType::Timestamp(_) | SqlType::TimestampLtz(_) => {
            let [first, end] = DAYS.map(|day| i128::from(day) * NANOS_PER_DAY);
            [first, 0, end - 1_000_000_000].map(Value::Timestamp).into()
        }
        SqlType::Map(key, _) => vec![Value::Map(vec![(storable(key).swap_remove(0), Value::Null)])],
        SqlType::Row(fields) => vec![Value::Row(vec![Value::Null; fields.len()])],
        _ => Vec::new(),
    };
    [vec![Value::Null], storable(sql_type), more].concat()
}
