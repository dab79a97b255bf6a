//! Flink's SQL types, their Arrow layout and their text forms: what formats, planner and host
//! must agree on.

pub mod bitmap;
pub mod calendar;
mod cell;
mod cells;
mod charset;
mod column_builder;
pub mod decimal;
pub mod json_string;
mod keys;
pub mod lanes;
mod packed;
mod row_kind;
mod rows;
mod rows_builder;
mod session_zone;
mod sql_type;
pub mod text;
mod value;

pub use cell::{Cell, Unpacking};
pub use cells::Cells;
pub use charset::Charset;
pub use keys::Keys;
pub use packed::Packed;
pub use row_kind::RowKind;
pub use rows::{Rows, copy_rows};
pub use rows_builder::{RowPart, RowsBuilder};
pub use session_zone::SessionZone;
pub use sql_type::{Field, MAX_LENGTH, NANOS_PER_SECOND, SqlType, TIMESTAMP_LAYOUT};
pub use value::{Row, Value, text_order};
