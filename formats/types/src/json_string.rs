//! Searching and escaping JSON strings, many bytes at a time.

use crate::lanes::{self, BLOCK};

const ONES: u64 = u64::from_le_bytes([1; 8]);
const HIGH_BITS: u64 = ONES * 0x80;

/// The lowest set bit marks the first byte below `limit`; higher bits may be wrong.
#[inline]
fn bytes_below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & HIGH_BITS
}

#[inline]
fn quotes_and_backslashes(word: u64) -> u64 {
    bytes_below(word ^ (ONES * u64::from(b'"')), 1)
        | bytes_below(word ^ (ONES * u64::from(b'\\')), 1)
}

#[inline(always)]
pub fn find_quote_or_backslash(bytes: &[u8]) -> Option<usize> {
    if let found @ Some(_) = lanes::find_in_blocks(bytes, [b'"', b'\\']) {
        return found;
    }
    let mut at = bytes.len() / BLOCK * BLOCK;
    while let Some(word) = bytes[at..].first_chunk() {
        let found = quotes_and_backslashes(u64::from_le_bytes(*word));
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    Some(at + bytes[at..].iter().position(|byte| matches!(byte, b'"' | b'\\'))?)
}

/// The first quote, backslash or control character.
#[inline]
pub fn find_byte_to_escape(bytes: &[u8]) -> Option<usize> {
    let (words, tail) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let found = quotes_and_backslashes(word) | bytes_below(word, b' ');
        if found != 0 {
            return Some(index * 8 + found.trailing_zeros() as usize / 8);
        }
    }
    let in_tail = tail.iter().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\'))?;
    Some(words.len() * 8 + in_tail)
}

/// What a backslash and `letter` stand for, unless that takes digits.
#[inline]
pub fn escaped_by(letter: u8) -> Option<char> {
    Some(match letter {
        b'"' | b'\\' | b'/' => letter.into(),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        _ => return None,
    })
}

#[inline]
pub fn write_string(out: &mut Vec<u8>, text: &str) {
    let mut rest = text.as_bytes();
    out.push(b'"');
    while let Some(at) = find_byte_to_escape(rest) {
        out.extend_from_slice(&rest[..at]);
        write_escape(out, rest[at]);
        rest = &rest[at + 1..];
    }
    out.extend_from_slice(rest);
    out.push(b'"');
}

fn write_escape(out: &mut Vec<u8>, byte: u8) {
    let letter = match byte {
        b'"' | b'\\' => byte,
        0x08 => b'b',
        0x0C => b'f',
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        _ => {
            let [high, low] = [byte >> 4, byte & 15].map(|at| b"0123456789ABCDEF"[usize::from(at)]);
            return out.extend_from_slice(&[b'\\', b'u', b'0', b'0', high, low]);
        }
    };
    out.extend_from_slice(&[b'\\', letter]);
}
