//! Plans queries. Views, subqueries and computed columns are written out in terms of the source's
//! columns, and the filters and projections after a UNION ALL move into its arms. So a query comes
//! to a few straight flows that compute nothing unused, and `graph` joins those.
//! An operator with state is a junction: flows end in it, and another begins there.

mod aggregation;
mod conjunct;
mod constant_join;
mod deferred;
mod enforcers;
mod flow;
mod frame;
mod framed;
mod from;
mod group_by;
mod group_windows;
mod grouping_sets;
mod hoist;
mod insert;
mod join_tree;
mod joins;
mod junction;
mod lookup_hints;
mod lookups;
mod marks;
mod ordering;
mod over;
mod pairing;
mod patterns;
mod ranking;
mod refusals;
mod relation;
mod select;
mod set_operations;
mod subquery;
mod subquery_values;
mod symbols;
mod table;
mod time_joins;
mod unnest;
mod windows;

use mqflow_types::Field;
use sqlparser::ast::{Query, SetExpr, SetOperator, SetQuantifier, Spanned, Values, With};
use sqlparser::keywords::Keyword;

pub use self::deferred::is_deferred;
pub use self::flow::{Flow, Origin, Step};
pub use self::junction::{Feed, Junction, Role};
use self::lookup_hints::LookupHint;
pub use self::lookups::Looking;
use self::ordering::Tail;
pub use self::patterns::reads_a_match;
use self::relation::{Arm, Relation};
use crate::bind::{Binder, Output, StatementContext};
use crate::catalog::{Catalog, View};
use crate::syntax::{Name, QueryText, bytes};
use crate::{SqlError, limits};
use mqflow_expr::collections;

pub struct QueryPlanner<'a> {
    pub context: &'a StatementContext<'a>,
    pub catalog: &'a Catalog,
}

/// What the names of tables mean in a query.
#[derive(Clone, Copy)]
struct Scope<'s> {
    database: &'s str,
    /// The queries of the nearest WITH.
    named: &'s [(&'s str, Result<Relation, SqlError>)],
    outer: Option<&'s Scope<'s>>,
    /// How many queries and views lie around this one.
    depth: usize,
    /// Whether the query's rows go straight to a sink, which sees their order.
    ends_statement: bool,
    /// Those of the SELECT whose FROM clause is being planned.
    lookup_hints: &'s [LookupHint],
}

struct Body<'q> {
    body: &'q SetExpr,
    tail: Option<&'q Tail<'q>>,
}

impl<'s> Scope<'s> {
    fn new(database: &'s str, depth: usize) -> Self {
        Self { database, named: &[], outer: None, depth, ends_statement: false, lookup_hints: &[] }
    }

    fn find(&self, name: &str) -> Option<&Result<Relation, SqlError>> {
        let own = self.named.iter().rfind(|(known, _)| *known == name);
        own.map(|(_, relation)| relation).or_else(|| self.outer?.find(name))
    }
}

