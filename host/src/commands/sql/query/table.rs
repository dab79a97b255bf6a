//! Lays rows out for a terminal of a given width.

use mqflow_types::{Field, SqlType};
use unicode_width::UnicodeWidthStr;

use crate::results::escape;

/// A printed column is cut no shorter than a timestamp. If that does not fit, rows become records.
const NARROWEST_PRINTED: usize = 23;
/// In a table that refreshes, the last columns go before any is cut shorter than this.
const NARROWEST_LIVE: usize = 10;
/// `| ` before a cell, and a space after it.
const PADDING: usize = 3;

type Cells = Vec<String>;

pub struct Table {
    names: Cells,
    is_number: Vec<bool>,
    /// They only grow, so that a table does not jitter.
    widths: Vec<usize>,
    /// Those of the last heading printed.
    printed: Option<Vec<usize>>,
    pub rows_printed: usize,
}

impl Table {
    pub fn new(fields: &[Field]) -> Self {
        use SqlType::{BigInt, Decimal, Double, Float, Int, SmallInt, TinyInt};
        let names = Cells::from_iter(fields.iter().map(|field| escape(&field.name)));
        let is_number = fields.iter().map(|field| {
            matches!(
                field.sql_type,
                TinyInt | SmallInt | Int | BigInt | Float | Double | Decimal { .. }
            )
        });
        let widths = names.iter().map(|name| name.width().max(1)).collect();
        Self { names, is_number: is_number.collect(), widths, printed: None, rows_printed: 0 }
    }

    /// The lines for further rows, under a new heading if the columns have changed.
    pub fn print(&mut self, rows: Vec<Cells>, room: usize) -> Vec<String> {
        let rows = self.admit(rows);
        let first = self.rows_printed + 1;
        self.rows_printed += rows.len();
        // A lone column is never cut, so that any value can be seen whole.
        let is_whole = self.names.len() == 1 && self.widths[0] + PADDING >= room;
        let Some(widths) = fit(&self.widths, room, NARROWEST_PRINTED).filter(|_| !is_whole) else {
            self.printed = None;
            return (first..)
                .zip(&rows)
                .flat_map(|(number, row)| self.record(number, row))
                .collect();
        };
        let mut lines = Vec::new();
        if self.printed.as_ref() != Some(&widths) {
            lines.extend(self.printed.is_some().then(String::new));
            lines.extend(self.heading(&widths));
        }
        lines.extend(rows.iter().map(|row| self.line(row, &widths)));
        self.printed = Some(widths);
        lines
    }

    /// A heading and a line for each row, and how many columns they show.
    pub fn frame(&mut self, rows: Vec<Cells>, room: usize) -> (Vec<String>, usize) {
        let rows = self.admit(rows);
        let mut counts = (1..=self.widths.len().min(room)).rev();
        let widths = counts.find_map(|count| fit(&self.widths[..count], room, NARROWEST_LIVE));
        let widths = widths.unwrap_or_else(|| vec![room.saturating_sub(PADDING + 1).max(1)]);
        let lines = rows.iter().map(|row| self.line(row, &widths));
        (self.heading(&widths).into_iter().chain(lines).collect(), widths.len())
    }

    fn admit(&mut self, mut rows: Vec<Cells>) -> Vec<Cells> {
        for row in &mut rows {
            for (cell, width) in row.iter_mut().zip(&mut self.widths) {
                *cell = escape(cell);
                *width = cell.width().max(*width);
            }
        }
        rows
    }

    fn heading(&self, widths: &[usize]) -> [String; 2] {
        let rule = Cells::from_iter(widths.iter().map(|width| "-".repeat(*width)));
        [
            console::style(self.line(&self.names, widths)).bold().to_string(),
            self.line(&rule, widths),
        ]
    }

    fn line(&self, cells: &[String], widths: &[usize]) -> String {
        let padded =
            cells.iter().zip(widths).zip(&self.is_number).map(|((cell, width), is_number)| {
                let cell = cut(cell, *width);
                let gap = " ".repeat(width - cell.width());
                if *is_number { format!("| {gap}{cell} ") } else { format!("| {cell}{gap} ") }
            });
        padded.chain(["|".into()]).collect()
    }

    fn record(&self, number: usize, cells: &[String]) -> Vec<String> {
        let width = self.names.iter().map(|name| name.width()).max().unwrap_or(0);
        let fields = self
            .names
            .iter()
            .zip(cells)
            .map(|(name, cell)| format!("{name}{} | {cell}", " ".repeat(width - name.width())));
        [console::style(format!("-- row {number}")).bold().to_string()]
            .into_iter()
            .chain(fields)
            .collect()
    }
}

/// Cuts the widest columns first, but none below `narrowest`.
fn fit(widths: &[usize], room: usize, narrowest: usize) -> Option<Vec<usize>> {
    let capped = |cap: usize| widths.iter().map(move |width| cap.min(*width));
    let fits = |cap: &usize| capped(*cap).map(|width| width + PADDING).sum::<usize>() < room;
    (narrowest..=room.max(narrowest)).rfind(fits).map(|cap| capped(cap).collect())
}

/// With `…` in place of what does not fit.
pub fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    // Marks and joiners have no width, and a value may hold any number of them.
    let ends = text.char_indices().map(|(at, _)| at).take(width * 8);
    let end = ends.take_while(|end| text[..*end].width() < width).last();
    end.map(|end| format!("{}…", &text[..end])).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use mqflow_formats_testkit::properties::seeded;
    use proptest::prelude::*;

    use super::*;

    fn table() -> Table {
        Table::new(&[Field::new("city", SqlType::STRING), Field::new("n", SqlType::Int)])
    }

    fn printed(table: &mut Table, row: [&str; 2], room: usize) -> String {
        let lines = table.print(vec![row.map(String::from).into()], room);
        console::strip_ansi_codes(&lines.join("\n")).into()
    }

    #[test]
    fn printed_rows_are_aligned_then_cut_then_turned_into_records() {
        let (table, long) = (&mut table(), "x".repeat(30));
        assert_eq!(
            printed(table, ["上海", "10"], 80),
            "| city |  n |\n| ---- | -- |\n| 上海 | 10 |"
        );
        assert_eq!(printed(table, ["a\n", "1"], 80), r"| a\n  |  1 |");
        assert!(printed(table, [&long, "1"], 32).ends_with(&format!("| {}… |  1 |", &long[..22])));
        assert_eq!(printed(table, [&long, "1"], 31), format!("-- row 4\ncity | {long}\nn    | 1"));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_frame_is_square_and_fits(
            rows in prop::collection::vec(prop::collection::vec("[a宽😀\u{301}\u{1b}\t]{0,30}", 2), 0..4),
            room in 5..70usize,
        ) {
            let (lines, _) = table().frame(rows, room);
            let widths = Vec::from_iter(lines.iter().map(|it| console::strip_ansi_codes(it).width()));
            prop_assert!(widths.iter().all(|width| *width == widths[0] && *width <= room), "{lines:?}");
        }
    }
}
