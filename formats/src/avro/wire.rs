//! The primitives of Avro's binary encoding.

use std::fmt;

use crate::MAX_MESSAGE_BYTES;
use crate::varint::{unzigzag, write_varint, zigzag};

/// How deep values may nest. Only a type that holds itself lets them go on.
pub const MAX_DEPTH: usize = 1000;

/// Why bytes are not the value that was asked for.
#[derive(Clone, Copy)]
pub enum Flaw {
    Truncated,
    Overlong,
    Length(i64),
    Branch(i64),
    OutOfRange(i64),
    EmptyDecimal,
    TooManyNulls,
    Symbol(i64),
    Null,
    /// The schema's kind says why.
    Unfit,
    TooDeep,
    TooLarge,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated => f.write_str("the message ends too soon"),
            Self::Overlong => f.write_str("a number has over 64 bits"),
            Self::Length(length) => write!(f, "the length {length} does not fit the message"),
            Self::Branch(branch) => {
                write!(f, "the union branch is {branch}, and there is none such")
            }
            Self::OutOfRange(value) => write!(f, "{value} is out of range"),
            Self::EmptyDecimal => f.write_str("the decimal has no bytes"),
            Self::TooManyNulls => f.write_str("the message holds too many null records"),
            Self::Symbol(index) => write!(f, "the enum has no symbol for number {index}"),
            Self::Null => f.write_str("it is null, and the column is NOT NULL"),
            Self::Unfit => f.write_str("it has another type"),
            Self::TooDeep => write!(f, "values nest deeper than the limit of {MAX_DEPTH}"),
            Self::TooLarge => {
                let limit = MAX_MESSAGE_BYTES >> 20;
                write!(f, "its symbols and defaults make more than the limit of {limit} MiB")
            }
        }
    }
}

/// What is left of a message.
#[derive(Clone, Copy)]
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub fn fixed<const N: usize>(&mut self) -> Result<[u8; N], Flaw> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(Flaw::Truncated)?;
        self.0 = rest;
        Ok(*bytes)
    }

    #[inline(always)]
    pub fn long(&mut self) -> Result<i64, Flaw> {
        let (mut bits, mut shift) = (0, 0);
        loop {
            let [byte] = self.fixed()?;
            bits |= u64::from(byte & 0x7f) << shift;
            if shift == 63 && byte > 1 {
                return Err(Flaw::Overlong);
            }
            if byte < 0x80 {
                return Ok(unzigzag(bits));
            }
            shift += 7;
        }
    }

    /// Reads the branch of a union of null and one other type.
    #[inline(always)]
    pub fn is_null(&mut self, null_branch: u8) -> Result<bool, Flaw> {
        if let [branch @ (0 | 2), rest @ ..] = self.0 {
            self.0 = rest;
            return Ok(*branch == null_branch << 1);
        }
        match self.long()? {
            branch @ (0 | 1) => Ok(branch == i64::from(null_branch)),
            branch => Err(Flaw::Branch(branch)),
        }
    }

    /// Reads the branch of any union.
    #[inline]
    pub fn branch<'b, T>(&mut self, branches: &'b [T]) -> Result<&'b T, Flaw> {
        let branch = self.long()?;
        usize::try_from(branch).ok().and_then(|at| branches.get(at)).ok_or(Flaw::Branch(branch))
    }

    #[inline]
    pub fn take(&mut self, size: usize) -> Result<&'a [u8], Flaw> {
        self.0.split_off(..size).ok_or(Flaw::Truncated)
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> Result<&'a [u8], Flaw> {
        let length = self.long()?;
        let parts = usize::try_from(length).ok().and_then(|at| self.0.split_at_checked(at));
        let (bytes, rest) = parts.ok_or(Flaw::Length(length))?;
        self.0 = rest;
        Ok(bytes)
    }

    /// A decimal's unscaled value, or `None` if that needs over 128 bits.
    #[inline]
    pub fn decimal(&mut self, size: Option<usize>) -> Result<Option<i128>, Flaw> {
        let bytes = match size {
            Some(size) => self.take(size)?,
            None => self.bytes()?,
        };
        let (first, rest) = bytes.split_first().ok_or(Flaw::EmptyDecimal)?;
        Ok(rest.iter().try_fold(i128::from(*first as i8), |high, &byte| {
            (high << 8 >> 8 == high).then_some(high << 8 | i128::from(byte))
        }))
    }

    /// The number of items in the next block of an array or map; 0 ends it.
    #[inline]
    pub fn count(&mut self) -> Result<u64, Flaw> {
        let count = self.long()?;
        if count < 0 {
            // The block's size in bytes, for readers that skip it.
            self.long()?;
        }
        Ok(count.unsigned_abs())
    }

    /// The same, where each item takes a byte or more.
    #[inline]
    pub fn block(&mut self) -> Result<u64, Flaw> {
        match self.count()? {
            count if count > self.0.len() as u64 => Err(Flaw::Length(count as i64)),
            count => Ok(count),
        }
    }
}

#[inline]
pub fn write_long(out: &mut Vec<u8>, value: i64) {
    write_varint(out, zigzag(value));
}

#[inline]
pub fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    write_long(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

/// The shortest big-endian two's complement, as Java writes it.
#[inline]
pub fn write_decimal(out: &mut Vec<u8>, unscaled: i128) {
    write_bytes(out, &unscaled.to_be_bytes()[spare_bytes(unscaled)..]);
}

/// The same in `size` bytes. `None` if it needs more.
pub fn write_fixed_decimal(out: &mut Vec<u8>, unscaled: i128, size: usize) -> Option<()> {
    let shortest = &unscaled.to_be_bytes()[spare_bytes(unscaled)..];
    out.resize(out.len() + size.checked_sub(shortest.len())?, (unscaled >> 127) as u8);
    out.extend_from_slice(shortest);
    Some(())
}

#[inline]
fn spare_bytes(unscaled: i128) -> usize {
    ((unscaled ^ (unscaled >> 127)).leading_zeros() as usize - 1) / 8
}
