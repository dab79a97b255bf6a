//! How a registry's header says which of a file's messages follows it.

use prost_reflect::{FileDescriptor, MessageDescriptor};

use super::wire::Input;
use crate::varint::{unzigzag, write_varint, zigzag};

const MAX_INDEXES: i64 = 100;

/// A count and that many indexes. A count of 0 stands for the file's first message.
#[inline]
pub fn read_indexes(input: &mut Input<'_>, indexes: &mut Vec<usize>) -> Option<()> {
    let mut next = || input.varint().ok().map(unzigzag);
    indexes.clear();
    match next()? {
        0 => indexes.push(0),
        count @ 1..=MAX_INDEXES => {
            for _ in 0..count {
                indexes.push(next()?.try_into().ok()?);
            }
        }
        _ => return None,
    }
    Some(())
}

pub fn written_indexes(message: &MessageDescriptor) -> Vec<u8> {
    let ancestry = std::iter::successors(Some(message.clone()), MessageDescriptor::parent_message);
    let index = |it: MessageDescriptor| {
        children(&it.parent_file(), it.parent_message(), false)
            .iter()
            .position(|other| *other == it)
    };
    let indexes: Vec<usize> = ancestry.filter_map(index).collect();
    if indexes == [0] {
        return vec![0];
    }
    let mut out = Vec::new();
    for number in [indexes.len()].into_iter().chain(indexes.into_iter().rev()) {
        write_varint(&mut out, zigzag(number as i64));
    }
    out
}

pub fn message_at(
    file: &FileDescriptor,
    indexes: &[usize],
    is_serialized: bool,
) -> Option<MessageDescriptor> {
    let child = |parent, index: &usize| {
        children(file, parent, is_serialized).get(*index).cloned().map(Some)
    };
    indexes.iter().try_fold(None, child)?
}

/// The messages that the schema spells out. A descriptor does so for a map's entry, and text does not.
fn children(
    file: &FileDescriptor,
    parent: Option<MessageDescriptor>,
    is_serialized: bool,
) -> Vec<MessageDescriptor> {
    match parent {
        Some(parent) => {
            parent.child_messages().filter(|it| is_serialized || !it.is_map_entry()).collect()
        }
        None => file.messages().collect(),
    }
}
