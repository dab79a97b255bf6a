//! The keys of a batch's messages.

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::take;
use mqflow_connector_api::Batch;
use mqflow_types::Rows;

use super::{BatchDecoder, SET_ASIDE, Skipped};
use crate::bad::{BadMessages, Fault};
use crate::failure::{Failure, Outcome};
use crate::tables::{Endpoint, Source};

impl BatchDecoder<'_> {
    /// The key's columns, with an entry per row. A key that gives no row is all NULL, where Flink
    /// would drop the message.
    pub(super) fn decode_keys(
        &mut self,
        batch: &Batch,
        messages: &[u32],
        bad: &mut BadMessages<'_>,
    ) -> Outcome<Vec<ArrayRef>> {
        let Some(decoder) = &mut self.key else { return Ok(Vec::new()) };
        let mut key_rows = Vec::with_capacity(messages.len());
        let mut decoded = 0;
        for rows in messages.chunk_by(|a, b| a == b) {
            let added = match decoder.decode(batch.keys().get(rows[0] as usize))? {
                Ok(added @ (0 | 1)) => added as u32,
                Err(error) if error.skippable && self.source.dead_letters.is_none() => 0,
                Err(error) => bad.add(rows[0], Fault::from(error).in_key()).map(|()| 0)?,
                Ok(added) => {
                    let cause = format!("the key holds {added} rows, not one");
                    bad.add(rows[0], cause.into()).map(|()| added as u32)?
                }
            };
            key_rows.extend(std::iter::repeat_n((added > 0).then_some(decoded), rows.len()));
            decoded += added;
        }
        let key = decoder.format.finish();
        key.warnings.iter().for_each(|warning| self.host.warn(warning));
        let key_rows = UInt32Array::from(key_rows);
        key.columns
            .iter()
            .map(|column| take(column, &key_rows, None).map_err(Failure::fatal))
            .collect()
    }

    /// An upsert whose primary key is NULL names no row.
    pub(super) fn without_null_keys(
        &mut self,
        rows: Rows,
        bad: &mut BadMessages<'_>,
    ) -> Outcome<Rows> {
        let Source { endpoint: Endpoint { table, .. }, key, dead_letters, .. } = self.source;
        let may_skip =
            dead_letters.is_none() && key.as_ref().is_some_and(|key| key.ignores_parse_errors());
        let (mut skipped, mut is_kept) = (Skipped::default(), vec![true; rows.messages.len()]);
        for (column, values) in table.columns.iter().zip(&rows.columns) {
            if values.null_count() == 0 || !table.primary_key.contains(&column.field.name) {
                continue;
            }
            for row in (0..values.len()).filter(|row| values.is_null(*row)) {
                let (message, column) = (rows.messages[row], Some(column.field.name.clone()));
                let cause = "it is NULL or missing, and part of the PRIMARY KEY".into();
                let fault = Fault { column, cause, help: Some(SET_ASIDE.into()), is_in_key: true };
                if !may_skip {
                    bad.add(message, fault)?;
                } else if std::mem::take(&mut is_kept[row]) {
                    skipped.count += 1;
                    skipped.first.get_or_insert_with(|| fault.at(Some(&bad.position(message))));
                }
            }
        }
        let rows = if skipped.count > 0 { rows.select(&is_kept)? } else { rows };
        self.report_skipped(skipped);
        Ok(rows)
    }
}
