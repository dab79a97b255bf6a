//! The delimiter and quotes under which most rows have the same number of fields.

use std::collections::BTreeMap;

use mqflow_connector_api::Options;
use mqflow_formats::CsvRows;
use mqflow_runtime::failure::Outcome;

use super::super::given::{Pairs, pair};
use super::super::part::Part;
use super::super::sample::Message;

const DELIMITER: &str = "field-delimiter";
const QUOTE: &str = "quote-character";
const NO_QUOTE: &str = "disable-quote-character";
/// As the option spells them.
const DELIMITERS: [&str; 5] = [",", "|", ";", "\\t", "\\u0001"];
/// Excel's first line.
const NAMES_DELIMITER: &[u8] = b"sep=";

pub struct Dialect {
    /// Those that were found, beside the given ones.
    pub options: Pairs,
    pub rows: CsvRows,
    /// The commonest number of fields, and the share of the rows that have it, in percent.
    width: usize,
    share: usize,
}

impl Dialect {
    fn new(mut options: Pairs, given: &Options, lines: &[&[u8]]) -> Outcome<Self> {
        options.retain(|(key, value)| !given.is_given(key) && value != ",");
        let all = options.iter().fold(given.clone(), |all, (key, value)| all.with(key, value));
        let mut dialect = Self { options, rows: CsvRows::new(&all)?, width: 0, share: 0 };
        let rows = dialect.joined(lines);
        let widths = rows.iter().filter_map(|row| dialect.cells(row));
        let widths =
            Vec::from_iter(widths.map(|(cells, is_whole)| if is_whole { cells.len() } else { 0 }));
        let (width, count) = commonest(widths.iter().copied().filter(|width| *width > 1));
        (dialect.width, dialect.share) = (width, 100 * count / widths.len().max(1));
        Ok(dialect)
    }

    /// A row's fields, and whether they are all of it. `None` for a blank line or a comment.
    pub fn cells(&self, row: &[u8]) -> Option<(Vec<String>, bool)> {
        let fields = self.rows.fields(row)?;
        // Shows whether the row was read to its end, and keeps the empty fields there.
        let end = row.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1);
        let closed = [&row[..end], format!("{}end", self.rows.delimiter()).as_bytes()].concat();
        let mut all = self.rows.fields(&closed)?;
        let is_whole = all.len() > fields.len() && all.pop().is_some_and(|last| last == "end");
        Some((if is_whole { all } else { fields }, is_whole))
    }

    fn is_single_quoted(&self) -> bool {
        self.options.iter().any(|(key, _)| key == QUOTE)
    }

    /// A quoted field may hold line breaks.
    fn joined(&self, lines: &[&[u8]]) -> Vec<Vec<u8>> {
        let (mut rows, mut open) = (Vec::<Vec<u8>>::new(), None);
        for line in lines {
            let line = [line, &b"\n"[..]].concat();
            let before = open;
            open = self.rows.open_after(&line, before);
            match rows.last_mut().filter(|_| before.is_some()) {
                Some(row) => row.extend(line),
                None => rows.push(line),
            }
        }
        rows
    }
}

/// Of equally common ones the largest, and how often it comes.
pub fn commonest(numbers: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    numbers.for_each(|number| *counts.entry(number).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default()
}

pub fn names_delimiter(line: &[u8]) -> bool {
    line.len() == NAMES_DELIMITER.len() + 1 && line[..4].eq_ignore_ascii_case(NAMES_DELIMITER)
}

pub fn find(messages: &[Message], part: &Part) -> Outcome<Dialect> {
    let lines = messages.iter().map(|message| message.value.as_slice());
    let lines = Vec::from_iter(lines.filter(|line| !names_delimiter(line)));
    let has = |byte: u8| lines.iter().any(|line| line.contains(&byte));
    let mut best = Dialect::new(Pairs::new(), &part.options, &lines)?;
    // In `1,5;2,5` the commas are decimal ones.
    let is_in_number =
        |it: &[u8]| it[1] != b',' || (it[0].is_ascii_digit() && it[2].is_ascii_digit());
    let has_decimal_commas = lines.iter().all(|line| line.windows(3).all(is_in_number));
    let score =
        |it: &Dialect| (it.share, it.rows.delimiter() != ',' || !has_decimal_commas, it.width);
    for delimiter in DELIMITERS {
        let with = |quotes: Option<(String, String)>| {
            let options = [pair(DELIMITER, delimiter)].into_iter().chain(quotes).collect();
            Dialect::new(options, &part.options, &lines).ok()
        };
        let single = has(b'\'').then(|| with(Some(pair(QUOTE, "'")))).flatten();
        let single = single.filter(|it| !has(b'"') && quotes_fields(it, &lines));
        let none = has(b'"').then(|| with(Some(pair(NO_QUOTE, "true")))).flatten();
        let usual = with(None);
        let none = none.filter(|it| usual.as_ref().is_none_or(|usual| usual.share < it.share));
        for dialect in [single, usual, none].into_iter().flatten() {
            let is_tie_for_quotes = score(&dialect) == score(&best) && dialect.is_single_quoted();
            if dialect.width > 1 && (score(&dialect) > score(&best) || is_tie_for_quotes) {
                best = dialect;
            }
        }
    }
    Ok(best)
}

/// Whether some field starts with `'`, as an apostrophe does not.
fn quotes_fields(dialect: &Dialect, lines: &[&[u8]]) -> bool {
    let opening = [dialect.rows.delimiter() as u8, b'\''];
    lines.iter().any(|line| line.starts_with(b"'") || line.windows(2).any(|it| it == opening))
}

/// Sentences have commas too, but a blank follows each, and there is no number between them.
/// Nor is text in brackets a row.
pub fn is_likely(messages: &[Message]) -> bool {
    let texts =
        Vec::from_iter(messages.iter().filter_map(|it| std::str::from_utf8(&it.value).ok()));
    let Ok(dialect) = find(messages, &Part::default()) else { return false };
    let is_prose = |text: &str| {
        let mut pieces = text.split(dialect.rows.delimiter());
        let is_words = |piece: &str| piece.trim().parse::<f64>().is_err();
        pieces.next().is_some_and(is_words) && pieces.all(|it| it.starts_with(' ') && is_words(it))
    };
    2 * texts.len() > messages.len()
        && dialect.width > 1
        && dialect.share >= 60
        && !texts.iter().all(|text| is_prose(text) || text.starts_with(['{', '[', '<']))
}
