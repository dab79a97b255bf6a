//! Reads partitions one after another, on one connection.

use std::collections::VecDeque;
use std::time::Duration;

use mqflow_connector_api::{
    Background, Batch, Context, Error, Host, Options, Polled, Reader, Result, Snapshot, Split,
};
use tokio::sync::mpsc::{self, Receiver, Sender, UnboundedReceiver, UnboundedSender};

use super::partitions::Position;
use super::rows::{ScanRange, Scanned, ScannedRows};
use crate::database::{Database, Failure, ScanSession};
use crate::options::FETCH_SIZE;
use crate::sides::Remote;

const USUAL_CHUNK_ROWS: usize = 1024;

pub struct TableReader {
    table: String,
    order: Vec<String>,
    /// The first is being read.
    open: VecDeque<(String, Position)>,
    done: Vec<(String, Position)>,
    /// Counts the rows of the first since it was opened.
    rows_read: u64,
    /// Why the job must go back to its last checkpoint.
    lost: Option<String>,
    ranges: UnboundedSender<ScanRange>,
    scanned: Receiver<Scanned>,
    host: Host,
    background: Background,
}

impl TableReader {
    pub fn open<D: Database>(
        remote: Remote<D>,
        options: &Options,
        context: &Context,
    ) -> Result<Self> {
        let (host, background) = (context.host.clone(), Background::new()?);
        let opening = async { Ok(remote.connect(remote.database.open_scan()).await?) };
        let session = background.run(&host, opening)?;
        let chunk_rows =
            usize::try_from(options.number::<i64>(FETCH_SIZE)?).ok().filter(|it| *it > 0);
        let ((ranges, to_scan), (reader, scanned)) = (mpsc::unbounded_channel(), mpsc::channel(2));
        let (table, order) = (remote.target.shown_name(), session.order());
        background.spawn(scan_all(
            session,
            to_scan,
            reader,
            chunk_rows.unwrap_or(USUAL_CHUNK_ROWS),
        ));
        let (open, done) = Default::default();
        Ok(Self {
            table,
            order,
            open,
            done,
            rows_read: 0,
            lost: None,
            ranges,
            scanned,
            host,
            background,
        })
    }

    fn check_resumable(&self, id: &str, position: &Position) -> Result<()> {
        let table = &self.table;
        if !position.after.is_empty() && position.order != self.order {
            return Err(Error::foreign_state(format_args!(
                "table {table} was being read in the order of ({}), which is no longer its primary key",
                position.order.join(", ")
            )));
        }
        if position.is_begun && position.after.is_empty() {
            self.host.warn(format_args!(
                "table {table} has no primary key to resume by, so its partition '{id}' is read \
                 again from the start, and some rows come twice; declare a PRIMARY KEY"
            ));
        }
        Ok(())
    }

    fn take(&mut self, chunk: &Batch, key: Option<Vec<String>>, batch: &mut Batch) {
        let Some((id, position)) = self.open.front_mut() else { return };
        batch.set_origin(format_args!("table {}, partition '{id}', row", self.table));
        for index in 0..chunk.len() {
            self.rows_read += 1;
            batch.push(chunk.values().get(index), Some(self.rows_read));
        }
        position.is_begun = true;
        position.is_done = key.is_none();
        (position.order, position.after) = (self.order.clone(), key.unwrap_or_default());
        if position.is_done {
            self.done.extend(self.open.pop_front());
            self.rows_read = 0;
        }
    }
}

async fn scan_all(
    mut session: impl ScanSession,
    mut ranges: UnboundedReceiver<ScanRange>,
    reader: Sender<Scanned>,
    chunk_rows: usize,
) {
    let mut rows = ScannedRows::new(reader.clone(), chunk_rows);
    while let Some(range) = ranges.recv().await {
        let scanning = async {
            session.scan(&range, &mut rows).await?;
            rows.hand_over(None).await
        };
        if let Err(failure) = scanning.await {
            let _ = reader.send(Scanned::Failed(failure)).await;
            return;
        }
    }
}

impl Reader for TableReader {
    fn assign(&mut self, splits: Vec<Split>) -> Result<()> {
        for split in splits {
            let position: Position = split.position.get()?;
            if !position.is_done {
                self.check_resumable(&split.id, &position)?;
                let range = ScanRange { between: position.between, after: position.after.clone() };
                // If the scan has ended, the next poll says why.
                let _ = self.ranges.send(range);
                self.open.push_back((split.id, position));
            }
        }
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, timeout: Duration) -> Result<Polled> {
        if self.lost.is_none() && !self.open.is_empty() {
            let next = async { tokio::time::timeout(timeout, self.scanned.recv()).await };
            match self.background.block_on(next) {
                Err(_) => {}
                Ok(None) => return Err(Error::fatal("the scan has ended without its last rows")),
                Ok(Some(Scanned::Rows(chunk, key))) => self.take(&chunk, key, batch),
                // Going back also undoes what state has taken from a partition that cannot resume.
                Ok(Some(Scanned::Failed(Failure::Lost(cause)))) => self.lost = Some(cause),
                // Such as a statement's time limit, which each new try would meet again.
                Ok(Some(Scanned::Failed(Failure::Passing(cause)))) => {
                    return Err(Error::fatal(cause));
                }
                Ok(Some(Scanned::Failed(failure))) => return Err(failure.into()),
            }
        }
        Ok(match self.lost {
            Some(_) => Polled::NeedsCheckpoint,
            None if self.open.is_empty() => Polled::Finished,
            None => Polled::More,
        })
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Snapshot> {
        if let Some(cause) = &self.lost {
            return Err(Error::start_over(cause));
        }
        let moved = self.done.iter().chain(self.open.front());
        let splits = moved.map(|(id, position)| Split::new(id, position));
        splits.collect::<Result<_>>().map(Snapshot::new)
    }
}
