//! JSON taken apart one level at a time, so that numbers and inner values stay as they were written.

use super::fault::Outcome;
use super::scanner::{Scanner, Spelling};

pub enum JsonLayer<'a> {
    Null,
    /// A number, `true` or `false`.
    Bare(String),
    Text(String),
    Array(Vec<&'a str>),
    Object(Vec<(String, &'a str)>),
}

impl<'a> JsonLayer<'a> {
    /// `text` must be one whole value. The error says where it is not.
    pub fn of(text: &'a str) -> Result<Self, String> {
        let scanner = &mut Scanner::new(text);
        let layer = Self::read(scanner).map_err(|fault| fault.cause)?;
        scanner.peek().map_or(Ok(layer), |_| Err(scanner.expected("no more").cause))
    }

    fn read(scanner: &mut Scanner<'a>) -> Outcome<Self> {
        let scratch = &mut String::new();
        let close = match scanner.peek() {
            Some(b'{') => b'}',
            Some(b'[') => b']',
            _ => {
                return Ok(match scanner.scalar(scratch)? {
                    (Spelling::Quoted, text) => Self::Text(text.into()),
                    (_, "null") => Self::Null,
                    (_, text) => Self::Bare(text.into()),
                });
            }
        };
        scanner.open()?;
        let (mut names, mut parts) = (Vec::new(), Vec::new());
        while scanner.has_next(close, parts.is_empty())? {
            if close == b'}' {
                names.push(scanner.key(scratch)?.to_owned());
            }
            scanner.peek();
            let start = scanner.mark();
            scanner.skip_value(scratch)?;
            parts.push(scanner.since(start));
        }
        Ok(match close {
            b'}' => Self::Object(names.into_iter().zip(parts).collect()),
            _ => Self::Array(parts),
        })
    }
}
