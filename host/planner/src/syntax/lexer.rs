//! Makes a script's tokens: fills in variables, sets hints aside, and goes on after a fault.

use std::collections::HashMap;

use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer, Whitespace};

use super::source::{Hint, located};
use super::{FlinkDialect, Source, lookalikes, prescan};
use crate::{Span, SqlError, limits};

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Stands where the text has a fault. No rule takes it, so its statement does not parse.
const FAULT: Token = Token::Char('\0');

impl<'a> Source<'a> {
    pub fn new(text: &'a str, variables: Variables<'_>) -> Self {
        let source = Self { text, ..Self::default() };
        let mut lexer = Lexer { source, variables, undefined: HashMap::new() };
        lexer.source.tokens = lexer.tokens(0..text.len());
        lexer.source
    }
}

struct Lexer<'a, 'v> {
    source: Source<'a>,
    variables: Variables<'v>,
    /// By name, at its first use: a variable is one fault, however often it is used.
    undefined: HashMap<String, SqlError>,
}

impl Lexer<'_, '_> {
    fn tokens(&mut self, range: Span) -> Vec<TokenWithSpan> {
        let mut tokens = Vec::new();
        let (mut previous_end, mut statement_length) = (range.start, 0usize);
        for (token, span) in tokenize(self.source.text, range) {
            let token = match token {
                Ok(Token::Whitespace(Whitespace::MultiLineComment(body)))
                    if body.starts_with('+') =>
                {
                    match self.hint(span.clone(), previous_end) {
                        Ok(()) => continue,
                        Err(fault) => Err(fault),
                    }
                }
                Ok(Token::Whitespace(_)) => continue,
                other => other.and_then(|token| self.checked(token, &span)),
            };
            statement_length =
                if matches!(token, Ok(Token::SemiColon)) { 0 } else { statement_length + 1 };
            let token = match statement_length.checked_sub(limits::TOKENS + 1) {
                None => token,
                Some(0) => {
                    let message = format!("a statement may have at most {} tokens", limits::TOKENS);
                    Err(SqlError::at(span.clone(), message))
                }
                Some(_) => continue,
            };
            previous_end = span.end;
            let mut push = |token, span| tokens.push(TokenWithSpan::new(token, located(span)));
            match token {
                // The end of `ARRAY<ARRAY<INT>>`.
                Ok(Token::ShiftRight) => {
                    push(Token::Gt, span.start..span.start + 1);
                    push(Token::Gt, span.start + 1..span.end);
                }
                Ok(token) => push(token, span),
                Err(fault) => {
                    self.source.faults.insert(span.start, fault);
                    push(FAULT, span);
                }
            }
        }
        tokens.push(TokenWithSpan::new(Token::EOF, located(previous_end..previous_end)));
        tokens
    }

    fn hint(&mut self, span: Span, after: usize) -> Result<(), SqlError> {
        let hint = Hint { span: span.clone(), tokens: self.tokens(span.start + 3..span.end - 2) };
        if let Some((_, fault)) = self.source.faults.range(span.clone()).next() {
            return Err(fault.clone());
        }
        match self.source.hints.insert(after, hint) {
            None => Ok(()),
            Some(_) => Err(SqlError::at(span, "two hints follow one another")
                .advise("put all options into one OPTIONS hint")),
        }
    }

    fn checked(&mut self, token: Token, span: &Span) -> Result<Token, SqlError> {
        match token {
            Token::SingleQuotedString(value) | Token::UnicodeStringLiteral(value) => {
                Ok(Token::SingleQuotedString(self.fill_in(&value, span)))
            }
            Token::DoubleQuotedString(_) => {
                Err(SqlError::at(span.clone(), "double quotes have no meaning in Flink SQL")
                    .advise("put text in 'single quotes' and names in `backticks`"))
            }
            Token::Char(character) if !character.is_ascii_graphic() => {
                Err(lookalikes::stray(character, span.start))
            }
            other => Ok(other),
        }
    }

    /// Replaces each `${name}` in the value of the literal at `span`.
    fn fill_in(&mut self, value: &str, span: &Span) -> String {
        let mut pieces = value.split("${");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c))
        };
        for piece in pieces {
            let reference = piece.split_once('}').filter(|(name, _)| is_name(name));
            match reference.and_then(|(name, rest)| Some((self.variable(name, span)?, rest))) {
                Some((replacement, rest)) => filled.extend([&replacement, rest]),
                None => filled.extend(["${", piece]),
            }
        }
        filled
    }

    fn variable(&mut self, name: &str, literal: &Span) -> Option<String> {
        if let Some(value) = (self.variables)(name) {
            self.source.values.insert(value.clone());
            return Some(value);
        }
        let written = &self.source.text[literal.clone()];
        let fault = self.undefined.entry(name.to_owned()).or_insert_with(|| {
            let reference = format!("${{{name}}}");
            let place = written.find(&reference).map(|at| literal.start + at);
            let place = place.map_or(literal.clone(), |start| start..start + reference.len());
            SqlError::at(place, format!("the variable `{name}` has no value"))
                .advise(format!(
                    "pass --var {name}=VALUE, or set it in the environment; for a secret, use --secrets-dir"
                ))
        });
        self.source.unfilled.entry(literal.start).or_default().push(fault.clone());
        None
    }
}

/// Ends with an error where a quote or comment is never closed.
fn tokenize(text: &str, range: Span) -> Vec<(Result<Token, SqlError>, Span)> {
    let plain = prescan::simplify(&text[range.clone()]);
    let mut tokens = Vec::new();
    let outcome = Tokenizer::new(&FlinkDialect::default(), &plain.text)
        .tokenize_with_location_into_buf(&mut tokens);
    let mut characters = plain.text.chars();
    let (mut location, mut offset) = (Location::new(1, 1), range.start);
    let mut spanned = Vec::with_capacity(tokens.len());
    for token in tokens {
        let start = offset;
        while location < token.span.end
            && let Some(character) = characters.next()
        {
            offset += character.len_utf8();
            location = match character {
                '\n' => Location::new(location.line + 1, 1),
                _ => Location::new(location.line, location.column + 1),
            };
        }
        let token = match plain.bare_strings.contains(&(start - range.start)) {
            true => Token::SingleQuotedString(text[start..offset].to_owned()),
            false => token.token,
        };
        spanned.push((Ok(token), start..offset));
    }
    if outcome.is_err() {
        // The tokenizer's own message may quote a secret.
        let first = characters.next();
        let message = match first {
            Some('\'' | '"') => "this string has no closing quote",
            Some('`') => "this name has no closing backtick",
            Some('/') => "this comment has no closing */",
            Some('U' | 'u') => {
                r"this string has no closing quote, or an escape that is not like \00E9"
            }
            _ => "this is not valid SQL",
        };
        let place = offset..offset + first.map_or(0, char::len_utf8);
        spanned.push((Err(SqlError::at(place, message)), offset..range.end));
    }
    spanned
}
