//! What is said of a column that does not fit its message.

use prost_reflect::{FieldDescriptor, Kind as Declared, MessageDescriptor};

use super::columns::scalar_type;
use crate::DecodeError;

pub fn usual_type(field: &FieldDescriptor) -> String {
    let one = match field.kind() {
        Declared::Message(entry) if field.is_map() => {
            let [key, value] = [entry.map_entry_key_field(), entry.map_entry_value_field()];
            return format!("MAP<{}, {}>", usual_type(&key), usual_type(&value));
        }
        Declared::Message(message) => format!("ROW<the fields of {}>", message.full_name()),
        scalar => scalar_type(&scalar).to_string(),
    };
    if field.is_list() { format!("ARRAY<{one}>") } else { one }
}

pub fn no_such_field(message: &MessageDescriptor, name: &str, path: String) -> DecodeError {
    let names = message.fields().map(|field| field.name().to_owned());
    let help = match super::class_names::nearest(name, names) {
        Some(nearest) => format!("name it after a field, such as '{nearest}', or remove it"),
        None => "remove it".into(),
    };
    misfit(path, format!("{} has no field '{name}'", message.full_name()), help)
}

pub fn misfit(path: String, cause: String, help: String) -> DecodeError {
    DecodeError { column: Some(path), cause, help: Some(help), skippable: false }
}
