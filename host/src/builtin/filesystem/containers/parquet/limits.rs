//! Looks at Thrift before the library does, which would follow a small file's claims until the
//! stack or the memory ends.

use mqflow_connector_api::Result;
use mqflow_formats::avro::Input;

use super::reader::unreadable;

/// A list or a map takes two levels, and a table's types nest 32 deep.
const MOST_LEVELS: usize = 100;
const MOST_PAGE_MIB: i64 = 256;
/// What a page past that size may still grow by. No gzip stream grows by more.
const MOST_GROWTH: i64 = 1032;

const SCHEMA_FIELD: i64 = 2;
const CHILDREN_FIELD: i64 = 5;

// The types of Thrift's compact protocol.
const END: u8 = 0;
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

pub fn check_footer(footer: &[u8]) -> Result<()> {
    match Thrift(Input(footer)).schema_levels() {
        Some(..=MOST_LEVELS) => Ok(()),
        Some(_) => Err(unreadable(format_args!(
            "its schema nests deeper than the limit of {MOST_LEVELS} groups"
        ))),
        None => Err(unreadable("its footer is corrupt")),
    }
}

/// `header` starts with a page's type, its size and its stored size.
pub fn check_page(header: &[u8]) -> Result<()> {
    let (mut thrift, mut id) = (Thrift(Input(header)), 0);
    let numbers = [(); 3].map(|()| thrift.field(&mut id).and_then(|_| thrift.signed()));
    match numbers {
        [_, Some(size), Some(stored)]
            if id == 3 && size > (MOST_PAGE_MIB << 20).max(stored.saturating_mul(MOST_GROWTH)) =>
        {
            Err(unreadable(format_args!(
                "a page of {stored} bytes expands past the limit of {MOST_PAGE_MIB} MiB"
            )))
        }
        _ => Ok(()),
    }
}

/// Its signed numbers are spelt as Avro's are.
struct Thrift<'a>(Input<'a>);

impl Thrift<'_> {
    /// Stops counting past the limit. The schema is a flat list, with each group before its children.
    fn schema_levels(&mut self) -> Option<usize> {
        let mut id = 0;
        loop {
            match self.field(&mut id)? {
                LIST if id == SCHEMA_FIELD => break,
                kind => self.skip(kind, 0)?,
            }
        }
        // How many children each open group still lacks.
        let (mut open, mut levels) = (Vec::<i64>::new(), 0);
        for _ in 0..self.list()?.0 {
            let children = self.children()?;
            open.last_mut().into_iter().for_each(|lacking| *lacking -= 1);
            open.extend((children > 0).then_some(children));
            levels = levels.max(open.len());
            if levels > MOST_LEVELS {
                break;
            }
            while open.pop_if(|lacking| *lacking == 0).is_some() {}
        }
        Some(levels)
    }

    /// Reads one element of the schema.
    fn children(&mut self) -> Option<i64> {
        let (mut id, mut children) = (0, 0);
        loop {
            match self.field(&mut id)? {
                END => return Some(children),
                _ if id == CHILDREN_FIELD => children = self.signed()?,
                kind => self.skip(kind, 0)?,
            }
        }
    }

    /// Passes over a value of any type that may precede the schema's end.
    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            TRUE | FALSE => Some(()),
            BYTE => self.byte().map(drop),
            I16..=I64 => self.signed().map(drop),
            DOUBLE => self.0.take(8).ok().map(drop),
            BINARY => self.count().and_then(|length| self.0.take(length).ok()).map(drop),
            _ if depth == MOST_LEVELS => None,
            LIST => {
                // In a list, a boolean takes a byte.
                let (count, item) = self.list()?;
                (0..count).try_for_each(|_| self.skip(item.max(BYTE), depth + 1))
            }
            STRUCT => loop {
                match self.field(&mut 0)? {
                    END => return Some(()),
                    kind => self.skip(kind, depth + 1)?,
                }
            },
            _ => None,
        }
    }

    /// Moves `id` on to the next field's, and gives its type.
    fn field(&mut self, id: &mut i64) -> Option<u8> {
        let byte = self.byte()?;
        *id = match (byte >> 4, byte & 0xf) {
            (_, END) => *id,
            (0, _) => self.signed()?,
            (step, _) => id.checked_add(step.into())?,
        };
        Some(byte & 0xf)
    }

    /// The number of items, and their type.
    fn list(&mut self) -> Option<(usize, u8)> {
        let byte = self.byte()?;
        Some((if byte >> 4 == 0xf { self.count()? } else { usize::from(byte >> 4) }, byte & 0xf))
    }

    fn count(&mut self) -> Option<usize> {
        self.signed().and_then(|it| ((it << 1) ^ (it >> 63)).try_into().ok())
    }

    fn signed(&mut self) -> Option<i64> {
        self.0.long().ok()
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.fixed().ok().map(|[byte]| byte)
    }
}
