//! The types that a changelog's events declare for their columns. `None` leaves it to the values.

use mqflow_formats::JsonTree;
use mqflow_formats::outline::{Outline, decimal_type};
use mqflow_types::SqlType;
use mqflow_types::decimal::MAX_PRECISION;

/// From a field of Kafka Connect's schema, as Debezium writes it.
pub fn of_connect(schema: &JsonTree, outline: &mut Outline) -> Option<SqlType> {
    let name = schema.text_of("name").unwrap_or_default();
    let packages = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."];
    let logical = packages.iter().find_map(|package| name.strip_prefix(package));
    let parameter = |name| schema.get("parameters")?.text_of(name)?.parse::<u64>().ok();
    let inside = |outline: &mut Outline, name| {
        outline.inside(|outline| of_connect(schema.get(name)?, outline)).map(Box::new)
    };
    Some(match (logical.unwrap_or_default(), schema.text_of("type")?) {
        ("Decimal", _) => {
            let precision = parameter("connect.decimal.precision").unwrap_or(MAX_PRECISION.into());
            let decimal = parameter("scale").and_then(|scale| decimal_type(precision, scale));
            decimal.unwrap_or_else(|| as_double(outline))
        }
        ("VariableScaleDecimal", _) => as_double(outline),
        ("Date" | "IsoDate", _) => SqlType::Date,
        ("Time", _) => SqlType::Time(3),
        ("MicroTime" | "NanoTime" | "ZonedTime" | "IsoTime", _) => {
            outline.remark("cut to milliseconds");
            SqlType::Time(3)
        }
        ("Timestamp", _) => SqlType::Timestamp(3),
        ("MicroTimestamp", _) => SqlType::Timestamp(6),
        ("NanoTimestamp" | "IsoTimestamp", _) => SqlType::Timestamp(9),
        ("ZonedTimestamp", _) => SqlType::TimestampLtz(6),
        (_, "boolean") => SqlType::Boolean,
        (_, "int8") => SqlType::TinyInt,
        (_, "int16") => SqlType::SmallInt,
        (_, "int32") => SqlType::Int,
        (_, "int64") => SqlType::BigInt,
        (_, "float" | "float32") => SqlType::Float,
        (_, "double" | "float64") => SqlType::Double,
        (_, "string") => SqlType::STRING,
        (_, "bytes") => SqlType::BYTES,
        (_, "array") => SqlType::Array(inside(outline, "items")?),
        // A map with other keys comes as an array of pairs.
        (_, "map") if schema.get("keys")?.text_of("type") == Some("string") => {
            SqlType::Map(SqlType::STRING.into(), inside(outline, "values")?)
        }
        (_, "struct") => {
            let fields = schema.get("fields")?.items().iter();
            let fields = fields.filter_map(|field| Some((field.text_of("field")?, field)));
            outline.row(fields, |outline, it| of_connect(it, outline).or(Some(SqlType::STRING)))?
        }
        _ => return None,
    })
}

fn as_double(outline: &mut Outline) -> SqlType {
    outline.remark("a decimal whose size no DECIMAL has, so digits may be lost");
    SqlType::Double
}

/// From Canal's `mysqlType`, such as `decimal(10,2) unsigned`.
pub fn of_mysql(declared: &JsonTree, outline: &mut Outline) -> Option<SqlType> {
    let declared = declared.text()?.to_lowercase();
    let mut words = declared.split(['(', ',', ')', ' ']).filter(|word| !word.is_empty());
    let name = words.next()?;
    let [size, scale] = [(); 2].map(|()| words.next().and_then(|word| word.parse::<u64>().ok()));
    let is_unsigned = declared.contains("unsigned");
    let digits = size.map(|size| size.min(6) as u8);
    Some(match name {
        "bool" | "boolean" => SqlType::Boolean,
        "bit" if size == Some(1) => SqlType::Boolean,
        "bigint" | "bit" if is_unsigned || size == Some(64) => decimal_type(20, 0)?,
        "int" | "integer" if is_unsigned => SqlType::BigInt,
        "tinyint" | "smallint" | "mediumint" | "int" | "integer" | "year" => SqlType::Int,
        "bigint" | "bit" => SqlType::BigInt,
        "float" => SqlType::Float,
        "double" | "real" => SqlType::Double,
        "decimal" | "numeric" => {
            decimal_type(size?, scale.unwrap_or(0)).unwrap_or_else(|| as_double(outline))
        }
        "date" => SqlType::Date,
        "time" => SqlType::Time(digits.unwrap_or(0).min(3)),
        "datetime" | "timestamp" => SqlType::Timestamp(digits.unwrap_or(0).max(3)),
        _ if name.ends_with("binary") || name.ends_with("blob") => SqlType::BYTES,
        _ if name.ends_with("char") || name.ends_with("text") || name == "json" => SqlType::STRING,
        _ => return None,
    })
}
