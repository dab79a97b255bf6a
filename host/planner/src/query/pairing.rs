//! One join: finds its keys among its conditions, and chooses its operator.

use mqflow_expr::coercion::{self, digits};
use mqflow_expr::comparison::Comparison;
use mqflow_expr::{Typed, logic};

use super::conjunct::{Conjunct, Operand, Test};
use super::frame::{Frame, Passage};
use super::junction::{Labelled, Role};
use super::time_joins::{self, Interval};
use super::{QueryPlanner, constant_join, join_tree, ranking};
use crate::graph::{
    Attached, Clock, IntervalJoin, JoinKind, Logic, Pairing, TemporalJoin, WindowJoin,
};
use crate::{Span, SqlError};

/// Equal values of the two sides, in one type.
struct Key {
    sides: [Labelled; 2],
    nulls_match: bool,
}

impl QueryPlanner<'_> {
    pub(super) fn pair(
        &self,
        sides: [Frame; 2],
        kind: JoinKind,
        mut conditions: Vec<Conjunct>,
        as_of: Option<Operand>,
        span: &Span,
    ) -> Result<Frame, SqlError> {
        let sides = match (sides, kind) {
            ([rows, constants], JoinKind::Inner | JoinKind::Left)
            | ([constants, rows], JoinKind::Inner | JoinKind::Right)
                if as_of.is_none() && constant_join::is_constant(&constants) =>
            {
                return self.join_constants(rows, constants, &conditions, kind != JoinKind::Inner);
            }
            (sides, _) => sides,
        };
        let versions = match as_of.map(|it| self.time_of(&sides[0], &it, kind, span)).transpose()? {
            Some((_, Clock::Processing)) => {
                return self.look_up(sides, kind == JoinKind::Left, &conditions, span);
            }
            Some((time, Clock::Event)) => Some(time_joins::version_times(time, &sides[1], span)?),
            None => None,
        };
        let may_be_interval = versions.is_none()
            && !matches!(kind, JoinKind::Semi | JoinKind::Anti)
            && !has_window_keys(&conditions, &sides);
        let interval =
            may_be_interval.then(|| time_joins::interval(&mut conditions, &sides)).flatten();
        let (mut keys, mut others) = (Vec::new(), Vec::new());
        for condition in conditions {
            match self.key_of(&condition, &sides)? {
                Some(key) => keys.push(key),
                None => others.push(condition),
            }
        }
        // So that saved state outlasts a change of their order.
        keys.sort_by(|a, b| a.sides[0].label.cmp(&b.sides[0].label));
        let timed = versions.as_ref().or(interval.as_ref().map(|interval| &interval.times));
        let mut times = [0; 2];
        let passages = sides.into_iter().enumerate().map(|(at, frame)| {
            let keys = keys.iter().map(|key| key.sides[at].clone()).collect();
            frame
                .passage(keys, |feed| {
                    times[at] = timed.map_or(0, |times| feed.fix(times[at].clone()))
                })
                .0
        });
        let passages: Vec<Passage> = passages.collect();
        let both = Frame::across(&passages);
        let others = others.iter().map(|it| self.computed(&both, &it.value, &it.span));
        let others = others.collect::<Result<Vec<Typed>, _>>()?;
        let pairing = Pairing {
            kind,
            nulls_match: keys.iter().map(|key| key.nulls_match).collect(),
            condition: (!others.is_empty()).then(|| logic::and(others).expr),
        };
        let logic = match interval {
            _ if versions.is_some() => Logic::TemporalJoin(TemporalJoin { pairing, times }),
            Some(Interval { clock, least, most, .. }) => {
                Logic::IntervalJoin(IntervalJoin { pairing, times, clock, least, most })
            }
            None => match common_window(&passages, keys.len(), span)? {
                Some(window) => Logic::WindowJoin(WindowJoin { window, pairing }),
                None => Logic::Join(pairing),
            },
        };
        let (passed, split) = (logic.passed_inputs(), passages[0].feed.columns.len());
        let (lost_times, lost_windows) = match logic {
            Logic::WindowJoin(_) => ([false; 2], join_tree::padded(kind)),
            Logic::IntervalJoin(IntervalJoin { clock: Clock::Event, .. }) => {
                ([false; 2], [true; 2])
            }
            Logic::TemporalJoin(_) => ([false, true], [true; 2]),
            Logic::Join(_) if passed == 1 => ([false; 2], [true; 2]),
            _ => ([true; 2], [true; 2]),
        };
        let role = Role::keyed(keys.len(), logic, span);
        let mut frame = Frame::after(passages, passed, role, Vec::new(), self.context)?;
        frame.flow.marks.forget_times(|slot| lost_times[usize::from(slot >= split)]);
        frame.flow.marks.forget_windows(|slot| lost_windows[usize::from(slot >= split)]);
        Ok(frame)
    }

    fn key_of(&self, condition: &Conjunct, sides: &[Frame; 2]) -> Result<Option<Key>, SqlError> {
        let test = across(condition, sides).filter(|test| test.comparison == Comparison::Equal);
        let Some(Test { operands, nulls_match, .. }) = test else { return Ok(None) };
        let [a, b] = operands.each_ref().map(|operand| &operand.value.sql_type);
        let Some(common) = coercion::operand_type(a, b) else { return Ok(None) };
        let scale = |sql_type| digits(sql_type).map(|(_, scale)| scale);
        if scale(&common).is_some_and(|common| Some(common) < scale(a).max(scale(b))) {
            return Ok(None);
        }
        let side = |at: usize| {
            let Labelled { label, value } =
                self.labelled(&sides[at], &operands[at], &condition.span)?;
            let value = coercion::coerce(value, &common, self.context.settings.zone);
            let value = value.map_err(|fault| SqlError::at(condition.span.clone(), fault))?;
            Ok::<_, SqlError>(Labelled { label, value })
        };
        Ok(Some(Key { sides: [side(0)?, side(1)?], nulls_match }))
    }
}

/// The test, if it compares a value of the left side with one of the right.
fn across(condition: &Conjunct, [left, right]: &[Frame; 2]) -> Option<Test> {
    let is_of = |frame: &Frame, operand: &Operand| {
        let value = &operand.value;
        value.constant().is_none() && !value.expr.is_volatile() && frame.compute(value).is_ok()
    };
    condition.oriented(|a, b| is_of(left, a) && is_of(right, b))
}

/// Whether some equality is of the ends of windows.
fn has_window_keys(conditions: &[Conjunct], sides: &[Frame; 2]) -> bool {
    let tests = conditions.iter().filter_map(|condition| across(condition, sides));
    let mut keys = tests.filter(|test| test.comparison == Comparison::Equal);
    keys.any(|test| {
        let key = sides[0].compute(&test.operands[0].value);
        key.is_ok_and(|key| sides[0].flow.marks.windows.iter().any(|bounds| bounds.end == key.expr))
    })
}

/// The window whose start and end the join's keys say are the same on both sides.
fn common_window(
    sides: &[Passage],
    keys: usize,
    span: &Span,
) -> Result<Option<Attached>, SqlError> {
    let [left, right] = [0, 1].map(|at| ranking::attached(&sides[at].feed, keys));
    let Some((left, right)) = left.zip(right).filter(|(a, b)| (a.start, a.end) == (b.start, b.end))
    else {
        return Ok(None);
    };
    for side in [left, right] {
        ranking::refuse_processing_time(side.clock, "a join of windows", span)?;
    }
    Ok((left == right).then_some(left))
}
