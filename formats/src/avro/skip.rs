//! Passes over the fields that a table lacks.

use super::wire::{Flaw, Input, MAX_DEPTH};
use super::writer_schema::{Type, TypeId, WriterSchema};

impl WriterSchema {
    /// How many of `bytes` the first datum takes.
    #[inline]
    pub fn datum_length(&self, bytes: &[u8]) -> Result<usize, String> {
        let mut input = Input(bytes);
        skip(self, &mut input).map_err(|flaw| flaw.to_string())?;
        Ok(bytes.len() - input.0.len())
    }
}

#[inline]
pub fn skip(written: &WriterSchema, input: &mut Input<'_>) -> Result<(), Flaw> {
    value(&written.types, written.root, input, 0)
}

fn value(types: &[Type], id: TypeId, input: &mut Input<'_>, depth: usize) -> Result<(), Flaw> {
    match &types[id] {
        Type::Null | Type::Record { takes_no_bytes: true, .. } => Ok(()),
        Type::Boolean => input.take(1).map(drop),
        Type::Int(_) | Type::Long(_) | Type::Enum { .. } => input.long().map(drop),
        Type::Float => input.take(4).map(drop),
        Type::Double => input.take(8).map(drop),
        Type::Bytes(_) | Type::String => input.bytes().map(drop),
        Type::Fixed(size, _) => input.take(*size).map(drop),
        _ if depth == MAX_DEPTH => Err(Flaw::TooDeep),
        Type::Union(branches) => value(types, *input.branch(branches)?, input, depth + 1),
        Type::Record { fields, .. } => {
            for field in fields {
                value(types, field.type_id, input, depth + 1)?;
            }
            Ok(())
        }
        Type::Array(item) if types[*item].takes_no_bytes() => {
            while input.count()? > 0 {}
            Ok(())
        }
        outer @ (Type::Array(item) | Type::Map(item)) => {
            while let count @ 1.. = input.block()? {
                for _ in 0..count {
                    if let Type::Map(_) = outer {
                        input.bytes()?;
                    }
                    value(types, *item, input, depth + 1)?;
                }
            }
            Ok(())
        }
    }
}
