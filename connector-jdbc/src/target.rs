//! The table that a script declares, and where it is.

use std::time::Duration;

use mqflow_connector_api::{Error, Options, Result, Table, TableColumn};
use mqflow_zone::Zone;

use crate::options::{
    CONNECT_TIMEOUT, PARTITION_COLUMN, PASSWORD, PROPERTIES, TABLE_NAME, URL, USERNAME, all_or_none,
};
use crate::url::Url;

#[derive(Clone)]
pub struct Target {
    /// The options `connection-properties.*` are the first of its parameters.
    pub url: Url,
    /// The options `username` and `password`.
    pub login: Option<(String, String)>,
    /// The parts of `table-name`, the table's own last.
    pub name: Vec<NamePart>,
    pub columns: Vec<TableColumn>,
    /// Indexes of `columns`; empty without a primary key.
    pub key: Vec<usize>,
    /// As the user wrote it. It need not be among `columns`.
    pub partition_column: Option<String>,
    /// The job's.
    pub zone: Zone,
    /// The longest that it may take to connect and log in.
    pub connect_timeout: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamePart {
    pub text: String,
    pub is_quoted: bool,
}

impl Target {
    pub fn of(table: &Table) -> Result<Self> {
        let options = &table.options;
        let mut url = Url::parse(options.text(URL)?)?;
        let properties = options.under(PROPERTIES);
        url.parameters
            .splice(..0, properties.given().map(|(name, value)| (name.into(), value.into())));
        all_or_none(options, &[USERNAME, PASSWORD])?;
        let login = options.get(USERNAME).zip(options.get(PASSWORD));
        let connect_timeout = options.duration(CONNECT_TIMEOUT)?;
        if connect_timeout < Duration::from_secs(1) {
            return Err(options.invalid(CONNECT_TIMEOUT, "must be at least 1 second"));
        }
        if table.columns.is_empty() {
            return Err(Error::configuration("a jdbc table needs a physical column"));
        }
        let has_key = !table.primary_key.is_empty();
        Ok(Self {
            url,
            login: login.map(|(user, password)| (user.into(), password.into())),
            name: table_name(options)?,
            columns: table.columns.clone(),
            key: if has_key { table.upsert_key()? } else { Vec::new() },
            partition_column: options.get(PARTITION_COLUMN).map(|name| name.trim().into()),
            zone: Zone::parse(&table.time_zone).unwrap_or(Zone::UTC),
            connect_timeout,
        })
    }

    /// For messages.
    pub fn shown_name(&self) -> String {
        self.name.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join(".")
    }

    /// The error for a declared column that the real table lacks.
    pub fn missing_column(&self, name: &str, real: &[&str]) -> Error {
        let table = self.shown_name();
        Error::configuration(format_args!("column `{name}` is not in the database's table {table}"))
            .with_help(format_args!("its columns are {}", real.join(", ")))
    }

    /// The error for a declared column whose real type is another. `fitting` would suit that.
    pub fn unfit_column(&self, column: &TableColumn, real_type: &str, fitting: &str) -> Error {
        let (TableColumn { name, sql_type, .. }, table) = (column, self.shown_name());
        Error::configuration(format_args!(
            "column `{name}` is {sql_type}, which does not fit its type {real_type} in the database's table {table}"
        ))
        .with_help(format_args!("declare it as {fitting}"))
    }

    /// The error for a real column that a sink must write.
    pub fn undeclared_column(&self, name: &str) -> Error {
        let table = self.shown_name();
        Error::configuration(format_args!(
            "column {name} of the database's table {table} is NOT NULL and has no default, but is not declared"
        ))
        .with_help("declare it, or give it a default")
    }

    /// The error for a primary key by which the database cannot upsert.
    pub fn unmatched_key(&self) -> Error {
        let names: Vec<&str> = self.key.iter().map(|it| self.columns[*it].name.as_str()).collect();
        let (names, table) = (names.join(", "), self.shown_name());
        Error::configuration(format_args!(
            "the PRIMARY KEY ({names}) matches no primary key or unique index of the database's table {table}"
        ))
        .with_help("declare the key that the table has, or create a unique index on these columns")
    }
}

fn table_name(options: &Options) -> Result<Vec<NamePart>> {
    name_parts(options.text(TABLE_NAME)?.trim()).ok_or_else(|| {
        options.invalid(TABLE_NAME, "is not the name of a table").with_help(
            "write 'TABLE' or 'SCHEMA.TABLE', with double quotes around a part that has a dot or a bracket; to read a query, make it a view",
        )
    })
}

/// Splits at dots. A part may be in double quotes or backticks, which it doubles to hold one.
pub fn name_parts(text: &str) -> Option<Vec<NamePart>> {
    let mut characters = text.chars().peekable();
    let mut parts = Vec::new();
    loop {
        let quote = characters.next_if(|it| matches!(it, '"' | '`'));
        let mut text = String::new();
        match quote {
            Some(quote) => loop {
                match characters.next()? {
                    it if it == quote && characters.next_if_eq(&quote).is_none() => break,
                    it => text.push(it),
                }
            },
            None => {
                text.extend(std::iter::from_fn(|| characters.next_if(|it| !".(".contains(*it))))
            }
        }
        if text.is_empty() || text.contains('\0') {
            return None;
        }
        parts.push(NamePart { text, is_quoted: quote.is_some() });
        match characters.next() {
            None => return Some(parts),
            Some('.') if parts.len() < 3 => {}
            Some(_) => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn what_is_no_name_is_refused() {
        for text in ["", "a.", ".a", "\"a", "\"a\"b", "(select 1) t", "a.b.c.d"] {
            assert_eq!(name_parts(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn quoted_parts_hold_any_text(parts in prop::collection::vec("[a-cA.\"`( é]{1,6}", 1..4), quote in "[\"`]") {
            let quoted = |part: &String| format!("{quote}{}{quote}", part.replace(&quote, &quote.repeat(2)));
            let text = parts.iter().map(quoted).collect::<Vec<_>>().join(".");
            let read: Vec<String> = name_parts(&text).unwrap().into_iter().map(|it| it.text).collect();
            prop_assert_eq!(read, parts);
        }
    }
}
