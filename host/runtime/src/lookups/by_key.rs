//! Asks a connector for the rows of many keys at a time.

use std::sync::Arc;

use get_size2::GetSize;
use mqflow_connector_api::{Batch, Context, Error, Lookup, Result, RowKind};
use mqflow_formats::Decoder;
use mqflow_formats::rows::ValueReader;
use mqflow_operators::{LookupKeys, Matches};
use mqflow_types::{Cells, Row};

use super::{Fetcher, Patience};
use crate::bad::Fault;
use crate::failure::{InTable, Outcome};
use crate::tables::ByKey;

/// For the first call, when nothing is known of how much a key finds.
const FIRST_KEYS: usize = 64;
/// What the rows of one call should take.
const CALL_BYTES: usize = 8 << 20;

pub struct Caller<'a> {
    table: &'a ByKey,
    lookup: Box<dyn Lookup>,
    decoder: Box<dyn Decoder>,
    patience: Patience<'a>,
    keys: Batch,
    found: Batch,
    /// The most keys in the next call. It follows the size of the answers.
    stride: usize,
}

impl<'a> Caller<'a> {
    pub fn open(table: &'a ByKey, context: &Context, patience: Patience<'a>) -> Outcome<Self> {
        let ByKey { endpoint, key_columns, .. } = table;
        let connector = &endpoint.registered.connector;
        let open = || connector.open_lookup(&endpoint.request, key_columns, context);
        Ok(Self {
            lookup: open().in_table(&endpoint.table)?,
            decoder: table.rows.decoder().in_table(&endpoint.table)?,
            keys: Batch::new(0, usize::MAX, usize::MAX),
            found: Batch::new(0, usize::MAX, usize::MAX),
            stride: FIRST_KEYS.min(table.max_keys),
            table,
            patience,
        })
    }

    fn set_keys(&mut self, keys: &LookupKeys, rows: &[usize]) -> Result<()> {
        let ByKey { endpoint, key_columns, .. } = self.table;
        let readers = (keys.columns.iter().zip(key_columns))
            .map(|(values, column)| ValueReader::of(values, &endpoint.fields[*column].sql_type))
            .collect::<Option<Vec<_>>>()
            .ok_or_else(|| Error::fatal("a key does not have the type of its column"))?;
        self.keys.clear();
        let mut values = Vec::new();
        for row in rows {
            values.clear();
            values.extend(readers.iter().map(|reader| reader.get(*row)));
            self.keys.push_row(RowKind::Insert, &values, None);
        }
        Ok(())
    }

    /// The rows found, by key.
    fn take_found(&mut self) -> Result<Vec<Vec<Row>>> {
        for at in 0..self.found.len() {
            self.decoder.decode(self.found.values().get(at)).map_err(|error| {
                Error::fatal(Fault::from(error).at(Some("a row that was looked up")))
            })?;
        }
        let columns = self.decoder.finish().columns;
        let cells = Cells::of_all(self.table.columns.iter().map(|at| &columns[*at]));
        let mut by_key: Vec<Vec<Row>> = vec![Vec::new(); self.keys.len()];
        for at in 0..self.found.len() {
            let rows = self.found.offset(at).and_then(|key| by_key.get_mut(key as usize));
            let rows = rows.ok_or_else(|| Error::fatal("the connector found a row for no key"))?;
            // Most keys never have a second row.
            rows.reserve_exact(usize::from(rows.is_empty()));
            rows.push(Cells::row(&cells, at));
        }
        Ok(by_key)
    }
}

impl Fetcher for Caller<'_> {
    fn fetch(
        &mut self,
        keys: &LookupKeys,
        rows: &[usize],
        into: &mut Vec<Matches>,
    ) -> Outcome<usize> {
        let (table, rows) = (&self.table.endpoint.table, &rows[..rows.len().min(self.stride)]);
        self.set_keys(keys, rows).in_table(table)?;
        self.patience.retrying(|| {
            self.patience.host.check_cancelled()?;
            self.patience.host.count("lookup_calls", 1);
            self.found.clear();
            self.lookup.lookup(&self.keys, &mut self.found).in_table(table)
        })?;
        self.patience.record(&self.found);
        let by_key = self.take_found().in_table(table)?;
        let bytes = by_key.get_heap_size();
        let fitting = rows.len() * CALL_BYTES / bytes.max(self.found.bytes()).max(1);
        self.stride = fitting.min(self.stride.saturating_mul(8)).clamp(1, self.table.max_keys);
        into.extend(by_key.into_iter().map(Arc::new));
        Ok(bytes)
    }
}
