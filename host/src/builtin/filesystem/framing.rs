//! How a file holds its messages.

use mqflow_connector_api::{Error, Payload, Result, Table};
use mqflow_formats::{CsvRows, OpenField};

pub const FRAMING: &str = "framing";
pub const CHOICES: [&str; 3] = ["records", "lines", "base64"];

pub struct Framing {
    pub content: Content,
    /// Whether a CSV row or a JSON value may take several lines.
    pub joins_lines: bool,
}

pub enum Content {
    Csv(Box<CsvRows>),
    Json,
    /// Lines that may hold any bytes.
    Raw,
    Base64,
}

/// What makes a record go on in the next line.
#[derive(Clone, Copy)]
pub enum Open {
    Field(OpenField),
    Brackets(usize),
}

impl Framing {
    pub fn of(table: &Table) -> Result<Self> {
        let choice = table.options.choice(FRAMING, &CHOICES.map(|it| (it, it)))?;
        let Payload { format, options, .. } = Payload::from_option(table, "format")?;
        let content = match format.as_str() {
            _ if choice == "base64" => Content::Base64,
            format if format == "protobuf" || format.ends_with("-confluent") => {
                return Err(Error::option("format", "names a format that lines cannot hold")
                    .with_help("set 'framing' = 'base64' for a message per line"));
            }
            "csv" => Content::Csv(Box::new(CsvRows::new(&options)?)),
            format if format.ends_with("json") => Content::Json,
            _ => Content::Raw,
        };
        Ok(Self { content, joins_lines: choice == "records" })
    }

    pub fn is_text(&self) -> bool {
        matches!(self.content, Content::Csv(_) | Content::Json)
    }

    /// What is open after `line`, given what was open before it.
    pub fn open_after(&self, line: &[u8], before: Option<Open>) -> Option<Open> {
        let brackets = |open| Some(open_brackets(line, open)).filter(|open| *open > 0);
        match (&self.content, before) {
            _ if !self.joins_lines => None,
            (Content::Csv(rows), Some(Open::Field(field))) => {
                rows.open_after(line, Some(field)).map(Open::Field)
            }
            (Content::Csv(rows), _) => rows.open_after(line, None).map(Open::Field),
            (Content::Json, Some(Open::Brackets(open))) => brackets(open).map(Open::Brackets),
            (Content::Json, _) if starts_indented_json(line) => brackets(0).map(Open::Brackets),
            _ => None,
        }
    }
}

/// Narrow on purpose: a line that was cut short must not swallow the good ones after it.
fn starts_indented_json(line: &[u8]) -> bool {
    match line.trim_ascii() {
        [b'[', .., b'}', b','] => true,
        line => line.iter().all(|byte| matches!(byte, b'[' | b'{' | b' ')),
    }
}

fn open_brackets(line: &[u8], mut open: usize) -> usize {
    let (mut bytes, mut in_string) = (line.iter(), false);
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => open += 1,
            (b']' | b'}', false) => open = open.saturating_sub(1),
            _ => {}
        }
    }
    open
}
