//! `CREATE TABLE` and `CREATE VIEW`.

use mqflow_types::Field;
use sqlparser::ast::Expr;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::cursor::{Cursor, Parsed};
use super::{Like, Name, QueryText, TableName};
use crate::{MetadataSource, Property, Span, SqlError};

/// What the statements that create a table or a view begin with.
#[derive(Clone)]
pub struct Declaration {
    pub name: TableName,
    pub temporary: bool,
    pub if_not_exists: bool,
}

pub struct CreateView {
    /// Of the whole statement.
    pub span: Span,
    pub declaration: Declaration,
    pub columns: Vec<Name>,
    pub query: QueryText,
}

#[derive(Clone)]
pub struct CreateTable {
    pub declaration: Declaration,
    pub columns: Vec<ColumnDefinition>,
    pub primary_key: Vec<Name>,
    /// Its column, and its expression with the place of that.
    pub watermark: Option<(Name, Expr, Span)>,
    pub comment: Option<Span>,
    /// Where the table is given buckets.
    pub distribution: Option<Span>,
    pub partitioned_by: Vec<Name>,
    pub options: Vec<Property>,
    pub like: Option<Like>,
}

#[derive(Clone)]
pub struct ColumnDefinition {
    pub name: Name,
    pub kind: ColumnKind,
    /// Of `AS …` or `METADATA …`.
    pub extras: Option<Span>,
    pub comment: Option<Span>,
}

#[derive(Clone)]
pub enum ColumnKind {
    Stored { declared: Field, metadata: Option<MetadataSource> },
    Computed(Box<Expr>),
}

impl CreateTable {
    pub fn empty(declaration: Declaration) -> Self {
        Self {
            declaration,
            like: None,
            columns: Vec::new(),
            primary_key: Vec::new(),
            watermark: None,
            comment: None,
            distribution: None,
            partitioned_by: Vec::new(),
            options: Vec::new(),
        }
    }
}

impl Cursor<'_, '_> {
    fn declaration(&mut self, temporary: bool) -> Parsed<Declaration> {
        let if_not_exists = self.take("IF NOT EXISTS");
        Ok(Declaration { name: self.table_name()?, temporary, if_not_exists })
    }

    /// What follows `CREATE [TEMPORARY] VIEW`.
    pub fn create_view(&mut self, start: usize, temporary: bool) -> Parsed<CreateView> {
        let declaration = self.declaration(temporary)?;
        let mut columns = Vec::new();
        if self.take_sign(Token::LParen) {
            columns = self.list(Token::RParen, Self::name)?;
        }
        self.comment()?;
        self.require("AS")?;
        let query = self.query()?;
        Ok(CreateView { span: self.span_from(start), declaration, columns, query })
    }

    /// What follows `CREATE [TEMPORARY] TABLE`, up to any `AS`.
    pub fn create_table(&mut self, temporary: bool) -> Parsed<CreateTable> {
        let mut table = CreateTable::empty(self.declaration(temporary)?);
        if self.take_sign(Token::LParen) {
            self.list(Token::RParen, |cursor| cursor.table_element(&mut table))?;
        }
        table.comment = self.comment()?;
        if self.sees("DISTRIBUTED") {
            table.distribution = Some(self.span());
            self.require("DISTRIBUTED")?;
            self.distribution()?;
        }
        if self.take("PARTITIONED BY") {
            self.require_sign(Token::LParen)?;
            table.partitioned_by = self.list(Token::RParen, Self::name)?;
        }
        if self.take("WITH") {
            table.options = self.properties()?;
        }
        if self.sees("PARTITIONED BY") {
            return Err(SqlError::at(self.span(), "PARTITIONED BY goes before the WITH clause"));
        }
        if self.take("LIKE") {
            table.like = Some(self.like()?);
        }
        Ok(table)
    }

    /// `[BY [HASH | RANGE] (columns)] [INTO n BUCKETS]`.
    pub fn distribution(&mut self) -> Parsed<()> {
        let has_columns = self.take("BY HASH") || self.take("BY RANGE") || self.take("BY");
        if has_columns {
            self.require_sign(Token::LParen)?;
            self.list(Token::RParen, Self::name)?;
        }
        if !has_columns || self.sees("INTO") {
            self.require("INTO")?;
            self.number("a number of buckets", 1..=i32::MAX as u32)?;
            self.require("BUCKETS")?;
        }
        Ok(())
    }

    pub fn comment(&mut self) -> Parsed<Option<Span>> {
        let start = self.span().start;
        self.take("COMMENT").then(|| Ok(start..self.string()?.1.end)).transpose()
    }

    pub fn table_element(&mut self, table: &mut CreateTable) -> Parsed<()> {
        if self.sees("WATERMARK FOR") {
            if table.watermark.is_some() {
                return Err(SqlError::at(self.span(), "a table can have only one watermark"));
            }
            self.require("WATERMARK FOR")?;
            let column = self.name()?;
            self.require("AS")?;
            let start = self.span().start;
            table.watermark =
                Some((column, self.delegate(Parser::parse_expr)?, self.span_from(start)));
            Ok(())
        } else if self.sees_constraint() {
            self.primary_key(table, None)
        } else if self.sees("LIKE") {
            Err(SqlError::at(self.span(), "LIKE goes at the end, after the WITH clause"))
        } else {
            self.column(table)
        }
    }

    fn sees_constraint(&self) -> bool {
        self.sees("CONSTRAINT") || self.sees("PRIMARY KEY") || self.sees("UNIQUE")
    }

    fn primary_key(&mut self, table: &mut CreateTable, column: Option<&Name>) -> Parsed<()> {
        if self.take("CONSTRAINT") {
            self.name()?;
        }
        let start = self.span();
        if self.sees("UNIQUE") {
            return Err(SqlError::unsupported(start, "a UNIQUE constraint"));
        }
        self.require("PRIMARY KEY")?;
        let span = self.span_from(start.start);
        if !table.primary_key.is_empty() {
            return Err(SqlError::at(span, "a table can have only one primary key"));
        }
        table.primary_key = match column {
            Some(column) => vec![column.clone()],
            None => {
                self.require_sign(Token::LParen)?;
                self.list(Token::RParen, Self::name)?
            }
        };
        if self.take("NOT ENFORCED") {
            return Ok(());
        }
        Err(SqlError::at(span, "a primary key cannot be enforced").advise("add NOT ENFORCED"))
    }

    fn column(&mut self, table: &mut CreateTable) -> Parsed<()> {
        let name = self.name()?;
        let (mut start, mut extras) = (self.span().start, None);
        let kind = if self.take("AS") {
            let expression = self.delegate(Parser::parse_expr)?;
            extras = Some(self.span_from(start));
            ColumnKind::Computed(Box::new(expression))
        } else {
            let declared = self.sql_type()?;
            let mut metadata = None;
            start = self.span().start;
            if self.take("METADATA") {
                let key = if self.take("FROM") { self.string()?.0 } else { name.text.clone() };
                metadata = Some(MetadataSource { key, is_virtual: self.take("VIRTUAL") });
                extras = Some(self.span_from(start));
            }
            if self.sees_constraint() {
                self.primary_key(table, Some(&name))?;
            }
            ColumnKind::Stored { declared, metadata }
        };
        table.columns.push(ColumnDefinition { name, kind, extras, comment: self.comment()? });
        Ok(())
    }
}
