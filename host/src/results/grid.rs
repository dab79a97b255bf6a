//! Aligns rows that arrive bit by bit.

use unicode_width::UnicodeWidthStr;

/// A longer value is shown whole, but does not widen its column.
const WIDEST_COLUMN: usize = 80;

pub struct Grid {
    title: String,
    names: Vec<String>,
    pending: Vec<Vec<String>>,
    /// Those of the last heading.
    widths: Vec<usize>,
}

impl Grid {
    pub fn new<'a>(title: &str, names: impl Iterator<Item = &'a str>) -> Self {
        let names: Vec<String> = names.map(escape).collect();
        Self { title: escape(title), widths: vec![0; names.len()], names, pending: Vec::new() }
    }

    pub fn push<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        self.pending.push(cells.map(escape).collect());
    }

    /// The pending rows, under a new heading if one is asked for or a column has grown.
    pub fn take_text(&mut self, needs_heading: bool) -> String {
        let rows = std::mem::take(&mut self.pending);
        if rows.is_empty() {
            return String::new();
        }
        let before = self.widths.clone();
        for row in rows.iter().chain([&self.names]) {
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.width().clamp(*width, WIDEST_COLUMN);
            }
        }
        let mut text = String::new();
        if needs_heading || self.widths != before {
            let rule: Vec<String> = self.widths.iter().map(|width| "-".repeat(*width)).collect();
            text = format!("\n{}\n{}{}", self.title, self.line(&self.names), self.line(&rule));
        }
        text.extend(rows.iter().map(|row| self.line(row)));
        text
    }

    fn line(&self, cells: &[String]) -> String {
        let padded = cells.iter().zip(&self.widths).map(|(cell, width)| {
            format!("| {cell}{} ", " ".repeat(width.saturating_sub(cell.width())))
        });
        padded.chain(["|\n".into()]).collect()
    }
}

/// A value must not break the line, reorder it, or give the terminal orders.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}