impl QueryPlanner<'_> {
    /// Checks a query and tells its columns.
    pub fn columns(&self, query: &QueryText) -> Result<Vec<Output>, SqlError> {
        Ok(self.outermost(query, false)?.columns().to_vec())
    }

    /// The same, as the columns of a new table.
    pub fn fields(&self, query: &QueryText) -> Result<Vec<Field>, SqlError> {
        Ok(self.outermost(query, false)?.fields())
    }

    pub fn view_fields(&self, view: &View, name: &Name) -> Result<Vec<Field>, SqlError> {
        Ok(self.view(view, name, 0)?.fields())
    }

    fn outermost(&self, query: &QueryText, ends_statement: bool) -> Result<Relation, SqlError> {
        self.query(
            &query.tree,
            query.start,
            Scope { ends_statement, ..Scope::new(self.catalog.current_database(), 0) },
        )
    }

    /// The scope inside the query at `start`.
    fn deeper<'s>(&self, scope: Scope<'s>, start: usize) -> Result<Scope<'s>, SqlError> {
        let source = self.context.source;
        if scope.depth >= limits::QUERY_DEPTH {
            let limit = limits::QUERY_DEPTH;
            let message = format!("views and subqueries are nested more than {limit} levels deep");
            return Err(SqlError::at(source.token_at(start), message)
                .advise("check that no view reads itself"));
        }
        Ok(Scope { depth: scope.depth + 1, ends_statement: false, ..scope })
    }

    /// `start` is an offset in the query, before its clauses.
    fn query(&self, query: &Query, start: usize, scope: Scope<'_>) -> Result<Relation, SqlError> {
        let (ends_statement, scope) = (scope.ends_statement, self.deeper(scope, start)?);
        let tail = self.context.noted(self.tail(query, start, ends_statement));
        let body = Body { body: &query.body, tail: tail.as_ref().ok().and_then(Option::as_ref) };
        let clauses = refusals::check_query(query, start, self.context);
        let relation = match &query.with {
            Some(with) => self.with(with, body, scope),
            None => self.ended_body(body, start, scope),
        };
        clauses.and(tail).and(self.context.noted(relation))
    }

    fn with(&self, with: &With, body: Body<'_>, outer: Scope<'_>) -> Result<Relation, SqlError> {
        let source = self.context.source;
        if with.recursive {
            return Err(SqlError::unsupported(bytes(with.with_token.0.span), "WITH RECURSIVE"));
        }
        let mut named = Vec::new();
        let (mut end, mut failed) = (0, None);
        for table in &with.cte_tables {
            let span = bytes(table.alias.name.span);
            if table.from.is_some() || table.materialized.is_some() {
                return Err(SqlError::unsupported(span, "this form of WITH"));
            }
            let start = source.token_at(source.find_keyword(span.end, &[Keyword::AS]).end).end;
            let scope = Scope { named: &named, outer: Some(&outer), ..outer };
            let relation =
                self.query(&table.query, start, scope).and_then(|it| it.aliased(&table.alias));
            let relation = self.context.noted(relation);
            if let Err(fault) = &relation {
                failed = failed.or(Some(fault.clone()));
                if !self.context.takes_faults() {
                    return relation;
                }
            }
            named.push((table.alias.name.value.as_str(), relation));
            end = bytes(table.closing_paren_token.0.span).end;
        }
        let relation =
            self.ended_body(body, end, Scope { named: &named, outer: Some(&outer), ..outer });
        let relation = self.context.noted(relation);
        failed.map_or(relation, Err)
    }

    fn ended_body(
        &self,
        Body { body, tail }: Body<'_>,
        start: usize,
        scope: Scope<'_>,
    ) -> Result<Relation, SqlError> {
        match (body, tail) {
            (SetExpr::Select(select), _) => self.select(select, tail, scope),
            (_, Some(tail)) => self.end_relation(self.body(body, start, scope)?, tail),
            (_, None) => self.body(body, start, scope),
        }
    }

    fn body(&self, body: &SetExpr, start: usize, scope: Scope<'_>) -> Result<Relation, SqlError> {
        let source = self.context.source;
        match body {
            SetExpr::Select(select) => self.select(select, None, scope),
            SetExpr::Query(inner) => self.query(inner, source.token_at(start).end, scope),
            SetExpr::Values(values) => self.values(values, start),
            _ if union_all(body).is_some() => self.union(body, start, scope),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let right_start = source.opening_of(bytes(right.span()).start);
                let span = source.token_before(right_start);
                let sides = [(left, start), (right, right_start)]
                    .map(|(side, start)| self.body(side, start, scope));
                let mut sides = self.context.each(sides)?;
                let keeps_repeats = match set_quantifier {
                    SetQuantifier::All => true,
                    SetQuantifier::None | SetQuantifier::Distinct => false,
                    _ => {
                        return Err(SqlError::unsupported(span, &format!("{op} {set_quantifier}")));
                    }
                };
                self.set_operation([sides.remove(0), sides.remove(0)], *op, keeps_repeats, &span)
            }
            _ => Err(SqlError::unsupported(source.token_at(start), "a query other than SELECT")),
        }
    }

    fn union(
        &self,
        mut first: &SetExpr,
        mut start: usize,
        scope: Scope<'_>,
    ) -> Result<Relation, SqlError> {
        let source = self.context.source;
        let mut others = Vec::new();
        while let Some((left, right)) = union_all(first) {
            others.push(right);
            first = left;
        }
        let (mut arms, mut is_past_limit) = (Vec::new(), Ok(()));
        let parts = [first].into_iter().chain(others.into_iter().rev()).enumerate();
        self.context.each(parts.map_while(|(number, part)| {
            let mut keyword = source.token_at(start);
            if number > 0 {
                keyword = source.find_keyword(start, &[Keyword::UNION]);
                start = source.token_at(keyword.end).end;
            }
            let outcome = self.body(part, start, scope).map(|part| arms.extend(part.arms));
            is_past_limit = relation::check_arms(arms.len(), keyword);
            is_past_limit.is_ok().then_some(outcome)
        }))?;
        is_past_limit?;
        Relation::union(arms, self.context)
    }

    /// Several rows are an array of rows, unnested: they stay in order and in one batch.
    fn values(&self, values: &Values, start: usize) -> Result<Relation, SqlError> {
        let binder = Binder::new(self.context, &[]);
        let mut rows = Vec::new();
        for row in &values.rows {
            let cells = row.content.iter().enumerate().map(|(index, cell)| {
                let (name, span) = (format!("EXPR${index}"), self.context.span_of(cell));
                Ok(Output::new(name, span, binder.bind_whole(cell)?))
            });
            rows.push(self.context.each(cells)?);
        }
        relation::align("VALUES", &mut Vec::from_iter(&mut rows), self.context)?;
        let mut arm = Arm { columns: rows[0].clone(), ..Arm::default() };
        if rows.len() > 1 {
            let text = format!("{} rows of VALUES", rows.len());
            let rows = rows
                .into_iter()
                .map(|row| collections::row(row.into_iter().map(|column| column.value).collect()));
            let span = self.context.source.token_at(start);
            let array = collections::array(rows.collect(), self.context.settings.zone)
                .map_err(|fault| SqlError::at(span, fault))?;
            unnest::spread_rows(&mut arm, array, text);
        }
        Ok(arm.into())
    }
}

fn union_all(body: &SetExpr) -> Option<(&SetExpr, &SetExpr)> {
    match body {
        SetExpr::SetOperation {
            left,
            op: SetOperator::Union,
            set_quantifier: SetQuantifier::All,
            right,
        } => Some((left, right)),
        _ => None,
    }
}
