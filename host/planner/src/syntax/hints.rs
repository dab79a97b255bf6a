//! What stands between `/*+` and `*/`.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::FlinkDialect;
use super::cursor::{Cursor, Parsed};
use super::source::Hint;
use crate::{Property, Span, SqlError};

const LOOKUP: &str = "LOOKUP";
const JOIN_STRATEGIES: [&str; 4] = ["BROADCAST", "NEST_LOOP", "SHUFFLE_HASH", "SHUFFLE_MERGE"];

/// The options of `OPTIONS(…)`, after a table's name.
pub fn hint_options(hint: &Hint) -> Parsed<Vec<Property>> {
    Ok(parse(hint, "OPTIONS", false)?.pairs)
}

/// The pairs of `STATE_TTL(…)` after SELECT, and the places of the hints that choose how to join.
pub fn select_hints(hint: &Hint) -> Parsed<(Vec<Property>, Vec<Span>)> {
    parse(hint, "STATE_TTL", true).map(|hints| (hints.pairs, hints.strategies))
}

/// The place and the options of each `LOOKUP(…)` after SELECT.
pub fn lookup_hints(hint: &Hint) -> Parsed<Vec<(Span, Vec<Property>)>> {
    let is_lookup =
        |token: &Token| matches!(token, Token::Word(it) if it.value.eq_ignore_ascii_case(LOOKUP));
    match hint.tokens.iter().any(|it| is_lookup(&it.token)) {
        true => Ok(parse(hint, "STATE_TTL", true)?.lookups),
        false => Ok(Vec::new()),
    }
}

#[derive(Default)]
struct Hints {
    pairs: Vec<Property>,
    strategies: Vec<Span>,
    lookups: Vec<(Span, Vec<Property>)>,
}

fn parse(hint: &Hint, name: &str, has_joins: bool) -> Parsed<Hints> {
    let dialect = FlinkDialect::default();
    let mut parser = Parser::new(&dialect).with_tokens_with_locations(hint.tokens.clone());
    let (mut cursor, mut hints) = (Cursor(&mut parser), Hints::default());
    loop {
        let place = cursor.span();
        if cursor.take(name) {
            hints.pairs.extend(cursor.properties()?);
        } else if has_joins && cursor.take(LOOKUP) {
            hints.lookups.push((place, cursor.properties()?));
        } else if has_joins && JOIN_STRATEGIES.iter().any(|other| cursor.take(other)) {
            cursor.require_sign(Token::LParen)?;
            cursor.list(Token::RParen, Cursor::name)?;
            hints.strategies.push(place);
        } else {
            let others = if has_joins { " or LOOKUP" } else { "" };
            let feature = format!("a hint other than {name}{others} in this place");
            return Err(SqlError::unsupported(hint.span.clone(), &feature));
        }
        if *cursor.peek() == Token::EOF {
            return Ok(hints);
        }
        if !cursor.take_sign(Token::Comma) {
            return Err(cursor.expected("`*/`"));
        }
    }
}
