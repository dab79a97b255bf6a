//! Watches the files that a reader has finished, since another file can take the name of one.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::time::{Duration, Instant, SystemTime};

use mqflow_connector_api::{Host, Options, Result, Snapshot, Split, Stall, Table};

use super::open_file::{Layout, OpenFile};
use super::position::{FilePosition, millis};
use super::store::{Sighting, Store};
use super::{FORGET_AFTER, MONITOR_INTERVAL};

pub struct Finished {
    files: BTreeMap<String, FilePosition>,
    /// Those that looked different in the last round.
    changed: VecDeque<String>,
    /// Without one, the only round is the first.
    interval: Option<Duration>,
    next_round: Option<Instant>,
    forget_after: Duration,
    /// What the next checkpoint must learn.
    news: Snapshot,
    /// A file that could not be looked at in this round, and why.
    trouble: Option<String>,
    stall: Stall,
    host: Host,
}

impl Finished {
    pub fn new(table: &Table, host: &Host) -> Result<Self> {
        Ok(Self {
            files: BTreeMap::new(),
            changed: VecDeque::new(),
            interval: table.options.optional(MONITOR_INTERVAL, Options::duration)?,
            next_round: Some(Instant::now()),
            forget_after: table.options.duration(FORGET_AFTER)?,
            news: Snapshot::default(),
            trouble: None,
            stall: Stall::new(host),
            host: host.clone(),
        })
    }

    /// A file that an earlier run finished.
    pub fn restore(&mut self, path: String, position: FilePosition) {
        self.files.insert(path, position);
    }

    pub fn add(&mut self, path: String, position: FilePosition) -> Result<()> {
        self.news.splits.push(Split::new(&path, &position)?);
        self.files.insert(path, position);
        Ok(())
    }

    pub fn take_news(&mut self) -> Snapshot {
        std::mem::take(&mut self.news)
    }

    /// Opens and hands over a file whose content may have changed.
    pub fn take_changed(&mut self, layout: &Layout) -> Result<Option<OpenFile>> {
        if self.changed.is_empty() && self.next_round.is_some_and(|due| due <= Instant::now()) {
            match self.trouble.take() {
                Some(cause) => self.stall.report(cause),
                None => self.stall.clear(),
            }
            self.look_at_all(&layout.store)?;
            self.next_round = self.interval.and_then(|it| Instant::now().checked_add(it));
        }
        // It stays in the queue through an outage.
        while let Some(path) = self.changed.front() {
            let opened = match (layout.store.open(path), self.files.get(path)) {
                (Ok(Some(file)), Some(saved)) => Some(layout.resume(file, *saved)?),
                (Ok(_), _) => None,
                (Err(error), _) if error.is_retryable() => return Err(error),
                (Err(error), _) => {
                    self.trouble = Some(unreadable(path, &error, &self.host));
                    None
                }
            };
            self.changed.pop_front();
            if let Some(file) = opened {
                self.files.remove(&file.id);
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    fn look_at_all(&mut self, store: &Store) -> Result<()> {
        if self.files.is_empty() {
            return Ok(());
        }
        let survey = store.survey()?;
        let now = millis(SystemTime::now());
        let mut forgotten = Vec::new();
        for (path, saved) in &mut self.files {
            match survey.look_at(path) {
                Ok(Sighting::File(stamp)) => {
                    let can_wait = self.interval.is_some()
                        && saved.stamp.is_some_and(|earlier| stamp.may_be_refilling(&earlier));
                    if (saved.stamp != Some(stamp) || saved.gone_since.is_some()) && !can_wait {
                        self.changed.push_back(path.clone());
                    }
                }
                Ok(Sighting::Pipe) => {}
                Err(cause) => self.trouble = Some(unreadable(path, &cause, &self.host)),
                Ok(Sighting::Gone) => match saved.gone_since.map(|since| now.saturating_sub(since))
                {
                    None => {
                        saved.gone_since = Some(now);
                        self.news.splits.push(Split::new(path, saved)?);
                    }
                    Some(gone) if Duration::from_millis(gone) >= self.forget_after => {
                        forgotten.push(path.clone());
                    }
                    Some(_) => {}
                },
            }
        }
        for path in &forgotten {
            self.files.remove(path);
        }
        self.news.forgotten.extend(forgotten);
        Ok(())
    }
}

fn unreadable(path: &str, cause: &dyn Display, host: &Host) -> String {
    let cause = format!("cannot tell whether {path} is still the file that was read: {cause}");
    host.warn(&cause);
    cause
}
