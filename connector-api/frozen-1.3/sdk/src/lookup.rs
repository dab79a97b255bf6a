//! Finding a table's rows by key, for a lookup join.

use serde::{Deserialize, Serialize};

use crate::{Batch, Result};

/// How a table is looked up.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LookupPlan {
    /// The most keys for one call.
    pub max_keys: Option<usize>,
    /// Shown by `check` and `run`.
    pub warnings: Vec<String>,
}

/// Finds rows. Calls never overlap. The host caches, retries, and owns the `lookup.*` options for that.
pub trait Lookup: Send {
    /// Each row of `keys` has the values of the key's columns, in their order and of their types.
    /// None is NULL, and no key comes twice. Adds all rows that match to the empty `found`, with
    /// [`Batch::push_found`], in any order and whether or not it is full.
    ///
    /// After a [retryable](crate::Error::retryable) error it is called again with the same keys.
    fn lookup(&mut self, keys: &Batch, found: &mut Batch) -> Result<()>;
}
