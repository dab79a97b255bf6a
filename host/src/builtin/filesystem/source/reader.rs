//! Reads files one after another, but puts one aside while the host has it paused.

use std::sync::Arc;
use std::time::Duration;

use mqflow_connector_api::{
    Batch, Context, Host, Polled, Reader, Result, Snapshot, Split, SplitNews, Table,
};

use super::MONITOR_INTERVAL;
use super::backlog::Backlog;
use super::finished::Finished;
use super::open_file::{Layout, OpenFile};
use super::position::FilePosition;

/// Of all readers of a source together.
const MOST_OPEN_FILES: usize = 128;

pub struct FileReader {
    layout: Layout,
    bounded: bool,
    host: Host,
    backlog: Arc<Backlog>,
    /// The oldest first.
    open: Vec<OpenFile>,
    most_open: usize,
    paused: Vec<String>,
    finished: Finished,
    /// Only where the host asks for it.
    news: Option<SplitNews>,
}

impl FileReader {
    pub fn new(table: &Table, context: &Context, backlog: Arc<Backlog>) -> Result<Self> {
        Ok(Self {
            layout: Layout::of(table, &context.host)?,
            bounded: !table.options.is_given(MONITOR_INTERVAL),
            host: context.host.clone(),
            backlog,
            open: Vec::new(),
            most_open: (MOST_OPEN_FILES / context.parallelism.max(1)).max(1),
            paused: Vec::new(),
            news: context.follows_splits.then(SplitNews::default),
            finished: Finished::new(table, &context.host)?,
        })
    }

    /// Its index among the open ones.
    fn choose_file(&mut self) -> Result<Option<usize>> {
        let unpaused = self.open.iter().position(|file| !self.paused.contains(&file.id));
        if unpaused.is_some() {
            return Ok(unpaused);
        }
        if self.open.len() >= self.most_open {
            // The open files wait for the others, which can only begin once one of them has ended.
            return Ok(self.backlog.has_waiting().then_some(0));
        }
        let Some(file) = self.open_next()? else { return Ok(None) };
        self.news.iter_mut().for_each(|news| news.take(&file.id));
        self.open.push(file);
        Ok(Some(self.open.len() - 1))
    }

    fn open_next(&mut self) -> Result<Option<OpenFile>> {
        if let Some(file) = self.finished.take_changed(&self.layout)? {
            self.backlog.expect(&file.id, &file.position());
            return Ok(Some(file));
        }
        let Some((id, position)) = self.backlog.take_file() else { return Ok(None) };
        let opened = self.layout.open_unfinished(&id, position);
        opened.map(Some).inspect_err(|_| self.backlog.put_back(id, position))
    }
}

impl Reader for FileReader {
    fn assign(&mut self, splits: Vec<Split>) -> Result<()> {
        for split in splits {
            let position: FilePosition = split.position.get()?;
            if position.done {
                self.news.iter_mut().for_each(|news| news.ended.push(split.id.clone()));
                self.finished.restore(split.id, position);
            } else {
                self.backlog.add(split.id, position);
            }
        }
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, timeout: Duration) -> Result<Polled> {
        let Some(index) = self.choose_file()? else {
            if self.bounded && self.open.is_empty() {
                return Ok(Polled::Finished);
            }
            std::thread::sleep(timeout);
            return Ok(Polled::More);
        };
        let file = &mut self.open[index];
        if file.is_broken {
            *file = self.layout.open_unfinished(&file.id, file.position())?;
        }
        self.news.iter_mut().for_each(|news| news.begin_run(batch, &file.id));
        let start = file.position().offset;
        let filled = file.fill(&self.layout, batch);
        let reached = file.position();
        let bytes = reached.offset.saturating_sub(start);
        self.backlog.advance(bytes, batch.len(), reached.done, &self.host);
        if reached.done {
            let id = self.open.remove(index).id;
            self.news.iter_mut().for_each(|news| news.ended.push(id.clone()));
            self.finished.add(id, reached)?;
        }
        filled.map(|()| Polled::More)
    }

    fn split_news(&mut self) -> Result<Option<SplitNews>> {
        Ok(self.news.as_mut().map(|news| {
            news.unread.extend(self.open.iter().map(|file| file.id.clone()));
            std::mem::take(news)
        }))
    }

    fn pause(&mut self, splits: &[String]) -> Result<()> {
        self.paused = splits.to_vec();
        Ok(())
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Snapshot> {
        let mut snapshot = self.finished.take_news();
        for file in &self.open {
            snapshot.splits.push(Split::new(&file.id, &file.position())?);
        }
        Ok(snapshot)
    }
}
