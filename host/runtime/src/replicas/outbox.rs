//! The way into a repartition topic: rows are packed, sorted by partition, and sent many to a message.

use std::collections::BTreeMap;
use std::sync::Arc;

use mqflow_connector_api::{Batch, Result, Side, Stall, Writer};
use mqflow_state::{bucket_of, thread_of};
use mqflow_types::{Cells, Keys, RowKind, Rows};
use parking_lot::Mutex;

use super::message::{Message, Times, kind_of, pack_row};
use crate::failure::Outcome;
use crate::flow::outlet::{Outlet, Place};
use crate::job::attempt::Attempt;
use crate::metrics::TableMetrics;
use crate::tables::Shuffle;

/// Brokers take a million bytes by default.
const LARGEST_MESSAGE: usize = 900_000;
/// A message is sent at this size, or where there are many partitions at their share of the next.
const MESSAGE_BYTES: usize = 64 << 10;
const OUTBOX_BYTES: usize = 4 << 20;

/// All threads share it, as it takes few and large messages.
pub struct ShuffleWriter<'a> {
    shuffle: &'a Shuffle,
    writer: Mutex<(Box<dyn Writer>, Stall)>,
    metrics: Arc<TableMetrics>,
}

impl<'a> ShuffleWriter<'a> {
    pub fn open(attempt: &Attempt<'a>, shuffle: &'a Shuffle) -> Outcome<Self> {
        let (name, place) = (&shuffle.plan.name, Place { index: 0, parallelism: 1 });
        let context = attempt.context_of((name, Side::Sink), place, None);
        let writer = shuffle.registered.connector.open_writer(&shuffle.plan.sink, &context);
        let writer = (writer.map_err(|it| shuffle.failure(it))?, Stall::new(&context.host));
        Ok(Self {
            shuffle,
            writer: writer.into(),
            metrics: attempt.job.metrics.of(name, Side::Sink),
        })
    }

    pub fn call(&self, call: impl FnOnce(&mut dyn Writer) -> Result<()>) -> Outcome<()> {
        let (writer, stall) = &mut *self.writer.lock();
        stall.report("the repartition topic has not confirmed its rows");
        let result = call(writer.as_mut());
        stall.clear();
        result.map_err(|error| self.shuffle.failure(error))
    }

    pub fn send_to_all(&self, message: &Message<'_>) -> Outcome<()> {
        let mut post = Post::new();
        (0..self.shuffle.partitions()).for_each(|partition| post.add(partition, message));
        post.send(self)
    }
}

/// Messages that are ready.
struct Post {
    batch: Batch,
    buffer: Vec<u8>,
}

impl Post {
    fn new() -> Self {
        Self { batch: Batch::new(1, usize::MAX, usize::MAX), buffer: Vec::new() }
    }

    fn add(&mut self, partition: usize, message: &Message<'_>) {
        self.buffer.clear();
        message.write(&mut self.buffer);
        self.batch.push(Some(&self.buffer), None);
        self.batch.metadata_mut()[0].push_integer(Some(partition as i64));
    }

    fn send(&mut self, writer: &ShuffleWriter<'_>) -> Outcome<()> {
        if !self.batch.is_empty() {
            writer.metrics.record_batch(&self.batch);
            writer.call(|writer| writer.write(&self.batch))?;
            self.batch.clear();
        }
        Ok(())
    }
}

/// What one thread has for one topic. Its outlets share it, so that their rows keep their order.
struct Outbox {
    /// By partition.
    open: Vec<OpenMessage>,
    message_bytes: usize,
    post: Post,
}

#[derive(Clone, Default)]
struct OpenMessage {
    rows: Vec<u8>,
    /// The halves of an update stay together, as in an exchange.
    ends_in_old_half: bool,
}

impl Outbox {
    #[inline]
    fn add(&mut self, partition: usize, row: &[u8]) {
        let open = &self.open[partition];
        let limit = if open.ends_in_old_half { LARGEST_MESSAGE } else { self.message_bytes };
        if open.rows.len() + row.len() > limit {
            self.close(partition);
        }
        let open = &mut self.open[partition];
        open.rows.extend_from_slice(row);
        open.ends_in_old_half = kind_of(row) == RowKind::UpdateBefore;
    }

