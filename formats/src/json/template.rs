//! A message without its values. Most producers spell every message alike.

use std::ops::Range;

use mqflow_types::lanes::{self, BLOCK, Block};

use super::row::RowCodec;
use super::scanner::Scanner;
use crate::column_builder::ColumnBuilder;
use crate::runs::{Cell, LOOKAHEAD, NULL, Reading, Window, text_cell};

const MAX_SAMPLE_BYTES: usize = 32 << 10;
const MAX_STEPS: usize = 512;

pub struct Template {
    /// Each fills one cell.
    steps: Vec<Step>,
    root: Object,
}

/// Fixed text, such as `},"id":`, and the value after it.
struct Step {
    text: Block,
    length: usize,
    /// A bit for each byte of the text.
    mask: u32,
    reading: Reading,
    /// Since the cells were last pushed.
    has_met_null: bool,
}

/// Where the cells of an object go. The column of a field that is not listed stays behind.
#[derive(Default)]
struct Object {
    /// Fields and their steps.
    values: Vec<(usize, usize)>,
    rows: Vec<(usize, Object)>,
    is_incomplete: bool,
}

impl Template {
    /// `root` must have read `sample` as one row. So what depends on the names alone is known to
    /// hold: the limits, the fields that must be there, and the attendance.
    pub fn of(sample: &str, root: &mut RowCodec) -> Option<Self> {
        let scanner = Scanner::new(sample);
        let mut maker = Maker { sample, scanner, steps: Vec::new(), done: 0 };
        (sample.len() <= MAX_SAMPLE_BYTES && maker.scanner.peek()? == b'{').then_some(())?;
        let root = maker.object(Some(root))?;
        maker.scanner.peek_document().is_none().then_some(())?;
        maker.step(Reading::Nothing)?;
        let mut template = Self { steps: maker.steps, root };
        template.fits(sample).then_some(template)
    }

    pub fn fits(&mut self, sample: &str) -> bool {
        let padded = [sample.as_bytes(), &[0; LOOKAHEAD]].concat();
        self.scan(&padded, 0..sample.len(), &mut vec![NULL; self.width()]).is_some()
    }

    pub fn width(&self) -> usize {
        self.steps.len()
    }

    /// It may run on into the next messages, but then does not stop at the end of its own.
    #[inline(always)]
    pub fn scan(&mut self, bytes: &[u8], message: Range<usize>, cells: &mut [Cell]) -> Option<()> {
        let mut at = message.start;
        for (step, cell) in self.steps.iter_mut().zip(cells) {
            let ahead: &[u8; LOOKAHEAD] = bytes.get(at..)?.first_chunk()?;
            if !lanes::same_bytes(ahead.first_chunk()?, &step.text) & step.mask != 0 {
                return None;
            }
            let value = &ahead[step.length.min(BLOCK)..];
            at += step.length;
            let (read, length) = match read_value(&step.reading, value, bytes, at) {
                Some(read) => read,
                None if value.starts_with(b"null") => {
                    step.has_met_null = true;
                    (NULL, "null".len())
                }
                None => return None,
            };
            *cell = read;
            at += length;
        }
        (at == message.end).then_some(())
    }

    pub fn push(
        &mut self,
        cells: &[Cell],
        bytes: &[u8],
        codec: &mut RowCodec,
        rows: &mut ColumnBuilder,
    ) {
        self.root.push(&mut self.steps, cells, bytes, codec, rows);
    }
}

/// `value` is the start of what `bytes` has from `at` on.
#[inline(always)]
fn read_value(reading: &Reading, value: &[u8], bytes: &[u8], at: usize) -> Option<(Cell, usize)> {
    match reading {
        Reading::Text => {
            (value[0] == b'"').then_some(())?;
            let inside = bytes.get(at + 1..)?;
            let length = lanes::find_in_blocks(inside, [b'"', b'\\'])?;
            (inside[length] == b'"').then_some((text_cell(at + 1, length), length + 2))
        }
        Reading::Date | Reading::Timestamp { .. } => {
            let inside: &Window = value[1..].first_chunk()?;
            let (cell, length) = reading.read(inside)?;
            (value[0] == b'"' && inside.get(length) == Some(&b'"')).then_some((cell, length + 2))
        }
        _ => reading.read(value.first_chunk()?),
    }
}

