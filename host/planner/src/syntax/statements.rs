//! The statements of a script, one at a time.

use sqlparser::ast::{Expr, Query};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, Parsed};
use super::{
    AlterTable, CreateTable, CreateView, FunctionCommand, Name, Show, Subject, TableName,
    check_catalog,
};
use crate::graph::OnConflict;
use crate::{Property, Span, SqlError, limits, suggest};

pub enum Command {
    Set(Property),
    /// One key, or all.
    Reset(Option<String>),
    CreateTable(Box<CreateTable>),
    /// The table, and the INSERT that fills it.
    CreateTableAs(Box<CreateTable>, Box<Dml>),
    CreateView(Box<CreateView>),
    Drop {
        /// `TABLE` or `VIEW`.
        keyword: &'static str,
        name: TableName,
        temporary: bool,
        if_exists: bool,
    },
    CreateDatabase {
        name: Name,
        if_not_exists: bool,
    },
    DropDatabase {
        name: Name,
        if_exists: bool,
        cascade: bool,
    },
    /// A database, or else the one catalog.
    Use(Option<Name>),
    AlterTable(AlterTable),
    Function(FunctionCommand),
    Show(Show),
    /// A statement about Flink's JVM, with its warning.
    Ignored(SqlError),
    Explain(Group),
    Run(Group),
}

/// One INSERT or SELECT, or the INSERTs of a statement set. One that does not parse leaves its
/// error and its place.
pub type Group = Vec<Result<Dml, (SqlError, Span)>>;

pub struct Dml {
    pub span: Span,
    pub sink: Option<TableName>,
    /// The columns that its `PARTITION` clause gives a value.
    pub partition: Vec<(Name, Expr)>,
    /// The INSERT's column list, if it has one.
    pub columns: Vec<Name>,
    pub query: QueryText,
    pub on_conflict: Option<OnConflict>,
}

pub struct QueryText {
    pub tree: Box<Query>,
    /// The offset of its first token.
    pub start: usize,
}

/// Flink's statements that mqflow does not run.
const REFUSED: &str = "ADD ALTER ANALYZE CALL COMPILE DELETE EXECUTE LOAD MERGE REMOVE REPLACE STOP \
    TRUNCATE UNLOAD UPDATE UPSERT";

const IGNORED: [&str; 5] = ["ADD JAR", "REMOVE JAR", "LOAD MODULE", "UNLOAD MODULE", "USE MODULES"];

/// What Flink's EXPLAIN can be asked to add. Our plan has one form.
const DETAILS: [&str; 5] =
    ["PLAN FOR", "ESTIMATED_COST", "CHANGELOG_MODE", "JSON_EXECUTION_PLAN", "PLAN_ADVICE"];

impl Cursor<'_, '_> {
    pub fn end_of_statement(&mut self) -> Parsed<()> {
        let ended = *self.peek() == Token::EOF || self.take_sign(Token::SemiColon);
        if ended { Ok(()) } else { Err(self.expected("`;`")) }
    }

    pub fn command(&mut self) -> Parsed<Command> {
        let start = self.span().start;
        if self.take("SET") {
            if matches!(self.peek(), Token::SemiColon | Token::EOF) {
                return Ok(Command::Show(Show { subject: Subject::QuerySettings, filter: None }));
            }
            Ok(Command::Set(self.property()?))
        } else if self.take("RESET") {
            let all = matches!(self.peek(), Token::SemiColon | Token::EOF);
            Ok(Command::Reset(if all { None } else { Some(self.string()?.0) }))
        } else if self.take("CREATE DATABASE") {
            let if_not_exists = self.take("IF NOT EXISTS");
            let name = self.database_name()?;
            self.comment()?;
            if self.sees("WITH") {
                return Err(SqlError::unsupported(self.span(), "CREATE DATABASE … WITH"));
            }
            Ok(Command::CreateDatabase { name, if_not_exists })
        } else if self.take("DROP DATABASE") {
            let if_exists = self.take("IF EXISTS");
            let name = self.database_name()?;
            let cascade = !self.take("RESTRICT") && self.take("CASCADE");
            Ok(Command::DropDatabase { name, if_exists, cascade })
        } else if let Some(words) = IGNORED.into_iter().find(|words| self.take(words)) {
            self.ignored(words, start)
        } else if let Some(command) = self.function_command()? {
            Ok(Command::Function(command))
        } else if self.take("ALTER TABLE") {
            self.alter_table().map(Command::AlterTable)
        } else if self.take("SHOW") {
            self.show().map(Command::Show)
        } else if self.take("DESCRIBE") || self.take("DESC") {
            self.describe().map(Command::Show)
        } else if self.take("EXPLAIN") {
            self.explain(start)
        } else if self.take("USE CATALOG") {
            check_catalog(&[self.name()?]).map(|()| Command::Use(None))
        } else if self.take("USE") {
            Ok(Command::Use(Some(self.database_name()?)))
        } else if self.take("CREATE") {
            self.create(start)
        } else if self.take("DROP") {
            let (keyword, temporary) = self.object_keywords("DROP", start)?;
            let if_exists = self.take("IF EXISTS");
            Ok(Command::Drop { keyword, name: self.table_name()?, temporary, if_exists })
        } else {
            self.group(start).map(Command::Run)
        }
    }

