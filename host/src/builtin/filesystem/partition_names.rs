//! The names of partitions' folders, `column=value`, escaped as Flink and Hive do.

use percent_encoding::percent_decode_str;

pub const DEFAULT_NAME: &str = "partition.default-name";

/// Beside control characters.
const ESCAPED: &str = "\"#%'*/:=?[\\]^{}";

pub fn escape(text: &str) -> String {
    let mut name = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_ascii_control() || ESCAPED.contains(character) {
            name += &format!("%{:02X}", character as u8);
        } else {
            name.push(character);
        }
    }
    name
}

/// A `%` with no two hexadecimal digits after it stands for itself. Other writers escape each byte
/// of a character, where Flink would read one character for each.
pub fn unescape(name: &str) -> String {
    percent_decode_str(name).decode_utf8_lossy().into_owned()
}

/// The column and the value of each partition's folder in a path.
pub fn pairs(path: &str) -> impl Iterator<Item = (String, String)> {
    let folders = path.split('/').filter_map(|name| name.split_once('='));
    folders.map(|(column, value)| (unescape(column), unescape(value)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn names_are_those_of_flink() {
        assert_eq!(escape("../a b\0\n:é}{%"), "..%2Fa b%00%0A%3Aé%7D%7B%25");
        assert_eq!(unescape("100%, %zz, %C3%a9%2"), "100%, %zz, é%2");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_is_one_folder_and_comes_back(column in "[ -~]+", value in "[\\x00-\\x7Fé]+") {
            let name = format!("{}={}", escape(&column), escape(&value));
            prop_assert!(!name.contains(|it: char| it == '/' || it.is_control()));
            prop_assert_eq!(Vec::from_iter(pairs(&name)), [(column, value)]);
        }
    }
}
