//! A row image: the JSON object that holds a database row before or after a change.

use super::changes::Changes;
use crate::diagnostics::excerpt;
use crate::json::context::JsonContext;
use crate::json::fault::{Fault, Outcome};
use crate::json::row::RowCodec;
use crate::json::scanner::Scanner;

/// Stores the image in the envelope's `member` and returns its index. `None` if it is null.
#[inline]
pub fn read_image(
    codec: &mut RowCodec,
    member: &str,
    scanner: &mut Scanner<'_>,
    changes: &mut Changes,
    context: &mut JsonContext,
) -> Outcome<Option<usize>> {
    if !is_at(b'{', member, scanner, context)? {
        return Ok(None);
    }
    let image = changes.images.rows.len();
    codec.read(scanner, &mut changes.images.rows, context)?;
    Ok(Some(image))
}

/// Steps into the object or array in the envelope's `member`, or past a value that counts as null.
#[inline]
pub fn enter(
    bracket: u8,
    member: &str,
    scanner: &mut Scanner<'_>,
    context: &mut JsonContext,
) -> Outcome<bool> {
    Ok(is_at(bracket, member, scanner, context)? && scanner.open().map(|()| true)?)
}

#[inline]
fn is_at(
    bracket: u8,
    member: &str,
    scanner: &mut Scanner<'_>,
    context: &mut JsonContext,
) -> Outcome<bool> {
    match scanner.peek() {
        Some(first) if first == bracket => Ok(true),
        Some(b'n') => scanner.word("null").map(|_| false),
        _ => {
            let wanted = if bracket == b'{' { "a JSON object" } else { "a JSON array" };
            refuse(member, wanted, scanner, context).map(|()| false)
        }
    }
}

/// Passes over a value that is not what `member` should hold. Succeeds if it may be read as NULL.
#[cold]
pub fn refuse(
    member: &str,
    wanted: &str,
    scanner: &mut Scanner<'_>,
    context: &mut JsonContext,
) -> Outcome {
    let start = scanner.mark();
    scanner.skip_value(&mut context.scratch)?;
    let cause = format!("\"{member}\" holds `{}`, not {wanted}", excerpt(scanner.since(start)));
    context.forgive(Fault::unfit(cause, None), "read as NULL")
}
