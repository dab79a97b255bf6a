//! The scalar functions. A family is one file with a `FUNCTIONS` table; a function checks its
//! arguments through [`Call`] and gives a closure to a [`Kernel`](crate::Kernel).

mod bitmap;
mod collection;
mod conditional;
mod constructors;
mod encoding;
mod hash;
mod hash_code;
pub mod json;
mod numeric;
mod regexp;
pub mod string;
pub mod time;

use std::ops::RangeInclusive;

use mqflow_types::{SessionZone, SqlType};

use crate::coercion::{self, coerce};
use crate::{Checked, Typed};

const FAMILIES: &[&[Function]] = &[
    conditional::FUNCTIONS,
    constructors::FUNCTIONS,
    collection::FUNCTIONS,
    bitmap::FUNCTIONS,
    json::FUNCTIONS,
    regexp::FUNCTIONS,
    hash::FUNCTIONS,
    encoding::FUNCTIONS,
    numeric::FUNCTIONS,
    string::FUNCTIONS,
    time::FUNCTIONS,
];

/// A name in upper case, how many arguments it takes, and what binds a call.
pub struct Function(&'static str, RangeInclusive<usize>, fn(Call) -> Checked);

const MANY: usize = usize::MAX;

fn all() -> impl Iterator<Item = &'static Function> {
    FAMILIES.iter().copied().flatten()
}

pub fn names() -> impl Iterator<Item = &'static str> {
    all().map(|function| function.0)
}

pub fn find(name: &str) -> Option<&'static Function> {
    all().find(|function| function.0.eq_ignore_ascii_case(name))
}

/// What is odd about a call that is valid.
pub fn warning(name: &str, arguments: &[Typed]) -> Option<&'static str> {
    let new = arguments.get(2).filter(|_| name.eq_ignore_ascii_case("REGEXP_REPLACE"))?;
    let mut after_dollars = new.constant_text()?.split('$').skip(1);
    after_dollars.any(|rest| rest.starts_with(|next: char| next.is_ascii_digit())).then_some(
        "REGEXP_REPLACE writes $1 and its like as plain text, as Flink does; \
         to get a group, use REGEXP_EXTRACT",
    )
}

impl Function {
    pub fn bind(&self, arguments: Vec<Typed>, zone: SessionZone, database: &str) -> Checked {
        let Self(name, arity, bind) = self;
        check_arity(name, arity, arguments.len())?;
        // A function may build its constant arguments into its kernel, and pass on only the rest.
        let shape: Vec<_> =
            arguments.iter().map(|it| (&it.sql_type, it.constant().is_some())).collect();
        let mut details = vec![format!("{name} {zone:?} {shape:?}").into()];
        details.extend(arguments.iter().filter_map(Typed::constant).cloned());
        Ok(bind(Call { name, arguments, zone, database: database.into() })?.given(details))
    }
}

pub(crate) fn check_arity(
    name: &str,
    arity: &RangeInclusive<usize>,
    given: usize,
) -> Result<(), String> {
    let wanted = match (*arity.start(), *arity.end()) {
        _ if arity.contains(&given) => return Ok(()),
        (least, MANY) => format!("{least} or more arguments"),
        (1, 1) => "1 argument".to_owned(),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} to {most} arguments"),
    };
    Err(format!("{name} takes {wanted}, not {given}"))
}

/// A call with an admissible number of arguments.
pub struct Call {
    pub(crate) name: &'static str,
    pub(crate) arguments: Vec<Typed>,
    pub(crate) zone: SessionZone,
    /// The current one.
    pub(crate) database: String,
}

impl Call {
    /// The argument at `index` if `accepts` its type. A bare NULL gets the type `of_null`.
    pub(crate) fn argument(
        &self,
        index: usize,
        wanted: &str,
        of_null: &SqlType,
        accepts: fn(&SqlType) -> bool,
    ) -> Checked {
        let value = self.arguments[index].clone().or_typed(of_null);
        if accepts(&value.sql_type) {
            return Ok(value);
        }
        let (name, position, given) = (self.name, index + 1, value.sql_type);
        Err(format!("{name} needs {wanted} as argument {position}, not {given}"))
    }

    pub(crate) fn text(&self, index: usize) -> Checked {
        self.argument(index, "text", &SqlType::STRING, SqlType::is_text)
    }

    pub(crate) fn number(&self, index: usize) -> Checked {
        self.argument(index, "a number", &SqlType::Int, coercion::is_numeric)
    }

    /// Any integer, as a BIGINT.
    fn long(&self, index: usize) -> Checked {
        let integer = self.argument(index, "an integer", &SqlType::Int, coercion::is_integer)?;
        coerce(integer, &SqlType::BigInt, self.zone)
    }
}
