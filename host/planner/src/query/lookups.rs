//! A lookup join: which columns of its table are keys, and what is left of its conditions.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use mqflow_expr::coercion::{digits, is_integer};
use mqflow_expr::comparison::Comparison;
use mqflow_expr::{Cast, Expr, Typed, logic};
use mqflow_types::{Field, SessionZone, SqlType};

use super::QueryPlanner;
use super::conjunct::{Conjunct, Operand};
use super::flow::{Step, identity_of};
use super::frame::Frame;
use super::junction::Labelled;
use crate::graph::MissRetry;
use crate::{Span, SqlError, Table};

/// It fills a slot for each of the table's columns, and one more that is NULL without a match.
#[derive(Clone, PartialEq)]
pub struct Looking {
    pub table: LookedUp,
    pub zone: SessionZone,
    pub key_columns: Vec<usize>,
    pub keys: Vec<Typed>,
    pub first_slot: usize,
    /// Which of the rows found count. It reads the new slots too.
    pub on: Option<Typed>,
    pub outer: bool,
    pub miss_retry: Option<MissRetry>,
}

#[derive(Clone)]
pub struct LookedUp(pub Arc<Table>);

impl PartialEq for LookedUp {
    fn eq(&self, other: &Self) -> bool {
        identity_of(&self.0) == identity_of(&other.0)
    }
}

/// The right side of the join, in terms of the slots that the lookup fills.
struct Dimension {
    table: Arc<Table>,
    first_slot: usize,
    filters: Vec<Typed>,
    /// Each with its symbol.
    columns: Vec<(Expr, Labelled)>,
}

struct Key {
    value: Typed,
    /// That of its condition among the join's.
    condition: usize,
    /// Whether each row found meets that condition.
    is_exact: bool,
}

impl Dimension {
    fn of(frame: Frame, first_slot: usize, span: &Span) -> Result<Self, SqlError> {
        let refusal = || {
            let message = "a lookup join needs a table, or a view that only filters one and \
                           computes its columns";
            SqlError::at(span.clone(), message)
                .advise("look up the table itself, or leave out FOR SYSTEM_TIME AS OF")
        };
        let table = frame.flow.table().ok_or_else(refusal)?.clone();
        let (mut computed, mut filters) = (HashMap::new(), Vec::new());
        let moved = |value: &Typed, computed: &HashMap<usize, Expr>| {
            let expr = value.expr.replaced(&mut |part| {
                let Expr::Column(slot) = part else { return None };
                Some(computed.get(slot).cloned().unwrap_or(Expr::Column(first_slot + slot)))
            });
            Typed { expr, ..value.clone() }
        };
        for step in &frame.flow.steps {
            match step {
                Step::Filter { value, .. } => filters.push(moved(value, &computed)),
                Step::Compute { slot, value, .. } => {
                    computed.insert(*slot, moved(value, &computed).expr);
                }
                // It guards a WATERMARK, which means nothing to a lookup.
                Step::Check { .. } => {}
                _ => return Err(refusal()),
            }
        }
        let mut columns = frame.into_known();
        columns.iter_mut().for_each(|(_, column)| column.value = moved(&column.value, &computed));
        Ok(Self { table, first_slot, filters, columns })
    }

    /// The stored column that the operand is, and whether that is under a cast which loses nothing.
    fn stored(&self, operand: &Operand, both: &Frame) -> Option<(usize, bool)> {
        let Typed { expr, sql_type, .. } = both.compute(&operand.value).ok()?;
        let is_cast = expr.function_name() == Some("CAST");
        let Expr::Column(slot) = (if is_cast { &expr.operands()[0] } else { &expr }) else {
            return None;
        };
        let index = slot.checked_sub(self.first_slot)?;
        let column = self.table.columns.get(index).filter(|it| it.metadata.is_none())?;
        let from = &column.field.sql_type;
        let is_lossless =
            holds_integers(&sql_type, from) || (is_integer(from) && sql_type == SqlType::STRING);
        (!is_cast || is_lossless).then_some((index, is_cast))
    }

