//! A script's tokens, and ways to find and quote them by byte offset.

use std::collections::{BTreeMap, BTreeSet};

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{self, Location, Token, TokenWithSpan};

use crate::{Span, SqlError};

/// A tokenized script. Every token lies on line 1 and its column is its byte offset plus one,
/// so the spans in sqlparser's trees and errors are byte offsets too.
#[derive(Default)]
pub struct Source<'a> {
    pub text: &'a str,
    pub tokens: Vec<TokenWithSpan>,
    /// By the end of the token that each follows.
    pub hints: BTreeMap<usize, Hint>,
    /// What is no token, by its start.
    pub(super) faults: BTreeMap<usize, SqlError>,
    /// What the variables filled in.
    pub(super) values: BTreeSet<String>,
    /// The variables without a value, by the start of their literal.
    pub(super) unfilled: BTreeMap<usize, Vec<SqlError>>,
}

pub struct Hint {
    pub span: Span,
    pub tokens: Vec<TokenWithSpan>,
}

pub fn bytes(span: tokenizer::Span) -> Span {
    let offset = |location: Location| location.column.saturating_sub(1) as usize;
    offset(span.start)..offset(span.end)
}

pub fn located(span: Span) -> tokenizer::Span {
    let location = |offset: usize| Location::new(1, offset as u64 + 1);
    tokenizer::Span::new(location(span.start), location(span.end))
}

