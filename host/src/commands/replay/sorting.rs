//! Which letters must not be sent. They stay in their table, and are counted.

use mqflow_runtime::failure::Outcome;
use mqflow_runtime::tables::LetterField::{
    self, Error, Key, Payload, RefusedBy, SourceTable, Topic,
};
use mqflow_types::SqlType;

use super::letters::{Letters, declarations};
use super::target::Target;

pub struct Reason {
    /// SQL over the letter's columns. `${source}` is the source's name.
    pub condition: String,
    pub words: String,
}

/// The first that holds counts. Refuses a table that has too few columns to tell.
pub fn reasons(letters: &Letters<'_>, target: &Target) -> Outcome<Vec<Reason>> {
    let lacks = |field: LetterField, consequence: &str, way_round: &str| {
        let cause = format!("it has no `{}`, {consequence}", field.name());
        let column = declarations(&[field]);
        Err(letters.fault(cause).with_help(format!("add {column} for later letters; {way_round}")))
    };
    let by_hand = "copy those that it holds with an INSERT INTO";
    if !letters.keeps(Payload) {
        return lacks(Payload, "so there is nothing to send", "the earlier ones are gone");
    } else if letters.is_shared && !letters.keeps(SourceTable) {
        return lacks(SourceTable, "but takes the letters of several sources", by_hand);
    } else if !letters.keeps(RefusedBy) && !letters.keeps(Error) {
        return lacks(RefusedBy, "to tell a message from a row that a sink refused", by_hand);
    }

    let mut reasons = Vec::new();
    let mut add = |conditions: Vec<String>, words: &str| {
        let reason = Reason { condition: conditions.join(" OR "), words: words.into() };
        reasons.extend((!conditions.is_empty()).then_some(reason));
    };
    let of = |field: LetterField, test: &str| {
        Vec::from_iter(letters.keeps(field).then(|| format!("`{}` {test}", field.name())))
    };
    add(of(SourceTable, "<> '${source}'"), "letters of other sources");
    if letters.is_shared {
        add(of(SourceTable, "IS NULL"), "letters that name no source");
    }
    let refused = [of(RefusedBy, "IS NOT NULL"), of(Error, "LIKE 'table `%` refused it: %'")];
    add(refused.concat(), "rows that a sink refused, which are no messages of the source");
    let as_text = [Payload, Key].into_iter().filter(|field| {
        target.fields.contains(field) && letters.type_of(*field) == Some(&SqlType::STRING)
    });
    add(
        as_text.flat_map(|field| of(field, "LIKE '%\u{FFFD}%'")).collect(),
        "letters that lost bytes in a STRING column; declare it as BYTES for later ones",
    );
    for &field in &target.needed {
        let consequence = match field {
            Topic => "and the source reads several topics",
            _ => "and the source picks its messages by them",
        };
        if !letters.keeps(field) {
            return lacks(
                field,
                consequence,
                "send those that it holds to another table with --to",
            );
        }
        let words = format!("letters with no `{}`, {consequence}", field.name());
        add(of(field, "IS NULL"), &words);
    }
    Ok(reasons)
}
