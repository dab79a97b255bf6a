//! What an operator sees of its thread: the time, and the way on for its rows.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use mqflow_connector_api::Batch;
use mqflow_expr::Cast;
use mqflow_operators::{OperatorError, Task};
use mqflow_types::{Field, Rows, SessionZone, SqlType};
use tracing::warn;

use super::inbox::Inbox;
use crate::failure::{Failure, Outcome};
use crate::flow::routes::Routes;
use crate::metrics::{OperatorMetrics, show_time};
use crate::settings::FORGET_WATERMARKS;
use crate::tables::Stateful;
use crate::throttle::Throttle;

/// How far a TIMESTAMP of the present can be ahead of UTC, in milliseconds.
const FURTHEST_ZONE: i64 = 14 * 3_600_000;

pub struct Output<'a> {
    pub routes: Routes<'a>,
    pub watermark: i64,
    pub now: i64,
    pub metrics: Arc<OperatorMetrics>,
    operator: &'a Stateful,
    /// A replica's thread has none.
    inbox: Option<Arc<Inbox>>,
    /// Stands for the messages that its rows no longer have. With one origin, they all keep to
    /// one writer.
    origin: Batch,
    late_warning: Throttle,
    /// Why `emit` failed, unless the attempt is over.
    failure: Option<Failure>,
}

impl<'a> Output<'a> {
    pub fn new(
        operator: &'a Stateful,
        routes: Routes<'a>,
        inbox: Option<Arc<Inbox>>,
        metrics: Arc<OperatorMetrics>,
    ) -> Self {
        let mut origin = Batch::default();
        origin.set_origin(format_args!("operator `{}`", operator.plan.name));
        let (watermark, now, late_warning) = (i64::MIN, i64::MIN, Throttle::default());
        let failure = None;
        Self { routes, watermark, now, metrics, operator, inbox, origin, late_warning, failure }
    }

    /// `None` where the operator only stopped because the attempt is over.
    pub fn explain(&mut self, error: OperatorError) -> Option<Failure> {
        match error {
            OperatorError::Halted => self.failure.take(),
            other => Some(self.operator.failure(other)),
        }
    }

    fn send(&mut self, rows: &Rows) -> Outcome<()> {
        self.routes.finders.forget();
        let Err(mut cause) = self.routes.stream(rows, &self.origin)? else { return Ok(()) };
        self.routes.finders.check()?;
        let mut suspects = rows.clone();
        while let count @ 2.. = suspects.messages.len() {
            let halves = [suspects.part(0..count / 2)?, suspects.part(count / 2..count)?];
            let mut retry = |half| Some((self.routes.rehearse(&half, &self.origin).err()?, half));
            // Chance or the clock may not fail again.
            let Some(found) = halves.into_iter().find_map(&mut retry) else { break };
            (cause, suspects) = found;
        }
        let key = key_text(&self.operator.output_keys, &suspects);
        let key = key.map(|key| format!(", key {key}")).unwrap_or_default();
        let name = &self.operator.plan.name;
        Err(Failure::fatal(format_args!("a row from operator `{name}`{key}: {cause}")).with_help(
            "after an operator with state a row has no message, and so is no dead letter; make \
             the query take this row, and start the job again",
        ))
    }
}

/// Of the only row.
fn key_text(fields: &[Field], rows: &Rows) -> Option<String> {
    if fields.is_empty() || rows.messages.len() != 1 {
        return None;
    }
    let parts = fields.iter().zip(&rows.columns).map(|(Field { name, sql_type, .. }, column)| {
        let cast = Cast::new(sql_type, &SqlType::STRING, SessionZone::UTC)?;
        let text = cast.apply(column).ok()?;
        Some(match text.as_string::<i32>().value(0) {
            _ if text.is_null(0) => format!("{name} = NULL"),
            value if *sql_type == SqlType::STRING => format!("{name} = '{value}'"),
            value => format!("{name} = {value}"),
        })
    });
    Some(parts.collect::<Option<Vec<_>>>()?.join(", "))
}

impl Task for Output<'_> {
    fn watermark(&self) -> i64 {
        self.watermark
    }

    fn now(&self) -> i64 {
        self.now
    }

    fn emit(&mut self, rows: Rows) -> Result<(), OperatorError> {
        if self.inbox.as_ref().is_some_and(|inbox| inbox.is_closed()) {
            return Err(OperatorError::Halted);
        }
        self.metrics.rows_out.add(rows.messages.len() as u64);
        self.send(&rows).map_err(|failure| {
            self.failure = Some(failure);
            OperatorError::Halted
        })
    }

    fn late(&mut self, time: i64) {
        self.metrics.late_rows.add(1);
        if self.late_warning.is_due() {
            let cure = match self.watermark.saturating_sub(self.now) > FURTHEST_ZONE {
                true => format!(
                    "; that is in the future: if a row with a wrong time put it there, start \
                     once with --set {FORGET_WATERMARKS}=true"
                ),
                false => String::new(),
            };
            warn!(
                "operator `{}` dropped a late row ({} so far): its time is {}, and the watermark {}{cure}",
                self.operator.plan.name,
                self.metrics.late_rows.get(),
                show_time(time),
                show_time(self.watermark)
            );
        }
    }

    fn count(&mut self, name: &'static str, increase: u64) {
        self.metrics.count(name, increase);
    }
}
