//! What a connector keeps in a checkpoint.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A value that the host stores and hands back. Later versions of the connector must still read it,
/// so give new fields a `#[serde(default)]`. Never put a secret in it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct State(serde_json::Value);

impl State {
    /// Stores `value`.
    pub fn new(value: &impl Serialize) -> Result<Self> {
        let stored = serde_json::to_value(value);
        stored.map(Self).map_err(|cause| Error::fatal(format_args!("cannot save state: {cause}")))
    }

    /// Reads the value back.
    pub fn get<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.0).map_err(|cause| {
            Error::foreign_state(format_args!(
                "this connector cannot read the saved state: {cause}"
            ))
        })
    }

    /// Whether nothing is stored.
    pub fn is_empty(&self) -> bool {
        self.0.is_null()
    }
}
