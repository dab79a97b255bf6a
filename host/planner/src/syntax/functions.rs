//! `CREATE`, `ALTER` and `DROP FUNCTION`.

use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, Parsed};
use super::{Name, TableName};
use crate::SqlError;

/// Where a function is kept. A call looks in this order, with the built-in ones after the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shelf {
    System,
    Temporary,
    Permanent,
}

impl Shelf {
    pub fn words(self) -> &'static str {
        match self {
            Self::System => "TEMPORARY SYSTEM FUNCTION",
            Self::Temporary => "TEMPORARY FUNCTION",
            Self::Permanent => "FUNCTION",
        }
    }
}

pub struct FunctionCommand {
    pub shelf: Shelf,
    pub name: TableName,
    /// Whether it has `IF EXISTS` or `IF NOT EXISTS`.
    pub is_conditional: bool,
    pub action: FunctionAction,
}

/// With the name of a class.
pub enum FunctionAction {
    Create(Name),
    Alter(Name),
    Drop,
}

impl FunctionAction {
    pub fn class(&self) -> Option<&Name> {
        if let Self::Create(class) | Self::Alter(class) = self { Some(class) } else { None }
    }
}

impl Cursor<'_, '_> {
    pub(super) fn function_command(&mut self) -> Parsed<Option<FunctionCommand>> {
        let shelves = [Shelf::System, Shelf::Temporary, Shelf::Permanent];
        let heads = shelves.map(|shelf| (shelf, shelf.words()));
        let heads = heads.into_iter().chain([(Shelf::System, "SYSTEM FUNCTION")]);
        let mut heads = heads.flat_map(|head| ["CREATE", "ALTER", "DROP"].map(|verb| (verb, head)));
        let Some((verb, (shelf, _))) =
            heads.find(|(verb, (_, words))| self.take(&format!("{verb} {words}")))
        else {
            return Ok(None);
        };
        let is_conditional =
            self.take(if verb == "CREATE" { "IF NOT EXISTS" } else { "IF EXISTS" });
        let name = self.table_name()?;
        if let Some(database) = name.database.as_ref().filter(|_| shelf == Shelf::System) {
            return Err(SqlError::at(database.span.clone(), "a system function is in no database")
                .advise("leave out SYSTEM, or the database"));
        }
        let action = match verb {
            "CREATE" => FunctionAction::Create(self.class()?),
            "ALTER" => FunctionAction::Alter(self.class()?),
            _ => FunctionAction::Drop,
        };
        Ok(Some(FunctionCommand { shelf, name, is_conditional, action }))
    }

    /// The language and the files say where Flink finds the class. A plugin stands for it in any.
    fn class(&mut self) -> Parsed<Name> {
        self.require("AS")?;
        let (text, span) = self.string()?;
        if self.take("LANGUAGE") && !["JAVA", "SCALA", "PYTHON"].iter().any(|it| self.take(it)) {
            return Err(self.expected("JAVA, SCALA or PYTHON"));
        }
        let mut has_more = self.take("USING");
        while has_more {
            if !self.take("JAR") && !self.take("ARTIFACT") {
                return Err(self.expected("JAR"));
            }
            self.string()?;
            has_more = self.take_sign(Token::Comma);
        }
        if self.sees("WITH") {
            return Err(SqlError::unsupported(self.span(), "a function's WITH clause")
                .advise("give it its options in SET 'pipeline.global-job-parameters'"));
        }
        Ok(Name { text: text.trim().into(), span })
    }
}
