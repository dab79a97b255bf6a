//! Functions of text. Lengths and positions count code points, except where Flink counts UTF-16
//! units.

mod building;
mod case;
mod cutting;
mod printf;
pub(super) mod rows;
mod searching;

use arrow::datatypes::Int32Type;
use mqflow_types::{SessionZone, SqlType};

use super::{Call, Function, MANY};
use crate::{Checked, Kernel, Typed, numbers, texts};

pub const FUNCTIONS: &[Function] = &[
    Function("ASCII", 1..=1, ascii),
    Function("BTRIM", 1..=2, |call| cutting::trim(call, true, true)),
    Function("CHAR_LENGTH", 1..=1, char_length),
    Function("CHARACTER_LENGTH", 1..=1, char_length),
    Function("CHR", 1..=1, building::chr),
    Function("CONCAT", 1..=MANY, concat),
    Function("CONCAT_WS", 1..=MANY, building::concat_ws),
    Function("ELT", 2..=MANY, building::elt),
    Function("ENDSWITH", 2..=2, |call| searching::has_affix(call, <[u8]>::ends_with)),
    Function("INITCAP", 1..=1, initcap),
    Function("INSTR", 2..=4, searching::instr),
    Function("LEFT", 2..=2, |call| cutting::end(call, cutting::first)),
    Function("LENGTH", 1..=1, char_length),
    Function("LOCATE", 2..=3, searching::locate),
    Function("LOWER", 1..=1, |call| case::recase(call, false)),
    Function("LPAD", 3..=3, |call| building::pad(call, true)),
    Function("LTRIM", 1..=2, |call| cutting::trim(call, true, false)),
    Function("OVERLAY", 3..=4, building::overlay),
    Function("POSITION", 2..=3, searching::locate),
    Function("PRINTF", 1..=MANY, printf::printf),
    Function("REPEAT", 2..=2, building::repeat),
    Function("REPLACE", 3..=3, searching::replace),
    Function("REVERSE", 1..=1, reverse),
    Function("RIGHT", 2..=2, |call| cutting::end(call, cutting::last)),
    Function("RPAD", 3..=3, |call| building::pad(call, false)),
    Function("RTRIM", 1..=2, |call| cutting::trim(call, false, true)),
    Function("SPLIT_INDEX", 3..=3, cutting::split_index),
    Function("STARTSWITH", 2..=2, |call| searching::has_affix(call, <[u8]>::starts_with)),
    Function("SUBSTR", 2..=3, cutting::substring),
    Function("SUBSTRING", 2..=3, cutting::substring),
    Function("TRANSLATE", 3..=3, searching::translate),
    Function("TRIM", 1..=2, |call| cutting::trim(call, true, true)),
    Function("UPPER", 1..=1, |call| case::recase(call, true)),
];

/// The first byte, which is signed in Java.
fn ascii(call: Call) -> Checked {
    Ok(Kernel::new(call.name, SqlType::Int).call(vec![call.text(0)?], |args, rows| {
        let text = args[0].text();
        numbers::<Int32Type>(rows, |row| {
            Some((text(row)?.bytes().next().unwrap_or(0) as i8).into())
        })
    }))
}

fn char_length(call: Call) -> Checked {
    Ok(Kernel::new(call.name, SqlType::Int).call(vec![call.text(0)?], |args, rows| {
        let text = args[0].text();
        numbers::<Int32Type>(rows, |row| Some(text(row)?.chars().count() as i32))
    }))
}

/// `a || b || …`.
pub fn concatenate(arguments: Vec<Typed>, zone: SessionZone) -> Checked {
    concat(Call { name: "`||`", arguments, zone, database: String::new() })
}

fn concat(call: Call) -> Checked {
    let parts =
        (0..call.arguments.len()).map(|index| call.text(index)).collect::<Result<_, _>>()?;
    Ok(Kernel::new(call.name, SqlType::STRING).call(parts, |args, rows| {
        let parts: Vec<_> = args.iter().map(|arg| arg.text()).collect();
        texts(rows, |row, out| {
            for part in &parts {
                out.push_str(part(row)?);
            }
            Some(())
        })
    }))
}

/// A word is a run of ASCII letters and digits.
fn initcap(call: Call) -> Checked {
    let value = call.text(0)?;
    Ok(Kernel::new(call.name, value.sql_type.clone()).call(vec![value], |args, rows| {
        let text = args[0].text();
        texts(rows, |row, out| {
            let mut in_word = false;
            for next in text(row)?.chars() {
                out.push(if in_word {
                    next.to_ascii_lowercase()
                } else {
                    next.to_ascii_uppercase()
                });
                in_word = next.is_ascii_alphanumeric();
            }
            Some(())
        })
    }))
}

fn reverse(call: Call) -> Checked {
    Ok(Kernel::new(call.name, SqlType::STRING).call(vec![call.text(0)?], |args, rows| {
        let text = args[0].text();
        texts(rows, |row, out| text(row).map(|text| out.extend(text.chars().rev())))
    }))
}
