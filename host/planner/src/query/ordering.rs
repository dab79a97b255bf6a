//! ORDER BY, LIMIT, OFFSET and FETCH.

use mqflow_expr::Typed;
use mqflow_types::{Field, SqlType};
use sqlparser::ast::{Expr, Fetch, LimitClause, OrderByExpr, OrderByKind, Query};
use sqlparser::keywords::Keyword;

use super::conjunct::Operand;
use super::deferred::is_deferred;
use super::frame::Frame;
use super::junction::Role;
use super::over::SortKey;
use super::{QueryPlanner, Relation};
use crate::bind::{Binder, Output};
use crate::graph::{Clock, Logic, Rank, Sort};
use crate::{Span, SqlError};

/// What follows a query's body.
pub struct Tail<'q> {
    order: &'q [OrderByExpr],
    /// The numbers of the first and last rows.
    range: Option<(u64, u64)>,
    /// Whether it ends a statement. In a subquery, an order with no limit means nothing.
    is_outermost: bool,
    span: Span,
}

impl Tail<'_> {
    pub fn keeps_first_row(&self) -> bool {
        self.range.is_none_or(|(first, last)| first == 1 && last >= 1)
    }
}

impl QueryPlanner<'_> {
    pub(super) fn tail<'q>(
        &self,
        query: &'q Query,
        start: usize,
        is_outermost: bool,
    ) -> Result<Option<Tail<'q>>, SqlError> {
        if query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none() {
            return Ok(None);
        }
        let keywords = [Keyword::ORDER, Keyword::LIMIT, Keyword::OFFSET, Keyword::FETCH];
        let span = self.context.source.find_keyword(start, &keywords);
        let refusal =
            |clause| Err(SqlError::unsupported(span.clone(), &format!("this form of {clause}")));
        let order = match query.order_by.as_ref().map(|it| (&it.kind, &it.interpolate)) {
            None => &[][..],
            Some((OrderByKind::Expressions(keys), None)) => keys,
            Some(_) => return refusal("ORDER BY"),
        };
        let (limit, offset) = match &query.limit_clause {
            None => (None, None),
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            Some(_) => return refusal("LIMIT"),
        };
        let count = |written: Option<&Expr>| written.map(|it| self.row_count(it)).transpose();
        let (limit, offset) = match &query.fetch {
            None => (count(limit)?, count(offset)?),
            Some(Fetch { with_ties: false, percent: false, quantity }) if limit.is_none() => {
                (count(quantity.as_ref())?.or(Some(1)), count(offset)?)
            }
            Some(_) => return refusal("FETCH"),
        };
        let skipped = offset.unwrap_or(0);
        let range =
            limit.or(offset).map(|_| (skipped + 1, limit.map_or(u64::MAX, |it| skipped + it)));
        Ok(Some(Tail { order, range, is_outermost, span }))
    }

    pub(super) fn row_count(&self, written: &Expr) -> Result<u64, SqlError> {
        let value = Binder::new(self.context, &[]).bind(written)?;
        let count = value
            .constant_integer()
            .filter(|_| matches!(value.sql_type, SqlType::Int | SqlType::BigInt));
        count.and_then(|count| u64::try_from(count).ok()).ok_or_else(|| {
            SqlError::at(self.context.span_of(written), "expected a number of rows, 0 or more")
        })
    }

    /// A key is an item's place, or reads the items. What it cannot find there, `input` binds.
    pub(super) fn sort_keys(
        &self,
        tail: &Tail<'_>,
        items: &[Output],
        input: Option<&Binder<'_>>,
    ) -> Result<Vec<SortKey>, SqlError> {
        let of_items = Binder::new(self.context, items).inside(input);
        self.context.each(tail.order.iter().map(|written| {
            let key = match (&written.expr, input) {
                (Expr::Value(_), _) => {
                    let place = (self.row_count(&written.expr)? as usize).checked_sub(1);
                    let item = place.and_then(|place| items.get(place)).ok_or_else(|| {
                        let message = format!("the columns have the numbers 1 to {}", items.len());
                        SqlError::at(self.context.span_of(&written.expr), message)
                    })?;
                    Operand::of(item)
                }
                (Expr::Function(call), Some(input))
                    if self.context.is_aggregate_or(&call.name, is_deferred) =>
                {
                    self.operand(&written.expr, input)?
                }
                _ => self.operand(&written.expr, &of_items)?,
            };
            self.sort_key(written, key)
        }))
    }

    /// For a body that is no SELECT.
    pub(super) fn end_relation(
        &self,
        relation: Relation,
        tail: &Tail<'_>,
    ) -> Result<Relation, SqlError> {
        let items = self.context.symbols(relation.columns());
        let keys = self.sort_keys(tail, &items, None)?;
        let frame = self.end_frame(Frame::open(relation, &items, self.context)?, &keys, tail)?;
        self.closed(frame, items)
    }

    pub(super) fn end_frame(
        &self,
        mut frame: Frame,
        keys: &[SortKey],
        tail: &Tail<'_>,
    ) -> Result<Frame, SqlError> {
        let (span, is_batch) = (&tail.span, self.context.settings.rules.is_batch);
        if let Some((first, last)) = tail.range {
            if last < first {
                frame.filter(Typed::boolean(false), "FALSE".into());
            }
            let (passage, order) = self.ordered_passage(frame, &[], keys, span)?;

            let rank =
                Rank { order, clock: None, first, last, is_rank_read: false, rising_key: None };
            let (role, number) = (
                Role::keyed(0, Logic::Rank(rank), span),
                Field::new("row number", SqlType::BigInt),
            );
            frame = Frame::after(vec![passage], 1, role, vec![number], self.context)?;
        }
        let Some(first) = keys.first().filter(|_| is_batch || tail.range.is_none()) else {
            return Ok(frame);
        };
        let time = self.computed(&frame, &first.key.value, span)?.expr;
        let clock = frame.flow.marks.clock_of(&time).filter(|_| !first.is_descending && !is_batch);
        match (clock, tail.is_outermost) {
            (None, false) => Ok(frame),
            (None, true) if !is_batch => Err(SqlError::at(
                span.clone(),
                "a stream can be sorted only by a rising time attribute",
            )
            .advise("add a LIMIT to keep the top rows, or SET 'execution.runtime-mode' = 'batch'")),
            _ => self.sorted(frame, keys, clock, span),
        }
    }

    pub(super) fn sorted(
        &self,
        frame: Frame,
        keys: &[SortKey],
        clock: Option<Clock>,
        span: &Span,
    ) -> Result<Frame, SqlError> {
        let (passage, order) = self.ordered_passage(frame, &[], keys, span)?;
        let role = Role::keyed(0, Logic::Sort(Sort { order, clock }), span);
        Frame::after(vec![passage], 1, role, Vec::new(), self.context)
    }
}
