//! The pairs of a Flink type and a database's type that both engines are given, and their values.
//!
//! Left out is what Flink's connector spoils: the fraction of a `TIME`, year 0, and the ten days
//! that Java's old calendar skips in 1582.

use mqflow_testkit::database::Vendor;

/// A line is Flink's type, PostgreSQL's and MySQL's, and then values. `-` is for no such type.
pub type Columns = &'static str;

/// Values are JSON. Both engines write them, and read them back.
pub const BOTH_WAYS: Columns = r#"
BOOLEAN | boolean | boolean | true | false
BOOLEAN | - | bit(1) | true | false
TINYINT | smallint | tinyint | -128 | 127 | 0
SMALLINT | smallint | smallint | -32768 | 32767 | 0
SMALLINT | - | tinyint unsigned | 0 | 255
INT | integer | int | -2147483648 | 2147483647 | 0
INT | smallint | smallint unsigned | 0 | 32767
INT | - | mediumint | -8388608 | 8388607
BIGINT | bigint | bigint | -9223372036854775808 | 9223372036854775807 | 0
BIGINT | - | int unsigned | 0 | 4294967295
DECIMAL(20, 0) | numeric(20) | bigint unsigned | 0 | 18446744073709551615
FLOAT | real | float | 0.1 | -3.4E38 | 1.5E-30 | 0 | -2.25
FLOAT | real | - | "NaN" | "Infinity" | "-Infinity" | "-0.0" | 3.4028235E38 | 1.4E-45 | 1.2345678
DOUBLE | float8 | double | 0.1 | -1.7976931348623157E308 | 4.9E-324 | 0.30000000000000004 | 0
DOUBLE | float8 | - | "NaN" | "Infinity" | "-Infinity" | "-0.0"
DECIMAL(38, 18) | numeric(38, 18) | decimal(38, 18) | -99999999999999999999.999999999999999999 | 0.000000000000000001 | 0 | 10000.0001
DECIMAL(38, 0) | numeric(38) | decimal(38) | 99999999999999999999999999999999999999 | 100000000 | -1
DECIMAL(10, 3) | numeric | decimal(65, 30) | 1.25 | -0.001 | 0 | 9999999.999
DECIMAL(10, 3) | numeric(5, 1) | decimal(5, 1) | 1.25 | -1.25 | 0.049
STRING | text | text | "" | " a " | "é北京😀" | "'); -- \\' \"q\" `b` ? $1 %_" | "\t\r\n\\N" | "NULL"
STRING | - | longtext | "a\u0000b\u001a"
VARCHAR(3) | varchar(3) | varchar(3) | "😀😀😀" | "a " | ""
CHAR(5) | char(5) | char(5) | "abcde" | "ab" | ""
STRING | - | text CHARSET latin1 | "é" | "ß€"
STRING | - | enum('é', 'b') CHARSET latin1 | "é"
STRING | - | json | "{\"b\":1,  \"a\":[true,\"é\"]}" | "null"
STRING | - | enum('a', 'b') | "b" | "a"
STRING | - | set('a', 'b') | "b,a" | ""
STRING | - | int | "7" | "-0012"
BYTES | bytea | blob | "" | "AP8=" | "J1wiCg0agA=="
BYTES | - | varbinary(4) | "AAAAAA==" | "IA=="
BYTES | - | binary(4) | "AP8=" | ""
DATE | date | date | "0001-01-01" | "1582-10-04" | "1969-12-31" | "2024-02-29" | "9999-12-31"
TIME(0) | time | time | "00:00:00" | "23:59:59" | "12:30:00"
TIMESTAMP(0) | timestamp(0) | datetime | "1000-01-01 00:00:00" | "2038-01-19 03:14:08"
TIMESTAMP(3) | timestamp(3) | datetime(3) | "1969-12-31 23:59:59.999" | "2026-03-29 02:30:00.001"
TIMESTAMP(6) | timestamp | datetime(6) | "0001-01-01 00:00:00" | "9999-12-31 23:59:59.999999" | "1969-12-31 23:59:59.000001" | "2000-01-01 00:00:00"
TIMESTAMP(6) | timestamptz | timestamp(6) NULL | "1970-01-02 00:00:00" | "2037-12-31 23:59:59.999999"
TIMESTAMP(3) | timestamp(0) | timestamp NULL | "2020-12-31 23:59:59.5" | "2020-01-01 00:00:00.499"
"#;

