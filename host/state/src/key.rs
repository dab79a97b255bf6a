//! A key's bytes in memory. Most are short, and need no allocation.

use std::ops::Deref;

const INLINE_BYTES: usize = 22;

#[derive(Clone)]
pub enum Key {
    Inline(u8, [u8; INLINE_BYTES]),
    Boxed(Box<[u8]>),
}

impl Key {
    #[inline]
    pub fn new(key: &[u8]) -> Self {
        if key.len() > INLINE_BYTES {
            return Self::Boxed(key.into());
        }
        let mut bytes = [0; INLINE_BYTES];
        bytes[..key.len()].copy_from_slice(key);
        Self::Inline(key.len() as u8, bytes)
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Inline(..) => 0,
            Self::Boxed(bytes) => bytes.len(),
        }
    }
}

impl Deref for Key {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Inline(length, bytes) => &bytes[..usize::from(*length)],
            Self::Boxed(bytes) => bytes,
        }
    }
}
