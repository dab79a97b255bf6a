//! Makes a column of text, with quicker checks than Arrow's own.

#![allow(unsafe_code)]

use arrow::array::StringArray;
use arrow::buffer::{NullBuffer, OffsetBuffer};

pub fn string_array(offsets: Vec<i32>, data: Vec<u8>, nulls: Option<NullBuffer>) -> StringArray {
    let neighbours = offsets.iter().zip(offsets.iter().skip(1));
    let is_ordered = offsets.first() == Some(&0)
        && offsets.last().is_some_and(|end| usize::try_from(*end) == Ok(data.len()))
        && neighbours.fold(true, |all, (a, b)| all & (a <= b))
        && nulls.as_ref().is_none_or(|nulls| nulls.len() + 1 == offsets.len());
    let is_cut_well = |text: &str| offsets.iter().all(|at| text.is_char_boundary(*at as usize));
    if is_ordered && (data.is_ascii() || simdutf8::basic::from_utf8(&data).is_ok_and(is_cut_well)) {
        // SAFETY: the offsets rise from 0 to the end of the data, which they cut into valid UTF-8,
        // and there is a bit of `nulls` for each value. That is all that `new` checks.
        return unsafe {
            let offsets = OffsetBuffer::new_unchecked(offsets.into());
            StringArray::new_unchecked(offsets, data.into(), nulls)
        };
    }
    StringArray::new(OffsetBuffer::new(offsets.into()), data.into(), nulls)
}