/// Values are JSON. The server converts them, and Flink cannot read the result as the same type.
pub const WRITTEN: Columns = r#"
BOOLEAN | - | int | true | false
TINYINT | integer | tinyint(1) | 5 | -128
INT | bigint | bigint | -2147483648 | 7
INT | numeric(12, 2) | decimal(12, 2) | -2147483648 | 7
INT | varchar(11) | varchar(11) | -2147483648 | 7
INT | float8 | double | 2147483647
INT | - | year | 2020
BIGINT | integer | int | 2147483647 | -1
FLOAT | float8 | double | 0.1 | -2.25
FLOAT | numeric(20, 12) | decimal(20, 12) | 0.1
FLOAT | - | float | 1.2345678 | 16777216 | 1.4E-45 | "-0.0"
DOUBLE | real | float | 0.1 | 16777217
DOUBLE | numeric(30, 20) | decimal(30, 20) | 0.30000000000000004 | -1E-5
DOUBLE | integer | int | 2.4 | 3.5 | -0.6
DECIMAL(10, 3) | integer | int | 2.5 | -2.5
DECIMAL(10, 3) | float8 | double | 0.1
DECIMAL(10, 3) | text | text | 0.1
DATE | timestamp | datetime | "2020-01-02"
TIMESTAMP(3) | date | date | "2020-01-01 13:00:00"
"#;

/// Values are the database's SQL. Flink cannot write them.
pub const READ: Columns = r#"
BOOLEAN | - | boolean | 2 | 0
DECIMAL(5, 1) | numeric(10, 3) | decimal(10, 3) | 1.25 | -1.25 | 0.049
TIMESTAMP(0) | timestamp | datetime(6) | '2020-01-01 00:00:00.987654'
DATE | - | year | 2020
VARCHAR(2) | text | text | 'abcde'
STRING | bigint | bigint | -9223372036854775808
STRING | boolean | boolean | true | false
STRING | numeric(10, 3) | decimal(10, 3) | 1.5
STRING | float8 | double | 1e10 | 0.25
STRING | date | date | '2020-01-02'
STRING | timestamp | datetime(3) | '2020-01-02 03:04:00' | '2020-01-02 03:04:05.12'
STRING | json | - | '{"b":1,  "a":2}'
STRING | jsonb | - | '{"b":1,  "a":2}'
STRING | uuid | - | 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'
ARRAY<BOOLEAN> | boolean[] | - | '{t,NULL,f}' | '{}'
ARRAY<SMALLINT> | smallint[] | - | '{-32768,NULL}'
ARRAY<INT> | integer[] | - | '{1,NULL}' | '[5:6]={7,8}'
ARRAY<BIGINT> | bigint[] | - | '{9223372036854775807,NULL}'
ARRAY<FLOAT> | real[] | - | '{0.1,NULL,NaN}'
ARRAY<DOUBLE> | float8[] | - | '{0.1,NULL,-Infinity}'
ARRAY<DECIMAL(5, 2)> | numeric[] | - | '{0.1,NULL,1.005}'
ARRAY<STRING> | text[] | - | '{a,NULL,"NULL","b, c",""}'
ARRAY<STRING> | varchar(3)[] | - | '{é}'
ARRAY<BYTES> | bytea[] | - | '{a,NULL}'
ARRAY<DATE> | date[] | - | '{2020-01-02,NULL}'
ARRAY<TIME(0)> | time[] | - | '{01:02:03,NULL}'
ARRAY<TIMESTAMP(3)> | timestamp[] | - | '{2020-01-02 01:02:03.5,NULL}'
"#;

