//! Turns a batch of messages into a table's rows.

mod keys;
mod part;

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, new_null_array};
use arrow::compute::concat;
use mqflow_connector_api::{Batch, Error, Host};
use mqflow_expr::Cast;
use mqflow_formats::{DecodeError, DropLogging, Dropped};
use mqflow_types::Field;
use mqflow_types::Rows;

use self::part::PartDecoder;
use super::{metadata, upserts};
use crate::RunningJob;
use crate::bad::{BadMessages, Fault};
use crate::failure::{Failure, InTable, Outcome};
use crate::job::services::Mailbox;
use crate::tables::{ColumnOrigin, Source};
use crate::throttle::Throttle;

pub const SET_ASIDE: &str = "to set such messages aside, give the table a 'dead-letter.table'";

pub struct BatchDecoder<'a> {
    source: &'a Source,
    value: PartDecoder<'a>,
    key: Option<PartDecoder<'a>>,
    host: Host,
    mailbox: Arc<Mailbox>,
    last_drop_logged: Option<Instant>,
    skip_warning: Throttle,
    drop_warning: Throttle,
}

/// The messages of a batch that were dropped at the table's wish.
#[derive(Default)]
struct Skipped {
    count: u64,
    first: Option<String>,
}

impl<'a> BatchDecoder<'a> {
    pub fn new(
        job: &'a RunningJob,
        source: &'a Source,
        host: Host,
        mailbox: Arc<Mailbox>,
    ) -> Outcome<Self> {
        let table = &source.endpoint.table;
        let open = |payload| PartDecoder::new(job, table, payload, &host);
        let (key, value) = (source.key.as_ref().map(open).transpose()?, open(&source.value)?);
        Ok(Self {
            value,
            key,
            source,
            host,
            mailbox,
            last_drop_logged: None,
            skip_warning: Throttle::default(),
            drop_warning: Throttle::default(),
        })
    }

    pub fn decode(&mut self, batch: &Batch, bad: &mut BadMessages<'_>) -> Outcome<Rows> {
        let may_skip = self.source.dead_letters.is_none();
        let has_tombstones = self.source.has_tombstones();
        let mut messages: Vec<u32> = Vec::with_capacity(batch.len());
        let mut skipped = Skipped::default();
        let mut unreadable = self.mailbox.take_unreadable();
        let mut next = 0;
        while next < batch.len() {
            if unreadable.is_empty() {
                let run = self.value.format.decode_run(batch.values(), next);
                messages.extend(next as u32..(next + run) as u32);
                next += run;
            }
            let index = next;
            if index == batch.len() {
                break;
            }
            next += 1;
            let marked = if unreadable.is_empty() { None } else { unreadable.remove(&index) };
            let decoded = match marked {
                Some(cause) => Err(self.unreadable(cause)),
                None if has_tombstones && batch.values().get(index).is_none() => Ok(1),
                None => self.value.decode(batch.values().get(index))?,
            };
            match decoded {
                Ok(rows) => messages.extend(std::iter::repeat_n(index as u32, rows)),
                Err(error) if error.skippable && may_skip => {
                    skipped.count += 1;
                    skipped.first.get_or_insert_with(|| placed(batch, index, &error.into()));
                }
                Err(error) => bad.add(index as u32, error.into())?,
            }
        }
        self.report_skipped(skipped);
        let mut value = self.value.format.finish();
        if has_tombstones {
            value.kinds = upserts::kinds(batch, &messages);
            value.columns = upserts::with_deletes(value.columns, &value.kinds)?;
        }
        value.warnings.iter().for_each(|warning| self.host.warn(warning));
        if value.rowless > 0 {
            self.host.count("rowless", value.rowless);
        }
        self.report_dropped(batch, value.dropped);
        let unreadable = bad.count();
        let keys = self.decode_keys(batch, &messages, bad)?;
        let columns = self.assemble(batch, &messages, &value.columns, &keys, bad)?;
        let mut rows = Rows { columns, kinds: value.kinds, messages };
        if self.source.plan.has_upserts {
            rows = self.without_null_keys(rows, bad)?;
        }
        if bad.count() > unreadable { bad.rows_if(false, &rows) } else { Ok(rows) }
    }

