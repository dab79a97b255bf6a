//! A test's files, however an editor saved them.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use mqflow_runtime::failure::{Failure, Outcome};

use crate::builtin::framing::Framing;

const LARGEST_MIB: u64 = 256;

/// Without a byte order mark. What has that of UTF-16 becomes UTF-8, and all else stays as it is.
pub fn read(path: &Path) -> Outcome<Vec<u8>> {
    let mut content = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        text.take((LARGEST_MIB << 20) + 1).read_to_end(&mut content)
    });
    let cause = match read {
        Ok(length) if length as u64 <= LARGEST_MIB << 20 => return Ok(content),
        Ok(_) => format!("a test's file may have up to {LARGEST_MIB} MiB"),
        Err(cause) => cause.to_string(),
    };
    Err(Failure::invalid(format_args!("cannot read {}: {cause}", path.display())))
}

/// The lines that are not blank, with their numbers. A `framing` may join some.
pub fn records<'a>(content: &'a [u8], framing: Option<&Framing>) -> Vec<(u64, &'a [u8])> {
    let line_end = if content.contains(&b'\n') { b'\n' } else { b'\r' };
    let (mut records, mut open, mut first, mut start, mut end) = (Vec::new(), None, 0, 0, 0);
    for (line, number) in content.split_inclusive(|byte| *byte == line_end).zip(1..) {
        if open.is_none() {
            (first, start) = (number, end);
        }
        end += line.len();
        open = framing.and_then(|framing| framing.open_after(line, open));
        if open.is_none() || end == content.len() {
            let record = &content[start..end];
            let record = record.strip_suffix(b"\n").unwrap_or(record);
            records.push((first, record.strip_suffix(b"\r").unwrap_or(record)));
        }
    }
    // Tabs may part the empty fields of a row.
    records.retain(|(_, record)| record.iter().any(|byte| *byte != b' '));
    records
}

pub fn text(line: &[u8]) -> Outcome<&str> {
    str::from_utf8(line)
        .map_err(|_| Failure::invalid("not UTF-8 text").with_help("save the file as UTF-8"))
}

/// Puts a place before a failure's message.
pub fn at(place: impl Display) -> impl Fn(Failure) -> Failure {
    move |failure| Failure { message: format!("{place}: {failure}"), ..failure }
}

pub fn at_line(path: &Path, line: u64) -> impl Fn(Failure) -> Failure {
    move |failure| at(format_args!("{}, line {line}", path.display()))(failure)
}

#[cfg(test)]
mod tests {
    use mqflow_formats_testkit::properties::seeded;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn lines_keep_their_text_and_numbers_under_any_line_end(
            lines in prop::collection::vec("[a ,\t]{0,3}", 0..6),
            end in prop::sample::select(&["\n", "\r\n", "\r"][..]),
            ends_last_line: bool,
        ) {
            let content = lines.join(end) + if ends_last_line { end } else { "" };
            let filled = (1..).zip(&lines).filter(|(_, line)| !line.trim_matches(' ').is_empty());
            let filled = Vec::from_iter(filled.map(|(number, line)| (number, line.as_bytes())));
            prop_assert_eq!(records(content.as_bytes(), None), filled);
        }
    }
}
