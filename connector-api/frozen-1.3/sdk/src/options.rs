//! The values of a table's options.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Error, OptionSpec, Result, parse_duration};

/// A table's `WITH` clause, with the declared defaults behind it. `Debug` shows keys only.
///
/// The getters fail when an option has neither value nor default: ask [`Options::get`] or
/// [`Options::optional`] for those that may be absent.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Options {
    given: BTreeMap<String, String>,
    defaults: BTreeMap<String, String>,
    prefix: String,
}

impl Options {
    /// Options as the user wrote them.
    pub fn new<K: Into<String>, V: Into<String>>(pairs: impl IntoIterator<Item = (K, V)>) -> Self {
        let given = pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        Self { given, ..Self::default() }
    }

    /// Adds the defaults of `specs`. The host does this before a connector sees its options.
    #[must_use]
    pub fn with_defaults(mut self, specs: &[OptionSpec]) -> Self {
        let defaults =
            specs.iter().filter_map(|spec| Some((spec.key.clone(), spec.default.clone()?)));
        self.defaults.extend(defaults);
        self
    }

    /// Sets one option, as a dialect does when it maps its own keys onto a format's.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.given.insert(key.into(), value.into());
        self
    }

    /// The given options whose keys start with `prefix`, without it. Errors still name the full key.
    pub fn under(&self, prefix: &str) -> Self {
        let given =
            self.given().filter_map(|(key, value)| Some((key.strip_prefix(prefix)?, value)));
        Self { prefix: self.full_key(prefix), ..Self::new(given) }
    }

    /// `key` as the user writes it.
    pub fn full_key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    /// The options that the user wrote, in key order.
    pub fn given(&self) -> impl Iterator<Item = (&str, &str)> {
        self.given.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Whether the user wrote `key`.
    pub fn is_given(&self, key: &str) -> bool {
        self.given.contains_key(key)
    }

    /// The value, else the default.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.given.get(key).or_else(|| self.defaults.get(key)).map(String::as_str)
    }

    /// Applies a getter to an option that may be absent: `options.optional("limit", Options::duration)`.
    pub fn optional<T>(
        &self,
        key: &str,
        getter: impl FnOnce(&Self, &str) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(|_| getter(self, key)).transpose()
    }

    /// The value as written.
    pub fn text(&self, key: &str) -> Result<&str> {
        self.get(key).ok_or_else(|| self.invalid(key, "is required"))
    }

    /// A number of any type.
    pub fn number<T: FromStr<Err: fmt::Display>>(&self, key: &str) -> Result<T> {
        let parsed = self.text(key)?.trim().parse();
        parsed.map_err(|cause| self.invalid(key, format_args!("must be a number: {cause}")))
    }

    /// `true` or `false`, in any letter case.
    pub fn boolean(&self, key: &str) -> Result<bool> {
        self.choice(key, &[("true", true), ("false", false)])
    }

    /// A duration as Flink writes it: `500ms`, `10 s`, `5min`, or bare milliseconds.
    pub fn duration(&self, key: &str) -> Result<Duration> {
        parse_duration(self.text(key)?)
            .ok_or_else(|| self.invalid(key, "must be a duration such as '500ms', '10s' or '5min'"))
    }

    /// The entry of `choices` that the value names, in any letter case.
    pub fn choice<T: Clone>(&self, key: &str, choices: &[(&str, T)]) -> Result<T> {
        let value = self.text(key)?.trim();
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
        chosen.map(|(_, choice)| choice.clone()).ok_or_else(|| {
            let names: Vec<String> = choices.iter().map(|(name, _)| format!("'{name}'")).collect();
            self.invalid(key, format_args!("must be one of {}", names.join(", ")))
        })
    }

    /// The trimmed, non-empty parts of the value. Empty when the option is absent.
    pub fn list(&self, key: &str, separator: char) -> Vec<&str> {
        let parts = self.get(key).unwrap_or_default().split(separator);
        parts.map(str::trim).filter(|part| !part.is_empty()).collect()
    }

    /// An error about `key`. `message` continues the sentence "option 'key' …".
    pub fn invalid(&self, key: &str, message: impl fmt::Display) -> Error {
        Error::option(self.full_key(key), message)
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.given.keys()).finish()
    }
}