    fn group(&mut self, start: usize) -> Parsed<Group> {
        if self.take("EXECUTE STATEMENT SET BEGIN") || self.take("BEGIN STATEMENT SET") {
            self.statement_set(start)
        } else if self.sees("INSERT") || self.sees("EXECUTE INSERT") {
            self.take("EXECUTE");
            Ok(vec![Ok(self.insert()?)])
        } else if self.sees_query() {
            Ok(vec![Ok(self.dml(start, None, Vec::new())?)])
        } else {
            Err(self.unknown_statement())
        }
    }

    fn explain(&mut self, start: usize) -> Parsed<Command> {
        while DETAILS.iter().any(|words| self.take(words)) {
            self.take_sign(Token::Comma);
        }
        let group = match self.take("STATEMENT SET BEGIN") {
            true => self.statement_set(start),
            false => self.group(start),
        };
        group.map(Command::Explain)
    }

    fn ignored(&mut self, words: &str, start: usize) -> Parsed<Command> {
        let warning = SqlError::at(self.span_from(start), format!("{words} has no effect"))
            .advise("mqflow runs no Java: plugins stand for its connectors and functions");
        if words.ends_with("JAR") {
            self.string()?;
        } else {
            self.name()?;
            while self.take_sign(Token::Comma) {
                self.name()?;
            }
            if self.take("WITH") {
                self.properties()?;
            }
        }
        Ok(Command::Ignored(warning))
    }

    fn create(&mut self, start: usize) -> Parsed<Command> {
        let (keyword, temporary) = self.object_keywords("CREATE", start)?;
        if keyword == "VIEW" {
            return Ok(Command::CreateView(Box::new(self.create_view(start, temporary)?)));
        }
        let table = Box::new(self.create_table(temporary)?);
        if table.like.is_some() || !self.take("AS") {
            return Ok(Command::CreateTable(table));
        }
        let insert = self.dml(start, Some(table.declaration.name.clone()), Vec::new())?;
        if temporary {
            let span = table.declaration.name.table.span;
            return Err(SqlError::unsupported(span, "CREATE TEMPORARY TABLE … AS")
                .advise("leave out TEMPORARY"));
        }
        Ok(Command::CreateTableAs(table, Box::new(insert)))
    }

    fn sees_query(&self) -> bool {
        *self.peek() == Token::LParen || ["SELECT", "WITH", "VALUES"].iter().any(|w| self.sees(w))
    }

    fn unknown_statement(&self) -> SqlError {
        let word = self.peek_word().unwrap_or_default();
        if REFUSED.split(' ').any(|refused| refused == word) {
            let which = if word == "ALTER" { "this form of the" } else { "the" };
            return SqlError::unsupported(self.span(), &format!("{which} {word} statement"));
        }
        let error = self.expected("CREATE TABLE, INSERT INTO, SELECT or SET");
        match suggest(&word, ["CREATE", "INSERT", "SELECT", "SET", "RESET", "DROP"]) {
            Some(nearest) => error.advise(format!("did you mean `{nearest}`?")),
            None => error,
        }
    }

    /// Takes `[TEMPORARY] TABLE` or `[TEMPORARY] VIEW`, and tells which it was.
    fn object_keywords(&mut self, verb: &str, start: usize) -> Parsed<(&'static str, bool)> {
        let temporary = self.take("TEMPORARY");
        if let Some(keyword) = ["TABLE", "VIEW"].into_iter().find(|keyword| self.take(keyword)) {
            return Ok((keyword, temporary));
        }
        let objects = ["CATALOG", "MODEL"];
        let mut objects = objects.into_iter().chain(["MATERIALIZED TABLE", "OR REPLACE"]);
        Err(match objects.find(|object| self.take(object)) {
            Some(name) => SqlError::unsupported(self.span_from(start), &format!("{verb} {name}")),
            None => self.expected("TABLE, VIEW, DATABASE or FUNCTION"),
        })
    }

