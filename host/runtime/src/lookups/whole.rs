//! A table that is read whole into memory, and again when that copy is old.

use std::sync::Arc;
use std::time::Duration;

use get_size2::GetSize;
use hashbrown::HashMap;
use mqflow_connector_api::{Batch, Context, Error, Polled, Side};
use mqflow_operators::{LookupKeys, Matches};
use mqflow_planner::graph::Lookup;
use mqflow_types::{Keys, Rows};
use parking_lot::Mutex;

use super::{Fetcher, Patience};
use crate::bad::BadMessages;
use crate::failure::{InTable, Outcome};
use crate::flow::decode::BatchDecoder;
use crate::job::attempt::Attempt;
use crate::job::discovery::Discoverer;
use crate::job::services::Mailbox;
use crate::job::subtask::{BATCH_BYTES, BATCH_MESSAGES, POLL_TIMEOUT};
use crate::tables::{FULL_CACHE_MAX_MB, FullCache, LookedUp, Source};

/// What the index takes for a row, beside its key's bytes and its values.
const ROW_OVERHEAD: usize = 128;

pub struct WholeTable<'a> {
    loader: Loader<'a>,
    index: Mutex<Arc<Index>>,
    /// When it is read again. The thread that does so holds the lock.
    due: Mutex<Duration>,
}

struct Loader<'a> {
    plan: &'a Lookup,
    source: &'a Source,
    rules: &'a FullCache,
    context: Context,
    mailbox: Arc<Mailbox>,
    patience: Patience<'a>,
}

#[derive(Default)]
struct Index {
    rows: HashMap<Box<[u8]>, Matches>,
    bytes: usize,
}

impl<'a> WholeTable<'a> {
    pub fn read(
        attempt: &'a Attempt<'a>,
        table: &'a LookedUp,
        source: &'a Source,
        rules: &'a FullCache,
    ) -> Outcome<Self> {
        let mailbox = Arc::<Mailbox>::default();
        let context = attempt.context(&source.endpoint, Side::Source, 0, Some(mailbox.clone()));
        let patience = Patience::new(attempt.job, table, &context.host);
        let loader = Loader { plan: &table.plan, source, rules, context, mailbox, patience };
        let (index, due) = loader.load()?;
        Ok(Self { loader, index: Mutex::new(Arc::new(index)), due: Mutex::new(due) })
    }

    /// While one thread reads the table again, the others go on with the old copy.
    fn current(&self) -> Outcome<Arc<Index>> {
        let patience = &self.loader.patience;
        if let Some(mut due) = self.due.try_lock().filter(|due| patience.now() >= **due) {
            match self.loader.load() {
                Ok((index, next)) => (*self.index.lock(), *due) = (Arc::new(index), next),
                // The old copy serves for the last rows before a stop.
                Err(_) if patience.is_stopping() => *due = Duration::MAX,
                Err(failure) => return Err(failure),
            }
        }
        Ok(self.index.lock().clone())
    }
}

impl Fetcher for Arc<WholeTable<'_>> {
    fn fetch(
        &mut self,
        keys: &LookupKeys,
        rows: &[usize],
        into: &mut Vec<Matches>,
    ) -> Outcome<usize> {
        let (index, none) = (self.current()?, Matches::default());
        into.extend(
            rows.iter().map(|row| index.rows.get(keys.bytes.get(*row)).unwrap_or(&none).clone()),
        );
        Ok(0)
    }
}

impl Loader<'_> {
    /// Also tells when the next reading is due.
    fn load(&self) -> Outcome<(Index, Duration)> {
        let began = self.patience.now();
        let index = self.patience.retrying(|| self.read_all())?;
        self.context.host.count("loads", 1);
        let since = if self.rules.is_fixed_rate { began } else { self.patience.now() };
        Ok((index, since.saturating_add(self.rules.interval)))
    }

    fn read_all(&self) -> Outcome<Index> {
        let (Self { source, context, .. }, table) = (self, &self.plan.table);
        let (connector, request) =
            (&source.endpoint.registered.connector, &source.endpoint.request);
        let splits =
            Discoverer::open(0, source, (&source.endpoint.request, context), None)?.find()?;
        let mut reader = connector.open_reader(request, context).in_table(table)?;
        reader.assign(splits).in_table(table)?;
        let (host, mailbox) = (context.host.clone(), self.mailbox.clone());
        let mut decoder = BatchDecoder::new(self.patience.job, source, host, mailbox)?;
        let messages = BATCH_MESSAGES.min(source.value.batch_limit());
        let mut batch = Batch::new(request.metadata.len(), messages, BATCH_BYTES);
        let mut index = Index::default();
        loop {
            self.patience.check(Duration::MAX)?;
            batch.clear();
            let polled = reader.poll(&mut batch, POLL_TIMEOUT).in_table(table)?;
            self.patience.record(&batch);
            if !batch.is_empty() {
                self.add(
                    &decoder.decode(&batch, &mut BadMessages::new(source, &batch))?,
                    &mut index,
                )?;
            }
            if polled == Polled::Finished {
                return reader.close().in_table(table).map(|()| index);
            }
        }
    }

    fn add(&self, rows: &Rows, index: &mut Index) -> Outcome<()> {
        let Lookup { table, key_columns, columns, .. } = self.plan;
        let of_keys = Vec::from_iter(key_columns.iter().map(|at| rows.columns[*at].clone()));
        let keys = Keys::of(&of_keys, &self.plan.types_of(key_columns), rows.messages.len());
        for (at, row) in rows.values(columns.iter().copied()).enumerate() {
            let key = keys.get(at);
            index.bytes += key.len() + row.get_heap_size() + ROW_OVERHEAD;
            match index.rows.get_mut(key) {
                Some(matches) => Arc::make_mut(matches).push(row),
                None => _ = index.rows.insert(key.into(), Arc::new(vec![row])),
            }
        }
        if index.bytes <= self.rules.max_bytes {
            return Ok(());
        }
        let limit = self.rules.max_bytes >> 20;
        Err(Error::fatal(format_args!("a lookup reads it whole, and it takes over {limit} MiB"))
            .with_help(format_args!(
                "raise '{FULL_CACHE_MAX_MB}', or look its rows up in a database"
            )))
        .in_table(table)
    }
}
