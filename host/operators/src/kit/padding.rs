//! Picks values, with NULL for the rows that have none.

use arrow::array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::error::ArrowError;

pub fn take_or_null(values: &ArrayRef, picks: &UInt32Array) -> Result<ArrayRef, ArrowError> {
    match values.is_empty() {
        true => Ok(new_null_array(values.data_type(), picks.len())),
        false => take(values, picks, None),
    }
}
