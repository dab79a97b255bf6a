//! UPPER and LOWER.

use arrow::array::{Array, AsArray, StringArray};

use crate::functions::Call;
use crate::{Checked, Kernel, limits, shared, texts};

pub fn recase(call: Call, is_upper: bool) -> Checked {
    let value = call.text(0)?;
    Ok(Kernel::new(call.name, value.sql_type.clone()).call(vec![value], move |args, rows| {
        if let Some(column) = in_place(args[0].array.as_string(), is_upper) {
            return Ok(shared(column));
        }
        let text = args[0].text();
        let recased = if is_upper { str::to_uppercase } else { str::to_lowercase };
        texts(rows, |row, out| text(row).map(|text| out.push_str(&recased(text))))
    }))
}

/// All rows at once, unless a letter changes its length or depends on its neighbours.
fn in_place(column: &StringArray, is_upper: bool) -> Option<StringArray> {
    let offsets = column.value_offsets();
    let (start, end) = (offsets[0] as usize, offsets[column.len()] as usize);
    if end - start > limits::SLICE_BYTES {
        return None;
    }
    // The padding makes the last word whole.
    let mut bytes = [&column.value_data()[start..end], &[0; 8]].concat();
    if is_upper {
        bytes.make_ascii_uppercase()
    } else {
        bytes.make_ascii_lowercase()
    }
    let mut latest = ('a', 'a');
    for word_at in (0..end - start).step_by(8) {
        let mut starts = cased_starts(u64::from_le_bytes(*bytes[word_at..].first_chunk()?));
        while starts != 0 {
            let at = word_at + starts.trailing_zeros() as usize / 8;
            starts &= starts - 1;
            let length = bytes[at].leading_ones() as usize;
            let place = bytes.get_mut(at..at + length)?;
            let lead = u32::from(place[0]) & (0x7F >> length);
            let code = place[1..].iter().fold(lead, |code, it| code << 6 | u32::from(it & 0x3F));
            let letter = char::from_u32(code)?;
            if latest.0 != letter {
                latest = (letter, counterpart(letter, is_upper)?);
            }
            (latest.1.len_utf8() == length).then(|| latest.1.encode_utf8(place))?;
        }
    }
    bytes.truncate(end - start);
    let offsets = match start {
        0 => column.offsets().clone(),
        _ => arrow::buffer::OffsetBuffer::from_lengths(column.offsets().lengths()),
    };
    StringArray::try_new(offsets, bytes.into(), column.nulls().cloned()).ok()
}

/// The top bit of each byte that starts a character beyond ASCII. It leaves out U+3000 to U+9FFF,
/// which is most of Chinese and Japanese, and has no case.
fn cased_starts(word: u64) -> u64 {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let at_least = |byte: u64| (word & (ONES * 0x7F)) + ONES * (0x100 - byte);
    word & at_least(0xC0) & !(at_least(0xE3) & !at_least(0xEA)) & (ONES * 0x80)
}

fn counterpart(letter: char, is_upper: bool) -> Option<char> {
    fn only(mut letters: impl ExactSizeIterator<Item = char>) -> Option<char> {
        if letters.len() == 1 { letters.next() } else { None }
    }
    match letter {
        _ if is_upper => only(letter.to_uppercase()),
        'Σ' => None,
        _ => only(letter.to_lowercase()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_at_once_is_as_each_row_alone() {
        let mut taken = 0;
        for letter in
            ('\0'..='\u{1ffff}').filter(|it| *it < '\u{3100}' || u32::from(*it).is_multiple_of(7))
        {
            let text = format!("aZ{letter}é{letter}");
            let column = StringArray::from(vec![Some("x"), Some(text.as_str()), None]).slice(1, 2);
            for (is_upper, expected) in [(true, text.to_uppercase()), (false, text.to_lowercase())]
            {
                if let Some(recased) = in_place(&column, is_upper) {
                    assert_eq!(Vec::from_iter(&recased), [Some(expected.as_str()), None]);
                    taken += 1;
                }
            }
        }
        assert!(taken > 50_000);
        let has_case = |it: char| !it.to_uppercase().eq([it]) || !it.to_lowercase().eq([it]);
        assert!(!('\u{3000}'..='\u{9fff}').any(has_case));
    }
}