    fn report_skipped(&mut self, skipped: Skipped) {
        if let Some(first) = skipped.first {
            self.host.count("skipped", skipped.count);
            if self.skip_warning.is_due() {
                self.host.warn(format_args!("skipping bad messages, such as {first}"));
            }
        }
    }

    fn unreadable(&self, cause: String) -> DecodeError {
        let help = Some(SET_ASIDE.into());
        let skippable = self.source.value.ignores_parse_errors();
        DecodeError { column: None, cause, help, skippable }
    }

    fn report_dropped(&mut self, batch: &Batch, dropped: Vec<Dropped>) {
        if !dropped.is_empty() {
            self.host.count("dropped", dropped.iter().map(|it| it.rows).sum());
        }
        for Dropped { message, rows, error, logging } in dropped {
            let is_due = match logging {
                DropLogging::Always => self.drop_warning.is_due(),
                DropLogging::OnceAMinute => {
                    self.last_drop_logged.is_none_or(|it| it.elapsed() >= Duration::from_secs(60))
                }
                DropLogging::Never => false,
            };
            if is_due {
                self.last_drop_logged = Some(Instant::now());
                let fault = error.into();
                let message = placed(batch, message, &fault);
                let help = fault.help.map(|help| format!("; {help}")).unwrap_or_default();
                self.host.warn(format_args!(
                    "dropping rows that do not fit the table's columns: {rows} from {message}{help}"
                ));
            }
        }
    }

    fn assemble(
        &self,
        batch: &Batch,
        messages: &[u32],
        value: &[ArrayRef],
        key: &[ArrayRef],
        bad: &mut BadMessages<'_>,
    ) -> Outcome<Vec<ArrayRef>> {
        let columns = self.source.endpoint.table.columns.iter().zip(&self.source.origins);
        columns
            .map(|(column, origin)| {
                let mut cast = |cast: &Cast, array: &ArrayRef| {
                    cast.apply(array)
                        .or_else(|_| cast_each(cast, array, &column.field, messages, bad))
                };
                match origin {
                    ColumnOrigin::Value(index) => Ok(value[*index].clone()),
                    ColumnOrigin::Key(index) => Ok(key[*index].clone()),
                    ColumnOrigin::ValueOrKey(a, b) => Ok(upserts::either(&value[*a], &key[*b])?),
                    ColumnOrigin::FormatMetadata(index, to) => cast(to, &value[*index]),
                    ColumnOrigin::ConnectorMetadata(index, value_type, to) => {
                        let values = &batch.metadata()[*index];
                        if values.len() != batch.len() {
                            let error = Error::fatal("the connector left out metadata");
                            return Err(error).in_table(&self.source.endpoint.table);
                        }
                        cast(to, &metadata::to_array(values, *value_type, messages))
                    }
                    ColumnOrigin::Absent => {
                        Ok(new_null_array(&column.field.sql_type.to_arrow(), messages.len()))
                    }
                }
            })
            .collect()
    }
}

impl Drop for BatchDecoder<'_> {
    fn drop(&mut self) {
        for decoder in std::iter::once(&mut self.value).chain(&mut self.key) {
            decoder.format.last_warnings().iter().for_each(|warning| self.host.warn(warning));
        }
    }
}

/// Gives NULL where a value fails, whose message is then a bad one.
fn cast_each(
    cast: &Cast,
    array: &ArrayRef,
    field: &Field,
    messages: &[u32],
    bad: &mut BadMessages<'_>,
) -> Outcome<ArrayRef> {
    let mut values = Vec::new();
    for (row, message) in messages.iter().enumerate() {
        values.push(cast.apply(&array.slice(row, 1)).or_else(|error| {
            bad.add(*message, Fault { column: Some(field.name.clone()), ..error.0.into() })
                .map(|()| new_null_array(&field.sql_type.to_arrow(), 1))
        })?);
    }
    concat(&values.iter().map(AsRef::as_ref).collect::<Vec<_>>()).map_err(Failure::fatal)
}

fn placed(batch: &Batch, index: usize, fault: &Fault) -> String {
    fault.at(Some(&batch.position(index)))
}
