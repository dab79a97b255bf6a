//! Types as the SDK names them.

use mqflow_connector_api::{DataType, Error, Result, TableColumn};
use mqflow_types::{Field, SqlType};

pub fn column_of(field: &Field) -> TableColumn {
    let mut column = TableColumn::new(&field.name, &field.sql_type.to_string());
    column.data_type = data_type_of(&field.sql_type);
    column.is_nullable = field.nullable;
    list_required(&field.sql_type, field.required_parts, &mut column.required_parts);
    column
}

/// The reverse of [`column_of`], but for what [`data_type_of`] leaves out.
pub fn field_of(column: &TableColumn) -> Result<Field> {
    let unknown = || Error::fatal(format_args!("column '{}' has an unknown type", column.name));
    let mut sql_type = sql_type_of(&column.data_type).ok_or_else(unknown)?;
    let required_parts = mark_required(&mut sql_type, &mut column.required_parts.iter());
    Ok(Field { name: column.name.clone(), sql_type, nullable: column.is_nullable, required_parts })
}

fn list_required(sql_type: &SqlType, bits: u64, flags: &mut Vec<bool>) {
    match sql_type {
        SqlType::Array(part) | SqlType::Map(_, part) => {
            flags.push(bits & 1 == 1);
            list_required(part, bits >> 1, flags);
        }
        SqlType::Row(fields) => fields.iter().for_each(|field| {
            flags.push(!field.nullable);
            list_required(&field.sql_type, field.required_parts, flags);
        }),
        _ => {}
    }
}

/// Gives the [`Field::required_parts`] of a field of this type.
fn mark_required(sql_type: &mut SqlType, flags: &mut std::slice::Iter<'_, bool>) -> u64 {
    match sql_type {
        SqlType::Array(part) | SqlType::Map(_, part) => {
            u64::from(flags.next() == Some(&true)) | mark_required(part, flags) << 1
        }
        SqlType::Row(fields) => {
            for field in fields {
                field.nullable = flags.next() != Some(&true);
                field.required_parts = mark_required(&mut field.sql_type, flags);
            }
            0
        }
        _ => 0,
    }
}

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
