//! What follows `--to`.

use mqflow_connector_api::Moment;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::show_time;
use mqflow_types::SessionZone;

use crate::commands::times;

const NANOS_PER_MILLI: i128 = 1_000_000;

/// A time with no offset is in `zone`.
pub fn parse(text: &str, zone: SessionZone, now_millis: i64) -> Outcome<Moment> {
    let millis = match text.trim().to_ascii_uppercase().as_str() {
        "EARLIEST" => return Ok(Moment::Earliest),
        "LATEST" => return Ok(Moment::Latest),
        time => millis_of(time, zone),
    };
    let millis = millis.ok_or_else(|| {
        Failure::invalid(format_args!("--to cannot be '{text}'")).with_help(
            "give earliest, latest, or a time such as '2026-03-01 12:00:00' or \
             2026-03-01T12:00:00+08:00",
        )
    })?;
    if millis > now_millis {
        let time = show_time(millis);
        return Err(Failure::invalid(format_args!("--to is {time} UTC, which is yet to come"))
            .with_help(format_args!(
                "a time with no offset is in the job's zone, {zone}; to skip all that is there, \
                 give latest"
            )));
    }
    Ok(Moment::Time(millis))
}

pub fn describe(moment: Moment) -> String {
    match moment {
        Moment::Earliest => "its earliest messages".into(),
        Moment::Latest => "just after its latest messages, as of now".into(),
        Moment::Time(millis) => format!("{} UTC", show_time(millis)),
    }
}

fn millis_of(text: &str, zone: SessionZone) -> Option<i64> {
    times::instant(text, zone)?.div_euclid(NANOS_PER_MILLI).try_into().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn in_berlin(text: &str) -> Option<Moment> {
        parse(text, SessionZone::parse("Europe/Berlin").unwrap(), i64::MAX).ok()
    }

    #[test]
    fn a_time_is_in_the_zone_unless_it_has_an_offset() {
        let spellings = [
            "2024-07-01",
            " 2024-07-01 00:00 ",
            "2024-07-01t00:00:00.000",
            "2024-06-30T22:00:00Z",
            "2024-06-30 22:00z",
            "2024-07-01T06:00:00+08:00",
            "2024-07-01 06:00:00 +0800",
        ];
        for text in spellings {
            assert_eq!(in_berlin(text), Some(Moment::Time(1_719_784_800_000)), "{text}");
        }
        assert_eq!(in_berlin("Latest"), Some(Moment::Latest));
        for text in ["", "yesterday", "1719784800000", "2024-02-30", "2024-07-01 25:00"] {
            assert_eq!(in_berlin(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_shown_time_is_read_back(millis in 0..253_402_300_800_000i64) {
            prop_assert_eq!(in_berlin(&(show_time(millis) + "Z")), Some(Moment::Time(millis)));
        }

        #[test]
        fn no_text_gives_a_time_to_come(text in "[-+]?[0-9]{1,7}-0?[0-9]-[0-9]{1,2}[ Té]?[0-9:.+Z]{0,14}") {
            let moment = parse(&text, SessionZone::parse("Europe/Berlin").unwrap(), 0);
            prop_assert!(!matches!(moment, Ok(Moment::Time(1..))));
        }
    }
}
