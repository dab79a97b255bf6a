//! The columns of CSV rows, and the header of a file.

use std::collections::HashSet;

use mqflow_connector_api::Options;
use mqflow_formats::JsonTree;
use mqflow_formats::outline::{Outline, is_usable_name};
use mqflow_runtime::failure::Outcome;
use mqflow_runtime::tables::SKIP_HEADER;

use super::super::given::pair;
use super::super::names::{unused, words};
use super::super::part::Part;
use super::super::sample::Message;
use super::Reading;
use super::csv_dialect::{Dialect, commonest, names_delimiter};
use super::scalars::Kind;
use super::values::Rules;

const NULL_LITERAL: &str = "null-literal";
const NULL_WORDS: [&str; 3] = ["\\N", "NULL", "null"];
const TRAILING_DELIMITER: &str = "allow-trailing-comma";
const TRIM: &str = "trim-spaces";
/// Words that a header is likely to have, and a row is not.
const HEADER_WORDS: [&str; 14] = [
    "id",
    "name",
    "type",
    "code",
    "key",
    "value",
    "date",
    "time",
    "status",
    "city",
    "country",
    "email",
    "title",
    "description",
];

type Row = Vec<String>;

/// `of_files` has the table's options, if the messages are the rows of files.
pub fn read(
    messages: &[Message],
    part: &Part,
    dialect: Dialect,
    of_files: Option<&Options>,
) -> Outcome<Reading> {
    let cells = |it: &Message| dialect.cells(&it.value).filter(|_| !names_delimiter(&it.value));
    let files = messages.chunk_by(|a, b| of_files.is_none() || a.origin == b.origin);
    let mut files: Vec<Vec<Row>> =
        files.map(|file| file.iter().filter_map(cells).map(|(row, _)| row).collect()).collect();
    let (width, _) = commonest(files.iter().flatten().map(Vec::len));
    files.iter_mut().for_each(|file| keep_width(file, width));

    let (mut reading, mut outline) = (Reading::new("csv", dialect.options), Outline::default());
    let header = of_files.and_then(|given| take_header(&mut files, given, &mut outline));
    let mut rows = files.concat();
    if part.options.boolean(TRIM).unwrap_or_else(|_| is_padded(&rows)) {
        rows.iter_mut().flatten().for_each(|cell| *cell = cell.trim_matches(' ').into());
        reading.options.push(pair(TRIM, "true"));
    }
    let null = part.options.get(NULL_LITERAL).or_else(|| {
        let word =
            NULL_WORDS.into_iter().find(|word| rows.iter().flatten().any(|it| it == word))?;
        reading.options.push(pair(NULL_LITERAL, word));
        Some(word)
    });

    if header.is_none() {
        outline.remark("CSV fields go by position, so give the columns the names that you like.");
    }
    let ends_empty = |row: &Row| row.len() > 1 && row.last().is_some_and(String::is_empty);
    let has_trailing_delimiter = header.as_ref().is_some_and(ends_empty)
        && rows.iter().all(ends_empty)
        && part.options.boolean(TRAILING_DELIMITER).unwrap_or(true);
    let width = width - usize::from(has_trailing_delimiter);
    let names = names(header.as_deref().unwrap_or_default(), width);
    let row = outline.row(names.into_iter().zip(0..), |outline, place: usize| {
        let values = Vec::from_iter(rows.iter().map(|row| value(&row[place], null)));
        Some(Rules::CSV.field(&Vec::from_iter(&values), rows.len(), outline))
    });
    (reading.has_header, reading.cuts_files_its_own_way) = (header.is_some(), of_files.is_some());
    reading.with_row(row, outline)
}

/// Some writers end each row with a delimiter, but not the header.
fn keep_width(rows: &mut Vec<Row>, width: usize) {
    if let [first, others @ ..] = &mut rows[..]
        && first.len() + 1 == width
        && others.iter().all(|row| row.last().is_some_and(String::is_empty))
    {
        first.push(String::new());
    }
    rows.retain(|row| row.len() == width);
}

/// Whether a blank follows most delimiters. One before a quote does not show here.
fn is_padded(rows: &[Row]) -> bool {
    let later = rows.iter().flat_map(|row| row.iter().skip(1)).filter(|cell| !cell.is_empty());
    2 * later.clone().filter(|cell| cell.starts_with(' ')).count() > later.count()
}

fn value(cell: &str, null: Option<&str>) -> JsonTree {
    if cell.is_empty() || Some(cell) == null { JsonTree::Null } else { JsonTree::Text(cell.into()) }
}

/// Takes the header, and the titles above it, out of each file. Gives that of the first.
fn take_header(files: &mut [Vec<Row>], given: &Options, outline: &mut Outline) -> Option<Row> {
    let is_filled = |row: &Row| {
        let filled = row.iter().filter(|cell| !cell.trim().is_empty()).count();
        filled > 1 || (filled == 1 && row.len() == 1)
    };
    let starts = Vec::from_iter(files.iter().map(|file| file.iter().position(is_filled)));
    let (first, start) = files.iter().zip(&starts).find_map(|(file, at)| Some((file, (*at)?)))?;
    let (header, below) = (first[start].clone(), &first[start + 1..]);
    let repeats = files.iter().filter(|file| file.contains(&header)).count() > 1;
    let is_header = given.boolean(SKIP_HEADER).ok();
    if !is_header.unwrap_or_else(|| looks_like_header(&header, below, repeats, outline)) {
        return None;
    }
    for (file, start) in files.iter_mut().zip(starts) {
        file.drain(..start.map_or(0, |start| start + 1));
    }
    Some(header)
}

fn looks_like_header(row: &Row, below: &[Row], repeats: bool, outline: &mut Outline) -> bool {
    let kind = |cell: &String| Kind::of(&value(cell.trim(), None), true);
    if row.iter().any(|cell| kind(cell).is_some_and(|kind| kind != Kind::Text)) {
        return false;
    }
    let heads_other_kind = |place: usize| {
        let kinds = Vec::from_iter(below.iter().filter_map(|row| kind(&row[place])));
        kind(&row[place]).is_some()
            && 2 * kinds.iter().filter(|it| **it != Kind::Text).count() > kinds.len()
    };
    if repeats || (0..row.len()).any(heads_other_kind) {
        return true;
    }
    let has_word = row.iter().flat_map(|cell| words(cell)).any(|it| HEADER_WORDS.contains(&&*it));
    outline.remark(match has_word {
        true => {
            format!("The first row is taken for a header. If it is data, remove '{SKIP_HEADER}'.")
        }
        false => {
            format!("The first row is taken for data. If it is a header, set '{SKIP_HEADER}'.")
        }
    });
    has_word
}

/// A field goes by its position, so one with no fit name gets another.
fn names(header: &[String], width: usize) -> Vec<String> {
    let mut taken = HashSet::new();
    let name = |place: usize| {
        let written = header.get(place).map(|it| Vec::from_iter(it.split_whitespace()).join(" "));
        let own = written.filter(|name| is_usable_name(name) && !taken.contains(name));
        let name =
            own.unwrap_or_else(|| unused(&format!("col{}", place + 1), |it| taken.contains(it)));
        taken.insert(name.clone());
        name
    };
    (0..width).map(name).collect()
}
