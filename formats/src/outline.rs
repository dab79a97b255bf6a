//! Works out the columns for a schema or a sample, within limits, and notes what a person should
//! look at.

use std::collections::HashMap;

use mqflow_types::decimal::MAX_PRECISION;
use mqflow_types::{Field, SqlType};

use crate::diagnostics::excerpt;

/// Rows, arrays and maps inside one another, with the table's own row.
const MAX_DEPTH: usize = 16;
/// Columns and the fields of their rows, together.
const MAX_FIELDS: usize = 2000;
const MAX_NAME_BYTES: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remark {
    /// The names from a column down to a field. Empty for the whole table.
    pub path: Vec<String>,
    pub text: String,
}

#[derive(Default)]
pub struct Outline {
    pub remarks: Vec<Remark>,
    path: Vec<String>,
    depth: usize,
    fields: usize,
}

impl Outline {
    /// About the field at hand.
    pub fn remark(&mut self, text: impl Into<String>) {
        let remark = Remark { path: self.path.clone(), text: text.into() };
        if self.remarks.len() < 2 * MAX_FIELDS && !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    /// The type of a collection's parts. `None` past the limit on depth.
    pub fn inside(&mut self, part: impl FnOnce(&mut Self) -> Option<SqlType>) -> Option<SqlType> {
        if self.depth == MAX_DEPTH {
            self.remark(format!("not looked into, as it lies over {MAX_DEPTH} levels deep"));
            return None;
        }
        self.depth += 1;
        let sql_type = part(self);
        self.depth -= 1;
        sql_type
    }

    /// Leaves out the members that get no type. `None` if none is left.
    pub fn row<N: AsRef<str>, T>(
        &mut self,
        members: impl IntoIterator<Item = (N, T)>,
        mut type_of: impl FnMut(&mut Self, T) -> Option<SqlType>,
    ) -> Option<SqlType> {
        // The table's row starts the count, so that each version of a schema has the same room.
        if self.depth == 0 {
            self.fields = 0;
        }
        self.inside(|outline| {
            let mut fields = Vec::new();
            for (name, member) in members {
                let name = name.as_ref();
                if outline.fields == MAX_FIELDS {
                    outline.remark(format!("fields past the table's {MAX_FIELDS}th are left out"));
                    break;
                }
                outline.fields += 1;
                if !is_usable_name(name) {
                    let name = excerpt(name);
                    outline.remark(format!("left out `{name}`, which cannot be a column's name"));
                    continue;
                }
                outline.path.push(name.into());
                fields.extend(type_of(outline, member).map(|it| Field::new(name, it)));
                outline.path.pop();
            }
            (!fields.is_empty()).then_some(SqlType::Row(fields))
        })
    }

    /// A type for the values of all these. Where there is none, the earlier type stays.
    pub fn widest(&mut self, types: impl IntoIterator<Item = SqlType>) -> Option<SqlType> {
        types.into_iter().reduce(|first, second| self.wider(first, second))
    }

    fn wider(&mut self, first: SqlType, second: SqlType) -> SqlType {
        use SqlType::*;
        let numbers = [TinyInt, SmallInt, Int, BigInt, Float, Double];
        let rank = |it: &SqlType| numbers.iter().position(|number| number == it);
        match (first, second) {
            (first, second) if first == second => first,
            (first, second) if let Some((a, b)) = rank(&first).zip(rank(&second)) => {
                Some(numbers[a.max(b)].clone()).filter(|it| *it != Float).unwrap_or(Double)
            }
            (Decimal { precision: p, scale: s }, Decimal { precision: q, scale: t }) => {
                let (whole, scale) = (p.saturating_sub(s).max(q.saturating_sub(t)), s.max(t));
                Decimal { precision: (whole + scale).min(MAX_PRECISION), scale }
            }
            (Time(a), Time(b)) => Time(a.max(b)),
            (Timestamp(a), Timestamp(b)) => Timestamp(a.max(b)),
            (Array(a), Array(b)) => Array(self.wider(*a, *b).into()),
            (Map(key, a), Map(_, b)) => Map(key, self.wider(*a, *b).into()),
            (Row(mut fields), Row(others)) => {
                let places: HashMap<String, usize> =
                    fields.iter().map(|it| it.name.clone()).zip(0..).collect();
                for other in others {
                    let Some(&place) = places.get(&other.name) else {
                        fields.push(other);
                        continue;
                    };
                    self.path.push(other.name);
                    let own = &mut fields[place].sql_type;
                    *own = self.wider(std::mem::replace(own, Null), other.sql_type);
                    self.path.pop();
                }
                Row(fields)
            }
            (first, second) => {
                let second = excerpt(&second.to_string());
                self.remark(format!("also declared as {second}, and no type holds both"));
                first
            }
        }
    }
}

/// SQL has no escapes in a name, so such a one could not be shown as it is.
pub fn is_usable_name(name: &str) -> bool {
    let steers = |it: char| {
        it.is_control() || matches!(it, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(steers)
}

/// `None` if SQL has no such decimal.
pub fn decimal_type(precision: u64, scale: u64) -> Option<SqlType> {
    ((1..=MAX_PRECISION.into()).contains(&precision) && scale <= precision)
        .then_some(SqlType::Decimal { precision: precision as u8, scale: scale as u8 })
}
