//! `SHOW` and `DESCRIBE`.

use super::cursor::{Cursor, Parsed};
use super::{Name, TableName};
use crate::{Span, SqlError};

pub struct Show {
    pub subject: Subject,
    pub filter: Option<Filter>,
}

pub enum Subject {
    /// A list that is the same in every script, under its heading.
    Fixed(&'static str, &'static [&'static str]),
    Databases,
    CurrentDatabase,
    Objects {
        only_views: bool,
        database: Option<Name>,
    },
    Functions,
    UserFunctions,
    Columns(TableName),
    /// With `TABLE` or `VIEW`.
    Definition(&'static str, TableName),
    QuerySettings,
}

/// `[NOT] LIKE 'pattern'`, or `ILIKE`.
pub struct Filter {
    pub pattern: String,
    pub span: Span,
    pub negated: bool,
    pub ignores_case: bool,
}

const FIXED: [(&str, &str, &[&str]); 7] = [
    ("CATALOGS", "catalog name", &["default_catalog"]),
    ("CURRENT CATALOG", "current catalog name", &["default_catalog"]),
    ("MODULES", "module name", &["core"]),
    ("FULL MODULES", "module name", &["core"]),
    ("PROCEDURES", "procedure name", &[]),
    ("JARS", "jars", &[]),
    ("JOBS", "job id", &[]),
];

impl Cursor<'_, '_> {
    /// What follows `SHOW`.
    pub fn show(&mut self) -> Parsed<Show> {
        let subject = if let Some((_, heading, names)) = FIXED.iter().find(|it| self.take(it.0)) {
            Subject::Fixed(heading, names)
        } else if self.take("DATABASES") {
            Subject::Databases
        } else if self.take("CURRENT DATABASE") {
            Subject::CurrentDatabase
        } else if self.take("FUNCTIONS") {
            Subject::Functions
        } else if self.take("USER FUNCTIONS") {
            Subject::UserFunctions
        } else if let Some(word) = ["TABLES", "VIEWS"].into_iter().find(|word| self.take(word)) {
            let database = (self.take("FROM") || self.take("IN")).then(|| self.database_name());
            Subject::Objects { only_views: word == "VIEWS", database: database.transpose()? }
        } else if self.take("COLUMNS FROM") || self.take("COLUMNS IN") {
            Subject::Columns(self.table_name()?)
        } else if let Some(word) =
            ["TABLE", "VIEW"].into_iter().find(|word| self.take(&format!("CREATE {word}")))
        {
            return Ok(Show {
                subject: Subject::Definition(word, self.table_name()?),
                filter: None,
            });
        } else {
            return Err(SqlError::unsupported(self.span(), "this form of SHOW").advise(
                "show CATALOGS, DATABASES, TABLES, VIEWS, COLUMNS, FUNCTIONS, CREATE TABLE or \
                 CREATE VIEW",
            ));
        };
        let negated = self.take("NOT");
        let ignores_case = self.take("ILIKE");
        if !ignores_case && !self.take("LIKE") {
            return if negated {
                Err(self.expected("LIKE"))
            } else {
                Ok(Show { subject, filter: None })
            };
        }
        let (pattern, span) = self.string()?;
        Ok(Show { subject, filter: Some(Filter { pattern, span, negated, ignores_case }) })
    }

    /// What follows `DESCRIBE`.
    pub fn describe(&mut self) -> Parsed<Show> {
        if ["CATALOG", "DATABASE", "FUNCTION", "JOB", "MODEL"].iter().any(|word| self.sees(word)) {
            return Err(SqlError::unsupported(
                self.span(),
                "DESCRIBE of anything but a table or view",
            ));
        }
        self.take("EXTENDED");
        Ok(Show { subject: Subject::Columns(self.table_name()?), filter: None })
    }
}
