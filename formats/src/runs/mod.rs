//! Reads a run of messages that are one plain row each, with no error or warning to give.
//!
//! A format scans some messages into cells, and the cells then go into the columns one column at
//! a time. A message that is at all unusual ends the run, having changed nothing, and is left to
//! [`crate::Decoder::decode`].

mod reading;

use std::ops::Range;

use mqflow_connector_api::Column;

pub use self::reading::{Reading, Window};
use crate::MAX_MESSAGE_BYTES;

/// An integer, the bits of a double, a 128-bit value, or the place of a text in the batch.
pub type Cell = i128;
/// No DECIMAL or timestamp is this low.
pub const NULL: Cell = Cell::MIN;

/// A scan may look this far past its message, so a batch's last messages are in no run.
pub const LOOKAHEAD: usize = 96;
/// So few that their bytes and cells stay in the nearest cache.
const ROWS_AT_ONCE: usize = 64;

#[inline(always)]
pub fn text_cell(start: usize, length: usize) -> Cell {
    (length as Cell) << 64 | start as Cell
}

/// The start and the length.
#[inline(always)]
pub fn text_place(cell: Cell) -> (usize, usize) {
    (cell as u64 as usize, (cell >> 64) as usize)
}

/// The messages of a batch from some index on.
pub struct Messages<'a> {
    pub bytes: &'a [u8],
    start: usize,
    ends: &'a [usize],
}

impl<'a> Messages<'a> {
    pub fn new(values: &'a Column, from: usize) -> Self {
        let (bytes, ends) = values.packed();
        let start = from.checked_sub(1).map_or(0, |previous| ends[previous]);
        Self { bytes, start, ends: &ends[from..] }
    }

    pub fn may_scan_next(&self) -> bool {
        let has_room = |end: &usize| end + LOOKAHEAD <= self.bytes.len();
        self.bytes.len() <= MAX_MESSAGE_BYTES && self.ends.first().is_some_and(has_room)
    }

    /// Fills `cells` with `width` for each of the next few messages that `scan` takes.
    /// Returns how many those are, and their size.
    #[inline(always)]
    pub fn scan(
        &self,
        cells: &mut Vec<Cell>,
        width: usize,
        patience: &mut Patience,
        mut scan: impl FnMut(Range<usize>, &mut [Cell]) -> Option<()>,
    ) -> (usize, usize) {
        if cells.len() < ROWS_AT_ONCE * width {
            cells.resize(ROWS_AT_ONCE * width, NULL);
        }
        let (mut rows, mut start) = (0, self.start);
        for (&end, row) in self.ends.iter().take(ROWS_AT_ONCE).zip(cells.chunks_exact_mut(width)) {
            // Valid UTF-8 that is cut inside a character is not.
            let starts_character = self.bytes.get(start).is_some_and(|byte| *byte as i8 >= -0x40);
            if !starts_character || scan(start..end, row).is_none() {
                break;
            }
            (rows, start) = (rows + 1, end);
        }
        if rows == 0 || simdutf8::basic::from_utf8(&self.bytes[self.start..start]).is_err() {
            patience.lose(rows.max(1));
            return (0, 0);
        }
        patience.credit = Patience::MOST.min(patience.credit + rows);
        (rows, start - self.start)
    }

    pub fn advance(&mut self, rows: usize, bytes: usize) {
        (self.start, self.ends) = (self.start + bytes, &self.ends[rows..]);
    }
}

/// Keeps a table whose messages are seldom plain from paying for the attempts.
pub struct Patience {
    /// Each row of a run adds one, and each wasted scan takes one.
    credit: usize,
    /// The messages until the next attempt.
    rest: usize,
}

impl Default for Patience {
    fn default() -> Self {
        Self { credit: Self::MOST, rest: 0 }
    }
}

impl Patience {
    const MOST: usize = 256;

    #[inline]
    pub fn sits_out_message(&mut self) -> bool {
        let is_resting = self.rest > 0;
        self.rest -= usize::from(is_resting);
        is_resting
    }

    pub fn lose(&mut self, scans: usize) {
        self.credit = self.credit.saturating_sub(scans);
        if self.credit == 0 {
            *self = Self { credit: Self::MOST / 8, rest: Self::MOST * 8 };
        }
    }
}
