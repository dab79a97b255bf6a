//! Durations as Flink's options write them.

use std::time::Duration;

/// Long enough for any option, and short enough to add to a clock without overflow.
const LONGEST: Duration = Duration::from_secs(1000 * 365 * 86_400);

/// Reads a whole number and a unit, such as `10s` or `5 min`. A bare number is milliseconds.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let text = text.trim();
    let digits = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
    let count: u64 = text[..digits].parse().ok()?;
    let seconds = |each: u64| Duration::from_secs(count.saturating_mul(each));
    let duration = match text[digits..].trim().to_lowercase().as_str() {
        "ns" | "nano" | "nanos" | "nanosecond" | "nanoseconds" => Duration::from_nanos(count),
        "µs" | "micro" | "micros" | "microsecond" | "microseconds" => Duration::from_micros(count),
        "" | "ms" | "milli" | "millis" | "millisecond" | "milliseconds" => {
            Duration::from_millis(count)
        }
        "s" | "sec" | "secs" | "second" | "seconds" => seconds(1),
        "m" | "min" | "minute" | "minutes" => seconds(60),
        "h" | "hour" | "hours" => seconds(3600),
        "d" | "day" | "days" => seconds(86_400),
        _ => return None,
    };
    Some(duration.min(LONGEST))
}