impl Object {
    fn push(
        &self,
        steps: &mut [Step],
        cells: &[Cell],
        bytes: &[u8],
        codec: &mut RowCodec,
        rows: &mut ColumnBuilder,
    ) {
        let (first, width, count) = (rows.len(), steps.len(), cells.len() / steps.len());
        for &(field, step) in &self.values {
            let may_be_null = std::mem::take(&mut steps[step].has_met_null);
            let column = &mut rows.fields()[field];
            column.pad_to(first);
            column.push_cells((cells, width), step, may_be_null, bytes);
        }
        for (field, object) in &self.rows {
            let column = &mut rows.fields()[*field];
            column.pad_to(first);
            let codec = codec.fields[*field].as_row().expect("the template was made from it");
            object.push(steps, cells, bytes, codec, column);
        }
        if self.is_incomplete {
            codec.members.attendance.incomplete_objects += count as u64;
        }
        rows.close_rows(count);
    }
}

/// Gives `None` for what no template can hold: an array, a map, or a name that comes twice.
struct Maker<'a> {
    sample: &'a str,
    scanner: Scanner<'a>,
    steps: Vec<Step>,
    /// How much of the sample the steps cover.
    done: usize,
}

impl Maker<'_> {
    /// With no `codec`, the object belongs to no column.
    fn object(&mut self, mut codec: Option<&mut RowCodec>) -> Option<Object> {
        let (mut object, mut scratch) = (Object::default(), String::new());
        let mut is_present = vec![false; codec.as_ref().map_or(0, |codec| codec.fields.len())];
        self.scanner.open().ok()?;
        let mut is_first = true;
        while self.scanner.has_next(b'}', std::mem::take(&mut is_first)).ok()? {
            let key = self.scanner.key(&mut scratch).ok()?;
            let field = codec.as_ref().and_then(|codec| codec.members.field_named(key));
            let first = self.scanner.peek()?;
            let (Some(field), Some(codec)) = (field, codec.as_deref_mut()) else {
                self.undeclared(first)?;
                continue;
            };
            (!std::mem::replace(&mut is_present[field], true)).then_some(())?;
            let codec = &mut codec.fields[field];
            match (first, codec.reading()) {
                (b'{', _) => object.rows.push((field, self.object(Some(codec.as_row()?))?)),
                (_, Some(reading)) => object.values.push((field, self.value(reading)?)),
                // It becomes part of the next step's text.
                _ => _ = self.scanner.word("null").ok()?,
            }
        }
        Some(Object { is_incomplete: is_present.contains(&false), ..object })
    }

    fn undeclared(&mut self, first: u8) -> Option<()> {
        let reading = match first {
            b'{' => return self.object(None).map(drop),
            b'"' | b'n' => Reading::Text,
            b't' | b'f' => Reading::Boolean,
            _ => Reading::Number,
        };
        self.value(reading).map(drop)
    }

    /// Returns the number of its step.
    fn value(&mut self, reading: Reading) -> Option<usize> {
        self.step(reading)?;
        self.scanner.scalar(&mut String::new()).ok()?;
        self.done = self.sample.len() - self.scanner.rest().len();
        Some(self.steps.len() - 1)
    }

    /// Covers the sample up to the scanner, with several steps if the text is long.
    fn step(&mut self, reading: Reading) -> Option<()> {
        let end = self.sample.len() - self.scanner.rest().len();
        for part in self.sample.as_bytes()[self.done..end].chunks(BLOCK) {
            let (mut text, length) = ([0; BLOCK], part.len());
            text[..length].copy_from_slice(part);
            let (mask, reading) = (u32::MAX >> (BLOCK - length), Reading::Nothing);
            self.steps.push(Step { text, length, mask, reading, has_met_null: false });
        }
        self.steps.last_mut()?.reading = reading;
        (self.steps.len() <= MAX_STEPS).then_some(())
    }
}
