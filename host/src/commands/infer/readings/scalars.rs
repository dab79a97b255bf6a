//! What kind a value is of, and the types of numbers and times.

use mqflow_formats::JsonTree;
use mqflow_formats::outline::{Outline, decimal_type};
use mqflow_formats::parse::{self, TimestampStandard};
use mqflow_types::SqlType;

/// A DOUBLE that is written out has no more digits than this.
const DOUBLE_DIGITS: usize = 17;
/// And it holds every whole number of this many.
const WHOLE_DOUBLE_DIGITS: usize = 15;
const DECIMAL_PRECISIONS: [usize; 2] = [18, 38];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    Number,
    Date,
    Time,
    Timestamp(TimestampStandard),
    Instant(TimestampStandard),
    Text,
    Array,
    Object,
}

impl Kind {
    /// `None` for a null. With `is_all_text`, text may spell a number or a boolean.
    pub fn of(value: &JsonTree, is_all_text: bool) -> Option<Self> {
        let is_boolean =
            |text: &str| ["true", "false"].iter().any(|it| it.eq_ignore_ascii_case(text));
        Some(match value {
            JsonTree::Null => return None,
            JsonTree::Boolean => Self::Boolean,
            JsonTree::Number(_) => Self::Number,
            JsonTree::Array(_) => Self::Array,
            JsonTree::Object(_) => Self::Object,
            JsonTree::Text(text) if is_all_text && is_number(text) => Self::Number,
            JsonTree::Text(text) if is_all_text && is_boolean(text) => Self::Boolean,
            JsonTree::Text(text) => Self::of_time(text.as_bytes()).unwrap_or(Self::Text),
        })
    }

    /// By the decoders' own parsers, but without the days that those forgive.
    fn of_time(text: &[u8]) -> Option<Self> {
        if parse::time(text).is_some() {
            return Some(Self::Time);
        }
        parse::date(text.get(.."yyyy-MM-dd".len())?)?;
        let timestamp = [TimestampStandard::Sql, TimestampStandard::Iso8601].map(|standard| {
            let local = parse::timestamp(text, standard).map(|_| Self::Timestamp(standard));
            local.or_else(|| parse::instant(text, standard).map(|_| Self::Instant(standard)))
        });
        timestamp.into_iter().flatten().next().or(parse::date(text).map(|_| Self::Date))
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Boolean => "booleans",
            Self::Number => "numbers",
            Self::Date => "dates",
            Self::Time => "times",
            Self::Timestamp(TimestampStandard::Sql) => "SQL timestamps",
            Self::Timestamp(TimestampStandard::Iso8601) => "ISO-8601 timestamps",
            Self::Instant(TimestampStandard::Sql) => "SQL timestamps with a zone",
            Self::Instant(TimestampStandard::Iso8601) => "ISO-8601 timestamps with a zone",
            Self::Text => "text",
            Self::Array => "arrays",
            Self::Object => "objects",
        }
    }
}

pub fn spelling(value: &JsonTree) -> Option<&str> {
    if let JsonTree::Number(text) | JsonTree::Text(text) = value { Some(text) } else { None }
}

/// As JSON spells one, so `007` and `+86` keep their zeros and signs as text.
fn is_number(text: &str) -> bool {
    let parsed = || JsonTree::parse_all(text.as_bytes());
    text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        && matches!(parsed().as_deref(), Some([JsonTree::Number(digits)]) if digits == text)
}

/// All of `values` are of this kind, which is no collection.
pub fn type_of(kind: Kind, values: &[&JsonTree], outline: &mut Outline) -> SqlType {
    let texts = Vec::from_iter(values.iter().filter_map(|value| spelling(value)));
    let digits = || texts.iter().map(|text| fraction(text).len()).max().unwrap_or(0);
    // A writer may leave out a fraction that is zero, so the next message could well have one.
    let precision = || digits().next_multiple_of(3).clamp(3, 9) as u8;
    match kind {
        Kind::Boolean => SqlType::Boolean,
        Kind::Number => number_type(&texts, outline),
        Kind::Date => SqlType::Date,
        Kind::Time if digits() == 0 => SqlType::Time(0),
        Kind::Time => {
            if digits() > 3 {
                outline.remark("cut to milliseconds");
            }
            SqlType::Time(3)
        }
        Kind::Timestamp(_) => SqlType::Timestamp(precision()),
        Kind::Instant(_) => SqlType::TimestampLtz(precision()),
        Kind::Text | Kind::Array | Kind::Object => SqlType::STRING,
    }
}

/// The digits after the point.
fn fraction(text: &str) -> &str {
    let after = text.split_once('.').map_or("", |(_, after)| after);
    after.split(|it: char| !it.is_ascii_digit()).next().unwrap_or_default()
}

fn number_type(numbers: &[&str], outline: &mut Outline) -> SqlType {
    if numbers.iter().all(|number| number.parse::<i64>().is_ok()) {
        return SqlType::BigInt;
    } else if numbers.iter().any(|number| number.contains(['e', 'E'])) {
        return SqlType::Double;
    }
    let whole = |number: &str| number.trim_start_matches('-').split('.').next().map_or(0, str::len);
    let is_too_fine = |number: &&str| {
        let digits = number.replace(['-', '.'], "");
        let most = if number.contains('.') { DOUBLE_DIGITS } else { WHOLE_DOUBLE_DIGITS };
        digits.trim_start_matches('0').len() > most
    };
    let scale = numbers.iter().map(|number| fraction(number).len()).max().unwrap_or(0);
    // Only a writer of decimals keeps a zero at the end, as in `10.50`.
    let has_fixed_scale = scale > 1
        && numbers.iter().all(|number| fraction(number).len() == scale)
        && numbers.iter().any(|number| number.ends_with('0'));
    if !has_fixed_scale && !numbers.iter().any(is_too_fine) {
        return SqlType::Double;
    }
    let needed = numbers.iter().map(|number| whole(number)).max().unwrap_or(0) + scale;
    let precision = DECIMAL_PRECISIONS.into_iter().find(|precision| needed <= *precision);
    let Some(decimal) = precision.and_then(|it| decimal_type(it as u64, scale as u64)) else {
        outline.remark("numbers with more digits than any type holds, read as text");
        return SqlType::STRING;
    };
    if !has_fixed_scale {
        outline.remark("a DECIMAL, as the numbers have too many digits for BIGINT or DOUBLE");
    }
    decimal
}
