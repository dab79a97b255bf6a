//! Where reading starts or ends, as a table's options say it.

use std::collections::BTreeMap;
use std::fmt;

use mqflow_connector_api::{Moment, Options, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Boundary {
    Earliest,
    Latest,
    Group,
    Timestamp(i64),
    /// Offsets by partition.
    Specific(BTreeMap<i32, i64>),
}

impl Boundary {
    /// Reads the options under `scan.startup` or `scan.bounded`. `None` is "unbounded".
    pub fn parse(
        options: &Options,
        prefix: &str,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let [mode_key, time_key, offsets_key] =
            ["mode", "timestamp-millis", "specific-offsets"].map(|key| format!("{prefix}.{key}"));
        let mode = options.text(&mode_key)?.trim().to_lowercase();
        for (key, its_mode) in [(&time_key, "timestamp"), (&offsets_key, "specific-offsets")] {
            if mode == its_mode && !options.is_given(key) {
                return Err(options.invalid(&mode_key, format_args!("needs '{key}'")));
            }
            if mode != its_mode && options.is_given(key) {
                warnings.push(format!("'{key}' has no effect unless '{mode_key}' is '{its_mode}'"));
            }
        }
        Ok(match mode.as_str() {
            "earliest-offset" => Some(Self::Earliest),
            "latest-offset" => Some(Self::Latest),
            "group-offsets" => Some(Self::Group),
            "timestamp" => Some(Self::Timestamp(options.number(&time_key)?)),
            "specific-offsets" => {
                let offsets = parse_offsets(options.text(&offsets_key)?).ok_or_else(|| {
                    options.invalid(
                        &offsets_key,
                        "must name each partition once, as in 'partition:0,offset:42;partition:1,offset:300'",
                    )
                })?;
                Some(Self::Specific(offsets))
            }
            _ => None,
        })
    }
}

impl From<Moment> for Boundary {
    fn from(moment: Moment) -> Self {
        match moment {
            Moment::Earliest => Self::Earliest,
            Moment::Latest => Self::Latest,
            // To the broker, negative times have other meanings.
            Moment::Time(millis) => Self::Timestamp(millis.max(0)),
        }
    }
}

/// The mode's name, with its time or offsets.
impl fmt::Display for Boundary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Earliest => f.write_str("earliest-offset"),
            Self::Latest => f.write_str("latest-offset"),
            Self::Group => f.write_str("group-offsets"),
            Self::Timestamp(millis) => write!(f, "timestamp {millis}"),
            Self::Specific(offsets) => write!(f, "specific-offsets {offsets:?}"),
        }
    }
}

fn parse_offsets(text: &str) -> Option<BTreeMap<i32, i64>> {
    fn number_after(text: &str, label: &str) -> Option<i64> {
        let (name, number) = text.split_once(':')?;
        let number = number.trim().parse().ok().filter(|number| *number >= 0);
        number.filter(|_| name.trim().eq_ignore_ascii_case(label))
    }
    let mut offsets = BTreeMap::new();
    for entry in text.split(';').filter(|entry| !entry.trim().is_empty()) {
        let (partition, offset) = entry.split_once(',')?;
        let partition = number_after(partition, "partition")?.try_into().ok()?;
        if offsets.insert(partition, number_after(offset, "offset")?).is_some() {
            return None;
        }
    }
    Some(offsets).filter(|offsets| !offsets.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::parse_offsets;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn offsets_are_read_back(
            offsets in prop::collection::btree_map(0..i32::MAX, 0..i64::MAX, 1..5),
            gap in " ?",
        ) {
            let entries: Vec<String> = (offsets.iter())
                .map(|(partition, offset)| format!("partition:{gap}{partition},{gap}offset:{offset}"))
                .collect();
            prop_assert_eq!(parse_offsets(&entries.join(";")), Some(offsets));
        }

        #[test]
        fn no_text_gives_a_negative_offset(text in "(partition:|offset:|[-0-9,;é ]){0,12}") {
            let offsets = parse_offsets(&text).unwrap_or_default();
            prop_assert!(offsets.iter().all(|(partition, offset)| *partition >= 0 && *offset >= 0));
        }
    }

    #[test]
    fn a_partition_named_twice_is_refused() {
        assert_eq!(parse_offsets("partition:0,offset:1;partition:0,offset:2"), None);
    }
}
