//! Writes rows in transactions, tries again, and finds the rows that the database refuses.

use std::time::Duration;

use mqflow_connector_api::{Batch, Context, Error, Options, Refusal, Result};

use super::changes::{Place, reduce};
use crate::database::{Changes, Database, Failure, Outcome, SinkSession};
use crate::options::{FLUSH_ROWS, MAX_RETRIES};
use crate::sides::Remote;

/// Bounds the memory of decoded rows.
const MAX_TRANSACTION_VALUES: usize = 128 << 10;

pub struct Flusher<D: Database> {
    remote: Remote<D>,
    session: Option<D::Sink>,
    transaction_rows: usize,
    max_retries: u32,
    context: Context,
}

impl<D: Database> Flusher<D> {
    pub async fn open(remote: Remote<D>, options: &Options, context: &Context) -> Result<Self> {
        let session = Some(remote.connect(remote.database.open_sink()).await?);
        let mut transaction_rows = MAX_TRANSACTION_VALUES.div_ceil(remote.target.columns.len());
        if let (true, rows @ 1..) = (options.is_given(FLUSH_ROWS), options.number(FLUSH_ROWS)?) {
            transaction_rows = transaction_rows.min(rows);
        }
        let max_retries = options.number(MAX_RETRIES)?;
        Ok(Self { remote, session, transaction_rows, max_retries, context: context.clone() })
    }

    /// Returns once each row is committed or refused.
    pub async fn flush(&mut self, batches: &[Batch]) -> Result<()> {
        let places = batches.iter().flat_map(|it| (0..it.len()).map(move |index| (it, index)));
        let places: Vec<Place<'_>> = places.collect();
        let (mut rest, mut limit) = (places.as_slice(), self.transaction_rows);
        // How many of the first rows of `rest` a trigger has objected to through all retries.
        let mut suspects = 0usize;
        while !rest.is_empty() {
            // Halves are of the rows as they came, so a refused change leaves its key's earlier one.
            let covered = limit.min(rest.len());
            let changes = reduce(&rest[..covered], &self.remote.target.key)?;
            match self.apply_with_retries(&changes, suspects >= covered).await {
                Ok(()) => limit = (2 * covered).min(self.transaction_rows),
                Err(Failure::Refused(cause) | Failure::Objected(cause)) if covered == 1 => {
                    self.refuse(rest[0], &cause)?
                }
                Err(failure @ (Failure::Refused(_) | Failure::Objected(_))) => {
                    if matches!(failure, Failure::Objected(_)) {
                        suspects = suspects.max(covered);
                    }
                    limit = covered / 2;
                    continue;
                }
                Err(failure) => return Err(failure.into()),
            }
            suspects = suspects.saturating_sub(covered);
            rest = &rest[covered..];
        }
        Ok(())
    }

    /// An objection that `has_lasted` through a larger transaction's retries is not waited out again.
    async fn apply_with_retries(&mut self, changes: &Changes<'_>, has_lasted: bool) -> Outcome<()> {
        let mut retries = 0;
        loop {
            let Err(failure) = self.apply(changes).await else { return Ok(()) };
            let is_last = retries == self.max_retries;
            let given_up =
                |cause| format!("{cause} (after the {retries} retries of '{MAX_RETRIES}')");
            let cause = match failure {
                Failure::Final(_) | Failure::Refused(_) => return Err(failure),
                Failure::Objected(_) if is_last || has_lasted => return Err(failure),
                Failure::Lost(cause) if is_last => return Err(Failure::Lost(given_up(cause))),
                Failure::Passing(cause) if is_last => {
                    return Err(Error::fatal(given_up(cause)).into());
                }
                Failure::Objected(cause) | Failure::Lost(cause) | Failure::Passing(cause) => cause,
            };
            self.context.host.count("retries", 1);
            self.context.host.warn(format_args!("a write has failed, and is tried again: {cause}"));
            tokio::time::sleep(Duration::from_secs(retries.into())).await;
            retries += 1;
        }
    }

    async fn apply(&mut self, changes: &Changes<'_>) -> Outcome<()> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => {
                let session = self.remote.connect(self.remote.database.open_sink()).await?;
                self.context.host.count("reconnects", 1);
                session
            }
        };
        let outcome = session.apply(changes).await;
        if matches!(outcome, Ok(()) | Err(Failure::Refused(_) | Failure::Objected(_))) {
            self.session = Some(session);
        }
        outcome
    }

    fn refuse(&self, (batch, index): Place<'_>, cause: &str) -> Result<()> {
        let (target, row) = (&self.remote.target, batch.row(index)?);
        // After an operator with state a row has no message, so its key must name it.
        let named = |it: &usize| format!("{} = {}", target.columns[*it].name, row.values[*it]);
        let key: Vec<String> = target.key.iter().map(named).collect();
        let cause =
            if key.is_empty() { cause.into() } else { format!("{cause} (key {})", key.join(", ")) };
        self.context.refuse(Refusal::of_row(batch.position(index), &target.columns, &row, cause))
    }
}
