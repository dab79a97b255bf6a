//! Calls with `OVER`.

use mqflow_expr::coercion::has_order;
use mqflow_expr::{Expr, Typed};
use mqflow_types::{Field, SqlType};
use sqlparser::ast::{
    Ident, NamedWindowExpr, OrderByExpr, OrderBySort, WindowFrame, WindowFrameBound,
    WindowFrameUnits, WindowSpec, WindowType,
};

use super::conjunct::Operand;
use super::deferred::{Deferrals, Deferred, Entry, Site};
use super::frame::Frame;
use super::junction::{Feed, Role};
use super::{QueryPlanner, windows};
use crate::bind::Binder;
use crate::graph::{Clock, Extent, Logic, Order, Over};
use crate::syntax::bytes;
use crate::{Span, SqlError};

#[derive(Clone, PartialEq)]
pub struct OverWindow {
    pub partition: Vec<Operand>,
    pub order: Vec<SortKey>,
    pub frame: Extent,
}

#[derive(Clone, PartialEq)]
pub struct SortKey {
    pub key: Operand,
    pub is_descending: bool,
    pub nulls_first: bool,
}

impl OverWindow {
    pub fn values(&self) -> impl Iterator<Item = &Typed> {
        self.partition.iter().chain(self.order.iter().map(|it| &it.key)).map(|it| &it.value)
    }
}

impl Deferrals<'_> {
    pub(super) fn over(
        &self,
        binder: &Binder<'_>,
        site: &Site<'_>,
        window: &WindowType,
    ) -> Result<Typed, SqlError> {
        let Site { name, function, span, .. } = site;
        let written = match window {
            WindowType::WindowSpec(written) => self.inherited(written.clone(), 0)?,
            WindowType::NamedWindow(name) => self.named_window(name, 0)?,
        };
        let planner = self.planner;
        let partition = written.partition_by.iter().map(|key| planner.operand(key, binder));
        let order = written
            .order_by
            .iter()
            .map(|key| planner.sort_key(key, planner.operand(&key.expr, binder)?));
        let (partition, order) =
            (partition.collect::<Result<_, _>>()?, order.collect::<Result<Vec<_>, _>>()?);
        if order.is_empty() && !planner.context.settings.rules.is_batch {
            return Err(SqlError::at(span.clone(), "on a stream, OVER needs an ORDER BY"));
        }
        let frame = planner.extent(written.window_frame.as_ref(), binder, span)?;
        let mut window = OverWindow { partition, order, frame };
        if name == "LEAD" && planner.context.settings.rules.is_batch {
            for key in &mut window.order {
                (key.is_descending, key.nulls_first) = (!key.is_descending, !key.nulls_first);
            }
            let site =
                Site { name: "LAG".into(), function, span: span.clone(), text: site.text.clone() };
            return self
                .aggregate(binder, &site, Vec::new(), |call| Deferred::Over(window.clone(), call));
        }
        let is_ranking = ["ROW_NUMBER", "RANK", "DENSE_RANK"].contains(&name.as_str());
        if is_ranking
            && (written.window_frame.is_some()
                || !binder.plain_arguments(function, name, span)?.is_empty())
        {
            return Err(SqlError::at(
                span.clone(),
                format!("{name} takes no argument and no frame"),
            ));
        }
        if name == "ROW_NUMBER" {
            let result = Field { nullable: false, ..Field::new(name, SqlType::BigInt) };
            return Ok(self.defer(Deferred::RowNumber(window), &result, site));
        }
        if !is_ranking && name != "LAG" && !planner.context.is_aggregate(&function.name) {
            return Err(SqlError::unsupported(span.clone(), &format!("{name} with OVER")).advise(
                "a frame ends at its own row; use an aggregate function, LAG, ROW_NUMBER, \
                     RANK or DENSE_RANK",
            ));
        }
        let order = window.order.iter().filter(|_| is_ranking).map(|it| it.key.value.clone());
        self.aggregate(binder, site, order.collect(), |call| Deferred::Over(window.clone(), call))
    }

    /// `depth` windows lead to this one.
    fn named_window(&self, name: &Ident, depth: usize) -> Result<WindowSpec, SqlError> {
        let span = bytes(name.span);
        let Some(found) = self.named_windows.iter().find(|it| it.0.value == name.value) else {
            let known: Vec<&str> =
                self.named_windows.iter().map(|it| it.0.value.as_str()).collect();
            return Err(SqlError::unknown(span, "window", &name.value, &known));
        };
        match &found.1 {
            _ if depth > self.named_windows.len() => {
                Err(SqlError::at(span, format!("the window `{}` is built on itself", name.value)))
            }
            NamedWindowExpr::NamedWindow(other) => self.named_window(other, depth + 1),
            NamedWindowExpr::WindowSpec(written) => self.inherited(written.clone(), depth + 1),
        }
    }

    /// With the clauses of the window that it names first.
    fn inherited(&self, mut own: WindowSpec, depth: usize) -> Result<WindowSpec, SqlError> {
        let Some(name) = own.window_name.take() else { return Ok(own) };
        let mut base = self.named_window(&name, depth)?;
        let orders_twice = !own.order_by.is_empty() && !base.order_by.is_empty();
        let frames_twice = own.window_frame.is_some() && base.window_frame.is_some();
        if !own.partition_by.is_empty() || orders_twice || frames_twice {
            let message = format!("this can add to the window `{}`, but not change it", name.value);
            return Err(SqlError::at(bytes(name.span), message));
        }
        base.order_by.extend(own.order_by);
        Ok(WindowSpec { window_frame: own.window_frame.or(base.window_frame), ..base })
    }
}

