//! Java's two languages of date patterns, with English names and weeks that start on Sunday.

mod fields;
mod lenient;
mod strict;
#[cfg(test)]
mod tests;
mod write;

use std::iter::Peekable;
use std::str::Chars;

/// Bounds the text that one row can give, and the nesting of optional sections.
const LONGEST: usize = 256;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Dialect {
    /// `SimpleDateFormat`.
    Legacy,
    /// `DateTimeFormatter`.
    Modern,
}

enum Item {
    Literal(String),
    Field(Field),
    Optional(Vec<Item>),
}

/// A run of one letter.
#[derive(Clone, Copy)]
struct Field {
    letter: u8,
    count: usize,
}

pub struct Pattern {
    dialect: Dialect,
    items: Vec<Item>,
}

impl Pattern {
    pub fn for_writing(text: &str, dialect: Dialect) -> Result<Self, String> {
        Self::compile(text, dialect, |items| match dialect {
            Dialect::Legacy => refuse(items, |it| it.letter == b'z' && it.count > 3),
            Dialect::Modern => drop_zones(items),
        })
    }

    pub fn for_reading(text: &str, dialect: Dialect) -> Result<Self, String> {
        Self::compile(text, dialect, |items| {
            refuse(items, |Field { letter, count }| {
                b"WFOv".contains(&letter) || (letter == b'z' && count > 3)
            })
        })
    }

    /// Whether two times within one second can be written differently.
    pub fn shows_fractions(&self) -> bool {
        refuse(&self.items, |field| b"SnNA".contains(&field.letter)).is_err()
    }

    fn compile(
        text: &str,
        dialect: Dialect,
        check: impl Fn(&mut Vec<Item>) -> Result<(), String>,
    ) -> Result<Self, String> {
        if text.chars().count() > LONGEST {
            return Err(format!("a date pattern may have at most {LONGEST} characters"));
        }
        section(&mut text.chars().peekable(), dialect, false)
            .and_then(|mut items| check(&mut items).map(|()| Self { dialect, items }))
            .map_err(|fault| format!("in the date pattern '{text}', {fault}"))
    }
}

fn section(
    rest: &mut Peekable<Chars>,
    dialect: Dialect,
    nested: bool,
) -> Result<Vec<Item>, String> {
    let (mut items, mut quoted) = (Vec::new(), false);
    let modern = dialect == Dialect::Modern;
    while let Some(character) = rest.next() {
        match character {
            '\'' if rest.next_if_eq(&'\'').is_some() => push_literal(&mut items, '\''),
            '\'' => quoted = !quoted,
            _ if quoted => push_literal(&mut items, character),
            '[' if modern => items.push(Item::Optional(section(rest, dialect, true)?)),
            ']' if modern && nested => break,
            ']' | '{' | '}' | '#' if modern => return Err(format!("`{character}` needs quotes")),
            'a'..='z' | 'A'..='Z' => {
                let count = 1 + std::iter::from_fn(|| rest.next_if_eq(&character)).count();
                items.push(Item::Field(Field::new(character as u8, count, dialect)?));
            }
            _ => push_literal(&mut items, character),
        }
    }
    if quoted { Err("a quote is never closed".into()) } else { Ok(items) }
}

fn push_literal(items: &mut Vec<Item>, character: char) {
    match items.last_mut() {
        Some(Item::Literal(text)) => text.push(character),
        _ => items.push(Item::Literal(character.into())),
    }
}

fn refuse(items: &[Item], refused: fn(Field) -> bool) -> Result<(), String> {
    items.iter().try_for_each(|item| match item {
        Item::Field(field) if refused(*field) => Err(format!("`{field}` is not supported")),
        Item::Optional(items) => refuse(items, refused),
        _ => Ok(()),
    })
}

/// Flink formats a clock reading with no zone, so an optional section that needs one is left out.
fn drop_zones(items: &mut Vec<Item>) -> Result<(), String> {
    items.retain_mut(|item| match item {
        Item::Optional(items) => drop_zones(items).is_ok(),
        _ => true,
    });
    refuse(items, Field::is_zone)
        .map_err(|fault| format!("{fault}: DATE_FORMAT writes no zone; put it in quotes as text"))
}

impl Field {
    fn new(letter: u8, count: usize, dialect: Dialect) -> Result<Self, String> {
        let field = Self { letter, count };
        let fits = match (dialect, letter) {
            (Dialect::Legacy, b'X') => count <= 3,
            (Dialect::Legacy, _) if b"GyYMLwWDdFEuaHkKhmsSzZ".contains(&letter) => true,
            (Dialect::Modern, b'y' | b'u' | b'Y' | b'n' | b'N' | b'A') => count <= 19,
            (Dialect::Modern, b'S') => count <= 9,
            (Dialect::Modern, b'c') => count <= 5 && count != 2,
            (Dialect::Modern, _) if b"GMLQqEeXxZzOv".contains(&letter) => count <= 5,
            (Dialect::Modern, b'D') => count <= 3,
            (Dialect::Modern, b'V') => count == 2,
            (Dialect::Modern, _) if b"dHhKkmsw".contains(&letter) => count <= 2,
            (Dialect::Modern, b'a' | b'W' | b'F') => count == 1,
            _ => return Err(format!("`{field}` is not supported; put plain letters in quotes")),
        };
        if fits { Ok(field) } else { Err(format!("`{field}` has the wrong number of letters")) }
    }

    fn is_zone(self) -> bool {
        matches!(self.letter, b'X' | b'x' | b'Z' | b'z' | b'O' | b'V' | b'v')
    }
}

impl std::fmt::Display for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (0..self.count).try_for_each(|_| write!(f, "{}", char::from(self.letter)))
    }
}

/// Takes `count` digits, at most 18, off the front of `text`.
fn take_digits(text: &mut &str, count: usize) -> Option<i64> {
    let (digits, rest) = text.split_at_checked(count).filter(|_| (1..=18).contains(&count))?;
    *text = rest;
    digits.bytes().try_fold(0, |n, d| d.is_ascii_digit().then(|| n * 10 + i64::from(d - b'0')))
}

fn leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// Takes `text`'s prefix if it has it.
fn take(text: &mut &str, prefix: &str) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

/// Takes `+hh`, and then minutes after `separator` if there is one. Gives seconds east of UTC.
fn take_offset(text: &mut &str, separator: Option<&str>) -> Option<i64> {
    let sign = if take(text, "+") { 1 } else { take(text, "-").then_some(-1)? };
    let hours = take_digits(text, 2).filter(|hours| *hours < 24)?;
    let minutes = match separator {
        Some(separator) => take(text, separator).then(|| take_digits(text, 2))??,
        None => 0,
    };
    (minutes < 60).then_some(sign * (hours * 3600 + minutes * 60))
}
