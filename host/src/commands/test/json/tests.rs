use mqflow_formats_testkit::properties::seeded;
use mqflow_types::{Field, SessionZone, SqlType, Value};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use super::*;

const MONEY: SqlType = SqlType::Decimal { precision: 5, scale: 2 };

fn read(json: &str, sql_type: SqlType) -> Option<Value> {
    let zone = SessionZone::parse("+08:00").unwrap();
    Reading::new(zone).field(json, &Field::new("x", sql_type)).ok()
}

#[test]
fn a_number_is_read_by_its_value_and_never_rounded() {
    for json in ["1.5", "1.500", "15e-1", "0.15E+1", "\"1.5\""] {
        assert_eq!(read(json, MONEY), Some(Value::Decimal(150)), "{json}");
    }
    for json in ["1.505", "1.999", "0.001", "0.005", "1000", "1e-400", "true"] {
        assert_eq!(read(json, MONEY), None, "{json}");
    }
    assert_eq!(read("100.0", SqlType::TinyInt), Some(100.into()));
    assert_eq!([read("1.5", SqlType::Int), read("128", SqlType::TinyInt)], [None, None]);
}

#[test]
fn an_instant_has_its_offset_or_the_sessions() {
    for time in ["1970-01-02 00:00:00Z", "1970-01-02T01:00:00+01:00", "1970-01-02 08:00"] {
        let day = Value::Decimal(86_400_000_000_000);
        assert_eq!(read(&format!("\"{time}\""), SqlType::TimestampLtz(3)), Some(day), "{time}");
    }
    assert_eq!(read("\"1970-01-02 00:00:00Z\"", SqlType::Timestamp(3)), None);
}

fn typed<T: Into<Value> + std::fmt::Debug + 'static>(
    sql_type: SqlType,
    values: impl Strategy<Value = T> + 'static,
) -> (SqlType, BoxedStrategy<Value>) {
    (sql_type, prop::option::weighted(0.9, values).prop_map(Value::from).boxed())
}

fn scalars() -> Vec<(SqlType, BoxedStrategy<Value>)> {
    let nanos = || -70_000_000_000_000_000_000_i128..300_000_000_000_000_000_000;
    let widest = 10_i128.pow(38) - 1;
    vec![
        typed(SqlType::Boolean, any::<bool>()),
        typed(SqlType::BigInt, any::<i64>()),
        typed(SqlType::IntervalMonths, any::<i32>()),
        typed(SqlType::Float, prop::num::f32::ANY.prop_map(f64::from)),
        typed(SqlType::Double, prop::num::f64::ANY),
        typed(SqlType::Decimal { precision: 38, scale: 10 }, -widest..=widest),
        typed(SqlType::STRING, "(?s).{0,4}"),
        typed(SqlType::BYTES, vec(any::<u8>(), 0..5).prop_map(Value::Bytes)),
        typed(SqlType::Date, -800_000..4_000_000),
        typed(SqlType::Time(3), 0..86_400_000),
        typed(SqlType::Timestamp(9), nanos()),
        typed(SqlType::TimestampLtz(9), nanos()),
    ]
}

/// A column of each scalar type, and an array of it and a map by it.
fn columns() -> (Vec<Field>, Vec<BoxedStrategy<Value>>) {
    let with_collections = |(sql_type, values): (SqlType, BoxedStrategy<Value>)| {
        let inner = || Box::new(sql_type.clone());
        let maps = btree_map(values.clone(), values.clone(), 0..3).prop_map(|map| {
            Value::List(map.into_iter().map(|(key, it)| Value::Row(vec![key, it])).collect())
        });
        [
            typed(SqlType::Array(inner()), vec(values.clone(), 0..3).prop_map(Value::List)),
            typed(SqlType::Map(inner(), inner()), maps),
            (sql_type, values),
        ]
    };
    let columns = scalars().into_iter().flat_map(with_collections).enumerate();
    columns.map(|(at, (sql_type, it))| (Field::new(format!("\"{at}"), sql_type), it)).unzip()
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn what_is_written_is_one_line_of_json_that_reads_back_the_same(row in columns().1) {
        let fields = [Field::new("all", SqlType::Row(columns().0))];
        let (row, mut json) = (vec![Value::Row(row)], Vec::new());
        write_row(&mut json, &row, &fields);
        let json = String::from_utf8(json).unwrap();
        prop_assert!(serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok());
        prop_assert!(!json.contains(['\n', '\r']));
        prop_assert_eq!(Reading::new(SessionZone::UTC).row(&json, &fields).unwrap(), row);
    }

    #[test]
    fn any_text_is_a_value_or_a_usage_error(json in r#"[\[\]{}",:0-9.eE+ é\\-]{0,12}"#) {
        for field in columns().0 {
            let read = Reading::new(SessionZone::UTC).field(&json, &field);
            prop_assert!(read.err().is_none_or(|failure| failure.exit_status() == 2));
        }
    }
}
