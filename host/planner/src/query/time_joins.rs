//! Finds in a join what makes it an interval join or a temporal one.

use std::mem::discriminant;

use mqflow_expr::comparison::Comparison;

use super::conjunct::{Conjunct, Operand};
use super::frame::Frame;
use super::junction::Labelled;
use super::{QueryPlanner, windows};
use crate::graph::{Clock, JoinKind};
use crate::{Span, SqlError};

/// The left time minus the right is from `least` to `most`.
pub struct Interval {
    pub times: [Labelled; 2],
    pub clock: Clock,
    pub least: i64,
    pub most: i64,
}

/// Takes out the conditions that bound one side's time by the other's, if they do so both ways.
pub fn interval(conditions: &mut Vec<Conjunct>, sides: &[Frame; 2]) -> Option<Interval> {
    let bounds: Vec<_> = conditions.iter().map(|condition| bound(condition, sides)).collect();
    let Interval { times, clock, .. } = bounds.iter().flatten().next()?;
    let is_same = |it: &&Interval| it.times.iter().zip(times).all(|(a, b)| a.value == b.value);
    let least = bounds.iter().flatten().filter(is_same).map(|it| it.least).max()?;
    let most = bounds.iter().flatten().filter(is_same).map(|it| it.most).min()?;
    (least > i64::MIN && most < i64::MAX).then(|| {
        let mut is_taken = bounds.iter().map(|bound| bound.as_ref().filter(is_same).is_some());
        conditions.retain(|_| is_taken.next() != Some(true));
        Interval { times: times.clone(), clock: *clock, least, most }
    })
}

fn bound(condition: &Conjunct, sides: &[Frame; 2]) -> Option<Interval> {
    let time = |side: usize, operand: &Operand| {
        let (symbol, shift) = operand.shifted.as_ref()?;
        let column = sides[side].find(symbol)?;
        Some((column.clone(), sides[side].flow.marks.clock_of(&column.value.expr)?, *shift))
    };
    let test = condition.oriented(|left, right| time(0, left).and(time(1, right)).is_some())?;
    let (left, clock, left_shift) = time(0, &test.operands[0])?;
    let (right, right_clock, right_shift) = time(1, &test.operands[1])?;
    let gap = right_shift - left_shift;
    let (least, most) = match test.comparison {
        _ if test.nulls_match || clock != right_clock || !is_one_type(&left, &right) => {
            return None;
        }
        Comparison::Equal => (gap, gap),
        Comparison::Less => (i64::MIN, gap - 1),
        Comparison::LessOrEqual => (i64::MIN, gap),
        Comparison::Greater => (gap + 1, i64::MAX),
        Comparison::GreaterOrEqual => (gap, i64::MAX),
        Comparison::NotEqual => return None,
    };
    Some(Interval { times: [left, right], clock, least, most })
}

/// Whether both are instants, or both wall-clock readings.
fn is_one_type(a: &Labelled, b: &Labelled) -> bool {
    discriminant(&a.value.sql_type) == discriminant(&b.value.sql_type)
}

/// Each side's time, for `FOR SYSTEM_TIME AS OF` the left side's event time.
pub fn version_times(
    time: Labelled,
    right: &Frame,
    span: &Span,
) -> Result<[Labelled; 2], SqlError> {
    match right.event_time() {
        _ if right.flow.miss_retry.is_some() => Err(SqlError::at(
            span.clone(),
            "a LOOKUP hint names this table, but it is joined as of an event time",
        )
        .advise("remove the hint, or join as of a processing time")),
        Some(version) if is_one_type(&time, version) => Ok([time, version.clone()]),
        Some(_) => Err(SqlError::at(
            span.clone(),
            "one side's event time is a TIMESTAMP, and the other's a TIMESTAMP_LTZ",
        )
        .advise("declare both watermarks on columns of one type")),
        None => Err(SqlError::at(span.clone(), "a versioned table needs an event time")
            .advise("give it a WATERMARK; a view must also select that column")),
    }
}

impl QueryPlanner<'_> {
    /// The left side's time in `FOR SYSTEM_TIME AS OF as_of`.
    pub(super) fn time_of(
        &self,
        left: &Frame,
        as_of: &Operand,
        kind: JoinKind,
        span: &Span,
    ) -> Result<(Labelled, Clock), SqlError> {
        let time = self.labelled(left, as_of, span)?;
        let clock = left.flow.marks.clock_of(&time.value.expr);
        let clock = clock.ok_or_else(|| windows::not_a_time("FOR SYSTEM_TIME AS OF", span))?;
        if !matches!(kind, JoinKind::Inner | JoinKind::Left) {
            return Err(SqlError::at(
                span.clone(),
                "FOR SYSTEM_TIME AS OF takes an inner or a left join",
            ));
        }
        Ok((time, clock))
    }
}
