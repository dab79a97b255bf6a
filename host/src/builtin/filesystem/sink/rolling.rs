//! When a part is closed.

use std::time::Duration;

use mqflow_connector_api::{Options, Result, Table};

use super::options::{self, CHECK_INTERVAL, COMPACTION, FILE_SIZE, INACTIVITY, ROLLOVER};
use super::part::Encoding;

/// From bytes up, each 1024 times the one before.
const UNITS: [&[&str]; 5] = [
    &["", "b", "bytes"],
    &["k", "kb", "kibibytes"],
    &["m", "mb", "mebibytes"],
    &["g", "gb", "gibibytes"],
    &["t", "tb", "tebibytes"],
];

pub struct Rolling {
    pub at_checkpoints: bool,
    pub size: u64,
    pub age: Duration,
    pub inactivity: Duration,
    pub check_interval: Duration,
}

impl Rolling {
    pub fn of(table: &Table, encoding: &Encoding) -> Result<Self> {
        let options = &table.options;
        let has_policy = options::has_rolling_policy(options);
        let time = |key| if has_policy { options.duration(key) } else { Ok(Duration::MAX) };
        Ok(Self {
            // A container cannot be continued, and a replica has no state that could finish a part.
            at_checkpoints: !has_policy
                || matches!(encoding, Encoding::Container(_))
                || table.replica.is_some()
                || options.boolean(COMPACTION)?,
            size: if has_policy { size(options, FILE_SIZE)? } else { u64::MAX },
            age: time(ROLLOVER)?,
            inactivity: time(INACTIVITY)?,
            check_interval: time(CHECK_INTERVAL)?,
        })
    }
}

fn size(options: &Options, key: &str) -> Result<u64> {
    parse_size(options.text(key)?)
        .ok_or_else(|| options.invalid(key, "must be a size such as '512kb', '128MB' or '1g'"))
}

fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let power = UNITS.iter().position(|names| names.contains(&unit.trim()))?;
    number.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn sizes_are_read_as_in_flink() {
        let sizes = ["7", " 2 KB", "128MB", "1gibibytes"].map(parse_size);
        assert_eq!(sizes, [7, 2048, 128 << 20, 1 << 30].map(Some));
        assert_eq!(["", "mb", "-1", "1.5m", "1 mib", "99999999999t"].map(parse_size), [None; 6]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_a_number_and_a_unit_make_a_size(number in 0..1u64 << 50, rest in "[^0-9]{0,3}") {
            let size = parse_size(&format!("{number}{rest}"));
            prop_assert!(size.is_none_or(|size| (0..5).any(|it| size >> (10 * it) == number)));
        }
    }
}
