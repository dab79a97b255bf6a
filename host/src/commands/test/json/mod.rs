//! Rows as the JSON of a test's files. The `json` format would not do: it rounds, coerces and
//! passes over unknown fields, so a wrong file could pass, and it cannot write every type.

mod read;
#[cfg(test)]
mod tests;
mod write;

pub use self::read::{Reading, members};
pub use self::write::row as write_row;
