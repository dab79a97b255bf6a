//! Cuts a message into rows and fields, by the rules of Flink's CSV parser.
//!
//! `csv-core` cannot: its delimiter is one byte, it escapes only in quotes, and it finds no row malformed.

use mqflow_connector_api::{Options, Result};

use super::syntax::Syntax;
use super::{ALLOW_COMMENTS, Csv, TRIM_SPACES};
use crate::parse;

/// A table's syntax, prepared for scanning.
pub struct Grammar {
    pub syntax: Syntax,
    pub trim: bool,
    comments: bool,
    /// A line delimiter other than the usual line breaks.
    own_line_end: Option<String>,
    /// The bytes that may begin a delimiter, an escape or a line's end.
    stops: [bool; 256],
    /// The first bytes of the quote and the escape.
    quoted_stops: [u8; 2],
}

#[derive(Clone, Copy)]
pub enum Malformed {
    UnclosedQuote,
    TextAfterQuote,
    DanglingEscape,
}

impl Grammar {
    pub fn new(syntax: Syntax, options: &Options) -> Result<Self> {
        let own_line_end = syntax.line_delimiter.clone().filter(|it| it != "\n" && it != "\r\n");
        let line_start = own_line_end.as_ref().and_then(|it| it.chars().next());
        let first_byte = |it: char| it.encode_utf8(&mut [0; 4]).as_bytes()[0];
        let mut stops = [false; 256];
        let optional = syntax.escape.into_iter().chain(line_start);
        for character in optional.chain([syntax.delimiter, '\r', '\n']) {
            stops[usize::from(first_byte(character))] = true;
        }
        let quote = syntax.quote.unwrap_or_default();
        Ok(Self {
            trim: options.boolean(TRIM_SPACES)?,
            comments: options.boolean(ALLOW_COMMENTS)?,
            quoted_stops: [quote, syntax.escape.unwrap_or(quote)].map(first_byte),
            syntax,
            own_line_end,
            stops,
        })
    }

    pub fn has_only_quotes_and_delimiters(&self) -> bool {
        !self.trim && !self.comments && self.own_line_end.is_none() && self.syntax.escape.is_none()
    }

    /// What follows the line's end, if `text` starts with one or is empty.
    #[inline]
    pub fn after_line_end<'a>(&self, text: &'a str) -> Option<&'a str> {
        match (&self.own_line_end, text.as_bytes()) {
            (_, [] | [b'\r'] | [b'\n'] | [b'\r', b'\n']) => Some(""),
            (Some(end), _) => text.strip_prefix(end.as_str()),
            (None, [b'\r', b'\n', ..]) => Some(&text[2..]),
            (None, [b'\n', ..]) => Some(&text[1..]),
            (None, [b'\r', ..]) if self.syntax.format == Csv::OneRow => Some(&text[1..]),
            _ => None,
        }
    }

    /// The first line of `text`, with no regard for quotes, and what follows it.
    pub fn split_line<'a>(&self, text: &'a str) -> (&'a str, &'a str) {
        let split = |(at, _)| Some((&text[..at], self.after_line_end(&text[at..])?));
        text.char_indices().find_map(split).unwrap_or((text, ""))
    }
}

