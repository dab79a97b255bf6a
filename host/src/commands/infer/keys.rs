//! The columns that come from the messages' keys, and the primary key.

use mqflow_formats::outline::Remark;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_types::Field;

use super::draft::Draft;
use super::names::unused;
use super::readings::{self, Reading, Schemas};
use super::sample::Message;
use super::setup::Setup;

pub const KEY_FORMAT: &str = "key.format";
pub const KEY_FIELDS: &str = "key.fields";
pub const KEY_PREFIX: &str = "key.fields-prefix";
pub const VALUE_FIELDS: &str = "value.fields-include";

/// `value` is how the messages' values are read.
pub fn add(
    draft: &mut Draft,
    setup: &Setup<'_>,
    value: &Reading,
    messages: &[Message],
    schemas: &mut Schemas,
) -> Outcome<()> {
    let key_of = |it: &Message| Some(Message { value: it.key.clone()?, ..Message::default() });
    let keys = Vec::from_iter(messages.iter().filter_map(key_of));
    let has_upserts = setup.spec(KEY_FORMAT).is_some_and(|spec| spec.required);
    if has_upserts || setup.key.format.is_some() || setup.given.is_given(KEY_FIELDS) {
        if keys.is_empty() {
            return Err(Failure::fatal("the table needs keys, but no sampled message has one")
                .with_help(format_args!("read the source with no '{KEY_FORMAT}'")));
        }
        let names = add_columns(draft, setup, readings::read(&keys, &setup.key, schemas)?);
        if has_upserts {
            draft.primary_key = names;
            return Ok(());
        }
        draft.set_default(KEY_FIELDS, &names.join(";"));
    }
    let names = match value.format.starts_with("debezium") && !keys.is_empty() {
        true => readings::debezium_key(&keys, &setup.value, schemas),
        false => value.primary_key.clone(),
    };
    if !names.is_empty() && names.iter().all(|name| draft.has_column(name)) {
        draft.primary_key = names;
        // Some connectors drop the rows that repeat a key, and so refuse one for a changelog.
        if setup.plan(draft).is_err() {
            let key = std::mem::take(&mut draft.primary_key).join(", ");
            draft
                .remark(format!("The rows have the key ({key}), but this table can declare none."));
        }
    } else if value.is_changelog() {
        draft.remark("The messages do not tell their primary key. Declare it if you know it.");
    }
    Ok(())
}

/// Gives the names of the key's columns in the table.
fn add_columns(draft: &mut Draft, setup: &Setup<'_>, key: Reading) -> Vec<String> {
    draft.options.extend(setup.key.pairs(&key));
    let (prefix, listed) = (setup.given.get(KEY_PREFIX), setup.given.list(KEY_FIELDS, ';'));
    let is_by_position = ["raw", "csv"].contains(&key.format.as_str());
    let mut names = Vec::new();
    for (place, Field { name: own, sql_type, .. }) in key.columns.into_iter().enumerate() {
        let prefixed = |name: &str| format!("{}{name}", prefix.unwrap_or_default());
        let name = match listed.get(place) {
            _ if !is_by_position => prefixed(&own),
            Some(name) => (*name).into(),
            None => unused(&prefixed("message_key"), |name| draft.has_column(name)),
        };
        if !draft.has_column(&name) && (listed.is_empty() || listed.contains(&name.as_str())) {
            let own_remarks = key.remarks.iter().filter(|it| it.path.first() == Some(&own));
            draft.remarks.extend(own_remarks.map(|Remark { path, text }| Remark {
                path: [std::slice::from_ref(&name), &path[1..]].concat(),
                text: text.clone(),
            }));
            draft.columns.push(Field::new(&name, sql_type));
            draft.set_default(VALUE_FIELDS, "EXCEPT_KEY");
        }
        names.push(name);
    }
    names
}