    fn statement_set(&mut self, start: usize) -> Parsed<Group> {
        let mut inserts = Vec::new();
        loop {
            while self.take_sign(Token::SemiColon) {}
            if self.take("END") {
                break;
            }
            let (first, start) = (self.0.index(), self.span().start);
            let insert = match self.sees("INSERT") {
                true => self.insert().and_then(|it| self.end_of_statement().map(|()| it)),
                false => Err(self.expected("INSERT INTO or the statement set's END")),
            };
            let has_failed = insert.is_err();
            inserts.push(insert.map_err(|error| {
                self.skip_statement(first);
                (error, self.span_from(start))
            }));
            if has_failed && *self.peek() == Token::EOF {
                break;
            }
        }
        if inserts.is_empty() {
            return Err(SqlError::at(self.span_from(start), "a statement set needs an INSERT"));
        }
        Ok(inserts)
    }

    fn insert(&mut self) -> Parsed<Dml> {
        let start = self.span().start;
        if self.take("INSERT OVERWRITE") {
            return Err(SqlError::unsupported(self.span_from(start), "INSERT OVERWRITE"));
        }
        self.require("INSERT")?;
        self.require("INTO")?;
        let sink = self.table_name()?;
        let mut partition = Vec::new();
        if self.take("PARTITION") {
            self.require_sign(Token::LParen)?;
            partition = self.list(Token::RParen, |cursor| {
                let column = cursor.name()?;
                cursor.require_sign(Token::Eq)?;
                Ok((column, cursor.delegate(Parser::parse_expr)?))
            })?;
        }
        let mut columns = Vec::new();
        if self.take_sign(Token::LParen) {
            if self.sees_query() {
                self.0.prev_token();
            } else {
                columns = self.list(Token::RParen, Self::name)?;
            }
        }
        Ok(Dml { partition, ..self.dml(start, Some(sink), columns)? })
    }

    fn dml(&mut self, start: usize, sink: Option<TableName>, columns: Vec<Name>) -> Parsed<Dml> {
        let query = self.query()?;
        let on_conflict =
            (sink.is_some() && self.take("ON CONFLICT")).then(|| self.conflict_rule());
        let on_conflict = on_conflict.transpose()?;
        Ok(Dml {
            span: self.span_from(start),
            sink,
            partition: Vec::new(),
            columns,
            query,
            on_conflict,
        })
    }

    fn conflict_rule(&mut self) -> Parsed<OnConflict> {
        let rules = [
            ("DO DEDUPLICATE", OnConflict::Deduplicate),
            ("DO NOTHING", OnConflict::Nothing),
            ("DO ERROR", OnConflict::Error),
        ];
        let rule = rules.into_iter().find(|(words, _)| self.take(words));
        rule.map(|(_, rule)| rule)
            .ok_or_else(|| self.expected("DO DEDUPLICATE, DO NOTHING or DO ERROR"))
    }

    pub fn query(&mut self) -> Parsed<QueryText> {
        if !self.sees_query() {
            return Err(self.expected("SELECT or VALUES"));
        }
        let start = self.span().start;
        let first = self.0.index();
        let tree = self
            .delegate(Parser::parse_query)
            .map_err(|error| self.fault_in_subquery(first).unwrap_or(error))?;
        Ok(QueryText { tree, start })
    }

    /// sqlparser retries a faulty subquery as a join and reports that failure, so the subqueries
    /// from token `first` on are parsed again by themselves, down to the innermost faulty one.
    fn fault_in_subquery(&mut self, mut first: usize) -> Option<SqlError> {
        let mut fault = None;
        for _ in 0..limits::NESTING {
            while self.0.index() > first {
                self.0.prev_token();
            }
            while !(self.take_sign(Token::LParen) && self.sees("SELECT")) {
                match self.peek() {
                    Token::SemiColon | Token::EOF => return fault,
                    Token::LParen => {}
                    _ => self.0.advance_token(),
                }
            }
            first = self.0.index();
            match self.delegate(Parser::parse_query) {
                Ok(_) => first = self.0.index(),
                Err(error) => fault = Some(error),
            }
        }
        fault
    }
}
