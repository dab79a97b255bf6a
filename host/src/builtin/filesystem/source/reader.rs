//! Reads files one after another, but puts one aside while the host has it paused.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mqflow_connector_api::{
    Batch, Context, Host, Polled, Reader, Result, Snapshot, Split, SplitNews, Table,
};

use super::backlog::Backlog;
use super::finished::Finished;
use super::framing::Framing;
use super::header::Header;
use super::position::FilePosition;
use super::records::Records;
use super::{MONITOR_INTERVAL, cannot};

/// Of all readers of a source together.
const MOST_OPEN_FILES: usize = 128;

pub struct FileReader {
    metadata_keys: Vec<String>,
    framing: Framing,
    header: Header,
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

struct OpenFile {
    records: Records,
    /// One value per metadata column.
    metadata: Vec<String>,
}

impl FileReader {
    pub fn new(table: &Table, context: &Context, backlog: Arc<Backlog>) -> Result<Self> {
        Ok(Self {
            metadata_keys: table.metadata.clone(),
            framing: Framing::of(table)?,
            header: Header::new(table, context.host.clone())?,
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
        let unpaused = self.open.iter().position(|file| !self.paused.contains(&file.records.id));
        if unpaused.is_some() {
            return Ok(unpaused);
        }
        if self.open.len() >= self.most_open {
            // The open files wait for the others, which can only begin once one of them has ended.
            return Ok(self.backlog.has_waiting().then_some(0));
        }
        let Some(records) = self.open_next()? else { return Ok(None) };
        self.news.iter_mut().for_each(|news| news.take(&records.id));
        self.open.push(self.with_metadata(records)?);
        Ok(Some(self.open.len() - 1))
    }

    fn open_next(&mut self) -> Result<Option<Records>> {
        if let Some((file, id, position)) = self.finished.take_changed()? {
            let records = Records::resume(file, id, position, &self.framing)?;
            if records.is_replacement {
                self.host.info(format_args!("{} is a new file; reading it", records.id));
            }
            self.backlog.expect(&records.id, &records.position);
            return Ok(Some(records));
        }
        let Some((id, position)) = self.backlog.take_file() else { return Ok(None) };
        let records = Records::open(id, position, &self.framing)?;
        if records.is_replacement {
            self.host.warn(format_args!(
                "{} was replaced before it was read to its end; reading the new file from its start",
                records.id
            ));
        }
        Ok(Some(records))
    }

    fn with_metadata(&self, records: Records) -> Result<OpenFile> {
        let path = PathBuf::from(&records.id);
        let full_path = std::path::absolute(&path).map_err(cannot("read", &path))?;
        let metadata = self.metadata_keys.iter().map(|key| match key.as_str() {
            "file.name" => path.file_name().unwrap_or_default().display().to_string(),
            _ => full_path.display().to_string(),
        });
        Ok(OpenFile { records, metadata: metadata.collect() })
    }

    fn fill(&self, file: &mut OpenFile, batch: &mut Batch) -> Result<()> {
        let OpenFile { records, metadata } = file;
        batch.set_origin(format_args!("{}, line", records.id));
        while !batch.is_full()
            && let Some(line) = records.advance(&self.framing)?
        {
            if self.header.takes(records, line, &self.framing)? {
                continue;
            }
            batch.push(Some(records.record()), Some(line));
            for (column, value) in batch.metadata_mut().iter_mut().zip(&*metadata) {
                column.push_text(Some(value));
            }
        }
        records.settle();
        Ok(())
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
        let mut file = self.open.remove(index);
        self.news.iter_mut().for_each(|news| news.begin_run(batch, &file.records.id));
        let start = file.records.position.offset;
        self.fill(&mut file, batch)?;
        let reached = &file.records.position;
        self.backlog.advance(reached.offset - start, batch.len(), reached.done, &self.host);
        if reached.done {
            self.news.iter_mut().for_each(|news| news.ended.push(file.records.id.clone()));
            self.finished.add(file.records.id, file.records.position)?;
        } else {
            self.open.insert(index, file);
        }
        Ok(Polled::More)
    }

    fn split_news(&mut self) -> Result<Option<SplitNews>> {
        Ok(self.news.as_mut().map(|news| {
            news.unread.extend(self.open.iter().map(|file| file.records.id.clone()));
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
            snapshot.splits.push(Split::new(&file.records.id, &file.records.position)?);
        }
        Ok(snapshot)
    }
}