pub struct Scanner<'a> {
    grammar: &'a Grammar,
    pub rest: &'a str,
    /// Whether the current row has another field.
    pub in_row: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(grammar: &'a Grammar, text: &'a str) -> Self {
        Self { grammar, rest: text, in_row: false }
    }

    /// Passes over empty lines and comments. False at the end of the message.
    #[inline]
    pub fn next_row(&mut self) -> bool {
        while !self.rest.is_empty() {
            if self.grammar.comments {
                // With comments allowed, Flink drops the indentation of every line.
                self.rest = self.rest.trim_start_matches(' ');
                if self.rest.starts_with('#') {
                    self.rest = self.grammar.split_line(self.rest).1;
                    continue;
                }
            }
            let Some(rest) = self.grammar.after_line_end(self.rest) else {
                self.in_row = true;
                return true;
            };
            self.rest = rest;
        }
        false
    }

    /// Passes over what is left of a bad row.
    pub fn abandon_row(&mut self, scratch: &mut String) {
        while self.in_row {
            if self.field(scratch).is_err() {
                self.rest = self.grammar.split_line(self.rest).1;
                self.in_row = false;
            }
        }
    }

    /// The next field's value. After an error, `rest` starts at the offending text.
    #[inline]
    pub fn field<'s>(&mut self, scratch: &'s mut String) -> Result<&'s str, Malformed>
    where
        'a: 's,
    {
        if self.grammar.trim {
            self.skip_blanks();
        }
        if let Some(quote) = self.grammar.syntax.quote
            && starts_with(self.rest, quote)
        {
            return self.quoted(quote, scratch);
        }
        let value = self.unquoted(scratch)?;
        Ok(if self.grammar.trim { parse::trim(value) } else { value })
    }

    #[inline]
    fn unquoted<'s>(&mut self, scratch: &'s mut String) -> Result<&'s str, Malformed>
    where
        'a: 's,
    {
        let Grammar { stops, syntax, .. } = self.grammar;
        let (mut text, mut at) = (self.rest, 0);
        scratch.clear();
        loop {
            let bytes = &text.as_bytes()[at..];
            at += bytes.iter().position(|&byte| stops[usize::from(byte)]).unwrap_or(bytes.len());
            let (value, rest) = text.split_at(at);
            if self.end_field(rest) {
                return Ok(joined(scratch, value));
            }
            match syntax.escape.and_then(|escape| rest.strip_prefix(escape)) {
                Some(escaped) => (text, at) = (unescape(value, escaped, scratch)?, 0),
                None => at += 1,
            }
        }
    }

    fn quoted<'s>(&mut self, quote: char, scratch: &'s mut String) -> Result<&'s str, Malformed>
    where
        'a: 's,
    {
        let Grammar { quoted_stops: [first, second], syntax, .. } = self.grammar;
        let (mut text, mut at) = (&self.rest[quote.len_utf8()..], 0);
        scratch.clear();
        loop {
            let stop = memchr::memchr2(*first, *second, &text.as_bytes()[at..]);
            at += stop.ok_or(Malformed::UnclosedQuote)?;
            let (value, rest) = text.split_at(at);
            if let Some(after) = rest.strip_prefix(quote) {
                let Some(after_pair) = after.strip_prefix(quote) else {
                    self.close_quote(after)?;
                    return Ok(joined(scratch, value));
                };
                scratch.push_str(value);
                scratch.push(quote);
                (text, at) = (after_pair, 0);
            } else if let Some(escaped) = syntax.escape.and_then(|it| rest.strip_prefix(it)) {
                (text, at) = (unescape(value, escaped, scratch)?, 0);
            } else {
                at += 1;
            }
        }
    }

    #[inline]
    fn close_quote(&mut self, after: &'a str) -> Result<(), Malformed> {
        self.rest = after;
        self.skip_blanks();
        if self.end_field(self.rest) { Ok(()) } else { Err(Malformed::TextAfterQuote) }
    }

    /// Moves past the delimiter or line end that `text` starts with, if any.
    #[inline(always)]
    fn end_field(&mut self, text: &'a str) -> bool {
        let delimiter = self.grammar.syntax.delimiter;
        if starts_with(text, delimiter) {
            self.rest = &text[delimiter.len_utf8()..];
        } else if let Some(rest) = self.grammar.after_line_end(text) {
            (self.rest, self.in_row) = (rest, false);
        } else {
            return false;
        }
        true
    }

    #[inline]
    fn skip_blanks(&mut self) {
        while matches!(self.rest.as_bytes(), [..=b' ', ..])
            && !starts_with(self.rest, self.grammar.syntax.delimiter)
            && self.grammar.after_line_end(self.rest).is_none()
        {
            self.rest = &self.rest[1..];
        }
    }
}

/// Unlike `str::starts_with`, this does not encode `character` on every call.
#[inline(always)]
pub fn starts_with(text: &str, character: char) -> bool {
    text.chars().next().is_some_and(|first| first == character)
}

#[inline]
fn joined<'s>(scratch: &'s mut String, tail: &'s str) -> &'s str {
    if scratch.is_empty() {
        return tail;
    }
    scratch.push_str(tail);
    scratch
}

/// Appends `before` and the character that `escaped` starts with, and returns what follows.
fn unescape<'a>(before: &str, escaped: &'a str, out: &mut String) -> Result<&'a str, Malformed> {
    let mut characters = escaped.chars();
    out.push_str(before);
    if let Some(rest) = escaped.strip_prefix("\r\n") {
        out.push_str("\r\n");
        return Ok(rest);
    }
    out.push(match characters.next().ok_or(Malformed::DanglingEscape)? {
        '0' => '\0',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        other => other,
    });
    Ok(characters.as_str())
}
