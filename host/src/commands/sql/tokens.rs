//! Tells words from strings and comments as the planner does, in text that may be unfinished.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    /// In quotes of any kind.
    Quoted,
    Comment,
    Sign,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub start: usize,
    pub text: &'a str,
    /// Whether the text ends before its closing quote or `*/`.
    pub is_open: bool,
}

impl Token<'_> {
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_among(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn unquoted(&self) -> &str {
        self.text.trim_matches(['\'', '`'])
    }
}

pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

pub fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    let (mut rest, mut is_first, mut is_in_set, mut may_be_bare) = (text, true, false, false);
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let (kind, length) = measure(rest, may_be_bare)?;
        let (own, after) = rest.split_at(length.unwrap_or(rest.len()));
        let start = text.len() - rest.len();
        let token = Token { kind, start, text: own, is_open: length.is_none() };
        rest = after;
        if kind != Kind::Comment {
            is_in_set = if is_first { token.is("SET") } else { is_in_set };
            (is_first, may_be_bare) = (token.is(";"), is_in_set && token.is("="));
        }
        Some(token)
    })
}

/// The kind of the first token, and its length if it is closed. `SET` takes a bare value, such as a
/// URL, in which `//` begins no comment.
fn measure(text: &str, may_be_bare: bool) -> Option<(Kind, Option<usize>)> {
    let until = |ends: fn(char) -> bool| Some(text.find(ends).unwrap_or(text.len()));
    Some(match text.chars().next()? {
        quote @ ('\'' | '`' | '"') => (Kind::Quoted, text[1..].find(quote).map(|at| at + 2)),
        ';' => (Kind::Sign, Some(1)),
        _ if may_be_bare && !text.starts_with("--") => {
            (Kind::Word, until(|it| it.is_whitespace() || it == ';'))
        }
        _ if text.starts_with("--") || text.starts_with("//") => {
            (Kind::Comment, until(|it| it == '\n' || it == '\r'))
        }
        _ if text.starts_with("/*") => (Kind::Comment, text[2..].find("*/").map(|at| at + 4)),
        first if is_word_character(first) => (Kind::Word, until(|it| !is_word_character(it))),
        first => (Kind::Sign, Some(first.len_utf8())),
    })
}