/// The clock of an order by nothing but a time attribute.
pub fn clock_of(feed: &Feed, order: &[Order]) -> Option<Clock> {
    let [only] = order else { return None };
    feed.flow.marks.clock_of(&feed.columns[only.column].value.expr)
}

impl QueryPlanner<'_> {
    fn extent(
        &self,
        written: Option<&WindowFrame>,
        binder: &Binder<'_>,
        span: &Span,
    ) -> Result<Extent, SqlError> {
        use WindowFrameBound::{CurrentRow, Preceding};
        let Some(WindowFrame { units, start_bound, end_bound }) = written else {
            return Ok(Extent::Range(None));
        };
        Ok(match (units, start_bound) {
            _ if !matches!(end_bound, None | Some(CurrentRow)) => {
                return Err(SqlError::at(
                    span.clone(),
                    "an OVER frame must end at the CURRENT ROW",
                ));
            }
            (WindowFrameUnits::Rows, Preceding(rows)) => {
                Extent::Rows(rows.as_deref().map(|rows| self.row_count(rows)).transpose()?)
            }
            (WindowFrameUnits::Rows, CurrentRow) => Extent::Rows(Some(0)),
            (WindowFrameUnits::Range, Preceding(None)) => Extent::Range(None),
            (WindowFrameUnits::Range, Preceding(Some(length))) => {
                let span = self.context.span_of(length);
                match windows::millis(&binder.bind(length)?, &span)? {
                    ..0 => return Err(SqlError::at(span, "a frame cannot be shorter than zero")),
                    millis => Extent::Range(Some(millis)),
                }
            }
            (WindowFrameUnits::Range, CurrentRow) => Extent::Range(Some(0)),
            _ => return Err(SqlError::unsupported(span.clone(), "this kind of frame")),
        })
    }

    /// One operator computes all calls over this window that the frame has the arguments of.
    pub(super) fn aggregate_over(
        &self,
        mut frame: Frame,
        window: &OverWindow,
        deferrals: &Deferrals<'_>,
        span: &Span,
    ) -> Result<Frame, SqlError> {
        let due = |(symbol, entry): (&usize, &Entry)| match &entry.call {
            Deferred::Over(its, call)
                if its == window && frame.find(&Expr::Column(*symbol)).is_none() =>
            {
                let is_ready =
                    entry.span == *span || call.inputs().all(|it| frame.compute(it).is_ok());
                is_ready.then(|| (Expr::Column(*symbol), call.clone(), entry.clone()))
            }
            _ => None,
        };
        let calls: Vec<_> = deferrals.entries.borrow().iter().filter_map(due).collect();
        // In batch mode the rows can be sorted first, and then count in the order in which they come.
        let is_presorted = self.context.settings.rules.is_batch
            && matches!(window.frame, Extent::Rows(Some(_)))
            && !window.order.is_empty();
        if is_presorted {
            frame = self.sorted(frame, &window.order, None, span)?;
        }
        let known = frame.clone();
        let (mut passage, order) =
            self.ordered_passage(frame, &window.partition, &window.order, span)?;
        let clock = match is_presorted {
            true => Some(Clock::Processing),
            false => clock_of(&passage.feed, &order).filter(|_| !order[0].is_descending),
        };
        let is_bounded = !matches!(window.frame, Extent::Rows(None) | Extent::Range(None));
        if clock.is_none() && is_bounded {
            return Err(windows::not_a_time("the rising order of a bounded frame", span));
        }

        if let Some((.., entry)) =
            calls.iter().find(|it| is_bounded && it.1.aggregate.is_positional())
        {
            return Err(SqlError::at(
                entry.span.clone(),
                format!("{} takes no bounded frame", entry.name),
            ));
        }
        let ranks =
            calls.iter().map(|(.., entry)| entry).find(|entry| entry.name.ends_with("RANK"));
        let is_stream = !self.context.settings.rules.is_batch;
        if let Some(entry) = ranks.filter(|_| is_stream && order.iter().any(|it| it.is_descending))
        {
            let message = format!("on a stream, {} goes only by a rising order", entry.name);
            return Err(
                SqlError::at(entry.span.clone(), message).advise("for a top-N, use ROW_NUMBER")
            );
        }
        let (symbols, mut calls, results) = self.calls(calls, &known, &mut passage.feed)?;
        if is_stream && clock == Some(Clock::Processing) {
            // Rows that read the clock in one millisecond still came one after the other.
            calls.iter_mut().for_each(|call| call.aggregate.rule_out_ties());
        }
        let first = passage.feed.columns.len();
        let over = Logic::Over(Over { order, clock, frame: window.frame, calls });
        let role = Role::keyed(window.partition.len(), over, span);
        let mut frame = Frame::after(vec![passage], 1, role, results, self.context)?;
        symbols.into_iter().zip(first..).for_each(|(symbol, slot)| frame.learn_slot(symbol, slot));
        Ok(frame)
    }

    /// As in Flink, NULL is the lowest value.
    pub(super) fn sort_key(
        &self,
        written: &OrderByExpr,
        key: Operand,
    ) -> Result<SortKey, SqlError> {
        let span = self.context.span_of(&written.expr);
        if written.with_fill.is_some()
            || matches!(written.options.sort, Some(OrderBySort::Using(_)))
        {
            return Err(SqlError::unsupported(span, "this form of ORDER BY"));
        }
        let sql_type = &key.value.sql_type;
        if !has_order(sql_type) {
            return Err(SqlError::at(span, format!("values of {sql_type} have no order")));
        }
        let is_descending = written.options.sort == Some(OrderBySort::Desc);
        let nulls_first = written.options.nulls_first.unwrap_or(!is_descending);
        Ok(SortKey { key, is_descending, nulls_first })
    }
}