/// Values are JSON. The first three rows are written, and the third deleted; all are looked up.
/// The fourth has keys that only the database's own rules make equal to a stored one.
pub const KEYS: Columns = r#"
BOOLEAN | boolean | boolean | true | true | false | false
TINYINT | smallint | tinyint | -128 | 127 | 0 | 1
SMALLINT | smallint | smallint | -32768 | 32767 | 0 | 1
INT | integer | int | -2147483648 | 2147483647 | 0 | 1
BIGINT | bigint | bigint | 9223372036854775807 | 9223372036854775805 | 0 | 9223372036854775806
FLOAT | real | float | 0.5 | -2.25 | 0 | 1
DOUBLE | float8 | double | 0.1 | 0.30000000000000004 | 0 | 0.3
DECIMAL(38, 18) | numeric(38, 18) | decimal(38, 18) | 1.000000000000000001 | -1.5 | 0 | 1
STRING | text | varchar(20) | "Lisbon" | "it's \\ 😀" | "" | "LISBON"
STRING | char(5) | char(5) | "ab" | "abcde" | "x" | "ab "
BYTES | bytea | varbinary(8) | "AP8=" | "YQ==" | "" | "QQ=="
DATE | date | date | "1000-01-01" | "9999-12-31" | "1970-01-01" | "2000-01-01"
TIME(0) | time | time | "00:00:00" | "23:59:59" | "12:00:00" | "00:00:01"
TIMESTAMP(6) | timestamp | datetime(6) | "1969-12-31 23:59:59.000001" | "9999-12-31 23:59:59.999999" | "2000-01-01 00:00:00" | "1969-12-31 23:59:59"
"#;

/// More than any column has values, so the last row is all NULL.
pub const ROWS: usize = 8;

pub struct Column {
    /// It spells both types, for the report of a difference.
    pub name: String,
    pub flink: &'static str,
    pub native: &'static str,
    values: Vec<String>,
}

impl Column {
    pub fn all(lists: &[Columns], vendor: Vendor) -> Vec<Self> {
        let parse = |line: &'static str| {
            let cells = Vec::from_iter(line.split(" | "));
            let (flink, native) = (cells[0], cells[if vendor == Vendor::Postgres { 1 } else { 2 }]);
            // MySQL's driver takes MariaDB for MySQL 5.5, and sends it no fractions of a second.
            let loses_fractions = vendor == Vendor::MariaDb && flink.starts_with("TIMESTAMP");
            let values = cells[3..].iter().map(|value| match value.split_once('.') {
                Some((whole, _)) if loses_fractions && whole.starts_with('"') => {
                    format!("{whole}\"")
                }
                _ => (*value).to_owned(),
            });
            Self { name: String::new(), flink, native, values: values.collect() }
        };
        let mut columns = Vec::from_iter(lists.iter().flat_map(|it| it.trim().lines()).map(parse));
        columns.retain(|it| it.native != "-");
        for (index, column) in columns.iter_mut().enumerate() {
            assert!(column.values.len() < ROWS);
            let name = format!("{} in {} {index}", column.flink, column.native).to_lowercase();
            let words = name.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
            column.name = Vec::from_iter(words).join("_");
        }
        columns
    }

    pub fn is_binary(&self) -> bool {
        ["bit", "binary", "varbinary", "blob"].iter().any(|it| self.native.starts_with(it))
    }

    pub fn value(&self, row: usize) -> &str {
        self.values.get(row).map_or("null", String::as_str)
    }
}

/// What `text` makes of each column, joined by commas.
pub fn list(columns: &[Column], text: impl Fn(&Column) -> String) -> String {
    Vec::from_iter(columns.iter().map(text)).join(", ")
}