impl Source<'_> {
    /// The variables without a value in the literals that start within `span`.
    pub fn undefined_in(&self, span: Span) -> impl Iterator<Item = &SqlError> {
        self.unfilled.range(span).flat_map(|(_, faults)| faults)
    }

    pub fn check_filled(&self, span: Span) -> Result<(), SqlError> {
        self.undefined_in(span).next().cloned().map_or(Ok(()), Err)
    }

    /// The fault, if a string or comment that begins before `end` swallows the `;` just before it.
    pub fn left_open_at(&self, end: usize) -> Option<SqlError> {
        let semicolon = self.text[..end].rfind(';')?;
        if self.token_at(semicolon) == (semicolon..semicolon + 1) {
            return None;
        }
        let start = match self.tokens[..self.index_at(semicolon)].last().map(|it| bytes(it.span)) {
            Some(string) if string.end > semicolon => string.start,
            last => {
                let comment = self.text[last.map_or(0, |it| it.end)..semicolon].trim_start();
                semicolon - comment.len()
            }
        };
        Some(SqlError::at(start..start + 1, "a string or comment is not closed in this file"))
    }

    pub fn variable_values(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(String::as_str)
    }

    pub(super) fn tokens_in(&self, span: Span) -> &[TokenWithSpan] {
        self.tokens.get(self.index_at(span.start)..self.index_at(span.end)).unwrap_or_default()
    }

    fn index_at(&self, offset: usize) -> usize {
        self.tokens.partition_point(|token| bytes(token.span).start < offset)
    }

    /// The tokens from `offset` to the end of their statement or enclosing bracket, each with
    /// whether it lies outside further brackets.
    fn rest_of_query(&self, offset: usize) -> impl Iterator<Item = (&TokenWithSpan, bool)> {
        let mut depth = 0usize;
        self.tokens[self.index_at(offset)..].iter().map_while(move |token| {
            match token.token {
                Token::LParen => depth += 1,
                Token::RParen => depth = depth.checked_sub(1)?,
                Token::SemiColon | Token::EOF => return None,
                _ => {}
            }
            Some((token, depth == 0))
        })
    }

    /// Where one of `keywords` stands in the query that is under way at `offset`. The syntax
    /// tree does not keep the places of keywords.
    pub fn find_keyword(&self, offset: usize, keywords: &[Keyword]) -> Span {
        let found = self.rest_of_query(offset).find(|(token, outermost)| {
            *outermost && matches!(&token.token, Token::Word(w) if keywords.contains(&w.keyword))
        });
        found.map_or_else(|| self.token_at(offset), |(token, _)| bytes(token.span))
    }

    pub fn token_at(&self, offset: usize) -> Span {
        self.tokens.get(self.index_at(offset)).map_or(offset..offset, |token| bytes(token.span))
    }

    pub fn token_before(&self, offset: usize) -> Span {
        let index = self.index_at(offset).checked_sub(1);
        index.map_or(offset..offset, |index| bytes(self.tokens[index].span))
    }

    /// Where the brackets begin that open right before `offset`.
    pub fn opening_of(&self, mut offset: usize) -> usize {
        while let token = self.token_before(offset)
            && &self.text[token.clone()] == "("
        {
            offset = token.start;
        }
        offset
    }

    /// Widens an expression's `span` over the words and empty brackets that sqlparser's spans omit.
    pub fn widened(&self, mut span: Span) -> Span {
        const BEFORE: &str = "NOT EXISTS INTERVAL DATE TIME TIMESTAMP -";
        const AFTER: &str = "IS NOT NULL TRUE FALSE UNKNOWN YEAR MONTH DAY DAYS HOUR HOURS MINUTE \
            MINUTES SECOND SECONDS TO (";
        let is_among = |words: &str, token: &Span| {
            words.split(' ').any(|word| word.eq_ignore_ascii_case(&self.text[token.clone()]))
        };
        while let token = self.token_before(span.start)
            && is_among(BEFORE, &token)
        {
            span.start = token.start;
        }
        while let token = self.token_at(span.end)
            && is_among(AFTER, &token)
        {
            span = self.balanced(span.start..token.end);
        }
        span
    }

    /// The rest of the SELECT at `offset`, as `quote` gives it.
    pub fn quote_rest(&self, offset: usize) -> String {
        const ENDS: [Keyword; 4] =
            [Keyword::UNION, Keyword::INTERSECT, Keyword::EXCEPT, Keyword::ON];
        let rest = self.rest_of_query(offset).take_while(|(token, outermost)| {
            !(*outermost && matches!(&token.token, Token::Word(w) if ENDS.contains(&w.keyword)))
        });
        self.quote(offset..rest.last().map_or(offset, |(token, _)| bytes(token.span).end))
    }

    /// The text on one line, as written: no variable is filled in.
    pub fn quote(&self, span: Span) -> String {
        let mut line = String::new();
        let mut previous_end = span.start;
        for token in self.tokens_in(span) {
            let span = bytes(token.span);
            if span.start > previous_end && !line.is_empty() {
                line.push(' ');
            }
            previous_end = span.end;
            line.push_str(&self.text[span]);
        }
        line
    }

    /// Widens `span` over the brackets that it leaves open, which sqlparser's spans omit.
    pub fn balanced(&self, span: Span) -> Span {
        let (mut first, mut end) = (self.index_at(span.start), self.index_at(span.end));
        let (mut unclosed, mut unopened) = (0usize, 0usize);
        for token in self.tokens.get(first..end).unwrap_or_default() {
            match token.token {
                Token::LParen | Token::LBracket => unclosed += 1,
                Token::RParen | Token::RBracket if unclosed > 0 => unclosed -= 1,
                Token::RParen | Token::RBracket => unopened += 1,
                _ => {}
            }
        }
        let opens = |index: usize| match self.tokens[index].token {
            Token::LParen | Token::LBracket => 1,
            Token::RParen | Token::RBracket => -1,
            _ => 0,
        };
        let mut span = span;
        while unclosed > 0 && end < self.tokens.len() {
            unclosed = unclosed.saturating_add_signed(opens(end));
            span.end = bytes(self.tokens[end].span).end;
            end += 1;
        }
        while unopened > 0 && first > 0 {
            first -= 1;
            unopened = unopened.saturating_add_signed(-opens(first));
            span.start = bytes(self.tokens[first].span).start;
        }
        span
    }
}
