//! A field's default, from the JSON of its schema into Avro's bytes.

use serde_json::Value;

use super::wire::{write_bytes, write_long};
use super::writer_schema::{Type, TypeId};

/// `None` if `default` is not of that type. The type has been matched with a column, so it ends.
pub fn encode_default(types: &[Type], id: TypeId, default: &Value) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    write(&mut out, types, id, default).map(|()| out)
}

fn write(out: &mut Vec<u8>, types: &[Type], id: TypeId, value: &Value) -> Option<()> {
    // JSON has no NaN or infinity, so those come as text.
    let float = || value.as_f64().or_else(|| value.as_str()?.parse().ok());
    // Each character stands for one byte.
    let bytes =
        || value.as_str()?.chars().map(|it| u8::try_from(it).ok()).collect::<Option<Vec<u8>>>();
    match &types[id] {
        Type::Null => value.as_null()?,
        Type::Boolean => out.push(value.as_bool()?.into()),
        Type::Int(_) | Type::Long(_) => write_long(out, value.as_i64()?),
        Type::Float => out.extend((float()? as f32).to_le_bytes()),
        Type::Double => out.extend(float()?.to_le_bytes()),
        Type::String => write_bytes(out, value.as_str()?.as_bytes()),
        Type::Bytes(_) => bytes().map(|it| write_bytes(out, &it))?,
        Type::Fixed(size, _) => out.extend(bytes().filter(|it| it.len() == *size)?),
        Type::Enum { symbols, .. } => {
            write_long(out, symbols.iter().position(|symbol| value == symbol)? as i64);
        }
        Type::Array(item) => {
            for value in value.as_array()? {
                write_long(out, 1);
                write(out, types, *item, value)?;
            }
            write_long(out, 0);
        }
        Type::Map(item) => {
            for (key, value) in value.as_object()? {
                write_long(out, 1);
                write_bytes(out, key.as_bytes());
                write(out, types, *item, value)?;
            }
            write_long(out, 0);
        }
        Type::Union(branches) => {
            let mut encoded = branches.iter().map(|it| encode_default(types, *it, value)).zip(0..);
            let (bytes, branch) = encoded.find_map(|(bytes, branch)| Some((bytes?, branch)))?;
            write_long(out, branch);
            out.extend(bytes);
        }
        Type::Record { fields, .. } => {
            for field in fields {
                let value = value.as_object()?.get(&field.name).or(field.default.as_ref())?;
                write(out, types, field.type_id, value)?;
            }
        }
    }
    Some(())
}
