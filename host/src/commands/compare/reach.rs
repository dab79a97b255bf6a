//! On how much past input an operator's rows depend.

use mqflow_planner::graph::{Extent, Logic, Shape, Window, Windowing};

pub fn window_of(windowing: &Windowing) -> Window {
    match windowing {
        Windowing::Assigned { window, .. } => *window,
        Windowing::Attached(attached) => attached.window(),
    }
}

/// In milliseconds, or `None` with no bound. A session can be longer, but then a warm-up changes it.
pub fn reach_of(logic: &Logic) -> Option<i64> {
    let shape = match logic {
        Logic::WindowAggregate(aggregate) => window_of(&aggregate.windowing).shape,
        Logic::Sessions(sessions) => sessions.window.shape,
        Logic::WindowRank(rank) => rank.window.shape,
        Logic::WindowJoin(join) => join.window.shape,
        Logic::IntervalJoin(join) => {
            return Some(join.least.saturating_abs().max(join.most.saturating_abs()));
        }
        Logic::Over(over) => {
            return if let Extent::Range(reach) = over.frame { reach } else { None };
        }
        Logic::Sort(sort) => return sort.clock.map(|_| 0),
        Logic::Pattern(pattern) => return pattern.within,
        _ => return None,
    };
    Some(match shape {
        Shape::Tumble { size, .. } | Shape::Hop { size, .. } | Shape::Cumulate { size, .. } => size,
        Shape::Session { gap } => gap,
    })
}
