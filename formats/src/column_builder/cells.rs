//! Takes the values of a run, a column at a time.

use mqflow_types::lanes::{BLOCK, Block};

use super::{ColumnBuilder, Values};
use crate::runs::{Cell, NULL, text_place};

impl ColumnBuilder {
    /// Pushes cell `index` of each of the `rows`, which have `width` cells. Texts are in `bytes`.
    pub(crate) fn push_cells(
        &mut self,
        (rows, width): (&[Cell], usize),
        index: usize,
        may_be_null: bool,
        bytes: &[u8],
    ) {
        let cells = rows.chunks_exact(width).map(|row| row[index]);
        if !may_be_null {
            return self.extend(cells, bytes);
        }
        for cell in cells {
            if cell == NULL { self.push_null() } else { self.extend([cell].into_iter(), bytes) }
        }
    }

    /// Ends `count` ROWs whose fields were just pushed.
    pub(crate) fn close_rows(&mut self, count: usize) {
        self.len += count;
    }

    #[inline(always)]
    fn extend(&mut self, cells: impl ExactSizeIterator<Item = Cell>, bytes: &[u8]) {
        self.len += cells.len();
        match &mut self.values {
            Values::Integers(values) => values.extend(cells.map(|cell| cell as i64)),
            Values::Floats(values) => values.extend(cells.map(|cell| f64::from_bits(cell as u64))),
            Values::Wide(values) => values.extend(cells),
            Values::Bytes { offsets, data } => offsets.extend(cells.map(|cell| {
                let (start, length) = text_place(cell);
                let (rest, end) = (&bytes[start..], data.len() + length);
                // A copy of a fixed length needs no call.
                match rest.first_chunk().filter(|_: &&Block| length <= BLOCK) {
                    Some(block) => data.extend_from_slice(block),
                    None => data.extend_from_slice(&rest[..length]),
                }
                data.truncate(end);
                end as i32
            })),
            Values::Discarded | Values::List { .. } | Values::Struct(_) => {}
        }
    }
}