    fn close(&mut self, partition: usize) {
        let rows = &mut self.open[partition].rows;
        if !rows.is_empty() {
            self.post.add(partition, &Message::Rows(rows));
            rows.clear();
        }
    }
}

/// Those of one thread, by their topics.
#[derive(Default)]
pub struct Outboxes<'a>(BTreeMap<&'a str, Arc<Mutex<Outbox>>>);

impl<'a> Outboxes<'a> {
    /// For one input of the operator, whose first columns are its `keys`.
    pub fn outlet(
        &mut self,
        writer: &'a ShuffleWriter<'a>,
        input: usize,
        keys: usize,
    ) -> Box<dyn Outlet + 'a> {
        let (topic, partitions) = (&*writer.shuffle.plan.name, writer.shuffle.partitions());
        let relays = !self.0.contains_key(topic);
        let outbox = self.0.entry(topic).or_insert_with(|| {
            let message_bytes = MESSAGE_BYTES.min(OUTBOX_BYTES / partitions);
            let open = vec![OpenMessage::default(); partitions];
            Arc::new(Mutex::new(Outbox { open, message_bytes, post: Post::new() }))
        });
        let (outbox, held, ends) = (outbox.clone(), Vec::new(), Vec::new());
        Box::new(ShuffleOutlet { writer, outbox, input, keys, relays, held, ends })
    }
}

struct ShuffleOutlet<'a> {
    writer: &'a ShuffleWriter<'a>,
    outbox: Arc<Mutex<Outbox>>,
    input: usize,
    keys: usize,
    /// Only one of an outbox's outlets does.
    relays: bool,
    held: Vec<u8>,
    /// For each row that is held, its partition and its end.
    ends: Vec<(usize, usize)>,
}

impl Outlet for ShuffleOutlet<'_> {
    fn hold(&mut self, rows: &Rows, _: &Batch) -> Result<(), String> {
        let (shuffle, count) = (self.writer.shuffle, rows.messages.len());
        let key_types = &shuffle.inputs[self.input][..self.keys];
        let keys = Keys::of(&rows.columns[..self.keys], key_types, count);
        let (cells, partitions) = (Cells::of_all(&rows.columns), shuffle.partitions());
        for row in 0..count {
            let start = self.held.len();
            pack_row(self.input, rows.kind(row), &cells, row, &mut self.held);
            if let bytes @ LARGEST_MESSAGE.. = self.held.len() - start {
                return Err(format!(
                    "a row for operator `{}` has {bytes} bytes, and between replicas it must have \
                     under {LARGEST_MESSAGE}",
                    shuffle.operator
                ));
            }
            self.ends.push((thread_of(bucket_of(keys.get(row)), partitions), self.held.len()));
        }
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        self.held.len() + size_of_val(&self.ends[..])
    }

    fn clear(&mut self) {
        self.held.clear();
        self.ends.clear();
    }

    fn write(&mut self) -> Outcome<()> {
        let (mut outbox, mut start) = (self.outbox.lock(), 0);
        for (partition, end) in self.ends.drain(..) {
            outbox.add(partition, &self.held[std::mem::replace(&mut start, end)..end]);
        }
        self.held.clear();
        outbox.post.send(self.writer)
    }

    fn relay(&mut self, times: Option<&Times>) -> Outcome<()> {
        if !self.relays {
            return Ok(());
        }
        let mut outbox = self.outbox.lock();
        (0..outbox.open.len()).for_each(|partition| outbox.close(partition));
        outbox.post.send(self.writer)?;
        match times.filter(|it| it.all_splits.is_some() || !it.by_split.is_empty()) {
            Some(times) => self.writer.send_to_all(&Message::Times(times.clone())),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_message_does_not_end_between_the_halves_of_an_update() {
        let open = vec![OpenMessage::default()];
        let mut outbox = Outbox { open, message_bytes: 2, post: Post::new() };
        [0, 1, 2, 0].into_iter().for_each(|kind| outbox.add(0, &[kind]));
        let sent = outbox.post.batch.values().get(0).map(Message::read);
        assert_eq!(
            (sent, &outbox.open[0].rows[..]),
            (Some(Ok(Message::Rows(&[0, 1, 2]))), &[0][..])
        );
    }
}
