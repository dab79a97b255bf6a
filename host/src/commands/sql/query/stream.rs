//! Hands on a SELECT's rows as they come. A slow reader slows the job, so nothing piles up.

use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{self, Receiver, SyncSender};

use mqflow_connector_api::Batch;
use mqflow_formats::java_text::write_row;
use mqflow_formats::read_batch;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::{Outlet, Viewer};
use mqflow_types::Rows;

use super::outline::Outline;
use crate::results::Shape;

const QUEUED_ROWS: usize = 1000;

pub struct Stream {
    shape: Shape,
    /// Takes each row's cells. With none, rows go to stdout.
    queue: Option<SyncSender<Vec<String>>>,
    limit: Option<u64>,
    in_batches: bool,
    count: AtomicU64,
    has_lost_its_reader: AtomicBool,
}

impl Stream {
    pub fn to_stdout(Outline { shape, limit, .. }: &Outline) -> Self {
        let (count, has_lost_its_reader) = Default::default();
        let (shape, limit) = (shape.clone(), *limit);
        Self { shape, queue: None, limit, in_batches: true, count, has_lost_its_reader }
    }

    pub fn to_queue(outline: &Outline, in_batches: bool) -> (Self, Receiver<Vec<String>>) {
        let (sender, receiver) = mpsc::sync_channel(QUEUED_ROWS);
        (Self { queue: Some(sender), in_batches, ..Self::to_stdout(outline) }, receiver)
    }

    pub fn is_done(&self) -> bool {
        self.has_lost_its_reader() || self.limit.is_some_and(|it| self.count.load(Relaxed) >= it)
    }

    pub fn has_lost_its_reader(&self) -> bool {
        self.has_lost_its_reader.load(Relaxed)
    }

    fn send(&self, rows: &Rows) -> Outcome<()> {
        let is_read = match &self.queue {
            Some(queue) => {
                self.shape.cells(&rows.columns)?.into_iter().all(|it| queue.send(it).is_ok())
            }
            None => self.print(rows)?,
        };
        self.has_lost_its_reader.fetch_or(!is_read, Relaxed);
        self.count.fetch_add(rows.messages.len() as u64, Relaxed);
        Ok(())
    }

    /// False once a reader such as `head` has seen enough.
    fn print(&self, rows: &Rows) -> Outcome<bool> {
        let read = read_batch(&self.shape.fields, &rows.columns);
        let (readers, count) = read.map_err(|error| Failure::fatal(error.cause))?;
        let mut lines = Vec::new();
        for row in 0..count {
            write_row(&mut lines, rows.kind(row), &readers, row);
            lines.push(b'\n');
        }
        match io::stdout().write_all(&lines) {
            Ok(()) => Ok(true),
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            Err(cause) => Err(Failure::fatal(format_args!("cannot write to stdout: {cause}"))),
        }
    }
}

impl Viewer for Stream {
    fn takes_whole_batches(&self) -> bool {
        self.in_batches && self.limit.is_none()
    }

    fn outlet(&self, _: usize, _: usize) -> Box<dyn Outlet + '_> {
        Box::new(IntoStream { stream: self, held: Vec::new() })
    }
}

struct IntoStream<'a> {
    stream: &'a Stream,
    held: Vec<Rows>,
}

impl Outlet for IntoStream<'_> {
    fn hold(&mut self, rows: &Rows, _: &Batch) -> Result<(), String> {
        self.held.push(rows.clone());
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        let columns = self.held.iter().flat_map(|rows| &rows.columns);
        columns.map(|column| column.get_buffer_memory_size()).sum()
    }

    fn clear(&mut self) {
        self.held.clear();
    }

    fn write(&mut self) -> Outcome<()> {
        self.held.drain(..).try_for_each(|rows| self.stream.send(&rows))
    }
}
