//! The type that holds all the values that were seen in one place.

use std::collections::HashMap;

use mqflow_formats::outline::Outline;
use mqflow_formats::parse::TimestampStandard;
use mqflow_formats::{JsonTree, excerpt};
use mqflow_types::SqlType;

use super::super::given::{Pairs, pair};
use super::super::part::Part;
use super::scalars::{self, Kind};

const STANDARD: &str = "timestamp-format.standard";
const ISO: &str = "ISO-8601";
/// A field is rare if fewer than one object in this many has it.
const RARE: usize = 10;
/// With fewer names than this, rare ones are only optional fields.
const FEWEST_MAP_KEYS: usize = 12;
/// No row that people declare inside another has more fields of one kind.
const MOST_ROW_FIELDS: usize = 200;

/// What a format can read.
#[derive(Clone, Copy)]
pub struct Rules {
    pub standard: TimestampStandard,
    /// Whether numbers and booleans come as text, like all else.
    pub is_all_text: bool,
    /// Whether it lacks collections and time zones.
    pub is_plain: bool,
}

/// The values of each name, in the order in which the names first came.
pub type Members<'a> = Vec<(&'a str, Vec<&'a JsonTree>)>;

impl Rules {
    pub const CSV: Self =
        Self { standard: TimestampStandard::Sql, is_all_text: true, is_plain: false };

    /// A table has one spelling for all its timestamps: the given one, or else the commoner.
    pub fn of_json(rows: &[&JsonTree], part: &Part) -> Self {
        let is_plain = part.format_key.is_none();
        let is_iso = match part.options.get(STANDARD) {
            Some(given) => given.trim().eq_ignore_ascii_case(ISO),
            None => !is_plain && rows.iter().map(|row| lead_of_iso(row)).sum::<isize>() > 0,
        };
        let standard = if is_iso { TimestampStandard::Iso8601 } else { TimestampStandard::Sql };
        Self { standard, is_all_text: false, is_plain }
    }

    /// Those that the format needs for this row.
    pub fn options(&self, row: Option<&SqlType>) -> Pairs {
        let has = |part: SqlType| row.is_some_and(|row| row.contains(&part));
        let has_times = [3, 6, 9]
            .into_iter()
            .any(|digits| has(SqlType::Timestamp(digits)) || has(SqlType::TimestampLtz(digits)));
        let is_needed = has_times && self.standard == TimestampStandard::Iso8601;
        is_needed.then(|| pair(STANDARD, ISO)).into_iter().collect()
    }

    pub fn row(&self, objects: &[&JsonTree], outline: &mut Outline) -> Option<SqlType> {
        self.row_of(members(objects), objects.len(), outline)
    }

    fn row_of(&self, members: Members<'_>, count: usize, outline: &mut Outline) -> Option<SqlType> {
        outline.row(members, |outline, values| Some(self.field(&values, count, outline)))
    }

    /// `values` come from `objects` objects, not all of which need have the field.
    pub fn field(&self, values: &[&JsonTree], objects: usize, outline: &mut Outline) -> SqlType {
        if values.len() * RARE < objects {
            outline.remark(format!("rare, in only {} of {objects}", values.len()));
        }
        self.type_of(values, outline)
    }

    /// A STRING takes any value, as its JSON text.
    fn type_of(&self, values: &[&JsonTree], outline: &mut Outline) -> SqlType {
        let kinded = values.iter().filter_map(|it| Some((Kind::of(it, self.is_all_text)?, *it)));
        let (kinds, values): (Vec<Kind>, Vec<&JsonTree>) = kinded.unzip();
        let Some(&kind) = kinds.first() else {
            outline.remark("only nulls were seen, so the type is a guess");
            return SqlType::STRING;
        };
        if kinds.iter().any(|other| *other != kind) {
            outline.remark(mixture(&kinds, &values));
            return SqlType::STRING;
        }
        let sql_type = match kind {
            Kind::Array | Kind::Object | Kind::Instant(_) if self.is_plain => {
                outline.remark(format!("{}, which this format reads only as text", kind.plural()));
                None
            }
            Kind::Timestamp(standard) | Kind::Instant(standard) if standard != self.standard => {
                outline.remark(format!("{}, which this table reads only as text", kind.plural()));
                None
            }
            Kind::Array => self.array(&values, outline),
            Kind::Object => self.object(&values, outline),
            _ => Some(scalars::type_of(kind, &values, outline)),
        };
        sql_type.unwrap_or(SqlType::STRING)
    }

