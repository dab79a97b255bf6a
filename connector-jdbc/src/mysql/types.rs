//! The types of a real table's columns, and which declared types fit them.

use mqflow_connector_api::{DataType, Error, Result, TableColumn};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Integer {
        bytes: u8,
        is_unsigned: bool,
    },
    /// `TINYINT(1)`, which is also spelt `BOOLEAN`.
    Flag,
    Bit {
        is_single: bool,
    },
    Year,
    Decimal,
    /// `FLOAT(M, D)` has `decimals`.
    Float {
        decimals: Option<usize>,
    },
    Double,
    Text,
    /// `ENUM` and `SET`, which compare as text and sort as numbers.
    Choice,
    Binary,
    Date,
    Time,
    DateTime,
    Timestamp,
    /// `JSON`, `UUID` and whatever else the server takes and gives as text.
    Other,
}

impl Kind {
    /// `spelling` is as `SHOW COLUMNS` has it, such as `int(10) unsigned`.
    pub fn of(spelling: &str) -> Self {
        let spelling = spelling.to_lowercase();
        let mut words = spelling.split(['(', ',', ')', ' ']);
        let (name, size, decimals) = (words.next(), words.next(), words.next());
        let is_unsigned = spelling.contains(" unsigned");
        let integer = |bytes| Self::Integer { bytes, is_unsigned };
        match name.unwrap_or_default() {
            "tinyint" if size == Some("1") && !is_unsigned => Self::Flag,
            "tinyint" => integer(1),
            "smallint" => integer(2),
            "mediumint" => integer(3),
            "int" => integer(4),
            "bigint" => integer(8),
            "bit" => Self::Bit { is_single: size == Some("1") },
            "year" => Self::Year,
            "decimal" => Self::Decimal,
            "float" => Self::Float { decimals: decimals.and_then(|it| it.parse().ok()) },
            "double" => Self::Double,
            "enum" | "set" => Self::Choice,
            "date" => Self::Date,
            "time" => Self::Time,
            "datetime" => Self::DateTime,
            "timestamp" => Self::Timestamp,
            name if name.ends_with("char") || name.ends_with("text") => Self::Text,
            name if BINARY_ENDINGS.iter().any(|end| name.ends_with(end)) => Self::Binary,
            _ => Self::Other,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Integer { .. } | Self::Flag)
    }

    /// Whether a signed integer of `size` bytes holds all of its values.
    fn fits_in(self, size: u8) -> bool {
        match self {
            Self::Integer { bytes, is_unsigned } => bytes + u8::from(is_unsigned) <= size,
            _ => matches!(self, Self::Flag | Self::Year),
        }
    }

    /// Whether the column can be read as `declared`.
    pub fn gives(self, declared: &DataType) -> bool {
        match declared {
            DataType::String => true,
            DataType::Boolean => self.is_integer() || self == Self::Bit { is_single: true },
            DataType::TinyInt | DataType::SmallInt | DataType::Int => self.fits_in(4),
            DataType::BigInt => self.fits_in(8),
            DataType::Decimal { .. } => self.is_integer() || self == Self::Decimal,
            DataType::Float => matches!(self, Self::Float { .. }),
            DataType::Double => matches!(self, Self::Float { .. } | Self::Double),
            DataType::Bytes => matches!(self, Self::Binary | Self::Bit { .. }),
            DataType::Date => matches!(self, Self::Date | Self::Year),
            DataType::Time(_) => self == Self::Time,
            DataType::Timestamp(_) => matches!(self, Self::DateTime | Self::Timestamp),
            _ => false,
        }
    }

    /// Whether the server can convert values of `declared` for the column.
    pub fn takes(self, declared: &DataType) -> bool {
        let is_date = matches!(self, Self::Date | Self::DateTime | Self::Timestamp);
        match declared {
            _ if matches!(self, Self::Text | Self::Binary) => true,
            DataType::String => true,
            DataType::Bytes => matches!(self, Self::Bit { .. } | Self::Other),
            DataType::Date => is_date || self == Self::Year,
            DataType::Time(_) => self == Self::Time,
            DataType::Timestamp(_) => is_date || self == Self::Time,
            _ => !is_date && self != Self::Time,
        }
    }

    /// The type that Flink declares for it.
    pub fn fitting(self) -> &'static str {
        match self {
            Self::Integer { bytes, is_unsigned } => match (bytes, is_unsigned) {
                (1, false) => "TINYINT",
                (1, true) | (2, false) => "SMALLINT",
                (2 | 3, _) | (4, false) => "INT",
                (4, true) | (_, false) => "BIGINT",
                _ => "DECIMAL(20, 0)",
            },
            Self::Flag | Self::Bit { is_single: true } => "BOOLEAN",
            Self::Bit { .. } | Self::Binary => "BYTES",
            Self::Year | Self::Date => "DATE",
            Self::Decimal => "DECIMAL",
            Self::Float { .. } => "FLOAT",
            Self::Double => "DOUBLE",
            Self::Time => "TIME",
            Self::DateTime | Self::Timestamp => "TIMESTAMP",
            Self::Text | Self::Choice | Self::Other => "STRING",
        }
    }
}

/// Shapes and vectors come as bytes too.
const BINARY_ENDINGS: [&str; 8] =
    ["binary", "blob", "geometry", "point", "linestring", "polygon", "collection", "vector"];

pub fn check_declared(column: &TableColumn) -> Result<()> {
    let help = match column.data_type {
        DataType::Boolean
        | DataType::TinyInt
        | DataType::SmallInt
        | DataType::Int
        | DataType::BigInt
        | DataType::Float
        | DataType::Double
        | DataType::Decimal { .. }
        | DataType::String
        | DataType::Bytes
        | DataType::Date
        | DataType::Time(_)
        | DataType::Timestamp(_) => return Ok(()),
        DataType::TimestampLtz(_) => "declare it as TIMESTAMP, and CAST in the query",
        _ => "declare it as STRING, and keep JSON in it",
    };
    let TableColumn { name, sql_type, .. } = column;
    Err(Error::configuration(format_args!(
        "column `{name}` is {sql_type}, which MySQL does not have"
    ))
    .with_help(help))
}
