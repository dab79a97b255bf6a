//! Refuses a user's aggregate function that lacks what its operator needs.

use super::{Extent, Keyed, Logic, Shape, WindowAggregate, Windowing};
use crate::SqlError;

/// `updater` says why the input has updates, if it has any.
pub fn check(keyed: &Keyed, updater: impl Fn() -> Option<String>) -> Result<(), SqlError> {
    for aggregate in keyed.logic.calls().iter().map(|call| &call.aggregate) {
        let Some(about) = aggregate.user_function() else { continue };
        let refusal = |method: &str, reason: String| {
            let message =
                format!("the function {} has no `{method}`, but {reason}", aggregate.name());
            let flag = format!("{}S", method.to_uppercase());
            Err(SqlError::at(keyed.span.clone(), message)
                .advise(format!("in its plugin, implement `{method}` and set `{flag}`")))
        };
        if !about.retracts
            && let Some(reason) = why_retracted(&keyed.logic, &updater)
        {
            return refusal("retract", reason);
        }
        // DISTINCT merges by adding the other side's values.
        if !about.merges && !aggregate.is_distinct() && merges(&keyed.logic) {
            return refusal("merge", "HOP, CUMULATE and SESSION make a window of parts".into());
        }
    }
    Ok(())
}

fn why_retracted(logic: &Logic, updater: impl Fn() -> Option<String>) -> Option<String> {
    match logic {
        Logic::Over(over) => matches!(over.frame, Extent::Rows(Some(_)) | Extent::Range(Some(_)))
            .then(|| "rows leave the frame of its OVER".into()),
        _ => updater(),
    }
}

fn merges(logic: &Logic) -> bool {
    matches!(
        logic,
        Logic::WindowAggregate(WindowAggregate { windowing: Windowing::Assigned { window, .. }, .. })
            if !matches!(window.shape, Shape::Tumble { .. })
    )
}
