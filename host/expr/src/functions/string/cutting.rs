//! Functions that give a part of a text.

use arrow::datatypes::Int64Type;
use mqflow_types::SqlType;

use super::rows::{capacity, long_or, text_or};
use crate::functions::Call;
use crate::{Checked, Kernel, texts};

pub fn first(text: &str, count: usize) -> &str {
    match text.get(..count.min(text.len())) {
        Some(start) if count >= text.len() || start.is_ascii() => start,
        _ => &text[..text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset)],
    }
}

pub fn last(text: &str, count: usize) -> &str {
    &text[text.char_indices().rev().take(count).last().map_or(text.len(), |(offset, _)| offset)..]
}

/// LEFT and RIGHT.
pub fn end(call: Call, cut: fn(&str, usize) -> &str) -> Checked {
    let value = call.text(0)?;
    let kernel = Kernel::new(call.name, SqlType::Varchar(capacity(&value)));
    Ok(kernel.call(vec![value, call.long(1)?], move |args, rows| {
        let (text, count) = (args[0].text(), args[1].values::<Int64Type>());
        texts(rows, |row, out| {
            out.push_str(cut(text(row)?, count(row)?.max(0) as usize));
            Some(())
        })
    }))
}

/// Position 0 is position 1, a negative one counts from the end, and a negative length gives NULL.
pub fn substring(call: Call) -> Checked {
    let arguments = vec![call.text(0)?, call.long(1)?, long_or(&call, 2, i64::MAX)?];
    Ok(Kernel::new(call.name, SqlType::STRING).nullable(true).call(arguments, |args, rows| {
        let text = args[0].text();
        let (position, length) = (args[1].values::<Int64Type>(), args[2].values::<Int64Type>());
        texts(rows, |row, out| {
            let (text, length) = (text(row)?, usize::try_from(length(row)?).ok()?);
            let position = position(row)?;
            let skipped = (position.unsigned_abs() as usize).saturating_sub(1);
            let start = if position < 0 {
                text.char_indices().nth_back(skipped).map_or(text.len(), |(offset, _)| offset)
            } else {
                first(text, skipped).len()
            };
            out.push_str(first(&text[start..], length));
            Some(())
        })
    }))
}

pub fn trim(call: Call, leading: bool, trailing: bool) -> Checked {
    let value = call.text(0)?;
    let result = match call.name {
        "BTRIM" => SqlType::STRING,
        _ => SqlType::Varchar(capacity(&value)),
    };
    let arguments = vec![value, text_or(&call, 1, " ")?];
    Ok(Kernel::new(call.name, result).call(arguments, move |args, rows| {
        let (text, unwanted) = (args[0].text(), args[1].text());
        texts(rows, |row, out| {
            let (text, unwanted) = (text(row)?, unwanted(row)?);
            let is_unwanted = |character| unwanted.chars().any(|other| other == character);
            let text = if leading { text.trim_start_matches(is_unwanted) } else { text };
            out.push_str(if trailing { text.trim_end_matches(is_unwanted) } else { text });
            Some(())
        })
    }))
}

pub fn split_index(call: Call) -> Checked {
    let is_code = crate::coercion::is_integer(&call.arguments[1].sql_type);
    let separator = if is_code { call.long(1)? } else { call.text(1)? };
    let arguments = vec![call.text(0)?, separator, call.long(2)?];
    Ok(Kernel::new(call.name, SqlType::STRING).nullable(true).call(arguments, move |args, rows| {
        let (text, index) = (args[0].text(), args[2].values::<Int64Type>());
        let code = is_code.then(|| args[1].values::<Int64Type>());
        let separator = (!is_code).then(|| args[1].text());
        texts(rows, |row, out| {
            let text = text(row).filter(|text| !text.is_empty())?;
            let index = usize::try_from(index(row)?).ok()?;
            let part = if let Some(code) = &code {
                let code = u8::try_from(code(row)?).ok().filter(|code| *code > 0)?;
                text.split(char::from(code)).nth(index)
            } else {
                let separator = separator.as_ref()?(row)?;
                match separator.as_bytes() {
                    [] => text.split(is_java_whitespace).nth(index),
                    [byte] => nth_part(text, *byte, index),
                    _ => text.split(separator).nth(index),
                }
            };
            part.map(|part| out.push_str(part))
        })
    }))
}

/// `separator` is ASCII.
fn nth_part(text: &str, separator: u8, index: usize) -> Option<&str> {
    let mut separators = mqflow_types::lanes::positions(text.as_bytes(), separator);
    let start = if index == 0 { 0 } else { separators.nth(index - 1)? + 1 };
    Some(&text[start..separators.next().unwrap_or(text.len())])
}

fn is_java_whitespace(character: char) -> bool {
    match character {
        '\u{1c}'..='\u{1f}' => true,
        '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}' => false,
        _ => character.is_whitespace(),
    }
}
