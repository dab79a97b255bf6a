//! A message as a tree, for a caller that has no table yet. Members keep their order, and numbers
//! their digits.

use super::fault::Outcome;
use super::scanner::{Scanner, Spelling};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum JsonTree {
    Null,
    Boolean,
    Number(String),
    Text(String),
    Array(Vec<Self>),
    Object(Vec<(String, Self)>),
}

impl JsonTree {
    /// The values that follow one another in a message. `None` if it is not JSON.
    pub fn parse_all(message: &[u8]) -> Option<Vec<Self>> {
        let text = std::str::from_utf8(message).ok()?;
        let mut scanner = Scanner::new(text.strip_prefix('\u{feff}').unwrap_or(text));
        let (mut values, mut scratch) = (Vec::new(), String::new());
        while scanner.peek_document().is_some() {
            values.push(Self::parse(&mut scanner, &mut scratch).ok()?);
        }
        Some(values)
    }

    fn parse(scanner: &mut Scanner<'_>, scratch: &mut String) -> Outcome<Self> {
        Ok(match scanner.peek() {
            Some(b'{') => {
                let mut members = Vec::new();
                scanner.open()?;
                while scanner.has_next(b'}', members.is_empty())? {
                    let name = scanner.key(scratch)?.to_owned();
                    members.push((name, Self::parse(scanner, scratch)?));
                }
                Self::Object(members)
            }
            Some(b'[') => {
                let mut items = Vec::new();
                scanner.open()?;
                while scanner.has_next(b']', items.is_empty())? {
                    items.push(Self::parse(scanner, scratch)?);
                }
                Self::Array(items)
            }
            _ => match scanner.scalar(scratch)? {
                (Spelling::Quoted, text) => Self::Text(text.into()),
                (Spelling::Word, "null") => Self::Null,
                (Spelling::Word, _) => Self::Boolean,
                (_, digits) => Self::Number(digits.into()),
            },
        })
    }

    /// Of two members with this name, the last counts.
    pub fn get(&self, name: &str) -> Option<&Self> {
        self.members().iter().rfind(|(own, _)| own == name).map(|(_, value)| value)
    }

    pub fn text_of(&self, name: &str) -> Option<&str> {
        self.get(name)?.text()
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Empty unless it is an object.
    pub fn members(&self) -> &[(String, Self)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    /// Empty unless it is an array.
    pub fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    pub fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }
}
