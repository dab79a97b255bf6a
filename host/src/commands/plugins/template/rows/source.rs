//! Scanning. The folder is one split, and its position is the name of the last file read.

use std::collections::VecDeque;
use std::time::Duration;

use mqflow_connector_api::{
    Batch, Discovery, Polled, Reader, Result, RowKind, Snapshot, Split, SplitFinder,
};

use crate::store::Store;

const SPLIT: &str = "folder";

pub struct WholeFolder;

impl SplitFinder for WholeFolder {
    fn find(&mut self, discovery: &Discovery) -> Result<Vec<Split>> {
        Ok(if discovery.knows(SPLIT) { Vec::new() } else { vec![Split::new(SPLIT, &"")?] })
    }
}

pub struct Scan {
    store: Store,
    /// `None` until the host gives this reader the split.
    last: Option<String>,
    unread: VecDeque<String>,
}

impl Scan {
    pub fn new(store: Store) -> Self {
        Self { store, last: None, unread: VecDeque::new() }
    }
}

impl Reader for Scan {
    fn assign(&mut self, splits: Vec<Split>) -> Result<()> {
        for split in splits {
            let last: String = split.position.get()?;
            self.unread = self.store.names()?.into_iter().filter(|name| *name > last).collect();
            self.last = Some(last);
        }
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, _timeout: Duration) -> Result<Polled> {
        while !batch.is_full() {
            let Some(name) = self.unread.front() else { return Ok(Polled::Finished) };
            if let Some(values) = self.store.get(name)? {
                batch.set_origin(format_args!("{}/{name}", self.store.path));
                batch.push_row(RowKind::Insert, &values, None);
            }
            self.last = self.unread.pop_front();
        }
        Ok(Polled::More)
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Snapshot> {
        let splits = self.last.iter().map(|last| Split::new(SPLIT, last));
        Ok(Snapshot::new(splits.collect::<Result<_>>()?))
    }
}
