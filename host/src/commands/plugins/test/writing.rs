//! The sink's side of the test.

use mqflow_connector_api::{Barrier, Batch, Recovery, Result, RowKind, State, Value, Writer};
use mqflow_planner::graph::Changes;

use super::attempt::attempt;
use super::messages::{Mark, Numbers};
use super::rows::Content;
use super::subject::SinkSide;
use super::watch::Watch;

pub const MESSAGES: u32 = 10;
pub const INSERTS_ONLY: &str = "with these columns and options the sink takes only inserts";

pub struct Writing {
    writer: Box<dyn Writer>,
    sink: SinkSide,
    mark: Mark,
    watch: Watch,
    batch: Batch,
    written: u32,
    checkpoint: u64,
    /// The table that the rows so far should have left.
    pub content: Content,
}

impl Writing {
    pub fn open(sink: &SinkSide, mark: &Mark, watch: &Watch, from: &Recovery) -> Result<Self> {
        let (connector, table) = (&sink.end.registered.connector, &sink.end.table);
        let (context, _) = attempt(&mark.text);
        let mut writer = watch.call("open_writer", || connector.open_writer(table, &context))?;
        watch.call("Writer::recover", || writer.recover(from))?;
        Ok(Self {
            writer,
            sink: sink.clone(),
            mark: mark.clone(),
            watch: watch.clone(),
            batch: Batch::new(sink.metadata_columns, usize::MAX, usize::MAX),
            written: 0,
            checkpoint: from.checkpoint,
            content: Content::new(),
        })
    }

    /// Writes and commits `count` new messages.
    pub fn send(&mut self, count: u32) -> Result<Numbers> {
        let numbers = self.add_new(count);
        self.commit()?;
        Ok(numbers)
    }

    /// Updates every other one of these rows, and deletes the rest. One of those comes back.
    pub fn change(&mut self, numbers: &Numbers) -> Result<()> {
        for (place, &number) in numbers.iter().enumerate() {
            let is_update = place % 2 == 0;
            if !is_update {
                self.retract(number, RowKind::Delete);
            } else if self.sink.rows == Some(Changes::Retractions) {
                self.retract(number, RowKind::UpdateBefore);
            }
            if is_update || place == 1 {
                self.add_row(
                    number,
                    if is_update { RowKind::UpdateAfter } else { RowKind::Insert },
                    1,
                );
            }
        }
        self.commit()
    }

    /// Dies between `prepare` and `commit` of `count` new messages, and starts from that checkpoint.
    pub fn fail_and_recover(mut self, count: u32) -> Result<Self> {
        self.add_new(count);
        let state = self.prepare()?;
        let mut recovery = Recovery::default();
        recovery.checkpoint = self.checkpoint;
        recovery.states.extend((!state.is_empty()).then_some(state));
        let Self { writer, sink, mark, watch, written, content, .. } = self;
        watch.call("Writer::drop", move || {
            drop(writer);
            Ok(())
        })?;
        Ok(Self { written, content, ..Self::open(&sink, &mark, &watch, &recovery)? })
    }

    /// Whether `read` has these rows as they were written.
    pub fn compare(&self, numbers: &Numbers, read: &Content) -> Result<()> {
        self.mark.rows.shape.compare(numbers, &self.content, read)
    }

    pub fn describe(&self, numbers: &Numbers) -> String {
        let (count, columns) = (numbers.len(), self.mark.rows.shape.fields.len());
        match self.sink.rows {
            Some(_) => format!("{count} rows of {columns} columns"),
            None => format!("{count} messages"),
        }
    }

    pub fn close(self) -> Result<()> {
        let Self { mut writer, watch, .. } = self;
        watch.call("Writer::close", move || writer.close())
    }

    fn add_new(&mut self, count: u32) -> Numbers {
        let numbers = self.written..self.written + count;
        self.written += count;
        for number in numbers.clone() {
            if self.sink.rows.is_some() {
                self.add_row(number, RowKind::Insert, 0);
                continue;
            }
            let body = self.mark.body(number);
            self.batch.push(Some(body.as_bytes()), None);
            if self.sink.has_key {
                self.batch.keys_mut().push_text(Some(&body));
            }
        }
        numbers.collect()
    }

    fn takes_upserts(&self) -> bool {
        self.sink.rows == Some(Changes::Upserts)
    }

    fn add_row(&mut self, number: u32, kind: RowKind, version: usize) {
        let values = self.mark.rows.row(number, version);
        let kind = if self.takes_upserts() { RowKind::UpdateAfter } else { kind };
        self.batch.push_row(kind, &values, None);
        self.content.insert(number, values);
    }

    fn retract(&mut self, number: u32, kind: RowKind) {
        let mut values = self.content.remove(&number).unwrap_or_default();
        for (column, value) in values.iter_mut().enumerate() {
            // The delete of an upsert need have only its key.
            if self.takes_upserts() && !self.mark.rows.shape.key.contains(&column) {
                *value = Value::Null;
            }
        }
        self.batch.push_row(kind, &values, None);
    }

    fn prepare(&mut self) -> Result<State> {
        for _ in 0..self.batch.len() {
            self.batch.metadata_mut().iter_mut().for_each(|column| column.push(None));
        }
        self.checkpoint += 1;
        let mut barrier = Barrier::default();
        barrier.checkpoint = self.checkpoint;
        self.watch.call("Writer::write", || self.writer.write(&self.batch))?;
        self.batch.clear();
        self.watch.call("Writer::prepare", || self.writer.prepare(&barrier))
    }

    fn commit(&mut self) -> Result<()> {
        self.prepare()?;
        self.watch.call("Writer::commit", || self.writer.commit(self.checkpoint))
    }
}
