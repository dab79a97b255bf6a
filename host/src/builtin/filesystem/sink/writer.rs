//! Takes a writer's parts through checkpoints, and finishes those of an earlier run.

use std::sync::Arc;

use mqflow_connector_api::{
    Barrier, Batch, Context, Payload, Recovery, Refusal, Result, State, Table, TableColumn, Writer,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::commits::{Commits, Uncommitted};
use super::folders::Folders;
use super::open_parts::OpenParts;
use super::part::Encoding;
use super::store::{self, Staged};
use crate::builtin::filesystem::identity_of;

/// A checkpoint lists each part, so one is asked for early to keep the state small.
const MOST_PARTS: usize = 10_000;

pub struct FileWriter {
    folder: String,
    folders: Folders,
    /// Those of a message, where that is a row and has no format.
    row_columns: Option<Vec<TableColumn>>,
    parts: OpenParts,
    commits: Option<Arc<Mutex<Commits>>>,
    /// The closed parts of the checkpoint under way.
    prepared: Vec<Staged>,
    /// The tails that the latest checkpoint lists.
    tails: Vec<String>,
    /// Those that only the checkpoint before it lists.
    stale_tails: Vec<String>,
    /// What this job had hidden at the start. Some of it is for its other writers to publish.
    leftovers: Vec<String>,
    of_replica: bool,
    context: Context,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    folder: String,
    /// A start publishes the open ones too, as far as the checkpoint covers them.
    parts: Vec<Staged>,
    #[serde(default, skip_serializing_if = "Uncommitted::is_empty")]
    partitions: Uncommitted,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum AnySaved {
    Latest(Saved),
    InFolder { name: String, folder: String },
    Name(String),
}

impl FileWriter {
    pub fn open(
        table: &Table,
        context: &Context,
        commits: Option<Arc<Mutex<Commits>>>,
    ) -> Result<Self> {
        let (folder, of_replica) = (identity_of(table)?, table.replica.is_some());
        let encoding = Encoding::of(table)?;
        let Payload { format, columns, .. } = encoding.payload(table)?;
        let columns = columns.iter().map(|at| table.columns[*at].clone());
        let store = store::open(&folder, context, of_replica)?;
        store.make_root()?;
        Ok(Self {
            row_columns: (format == Payload::ROWS).then(|| columns.collect()),
            folders: Folders::of(table, &folder)?,
            parts: OpenParts::new(table, context, encoding, store)?,
            prepared: Vec::new(),
            tails: Vec::new(),
            stale_tails: Vec::new(),
            leftovers: Vec::new(),
            context: context.clone(),
            folder,
            commits,
            of_replica,
        })
    }

    fn read_state(&self, state: &State) -> Result<Saved> {
        let (name, folder) = match state.get()? {
            AnySaved::Latest(saved) => return Ok(saved),
            AnySaved::InFolder { name, folder } => (name, folder),
            AnySaved::Name(name) => (name, self.folder.clone()),
        };
        let parts = vec![Staged { name, ..Staged::default() }];
        Ok(Saved { folder, parts, partitions: Uncommitted::default() })
    }

    /// After a change of 'path', the files may or may not have been moved or copied with it.
    fn finish_parts(&mut self, Saved { folder, parts, .. }: &Saved) -> Result<()> {
        let mut earlier = store::open(folder, &self.context, false)?;
        for part in parts {
            let may_have_moved = *folder != self.folder && part.upload.is_none();
            if (may_have_moved && self.parts.store.publish(part)?) || earlier.publish(part)? {
                continue;
            }
            // No failure: whoever reads the folder may take published files away.
            let (name, path) = (&part.name, part.path());
            self.context.host.warn(format_args!(
                "the last checkpoint's file {path} is missing from {folder}; unless it was taken \
                 away after it was published, its rows are lost: look for .{name}, and rename it \
                 without the dot"
            ));
        }
        earlier.sync()
    }

    fn restore_commits(&self, Saved { folder, partitions, .. }: Saved) {
        match &self.commits {
            _ if partitions.is_empty() => {}
            Some(commits) if folder == self.folder => commits.lock().restore(partitions),
            _ => self.context.host.warn(format_args!(
                "the table's path or commit policy has changed, so the partitions in {folder} that \
                 were not yet committed never will be"
            )),
        }
    }

    /// Comes after its parts are published. The host calls the writers in the order of their
    /// indexes, so the last one knows that those of all are.
    fn mark_partitions(&mut self) -> Result<()> {
        let (store, Context { index, parallelism, .. }) = (&mut self.parts.store, &self.context);
        store.sync()?;
        let Some(commits) = self.commits.as_ref().filter(|_| index + 1 >= *parallelism) else {
            return Ok(());
        };
        let marks = commits.lock().take_marks();
        marks.iter().try_for_each(|path| store.mark(path))?;
        store.sync()
    }

    /// Every writer has recovered by now, so no state lists what is still hidden.
    fn remove_leftovers(&mut self) -> Result<()> {
        self.leftovers.drain(..).try_for_each(|name| self.parts.store.remove_hidden(&name))
    }

    fn partition_of(&self, batch: &Batch, row: u32) -> Result<String, String> {
        let partition = self.folders.path(batch, row)?;
        self.commits.iter().try_for_each(|commits| commits.lock().expect(&partition))?;
        Ok(partition)
    }

    fn refuse(&self, batch: &Batch, rows: &[u32], mut cause: String) -> Result<()> {
        // The encoded row lacks these values, and a dead letter must not.
        if self.context.takes_bad_messages {
            for (column, value) in self.folders.values(batch, rows[0]) {
                cause += &format!("; `{column}` is '{value}'");
            }
        }
        rows.iter().map(|row| *row as usize).try_for_each(|row| {
            self.context.refuse(match &self.row_columns {
                Some(it) => Refusal::of_row(batch.position(row), it, &batch.row(row)?, &cause),
                None => Refusal::of(batch, row, &cause),
            })
        })
    }
}

impl Writer for FileWriter {
    fn recover(&mut self, recovery: &Recovery) -> Result<()> {
        self.parts.follow(recovery.checkpoint);
        for state in &recovery.states {
            let mut saved = self.read_state(state)?;
            match recovery.was_closed {
                true => saved.partitions.forget_due(),
                false => self.finish_parts(&saved)?,
            }
            self.restore_commits(saved);
        }
        if self.context.index == 0 {
            self.leftovers = self.parts.store.list_hidden()?;
        }
        self.mark_partitions()
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.parts.close_old()?;
        for rows in self.folders.group(batch) {
            let Some(first) = rows.first() else { continue };
            match self.partition_of(batch, *first) {
                Ok(partition) => self.parts.write(partition, batch, &rows)?,
                Err(cause) => self.refuse(batch, &rows, cause)?,
            }
        }
        if self.parts.count() > MOST_PARTS {
            self.context.host.request_checkpoint();
        }
        self.parts.keep_to_memory()
    }

    fn prepare(&mut self, barrier: &Barrier) -> Result<State> {
        self.remove_leftovers()?;
        let mut commits = self.commits.as_ref().map(|commits| commits.lock());
        let mut partitions = Uncommitted::default();
        if let Some(commits) = commits.as_mut().filter(|_| self.context.index == 0) {
            commits.find_due(barrier.watermark);
            partitions = commits.partitions.clone();
        }
        let [closed, open] = self.parts.save(|partition| {
            barrier.is_last || commits.as_ref().is_some_and(|it| it.partitions.is_due(partition))
        })?;
        self.parts.follow(barrier.checkpoint);
        let parts = [&closed[..], &open].concat();
        let tails = open.iter().filter_map(Staged::tail_name).collect();
        self.stale_tails = std::mem::replace(&mut self.tails, tails);
        self.stale_tails.retain(|name| !self.tails.contains(name));
        self.prepared = closed;
        if self.of_replica || (parts.is_empty() && partitions.is_empty()) {
            return Ok(State::default());
        }
        State::new(&Saved { folder: self.folder.clone(), parts, partitions })
    }

    fn commit(&mut self, _checkpoint: u64) -> Result<()> {
        self.prepared.drain(..).try_for_each(|part| self.parts.publish(&part))?;
        self.stale_tails.drain(..).try_for_each(|name| self.parts.store.remove_hidden(&name))?;
        self.mark_partitions()
    }

    fn close(&mut self) -> Result<()> {
        self.remove_leftovers()
    }
}
