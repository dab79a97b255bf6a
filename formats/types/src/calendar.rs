//! The proleptic Gregorian calendar, with days counted from 1970-01-01.

use chrono::{Datelike, NaiveDate};

use crate::NANOS_PER_SECOND;

pub const SECONDS_PER_DAY: i64 = 86_400;
pub const NANOS_PER_DAY: i128 = SECONDS_PER_DAY as i128 * NANOS_PER_SECOND;

/// The calendar repeats every 400 years. A DATE reaches further than chrono, which gets one such era.
const YEARS_PER_ERA: i32 = 400;
const DAYS_PER_ERA: i32 = 146_097;
const DAYS_FROM_YEAR_0: i32 = 719_528;

pub fn is_leap_year(year: i32) -> bool {
    first_of_month(year, 1).1.leap_year()
}

/// `month` runs from 1 to 12.
pub fn days_in_month(year: i32, month: u32) -> u32 {
    first_of_month(year, month).1.num_days_in_month().into()
}

/// `month` runs from 1 to 12. A `day` past the month's end rolls into the next month.
#[inline]
pub fn days_from_ymd(year: i32, month: u32, day: u32) -> i32 {
    let (eras, first) = first_of_month(year, month);
    let in_era = i64::from(first.to_epoch_days()) + i64::from(day) - 1;
    (i64::from(eras) * i64::from(DAYS_PER_ERA) + in_era) as i32
}

/// `None` if there is no such day. By hand, as chrono takes several times as long.
#[inline(always)]
pub fn existing_day(year: u16, month: u32, day: u32) -> Option<i32> {
    const DAYS_BEFORE: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    let (year, month) = (u32::from(year), month as usize);
    let (start, end) = (DAYS_BEFORE.get(month.wrapping_sub(1))?, DAYS_BEFORE.get(month)?);
    let is_leap = || year.is_multiple_of(if year.is_multiple_of(100) { 400 } else { 4 });
    if day.wrapping_sub(1) >= end - start && !(month == 2 && day == 29 && is_leap()) {
        return None;
    }
    let years = year + u32::from(month > 2);
    let leap_days = years.div_ceil(4) - years.div_ceil(100) + years.div_ceil(400);
    Some((year * 365 + leap_days + start + day - 1) as i32 - DAYS_FROM_YEAR_0)
}

/// By Neri and Schneider's formulas, whose years begin in March.
#[inline]
pub fn ymd_from_days(days: i32) -> (i32, u32, u32) {
    /// Enough to make every day's number positive.
    const ERAS: i64 = 14_700;
    const SHIFT: i64 = ERAS * DAYS_PER_ERA as i64 + DAYS_FROM_YEAR_0 as i64 - 60;
    let quarters = 4 * (i64::from(days) + SHIFT) as u64 + 3;
    let (century, in_century) = (quarters / DAYS_PER_ERA as u64, quarters % DAYS_PER_ERA as u64);
    let (year, in_year) = ((in_century as u32 | 3) / 1461, (in_century as u32 | 3) % 1461 / 4);
    let month_and_day = 2141 * in_year + 197_913;
    let (month, day) = (month_and_day >> 16, (month_and_day & 0xFFFF) / 2141 + 1);
    let year = (100 * century as i64 + i64::from(year) - ERAS * i64::from(YEARS_PER_ERA)) as i32;
    if month > 12 { (year + 1, month - 12, day) } else { (year, month, day) }
}

pub fn days_since_sunday(days: i32) -> i32 {
    date(days).1.weekday().num_days_from_sunday() as i32
}

/// 1 on January 1.
pub fn day_of_year(days: i32) -> i32 {
    date(days).1.ordinal() as i32
}

/// Whole eras, and the date that is left without them.
#[inline]
fn date(days: i32) -> (i32, NaiveDate) {
    (days / DAYS_PER_ERA, NaiveDate::from_epoch_days(days % DAYS_PER_ERA).unwrap_or_default())
}

#[inline]
fn first_of_month(year: i32, month: u32) -> (i32, NaiveDate) {
    let first = NaiveDate::from_ymd_opt(year % YEARS_PER_ERA, month, 1);
    (year / YEARS_PER_ERA, first.unwrap_or_default())
}

/// Splits a timestamp into its day and the nanoseconds since that day's midnight.
#[inline]
pub fn split_timestamp(nanos: i128) -> (i32, u64) {
    // Dividing 128 bits is slow, and the years 1678 to 2261 fit in 64.
    const DAY: i64 = NANOS_PER_DAY as i64;
    match i64::try_from(nanos) {
        Ok(nanos) => (nanos.div_euclid(DAY) as i32, nanos.rem_euclid(DAY) as u64),
        Err(_) => (nanos.div_euclid(NANOS_PER_DAY) as i32, nanos.rem_euclid(NANOS_PER_DAY) as u64),
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn agrees_with_chrono_from_before_year_0_to_past_9999() {
        let epoch = NaiveDate::from_ymd_opt(1970, 1, 1).unwrap();
        for days in (-800_000..3_000_000).step_by(13) {
            let date = epoch + TimeDelta::days(days.into());
            let (year, month, day) = ymd_from_days(days);
            assert_eq!((year, month, day), (date.year(), date.month(), date.day()));
            assert_eq!(days_from_ymd(year, month, day), days);
            assert_eq!(day_of_year(days) as u32, date.ordinal());
            assert_eq!(days_since_sunday(days) as u32, date.weekday().num_days_from_sunday());
            assert_eq!(days_in_month(year, month), u32::from(date.num_days_in_month()));
        }
    }

    #[test]
    fn the_days_that_exist_are_chronos() {
        for year in (0..=9999).step_by(25).chain(1968..=1972).chain([9999, u16::MAX]) {
            for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
                let expected = NaiveDate::from_ymd_opt(year.into(), month, day);
                let days = existing_day(year, month, day);
                assert_eq!(days, expected.map(|date| date.to_epoch_days()));
                assert!(days.is_none_or(|days| ymd_from_days(days) == (year.into(), month, day)));
            }
        }
    }

    #[test]
    fn reaches_both_ends_of_a_date() {
        for (days, ymd) in [(i32::MIN, (-5_877_641, 6, 23)), (i32::MAX, (5_881_580, 7, 11))] {
            assert_eq!(ymd_from_days(days), ymd);
            assert_eq!(days_from_ymd(ymd.0, ymd.1, ymd.2), days);
        }
    }

    #[test]
    fn a_timestamp_before_1970_belongs_to_the_day_before() {
        assert_eq!(split_timestamp(-1), (-1, NANOS_PER_DAY as u64 - 1));
        assert_eq!(split_timestamp(NANOS_PER_DAY * 2_000_000 + 5), (2_000_000, 5));
    }
}
