//! Files, where the format decides what a message is. The first sample has their bare lines.

use mqflow_connector_api::Options;
use mqflow_runtime::failure::Outcome;
use mqflow_runtime::tables::{SKIP_HEADER, Source};

use super::super::sample::Message;
use super::super::setup::Setup;
use super::{Reading, Schemas, containers, csv, csv_dialect, format_of};

pub fn holds_base64(options: &Options) -> bool {
    options.get("framing").is_some_and(|framing| framing.trim().eq_ignore_ascii_case("base64"))
}

/// Replaces `messages` if the format cuts the files in another way.
pub fn read(
    setup: &Setup<'_>,
    probe: &Source,
    messages: &mut Vec<Message>,
    schemas: &mut Schemas,
) -> Outcome<Reading> {
    let (part, first) = (&setup.value, &messages[0]);
    let file = first.origin.strip_suffix(", line").unwrap_or(&first.origin);
    if let Some(format) = containers::format_of(&first.value, part) {
        return containers::read(&probe.endpoint.request, file, format);
    }
    let is_utf16 = matches!(first.value[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]);
    let lines = text_lines(messages, is_utf16);
    let is_indented = lines.iter().any(|line| starts_indented_json(&line.value));
    let is_named_csv = [".csv", ".tsv"].iter().any(|it| file.to_lowercase().contains(it));
    let format = part.format.as_deref().unwrap_or_else(|| match format_of(&lines, part) {
        "raw" | "csv" if starts_indented_json(&lines[0].value) => "json",
        "raw" if is_named_csv => "csv",
        format => format,
    });
    if format == "csv" {
        let dialect = csv_dialect::find(&lines, part)?;
        let probe = setup.probe_as(&Reading::new(format, dialect.options.clone()), true)?;
        *messages = setup.sample_again(&probe)?;
        return csv::read(messages, part, dialect, Some(&setup.given));
    } else if format.ends_with("json") && (is_indented || is_utf16) {
        *messages =
            setup.sample_again(&setup.probe_as(&Reading::new("json", Vec::new()), false)?)?;
    }
    let cuts_files_its_own_way = setup.given.is_given(SKIP_HEADER);
    Ok(Reading { cuts_files_its_own_way, ..super::read(messages, part, schemas)? })
}

/// The lines that are not blank, as UTF-8, and also cut at a lone CR. There is at least one.
fn text_lines(messages: &[Message], is_utf16: bool) -> Vec<Message> {
    let first_file = messages.iter().take_while(|it| !is_utf16 || it.origin == messages[0].origin);
    let mut bytes = Vec::from_iter(first_file.map(|message| &message.value[..])).join(&b'\n');
    if is_utf16 {
        bytes = encoding_rs::UTF_8.decode(&bytes).0.trim_end_matches('\u{FFFD}').into();
    }
    let lines = bytes.split(|byte| b"\r\n".contains(byte));
    let lines = lines.filter(|line| !line.trim_ascii().is_empty());
    let lines = Vec::from_iter(lines.map(|it| Message { value: it.into(), ..Message::default() }));
    if lines.is_empty() { vec![Message::default()] } else { lines }
}

/// Whether the files' reader would join the next line to this one.
fn starts_indented_json(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    (line.starts_with(b"[") && line.ends_with(b"},")) || line.iter().all(|it| b"[{ ".contains(it))
}
