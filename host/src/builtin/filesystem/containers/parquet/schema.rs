//! The Parquet schema that Flink derives from a table.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field as ArrowField, Fields};
use mqflow_connector_api::{Error, Result};
use mqflow_types::{Field, SqlType};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::{cannot_encode, int96};

/// Also gives the Arrow fields that have the same levels.
pub fn derive(
    fields: &[Field],
    int64_unit: Option<TimeUnit>,
) -> Result<(SchemaDescriptor, Fields)> {
    let (types, layout) = Deriver { int64_unit }.fields("", fields)?;
    let root = Type::group_type_builder("flink_schema").with_fields(types).build();
    Ok((SchemaDescriptor::new(root.map_err(cannot_encode)?.into()), layout))
}

struct Deriver {
    int64_unit: Option<TimeUnit>,
}

impl Deriver {
    fn fields(&self, prefix: &str, fields: &[Field]) -> Result<(Vec<TypePtr>, Fields)> {
        let each = fields.iter().map(|it| self.field(&format!("{prefix}{}", it.name), it));
        let (types, layout): (Vec<_>, Vec<_>) = each.collect::<Result<_>>()?;
        Ok((types, layout.into()))
    }

    fn field(&self, path: &str, field: &Field) -> Result<(TypePtr, ArrowField)> {
        let Field { name, sql_type, nullable, required_parts } = field;
        let repetition = if *nullable { Repetition::OPTIONAL } else { Repetition::REQUIRED };
        let part = |name: &str, sql_type: &SqlType| Field {
            nullable: required_parts & 1 == 0,
            required_parts: required_parts >> 1,
            ..Field::new(name, sql_type.clone())
        };
        let required = |name, sql_type: &SqlType| Field {
            nullable: false,
            ..Field::new(name, sql_type.clone())
        };
        let group = |logical, fields| {
            let group = Type::group_type_builder(name).with_repetition(repetition);
            group.with_logical_type(logical).with_fields(fields).build()
        };
        let collection = |logical, name, fields| {
            let repeated = Type::group_type_builder(name).with_repetition(Repetition::REPEATED);
            group(Some(logical), vec![repeated.with_fields(fields).build()?.into()])
        };
        let map = |entry: [Field; 2]| -> Result<_> {
            let (types, layout) = self.fields(&format!("{path}."), &entry)?;
            let layout = DataType::new_list(DataType::Struct(layout), false);
            Ok((collection(LogicalType::Map, "key_value", types), layout))
        };
        let (parquet_type, layout) = match sql_type {
            SqlType::Array(element) => {
                let (element, layout) =
                    self.field(&format!("{path}[]"), &part("element", element))?;
                (
                    collection(LogicalType::List, "list", vec![element]),
                    DataType::List(layout.into()),
                )
            }
            SqlType::Map(key, value) => map([required("key", key), part("value", value)])?,
            SqlType::Multiset(key) => {
                map([required("key", key), required("value", &SqlType::Int)])?
            }
            SqlType::Row(fields) if !fields.is_empty() => {
                let (types, layout) = self.fields(&format!("{path}."), fields)?;
                (group(None, types), DataType::Struct(layout))
            }
            _ => self.plain(name, repetition, sql_type).ok_or_else(|| {
                let cause = format!("column '{path}' is {sql_type}, but Parquet has no such type");
                Error::configuration(cause).with_help("declare another type")
            })?,
        };
        Ok((
            Arc::new(parquet_type.map_err(cannot_encode)?),
            ArrowField::new(name, layout, *nullable),
        ))
    }

    fn plain(
        &self,
        name: &str,
        repetition: Repetition,
        sql_type: &SqlType,
    ) -> Option<(parquet::errors::Result<Type>, DataType)> {
        let of =
            |physical| Type::primitive_type_builder(name, physical).with_repetition(repetition);
        let marked = |physical, logical| of(physical).with_logical_type(Some(logical));
        let mut layout = sql_type.to_arrow();
        let builder = match sql_type {
            SqlType::Boolean => of(Physical::BOOLEAN),
            SqlType::TinyInt => marked(Physical::INT32, LogicalType::integer(8, true)),
            SqlType::SmallInt => marked(Physical::INT32, LogicalType::integer(16, true)),
            SqlType::Int => of(Physical::INT32),
            SqlType::BigInt => of(Physical::INT64),
            SqlType::Float => of(Physical::FLOAT),
            SqlType::Double => of(Physical::DOUBLE),
            &SqlType::Decimal { precision, scale } => {
                let bits = (10u128.pow(precision.into()) - 1).ilog2() + 2;
                let (precision, scale) = (precision.into(), scale.into());
                marked(Physical::FIXED_LEN_BYTE_ARRAY, LogicalType::decimal(scale, precision))
                    .with_precision(precision)
                    .with_scale(scale)
                    .with_length(bits.div_ceil(8) as i32)
            }
            _ if sql_type.is_text() => marked(Physical::BYTE_ARRAY, LogicalType::String),
            _ if sql_type.is_binary() => of(Physical::BYTE_ARRAY),
            SqlType::Date => marked(Physical::INT32, LogicalType::Date),
            SqlType::Time(_) => marked(Physical::INT32, LogicalType::time(true, TimeUnit::MILLIS)),
            SqlType::Timestamp(_) | SqlType::TimestampLtz(_) => match self.int64_unit {
                Some(unit) => {
                    layout = DataType::Int64;
                    marked(Physical::INT64, LogicalType::timestamp(false, unit))
                }
                None => {
                    layout = DataType::FixedSizeBinary(int96::LENGTH as i32);
                    of(Physical::INT96)
                }
            },
            _ => return None,
        };
        Some((builder.build(), layout))
    }
}
