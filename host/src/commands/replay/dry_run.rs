//! `--dry-run`: takes the letters in place of the sinks, to count them and to list those to send.

use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;
use mqflow_connector_api::Batch;
use mqflow_runtime::failure::Outcome;
use mqflow_runtime::tables::JobPlan;
use mqflow_runtime::{Outlet, Viewer};
use mqflow_types::Rows;
use parking_lot::Mutex;

use super::query::LISTED;
use crate::results::Grid;

/// So many letters are aligned together.
const PAGE: usize = 1000;
const CELL_CHARACTERS: usize = 60;

pub struct Listing {
    /// By sink.
    counts: Vec<AtomicUsize>,
    listed: Option<usize>,
    grid: Mutex<Grid>,
}

impl Listing {
    pub fn new(plan: &JobPlan) -> Self {
        let sinks = &plan.stages[0].sinks;
        let listed = sinks.iter().position(|sink| sink.endpoint.table.name == LISTED);
        let fields = listed.iter().flat_map(|index| &sinks[*index].endpoint.fields);
        let grid = Grid::new("letters to send", fields.map(|field| field.name.as_str()));
        let counts = sinks.iter().map(|_| AtomicUsize::new(0)).collect();
        Self { counts, listed, grid: Mutex::new(grid) }
    }

    pub fn count(&self, sink: usize) -> usize {
        self.counts[sink].load(Ordering::Relaxed)
    }

    /// Prints the letters that have gathered.
    pub fn show(&self) -> Outcome<()> {
        crate::commands::print(&self.grid.lock().take_text(false))
    }
}

impl Viewer for Listing {
    fn outlet(&self, _stage: usize, sink: usize) -> Box<dyn Outlet + '_> {
        Box::new(Tally { listing: self, sink, held: Vec::new() })
    }
}

struct Tally<'a> {
    listing: &'a Listing,
    sink: usize,
    /// Each letter's cells, if it is listed.
    held: Vec<Vec<String>>,
}

impl Outlet for Tally<'_> {
    fn hold(&mut self, rows: &Rows, _: &Batch) -> Result<(), String> {
        let shown = if self.listing.listed == Some(self.sink) { &rows.columns[..] } else { &[] };
        let cells = |row| shown.iter().map(|column| shortened(&text(column, row))).collect();
        self.held.extend((0..rows.messages.len()).map(cells));
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        self.held.iter().flatten().map(String::len).sum()
    }

    fn clear(&mut self) {
        self.held.clear();
    }

    fn write(&mut self) -> Outcome<()> {
        for cells in self.held.drain(..) {
            let count = self.listing.counts[self.sink].fetch_add(1, Ordering::Relaxed) + 1;
            if !cells.is_empty() {
                self.listing.grid.lock().push(cells.iter().map(String::as_str));
                if count.is_multiple_of(PAGE) {
                    self.listing.show()?;
                }
            }
        }
        Ok(())
    }
}

fn text(column: &dyn Array, row: usize) -> String {
    match column.data_type() {
        _ if column.is_null(row) => "<NULL>".into(),
        DataType::Utf8 => column.as_string::<i32>().value(row).into(),
        DataType::Binary => {
            let chunks = column.as_binary::<i32>().value(row).utf8_chunks();
            chunks.map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii())).collect()
        }
        _ => {
            let headers = column.as_list::<i32>().value(row);
            let [names, values] = [0, 1].map(|part| headers.as_struct().column(part));
            let header = |at| format!("{}={}", text(names, at), text(values, at));
            Vec::from_iter((0..headers.len()).map(header)).join(", ")
        }
    }
}

/// Secrets go first, as one that is cut would no longer be known.
fn shortened(text: &str) -> String {
    let text = mqflow_runtime::shown::line(text);
    match text.char_indices().nth(CELL_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
