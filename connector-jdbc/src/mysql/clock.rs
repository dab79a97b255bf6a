//! Moves timestamps between the job's time zone and the one that the URL gives the server.

use chrono::{NaiveDateTime, Offset, TimeDelta, TimeZone};
use mqflow_zone::Zone;

#[derive(Clone, Copy)]
pub enum ServerZone {
    Known(Zone),
    /// Whichever the session has.
    Asked,
}

#[derive(Clone, Copy)]
pub struct Clock {
    pub own: Zone,
    pub server: Zone,
    pub sends_fractions: bool,
}

impl Clock {
    pub fn on_server(&self, time: NaiveDateTime) -> Option<NaiveDateTime> {
        moved(time, self.own, self.server)
    }

    pub fn in_job(&self, time: NaiveDateTime) -> Option<NaiveDateTime> {
        moved(time, self.server, self.own)
    }
}

/// As Java's calendar, takes the later of two instants, and a skipped time as before the change.
fn moved(time: NaiveDateTime, from: Zone, to: Zone) -> Option<NaiveDateTime> {
    if from == to {
        return Some(time);
    }
    let east = match from {
        Zone::Fixed { seconds_east } => seconds_east,
        Zone::Region(region) => match region.offset_from_local_datetime(&time).latest() {
            Some(offset) => offset.fix().local_minus_utc(),
            None => seconds_east(from, time.checked_sub_signed(TimeDelta::days(1))?),
        },
    };
    let instant = time.checked_sub_signed(TimeDelta::seconds(east.into()))?;
    instant.checked_add_signed(TimeDelta::seconds(seconds_east(to, instant).into()))
}

fn seconds_east(zone: Zone, instant: NaiveDateTime) -> i32 {
    match zone {
        Zone::Fixed { seconds_east } => seconds_east,
        Zone::Region(region) => region.offset_from_utc_datetime(&instant).fix().local_minus_utc(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipped_and_repeated_times_are_taken_as_java_takes_them() {
        let berlin = Zone::parse("Europe/Berlin").unwrap();
        let in_utc =
            |time: &str| moved(time.parse().unwrap(), berlin, Zone::UTC).unwrap().to_string();
        assert_eq!(in_utc("2024-03-31T02:30:00"), "2024-03-31 01:30:00");
        assert_eq!(in_utc("2024-10-27T02:30:00"), "2024-10-27 01:30:00");
        assert_eq!(in_utc("2024-07-01T12:00:00"), "2024-07-01 10:00:00");
    }
}
