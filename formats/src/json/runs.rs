//! Reads runs of messages by the templates of earlier ones.

use mqflow_connector_api::Column;

use super::row::RowCodec;
use super::template::Template;
use crate::column_builder::BatchBuilder;
use crate::runs::{Cell, Messages, Patience};

const MAX_TEMPLATES: usize = 6;
/// Making a template costs about as much as this many scans.
const COST_OF_TEMPLATE: usize = 8;
/// After the first few, only one in so many of the messages that fit no template is a sample.
const MISSES_PER_SAMPLE: usize = 16;

#[derive(Default)]
pub struct Runs {
    /// The latest to fit comes first.
    templates: Vec<Template>,
    cells: Vec<Cell>,
    patience: Patience,
    misses: usize,
    wants_sample: bool,
}

impl Runs {
    pub fn decode(
        &mut self,
        (values, from): (&Column, usize),
        root: &mut RowCodec,
        batch: &mut BatchBuilder,
    ) -> usize {
        if self.patience.sits_out_message() {
            return 0;
        }
        let (mut messages, mut taken) = (Messages::new(values, from), 0);
        while messages.may_scan_next() {
            let Some((count, size)) = self.scan(&messages) else {
                self.misses += 1;
                self.wants_sample = self.misses < MISSES_PER_SAMPLE
                    || self.misses.is_multiple_of(MISSES_PER_SAMPLE);
                break;
            };
            let template = &mut self.templates[0];
            let cells = &self.cells[..count * template.width()];
            if !batch.append_run(size, |rows| template.push(cells, messages.bytes, root, rows)) {
                break;
            }
            messages.advance(count, size);
            taken += count;
        }
        taken
    }

    /// Moves the template that fits to the front.
    #[inline(never)]
    fn scan(&mut self, messages: &Messages<'_>) -> Option<(usize, usize)> {
        let bytes = messages.bytes;
        for (index, template) in self.templates.iter_mut().enumerate() {
            let width = template.width();
            let scanned = messages.scan(
                &mut self.cells,
                width,
                &mut self.patience,
                #[inline(always)]
                |message, cells| template.scan(bytes, message, cells),
            );
            if scanned.0 > 0 {
                self.templates[..=index].rotate_right(1);
                return Some(scanned);
            }
        }
        None
    }

    /// `root` has just read `message` as one row.
    #[inline]
    pub fn learn(&mut self, message: &[u8], root: &mut RowCodec) {
        if std::mem::take(&mut self.wants_sample)
            && let Ok(sample) = str::from_utf8(message)
        {
            self.patience.lose(COST_OF_TEMPLATE);
            if let Some(template) = Template::of(sample, root)
                && !self.templates.iter_mut().any(|known| known.fits(sample))
            {
                self.templates.truncate(MAX_TEMPLATES - 1);
                self.templates.insert(0, template);
            }
        }
    }
}
