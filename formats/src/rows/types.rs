//! Types as the SDK names them.

use mqflow_connector_api::DataType;
use mqflow_types::{Field, SqlType};

/// Lengths are left out, and a bitmap is its text.
pub fn data_type_of(sql_type: &SqlType) -> DataType {
    let boxed = |part: &SqlType| Box::new(data_type_of(part));
    match sql_type {
        SqlType::Null => DataType::Null,
        SqlType::Boolean => DataType::Boolean,
        SqlType::TinyInt => DataType::TinyInt,
        SqlType::SmallInt => DataType::SmallInt,
        SqlType::Int => DataType::Int,
        SqlType::BigInt => DataType::BigInt,
        SqlType::Float => DataType::Float,
        SqlType::Double => DataType::Double,
        &SqlType::Decimal { precision, scale } => DataType::Decimal { precision, scale },
        SqlType::Char(_) | SqlType::Varchar(_) | SqlType::Bitmap => DataType::String,
        SqlType::Binary(_) | SqlType::Varbinary(_) => DataType::Bytes,
        SqlType::Date => DataType::Date,
        SqlType::Time(digits) => DataType::Time(*digits),
        SqlType::Timestamp(digits) => DataType::Timestamp(*digits),
        SqlType::TimestampLtz(digits) => DataType::TimestampLtz(*digits),
        SqlType::IntervalMonths => DataType::IntervalMonths,
        SqlType::IntervalMillis => DataType::IntervalMillis,
        SqlType::Array(element) => DataType::Array(boxed(element)),
        SqlType::Map(key, value) => DataType::Map(boxed(key), boxed(value)),
        SqlType::Multiset(element) => DataType::Multiset(boxed(element)),
        SqlType::Row(fields) => DataType::Row(
            fields.iter().map(|it| (it.name.clone(), data_type_of(&it.sql_type))).collect(),
        ),
    }
}

/// `None` for what SQL lacks, such as `DECIMAL(50, 60)`.
pub fn sql_type_of(data_type: &DataType) -> Option<SqlType> {
    let boxed = |part: &DataType| sql_type_of(part).map(Box::new);
    let field = |(name, part): &(String, DataType)| Some(Field::new(name, sql_type_of(part)?));
    Some(match data_type {
        DataType::Null => SqlType::Null,
        DataType::Boolean => SqlType::Boolean,
        DataType::TinyInt => SqlType::TinyInt,
        DataType::SmallInt => SqlType::SmallInt,
        DataType::Int => SqlType::Int,
        DataType::BigInt => SqlType::BigInt,
        DataType::Float => SqlType::Float,
        DataType::Double => SqlType::Double,
        &DataType::Decimal { precision: precision @ 1..=38, scale } if scale <= precision => {
            SqlType::Decimal { precision, scale }
        }
        DataType::String => SqlType::STRING,
        DataType::Bytes => SqlType::BYTES,
        DataType::Date => SqlType::Date,
        &DataType::Time(digits @ ..=9) => SqlType::Time(digits),
        &DataType::Timestamp(digits @ ..=9) => SqlType::Timestamp(digits),
        &DataType::TimestampLtz(digits @ ..=9) => SqlType::TimestampLtz(digits),
        DataType::IntervalMonths => SqlType::IntervalMonths,
        DataType::IntervalMillis => SqlType::IntervalMillis,
        DataType::Array(element) => SqlType::Array(boxed(element)?),
        DataType::Map(key, value) => SqlType::Map(boxed(key)?, boxed(value)?),
        DataType::Multiset(element) => SqlType::Multiset(boxed(element)?),
        DataType::Row(fields) => SqlType::Row(fields.iter().map(field).collect::<Option<_>>()?),
        _ => return None,
    })
}
