//! What a function declares, and what it is told as it opens.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::DataType;

/// How SQL calls a function.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum FunctionKind {
    /// In an expression.
    Scalar,
    /// In `LATERAL TABLE`.
    Table,
    /// With `GROUP BY` or `OVER`.
    Aggregate,
}

impl fmt::Display for FunctionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What the methods of [`crate::Function`] have declared.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionSpec {
    /// The names that `CREATE FUNCTION` may give. Saved state goes by the first.
    pub classes: Vec<String>,
    /// One line about it.
    pub summary: String,
    /// How SQL calls it.
    pub kind: FunctionKind,
    /// Its overloads.
    pub signatures: Vec<Signature>,
    /// Whether it works out each call's signature in place of those.
    pub binds: bool,
    /// Whether the same arguments give the same result.
    pub is_deterministic: bool,
    /// [`crate::AggregateFunction::RETRACTS`].
    pub retracts: bool,
    /// [`crate::AggregateFunction::MERGES`].
    pub merges: bool,
}

impl FunctionSpec {
    pub(super) fn new(class: &str, kind: FunctionKind) -> Self {
        Self {
            classes: vec![class.into()],
            summary: String::new(),
            kind,
            signatures: Vec::new(),
            binds: false,
            is_deterministic: true,
            retracts: false,
            merges: false,
        }
    }
}

/// The types that a function takes and gives.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signature {
    /// In order.
    pub arguments: Vec<DataType>,
    /// Whether the last argument comes any number of times.
    pub is_variadic: bool,
    /// For a table function, that of each of its rows.
    pub result: DataType,
}

impl Signature {
    /// Of exactly these arguments.
    pub fn new(arguments: impl Into<Vec<DataType>>, result: DataType) -> Self {
        Self { arguments: arguments.into(), is_variadic: false, result }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arguments = Vec::from_iter(self.arguments.iter().map(DataType::to_string)).join(", ");
        let more = if self.is_variadic { "..." } else { "" };
        write!(f, "({arguments}{more}) -> {}", self.result)
    }
}

impl DataType {
    /// A `ROW` of these fields, such as the columns of a table function.
    pub fn row<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Row(fields.into_iter().map(|(name, data_type)| (name.into(), data_type)).collect())
    }
}

/// What a function may set itself up from.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionContext {
    /// The one that its calls have, with a type for each of their arguments.
    pub signature: Signature,
    parameters: BTreeMap<String, String>,
}

impl FunctionContext {
    /// For a host, or a test.
    pub fn new(signature: Signature, parameters: BTreeMap<String, String>) -> Self {
        Self { signature, parameters }
    }

    /// An entry of the setting `pipeline.global-job-parameters`. It may be a secret.
    pub fn parameter(&self, key: &str) -> Option<&str> {
        self.parameters.get(key).map(String::as_str)
    }
}