    fn array(&self, arrays: &[&JsonTree], outline: &mut Outline) -> Option<SqlType> {
        let items = Vec::from_iter(arrays.iter().flat_map(|array| array.items()));
        let item = outline.inside(|outline| {
            if items.is_empty() {
                outline.remark("only empty arrays were seen, so the type of the items is a guess");
                return Some(SqlType::STRING);
            }
            Some(self.type_of(&items, outline))
        });
        Some(SqlType::Array(item?.into()))
    }

    fn object(&self, objects: &[&JsonTree], outline: &mut Outline) -> Option<SqlType> {
        let members = members(objects);
        if !members.is_empty() && !names_are_data(&members, objects.len()) {
            return self.row_of(members, objects.len(), outline);
        }
        let value = outline.inside(|outline| {
            let Some((example, _)) = members.first() else {
                outline.remark("only empty objects were seen, so the type is a guess");
                return Some(SqlType::STRING);
            };
            outline
                .remark(format!("a MAP, as names such as `{}` look like data", excerpt(example)));
            let values = Vec::from_iter(members.iter().flat_map(|(_, values)| values).copied());
            Some(self.type_of(&values, outline))
        });
        Some(SqlType::Map(SqlType::STRING.into(), value?.into()))
    }
}

pub fn members<'a>(objects: &[&'a JsonTree]) -> Members<'a> {
    let (mut members, mut places) = (Members::new(), HashMap::new());
    for (name, value) in objects.iter().flat_map(|object| object.members()) {
        let place = *places.entry(name).or_insert_with(|| {
            members.push((name, Vec::new()));
            members.len() - 1
        });
        members[place].1.push(value);
    }
    members
}

/// Numbers, dates and ids are data. So are many names that seldom repeat, if their values are alike.
fn names_are_data(members: &Members<'_>, objects: usize) -> bool {
    let is_id = |name: &str| {
        let digits = name.bytes().filter(u8::is_ascii_digit).count();
        2 * digits >= name.len().max(1) && (digits > 2 || digits == name.len())
    };
    let values = members.iter().flat_map(|(_, values)| values);
    let mut kinds = values.filter_map(|value| Kind::of(value, false));
    let first = kinds.next();
    let are_alike = kinds.all(|kind| Some(kind) == first);
    let seldom = members.iter().filter(|(_, values)| values.len() * 4 <= objects).count();
    let mostly = |count: usize| 4 * count >= 3 * members.len();
    mostly(members.iter().filter(|(name, _)| is_id(name)).count())
        || (are_alike && members.len() >= FEWEST_MAP_KEYS && mostly(seldom))
        || (are_alike && members.len() > MOST_ROW_FIELDS)
}

/// How many of each kind there are, with an example of the rarest.
fn mixture(kinds: &[Kind], values: &[&JsonTree]) -> String {
    let mut counts: Vec<(Kind, usize, &JsonTree)> = Vec::new();
    for (kind, value) in kinds.iter().zip(values) {
        match counts.iter_mut().find(|(own, ..)| own == kind) {
            Some((_, count, _)) => *count += 1,
            None => counts.push((*kind, 1, value)),
        }
    }
    counts.sort_by_key(|(_, count, _)| std::cmp::Reverse(*count));
    let example = counts.last().and_then(|(.., value)| scalars::spelling(value));
    let example = example.map(|text| format!(", such as `{}`", excerpt(text))).unwrap_or_default();
    let counts = counts.iter().map(|(kind, count, _)| format!("{} ({count})", kind.plural()));
    format!("mixed types, read as text: {}{example}", Vec::from_iter(counts).join(", "))
}

/// How many more of the timestamps in it are spelt by ISO-8601 than by SQL.
fn lead_of_iso(value: &JsonTree) -> isize {
    match Kind::of(value, false) {
        Some(Kind::Object) => value.members().iter().map(|(_, value)| lead_of_iso(value)).sum(),
        Some(Kind::Array) => value.items().iter().map(lead_of_iso).sum(),
        Some(Kind::Timestamp(standard) | Kind::Instant(standard)) => {
            if standard == TimestampStandard::Iso8601 { 1 } else { -1 }
        }
        _ => 0,
    }
}
