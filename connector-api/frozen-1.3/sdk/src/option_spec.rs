//! The declaration of an option.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::{Options, Result};

/// What an option's value must look like.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type")]
#[non_exhaustive]
pub enum OptionKind {
    /// `true` or `false`.
    Boolean,
    /// A whole number.
    Integer {
        /// The smallest allowed.
        min: i64,
        /// The largest allowed.
        max: i64,
    },
    /// See [`crate::parse_duration`].
    Duration,
    /// One of some words, in any letter case.
    Choice {
        /// The words.
        choices: Vec<String>,
    },
    /// Anything.
    #[serde(other)]
    Text,
}

/// Which use of a table an option belongs to. A table may be both read and written, so the other
/// side's options are allowed, but never required.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    /// Reading.
    Source,
    /// Writing.
    Sink,
}

/// One option. This drives validation, suggestions, `mqflow plugins describe` and the reference.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OptionSpec {
    /// The key. A `*` stands for any text.
    pub key: String,
    /// What the value must look like.
    pub kind: OptionKind,
    /// The value when the user gives none.
    pub default: Option<String>,
    /// Whether the user must give it.
    pub required: bool,
    /// Whether the host must keep the value out of all output.
    pub secret: bool,
    /// `None` for both.
    pub side: Option<Side>,
    /// What it does, in a sentence or two.
    pub doc: String,
}

impl OptionSpec {
    fn new(key: &str, kind: OptionKind, doc: &str) -> Self {
        let (key, doc) = (key.into(), doc.into());
        Self { key, kind, default: None, required: false, secret: false, side: None, doc }
    }

    /// An option that takes any text.
    pub fn text(key: &str, doc: &str) -> Self {
        Self::new(key, OptionKind::Text, doc)
    }

    /// An option that is `true` or `false`.
    pub fn boolean(key: &str, doc: &str) -> Self {
        Self::new(key, OptionKind::Boolean, doc)
    }

    /// An option that takes a whole number.
    pub fn integer(key: &str, range: RangeInclusive<i64>, doc: &str) -> Self {
        Self::new(key, OptionKind::Integer { min: *range.start(), max: *range.end() }, doc)
    }

    /// An option that takes a duration.
    pub fn duration(key: &str, doc: &str) -> Self {
        Self::new(key, OptionKind::Duration, doc)
    }

    /// An option that takes one of some words.
    pub fn choice(key: &str, choices: &[&str], doc: &str) -> Self {
        let choices = choices.iter().map(ToString::to_string).collect();
        Self::new(key, OptionKind::Choice { choices }, doc)
    }

    /// Sets the value that applies when the user gives none.
    #[must_use]
    pub fn default(self, value: &str) -> Self {
        Self { default: Some(value.into()), ..self }
    }

    /// Makes the user give it.
    #[must_use]
    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    /// Keeps its value out of logs, errors and plans.
    #[must_use]
    pub fn secret(self) -> Self {
        Self { secret: true, ..self }
    }

    /// Marks it as applying to reading only.
    #[must_use]
    pub fn source(self) -> Self {
        Self { side: Some(Side::Source), ..self }
    }

    /// Marks it as applying to writing only.
    #[must_use]
    pub fn sink(self) -> Self {
        Self { side: Some(Side::Sink), ..self }
    }

    /// Whether this declares `key`.
    pub fn matches(&self, key: &str) -> bool {
        key_matches(&self.key, key)
    }

    /// Checks the value of `key` against this declaration.
    pub fn check(&self, options: &Options, key: &str) -> Result<()> {
        match &self.kind {
            OptionKind::Text => Ok(()),
            OptionKind::Boolean => options.boolean(key).map(drop),
            OptionKind::Duration => options.duration(key).map(drop),
            OptionKind::Choice { choices } => {
                let choices: Vec<_> = choices.iter().map(|name| (name.as_str(), ())).collect();
                options.choice(key, &choices)
            }
            OptionKind::Integer { min, max } => match options.number::<i64>(key) {
                Ok(value) if (*min..=*max).contains(&value) => Ok(()),
                _ if *max == i64::MAX => {
                    Err(options.invalid(key, format_args!("must be a whole number, {min} or more")))
                }
                _ => Err(options
                    .invalid(key, format_args!("must be a whole number from {min} to {max}"))),
            },
        }
    }
}

/// Whether `key` fits `pattern`, in which a `*` stands for any text.
pub fn key_matches(pattern: &str, key: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == key };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let between = key.strip_prefix(head).and_then(|rest| rest.strip_suffix(last));
    between.is_some_and(|rest| {
        middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)).is_some()
    })
}