    /// By column. `left` knows the other side, and `both` this one too.
    fn keys(
        &self,
        conditions: &[Conjunct],
        [left, both]: [&Frame; 2],
        zone: SessionZone,
    ) -> BTreeMap<usize, Key> {
        let key_of = |(condition, conjunct): (usize, &Conjunct)| {
            let test = conjunct.oriented(|given, stored| {
                left.compute(&given.value).is_ok() && self.stored(stored, both).is_some()
            });
            let test = test.filter(|it| it.comparison == Comparison::Equal && !it.nulls_match)?;
            let given = left.compute(&test.operands[0].value).ok()?;
            let (column, is_cast) = self.stored(&test.operands[1], both)?;
            let (from, to) = (&given.sql_type, &self.table.columns[column].field.sql_type);
            let is_alike = (from.is_text() && to.is_text()) || (from.is_binary() && to.is_binary());
            let is_exact = !is_cast && (from == to || is_alike || holds_integers(to, from));
            // Many texts equal one time, and a value left to chance cannot be tested again.
            if !is_exact && (to.is_text() || given.expr.is_volatile()) {
                return None;
            }
            let value = Cast::new(from, to, zone)?.keeping_length().lenient().bind(given);
            Some((column, Key { value, condition, is_exact }))
        };
        // Of two conditions on a column, the first wins.
        conditions.iter().enumerate().rev().filter_map(key_of).collect()
    }

    fn lacks_keys(&self, span: &Span) -> SqlError {
        let name = &self.table.name;
        let message = format!("to look up `{name}`, ON must compare one of its columns with `=`");
        SqlError::at(span.clone(), message).advise(
            "put a stored column alone on one side of `=`, and the functions and casts on the other",
        )
    }
}

fn holds_integers(wide: &SqlType, integer: &SqlType) -> bool {
    let whole_digits = |sql_type| digits(sql_type).map(|(precision, scale)| precision - scale);
    is_integer(integer) && whole_digits(wide) >= whole_digits(integer)
}

impl QueryPlanner<'_> {
    pub(super) fn look_up(
        &self,
        [mut frame, right]: [Frame; 2],
        outer: bool,
        conditions: &[Conjunct],
        span: &Span,
    ) -> Result<Frame, SqlError> {
        let (first_slot, miss_retry) = (frame.flow.slots.len(), right.flow.miss_retry);
        let (dimension, zone) =
            (Dimension::of(right, first_slot, span)?, self.context.settings.zone);
        let mut both = frame.clone();
        dimension.columns.iter().cloned().for_each(|(symbol, column)| both.learn(symbol, column));

        let mut keys = dimension.keys(conditions, [&frame, &both], zone);
        if keys.is_empty() {
            return Err(dimension.lacks_keys(span));
        }
        let Dimension { table, filters: mut tests, columns, .. } = dimension;
        // A store of keys and values can be asked for nothing but its primary key.
        let primary_key = table.key_columns();
        let has_all = !primary_key.is_empty() && primary_key.iter().all(|it| keys.contains_key(it));
        if has_all && miss_retry.is_none() {
            keys.retain(|column, key| {
                primary_key.contains(column) || key.value.constant().is_none()
            });
        }
        for (number, Conjunct { value, span, .. }) in conditions.iter().enumerate() {
            if !keys.values().any(|key| key.condition == number && key.is_exact) {
                tests.push(self.computed(&both, value, span)?);
            }
        }

        for field in table.columns.iter().map(|column| &column.field) {
            frame.flow.add_slot(&Field { nullable: field.nullable || outer, ..field.clone() });
        }
        let is_matched =
            logic::is_not_null(frame.flow.add_slot(&Field::new("matched", SqlType::Boolean)));
        let (key_columns, keys) = keys.into_iter().map(|(column, key)| (column, key.value)).unzip();
        frame.flow.steps.push(Step::Lookup(Box::new(Looking {
            table: LookedUp(table),
            on: (!tests.is_empty()).then(|| logic::and(tests)),
            zone,
            key_columns,
            keys,
            first_slot,
            outer,
            miss_retry,
        })));
        for (symbol, mut column) in columns {
            if outer {
                column.value = self.padded(column.value, &is_matched)?;
            }
            let column = frame.pin(column);
            frame.learn(symbol, column);
        }
        Ok(frame)
    }

    /// A column that is computed from the matching row must be NULL too where there is none.
    pub(super) fn padded(&self, value: Typed, is_matched: &Typed) -> Result<Typed, SqlError> {
        if matches!(value.expr, Expr::Column(_)) || value.sql_type == SqlType::Null {
            return Ok(Typed { nullable: true, ..value });
        }
        let (otherwise, zone) = (Typed::null(&value.sql_type), self.context.settings.zone);
        logic::case("JOIN", vec![is_matched.clone()], vec![value], otherwise, zone)
            .map_err(|fault| SqlError::at(0..0, fault))
    }
}
