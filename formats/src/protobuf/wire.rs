//! The primitives of Protobuf's binary encoding.

use std::fmt;

use crate::varint::write_varint;

pub const VARINT: u8 = 0;
pub const FIXED_64: u8 = 1;
pub const DELIMITED: u8 = 2;
pub const GROUP: u8 = 3;
pub const GROUP_END: u8 = 4;
pub const FIXED_32: u8 = 5;

/// Java's limit. Declared fields nest no deeper than the table's types.
const MAX_GROUP_DEPTH: usize = 100;

/// Why bytes are not the message that was asked for.
#[derive(Clone, Copy)]
pub enum Flaw {
    Truncated,
    Overlong,
    Length(u64),
    Tag(u64),
    TooDeep,
    NotUtf8,
    Required,
    OutOfRange(i64),
    TooManyNulls,
    TooMuchText,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated => f.write_str("it ends too soon"),
            Self::Overlong => f.write_str("a number has over 10 bytes"),
            Self::Length(length) => write!(f, "the length {length} does not fit the message"),
            Self::Tag(tag) => write!(f, "{tag} stands where a field's tag should"),
            Self::TooDeep => write!(f, "groups nest deeper than the limit of {MAX_GROUP_DEPTH}"),
            Self::NotUtf8 => f.write_str("a string is not UTF-8"),
            Self::Required => f.write_str("a required field is missing"),
            Self::OutOfRange(value) => write!(f, "{value} is out of range for the column"),
            Self::TooManyNulls => f.write_str("it leaves out too many values"),
            Self::TooMuchText => {
                f.write_str("its enum names and default values take too much room")
            }
        }
    }
}

/// A field's value as it is sent: a number's bits, or the content of anything else.
#[derive(Clone, Copy)]
pub struct Raw<'a> {
    pub bits: u64,
    pub bytes: &'a [u8],
}

/// What is left of a message.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline(always)]
    fn fixed<const N: usize>(&mut self) -> Result<[u8; N], Flaw> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(Flaw::Truncated)?;
        self.0 = rest;
        Ok(*bytes)
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64, Flaw> {
        let (mut value, mut shift) = (0, 0);
        while shift < 64 {
            let [byte] = self.fixed()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
            shift += 7;
        }
        Err(Flaw::Overlong)
    }

    /// A field's number and wire type.
    #[inline(always)]
    pub fn tag(&mut self) -> Result<(u32, u8), Flaw> {
        match self.varint()? {
            tag @ 8..=0xffff_ffff => Ok(((tag >> 3) as u32, tag as u8 & 7)),
            tag => Err(Flaw::Tag(tag)),
        }
    }

    /// The value that follows a tag.
    #[inline(always)]
    pub fn value(&mut self, number: u32, wire_type: u8) -> Result<Raw<'a>, Flaw> {
        let bits = match wire_type {
            VARINT => self.varint()?,
            FIXED_64 => u64::from_le_bytes(self.fixed()?),
            FIXED_32 => u32::from_le_bytes(self.fixed()?).into(),
            DELIMITED => return Ok(Raw { bits: 0, bytes: self.delimited()? }),
            GROUP => return Ok(Raw { bits: 0, bytes: self.group(number, 1)? }),
            _ => return Err(Flaw::Tag(tag(number, wire_type))),
        };
        Ok(Raw { bits, bytes: &[] })
    }

    #[inline(always)]
    fn delimited(&mut self) -> Result<&'a [u8], Flaw> {
        let length = self.varint()?;
        let parts = usize::try_from(length).ok().and_then(|at| self.0.split_at_checked(at));
        let (bytes, rest) = parts.ok_or(Flaw::Length(length))?;
        self.0 = rest;
        Ok(bytes)
    }

    /// Passes the end of the group `number`, and returns the fields before it.
    #[inline(never)]
    fn group(&mut self, number: u32, depth: usize) -> Result<&'a [u8], Flaw> {
        if depth > MAX_GROUP_DEPTH {
            return Err(Flaw::TooDeep);
        }
        let start = self.0;
        loop {
            let fields = &start[..start.len() - self.0.len()];
            match self.tag()? {
                (ended, GROUP_END) if ended == number => return Ok(fields),
                (inner, GROUP) => _ = self.group(inner, depth + 1)?,
                (inner, wire_type) => _ = self.value(inner, wire_type)?,
            }
        }
    }
}

/// Whether values of this wire type can be packed.
#[inline]
pub fn is_number(wire_type: u8) -> bool {
    matches!(wire_type, VARINT | FIXED_64 | FIXED_32)
}

#[inline]
pub fn tag(number: u32, wire_type: u8) -> u64 {
    u64::from(number) << 3 | u64::from(wire_type)
}

/// Writes what `content` writes, after its length.
#[inline]
pub fn write_delimited<T>(out: &mut Vec<u8>, content: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let start = out.len();
    out.push(0);
    let outcome = content(out);
    let (end, length) = (out.len(), out.len() - start - 1);
    if length < 0x80 {
        out[start] = length as u8;
    } else {
        out[start] = length as u8 | 0x80;
        write_varint(out, length as u64 >> 7);
        let further_bytes = out.len() - end;
        out[start + 1..].rotate_right(further_bytes);
    }
    outcome
}
