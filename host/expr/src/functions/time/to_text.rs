//! DATE_FORMAT, FROM_UNIXTIME and CONVERT_TZ.

use arrow::datatypes::{Decimal128Type, Int64Type};
use mqflow_types::{NANOS_PER_SECOND, SessionZone, SqlType};

use super::pattern::{Dialect, Pattern};
use super::prepared::Prepared;
use super::{DEFAULT_PATTERN, pattern_argument, zone_of};
use crate::functions::Call;
use crate::temporal::in_calendar;
use crate::{Checked, Kernel, Typed, texts};

pub fn date_format(call: Call) -> Checked {
    let value = call.argument(0, "a timestamp or text", &SqlType::STRING, |it| {
        it.is_text() || matches!(it, SqlType::Timestamp(_) | SqlType::TimestampLtz(_))
    })?;
    if !value.sql_type.is_text() {
        let zone = zone_of(&value.sql_type, call.zone);
        return format(&call, value, zone, |text| Pattern::for_writing(text, Dialect::Modern));
    }
    let pattern = Pattern::for_reading(DEFAULT_PATTERN, Dialect::Legacy)?;
    let kernel = Kernel::new(call.name, SqlType::Timestamp(3)).nullable(true);
    let value = kernel.call(vec![value], move |args, rows| {
        let text = args[0].text();
        super::column_of(rows, &SqlType::Timestamp(3), |row| {
            pattern.read_leniently(text(row)?, SessionZone::UTC)
        })
    });
    format(&call, value, SessionZone::UTC, legacy)
}

pub fn from_unixtime(call: Call) -> Checked {
    let kernel = Kernel::new(call.name, SqlType::TimestampLtz(0)).nullable(true);
    let instant = kernel.call(vec![call.long(0)?], |args, rows| {
        let seconds = args[0].values::<Int64Type>();
        super::column_of(rows, &SqlType::TimestampLtz(0), |row| {
            in_calendar(i128::from(seconds(row)?) * NANOS_PER_SECOND)
        })
    });
    format(&call, instant, call.zone, legacy)
}

fn legacy(text: &str) -> Result<Pattern, String> {
    Pattern::for_writing(text, Dialect::Legacy)
}

fn format(
    call: &Call,
    time: Typed,
    zone: SessionZone,
    compile: fn(&str) -> Result<Pattern, String>,
) -> Checked {
    let pattern = pattern_argument(call)?;
    let prepared = Prepared::new(&pattern, compile)?;
    let kernel = Kernel::new(call.name, SqlType::STRING).fallible_if(prepared.varies());
    Ok(kernel.call(vec![time, pattern], move |args, rows| {
        let (time, mut patterns) = (args[0].values::<Decimal128Type>(), prepared.over(&args[1]));
        // Neighbouring rows often fall in one second, and then have one text.
        let is_coarse =
            !prepared.varies() && patterns.get(0).is_some_and(|it| !it.shows_fractions());
        let (mut latest_second, mut latest) = (None, String::new());
        let written = texts(rows, |row, out| {
            let time = time(row)?;
            let second =
                u64::try_from(time).ok().filter(|_| is_coarse).map(|it| it / 1_000_000_000);
            if second.is_none() || second != latest_second {
                latest.clear();
                latest_second = second;
                patterns.get(row)?.write(time, zone, &mut latest);
            }
            out.push_str(&latest);
            Some(())
        });
        patterns.finish().and(written)
    }))
}

pub fn convert_tz(call: Call) -> Checked {
    let arguments = vec![call.text(0)?, call.text(1)?, call.text(2)?];
    let from = Prepared::new(&arguments[1], |name| Ok(legacy_zone(name)))?;
    let to = Prepared::new(&arguments[2], |name| Ok(legacy_zone(name)))?;
    let pattern = Pattern::for_reading(DEFAULT_PATTERN, Dialect::Legacy)?;
    Ok(Kernel::new(call.name, SqlType::STRING).nullable(true).call(arguments, move |args, rows| {
        let (text, mut from, mut to) = (args[0].text(), from.over(&args[1]), to.over(&args[2]));
        texts(rows, |row, out| {
            let instant = pattern.read_leniently(text(row)?, *from.get(row)?)?;
            to.get(row).map(|zone| pattern.write(instant, *zone, out))
        })
    }))
}

/// The three-letter zone names of Java that the IANA database lacks.
const SHORT_NAMES: &str = "ACT=Australia/Darwin AET=Australia/Sydney \
    AGT=America/Argentina/Buenos_Aires ART=Africa/Cairo AST=America/Anchorage \
    BET=America/Sao_Paulo BST=Asia/Dhaka CAT=Africa/Harare CNT=America/St_Johns \
    CST=America/Chicago CTT=Asia/Shanghai EAT=Africa/Addis_Ababa ECT=Europe/Paris \
    IET=America/Indiana/Indianapolis IST=Asia/Kolkata JST=Asia/Tokyo MIT=Pacific/Apia \
    NET=Asia/Yerevan NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix \
    PRT=America/Puerto_Rico PST=America/Los_Angeles SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh";

/// As `java.util.TimeZone`: an offset needs `GMT` before it, and anything unknown is UTC.
fn legacy_zone(name: &str) -> SessionZone {
    if name.starts_with(['+', '-']) || name.starts_with("UT") {
        return SessionZone::UTC;
    }
    let region = || SHORT_NAMES.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
    SessionZone::parse(name).or_else(|| SessionZone::parse(region()?)).unwrap_or(SessionZone::UTC)
}
