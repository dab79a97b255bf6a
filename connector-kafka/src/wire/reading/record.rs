//! One record, as a view of its batch's bytes.

use super::header::Header;

pub struct Record<'a> {
    pub offset: i64,
    pub timestamp: i64,
    pub has_append_time: bool,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Headers<'a>,
}

/// Names and values, in their order. A name may repeat.
#[derive(Clone)]
pub struct Headers<'a>(&'a [u8]);

impl<'a> Record<'a> {
    /// Takes one from the start of `records`, unless it is damaged.
    #[inline]
    pub fn take(records: &mut &'a [u8], header: &Header) -> Option<Self> {
        // The first byte is for attributes, of which there are none.
        let rest = &mut sized(records)??.get(1..)?;
        let created = header.first_timestamp.wrapping_add(varint(rest)?);
        let offset = header.first_offset.checked_add(varint(rest)?)?;
        let (key, value, count) = (sized(rest)?, sized(rest)?, varint(rest)?);
        let headers = Headers(rest);
        for _ in 0..count {
            entry(rest)?;
        }
        (rest.is_empty() && (header.first_offset..header.end_offset).contains(&offset)).then_some(
            Self {
                offset,
                timestamp: header.append_time.unwrap_or(created),
                has_append_time: header.append_time.is_some(),
                key,
                value,
                headers,
            },
        )
    }
}

impl<'a> Iterator for Headers<'a> {
    type Item = (&'a [u8], Option<&'a [u8]>);

    fn next(&mut self) -> Option<Self::Item> {
        entry(&mut self.0)
    }
}

fn entry<'a>(rest: &mut &'a [u8]) -> Option<(&'a [u8], Option<&'a [u8]>)> {
    Some((sized(rest)?.unwrap_or_default(), sized(rest)?))
}

/// Bytes after their length, which is negative for null.
#[inline]
fn sized<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(varint(rest)?) {
        Ok(length) => rest.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}

/// Lengths and offsets within a batch nearly always take one byte or two.
#[inline(always)]
fn varint(rest: &mut &[u8]) -> Option<i64> {
    let zigzag;
    (zigzag, *rest) = match *rest {
        [low @ ..0x80, after @ ..] => ((*low).into(), after),
        [low, high @ ..0x80, after @ ..] => (u64::from(low & 0x7f) | u64::from(*high) << 7, after),
        long => long_varint(long)?,
    };
    Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

fn long_varint(mut rest: &[u8]) -> Option<(u64, &[u8])> {
    let mut zigzag = 0;
    for shift in (0..10).map(|index| index * 7) {
        let byte = *rest.split_off_first()?;
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some((zigzag, rest));
        }
    }
    None
}
