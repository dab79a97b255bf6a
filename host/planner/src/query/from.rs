//! FROM: its tables, views and subqueries, and how they are joined.

use sqlparser::ast::{Expr, Query, Spanned, TableAlias, TableFactor, TableVersion, TableWithJoins};

use super::conjunct::{Conjunct, Operand};
use super::frame::Frame;
use super::framed::Selected;
use super::join_tree::Tree;
use super::subquery::Wanted;
use super::unnest::{Link, UnnestCall};
use super::{Arm, QueryPlanner, Relation, Scope, relation};
use crate::SqlError;
use crate::bind::{Binder, Output, StatementContext};
use crate::syntax::{Recognition, bytes};

/// What a FROM clause, or a part of one, comes to.
pub struct Tables {
    pub rows: Rows,
    /// Symbols.
    pub columns: Vec<Output>,
    /// Those before it belong to the queries around this one.
    pub first_symbol: usize,
    /// The conditions of a LATERAL subquery that read the tables before it.
    pub correlations: Vec<Conjunct>,
}

pub enum Rows {
    Plain(Relation),
    /// Not planned yet, as WHERE may add to its conditions.
    Joined(Tree),
}

impl Tables {
    fn plain(relation: Relation, context: &StatementContext<'_>) -> Self {
        let (first_symbol, columns) = (context.next_symbol(), context.symbols(relation.columns()));
        Self { rows: Rows::Plain(relation), columns, first_symbol, correlations: Vec::new() }
    }

    /// Its relation, unless it has a join or a ranking that WHERE may bound.
    pub fn as_plain(&mut self) -> Option<&mut Relation> {
        match &mut self.rows {
            Rows::Plain(relation) if !relation.arms[0].flow.has_open_ranking() => Some(relation),
            _ => None,
        }
    }

    pub fn into_tree(self, context: &StatementContext<'_>) -> Result<Tree, SqlError> {
        match self.rows {
            Rows::Plain(relation) => Ok(Frame::open(relation, &self.columns, context)?.into()),
            Rows::Joined(tree) => Ok(tree),
        }
    }
}

impl QueryPlanner<'_> {
    /// `start` is where the clause's text begins, after its keyword.
    pub(super) fn from(
        &self,
        from: &[TableWithJoins],
        start: usize,
        scope: Scope<'_>,
    ) -> Result<Tables, SqlError> {
        let mut links = Vec::new();
        for table in from {
            links.push((&table.relation, None));
            links.extend(table.joins.iter().map(|join| (&join.relation, Some(join))));
        }
        let factors = links.iter().enumerate().map(|(number, (factor, _))| {
            let start = if number == 0 { start } else { self.start_of(factor) };
            let is_table =
                UnnestCall::of(factor).is_none() && (number == 0 || lateral(factor).is_none());
            is_table.then(|| self.tables(factor, start, scope)).transpose()
        });
        let factors = self.context.each(factors)?;
        let mut so_far: Option<Tables> = None;
        for ((factor, join), tables) in links.into_iter().zip(factors) {
            let span = self.context.source.token_at(self.start_of(factor));
            so_far = Some(match (so_far, tables, UnnestCall::of(factor)) {
                (None, Some(_), _) if version_of(factor).is_some() => {
                    return Err(SqlError::unsupported(
                        span,
                        "FOR SYSTEM_TIME AS OF outside the right side of a JOIN",
                    ));
                }
                (None, Some(first), _) => first,
                (Some(left), Some(right), _) => {
                    self.joined([left, right], join, version_of(factor), span, scope)?
                }
                (Some(left), None, _) if let Some((query, alias)) = lateral(factor) => {
                    let right = self.lateral_tables(query, alias, &left, scope)?;
                    self.joined([left, right], join, None, span, scope)?
                }
                (left, None, call) => {
                    let link = join.map_or(Some(Link::CROSS), Link::of);
                    let (Some(call), Some(link)) = (call, link) else {
                        return Err(SqlError::unsupported(
                            span,
                            "this kind of JOIN with UNNEST or a table function",
                        )
                        .advise("use CROSS JOIN, JOIN … ON or LEFT JOIN … ON"));
                    };
                    let mut relation =
                        left.map_or(Ok(Arm::default().into()), |it| self.relation_of(it))?;
                    self.unnest(&mut relation, &call, link)?;
                    Tables::plain(relation, self.context)
                }
            });
        }
        Ok(so_far.unwrap_or_else(|| Tables::plain(Arm::default().into(), self.context)))
    }

    /// Where its text begins, with its bracket if it is a subquery.
    fn start_of(&self, factor: &TableFactor) -> usize {
        let start = bytes(factor.span()).start;
        match factor {
            TableFactor::Derived { .. } => self.context.source.token_before(start).start,
            _ if let Some(clause) = Recognition::of(factor) => self.start_of(clause.table),
            _ => start,
        }
    }

    fn tables(
        &self,
        factor: &TableFactor,
        start: usize,
        scope: Scope<'_>,
    ) -> Result<Tables, SqlError> {
        let TableFactor::NestedJoin { table_with_joins, alias } = factor else {
            return Ok(Tables::plain(self.table_factor(factor, start, scope)?, self.context));
        };
        let start = self.start_of(&table_with_joins.relation);
        let mut tables = self.from(std::slice::from_ref(table_with_joins), start, scope)?;
        if let Some(alias) = alias {
            tables.columns.retain(|column| !column.is_hidden);
            let names = relation::alias_columns(alias)?;
            relation::rename(
                &mut tables.columns,
                &alias.name.value,
                &names,
                bytes(alias.name.span),
            )?;
        }
        Ok(tables)
    }

    fn lateral_tables(
        &self,
        query: &Query,
        alias: Option<&TableAlias>,
        left: &Tables,
        scope: Scope<'_>,
    ) -> Result<Tables, SqlError> {
        let first_symbol = self.context.next_symbol();
        let Selected { mut frame, items, correlations, .. } =
            self.subquery(query, Wanted::Rows, &Binder::new(self.context, &left.columns), scope)?;
        let mut columns = self.context.symbols(&items);
        for (symbol, item) in columns.iter().zip(&items) {
            let column = self.labelled(&frame, &Operand::of(item), &item.span)?;
            frame.learn(symbol.value.expr.clone(), column);
        }
        if let Some(alias) = alias {
            relation::rename(
                &mut columns,
                &alias.name.value,
                &relation::alias_columns(alias)?,
                bytes(alias.name.span),
            )?;
        }
        Ok(Tables { rows: Rows::Joined(frame.into()), columns, first_symbol, correlations })
    }

    fn relation_of(&self, Tables { rows, columns, .. }: Tables) -> Result<Relation, SqlError> {
        match rows {
            Rows::Plain(relation) => Ok(relation),
            Rows::Joined(tree) => self.closed(self.join_all(tree, Vec::new())?, columns),
        }
    }
}

fn lateral(factor: &TableFactor) -> Option<(&Query, Option<&TableAlias>)> {
    match factor {
        TableFactor::Derived { lateral: true, subquery, alias, sample: None } => {
            Some((subquery, alias.as_ref()))
        }
        _ => None,
    }
}

fn version_of(factor: &TableFactor) -> Option<&Expr> {
    match factor {
        TableFactor::Table { version: Some(TableVersion::ForSystemTimeAsOf(time)), .. } => {
            Some(time)
        }
        _ => None,
    }
}
