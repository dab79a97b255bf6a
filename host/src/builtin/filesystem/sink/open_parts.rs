//! The rows that no checkpoint has published, with a bound on open files and on memory.
//!
//! Only so many partitions have an open part. The rows of the others wait in memory, and become a
//! whole part when that is full or a checkpoint comes. To close a part for each other partition
//! would give a file for each row.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Instant;

use mqflow_connector_api::{Batch, Context, Error, Result, Table};

use super::options;
use super::part::{Encoding, Part};
use super::rolling::Rolling;
use super::store::{Staged, Store};

/// Of all writers of a sink together, and of one.
const MOST_OPEN_FILES: usize = 256;
const MOST_OPEN_PARTS: usize = 100;
/// So that one upload to S3 fits, whatever the job's settings.
const LEAST_MEMORY: usize = 16 << 20;
/// What waiting takes beside the rows' own bytes.
const ROW_OVERHEAD: usize = 24;
const PARTITION_OVERHEAD: usize = 1024;

pub struct OpenParts {
    pub store: Box<dyn Store>,
    names: Names,
    encoding: Encoding,
    rolling: Rolling,
    of_replica: bool,
    /// Both by the path of the partition.
    open: HashMap<String, Part>,
    waiting: HashMap<String, Batch>,
    closed: Vec<Staged>,
    most_open: usize,
    memory: usize,
    waiting_bytes: usize,
    /// Whether rows have had to wait since the last checkpoint.
    is_crowded: bool,
    checked_at: Instant,
    saved_at: Instant,
}

/// `part-<job>-<checkpoint>-<writer>[-<count>]`. The numbers only keep the parts in order.
struct Names {
    job: String,
    checkpoint: u64,
    writer: String,
    count: usize,
    /// False where a checkpoint is meant to give one part.
    is_counted: bool,
    extension: String,
}

impl Names {
    fn next(&mut self, partition: &str) -> Staged {
        let Self { job, checkpoint, writer, count, .. } = self;
        let mut name = format!("part-{job}-{checkpoint:010}-{writer}");
        if self.is_counted || *count > 0 {
            name += &format!("-{count:06}");
        }
        *count += 1;
        let (partition, extension) = (partition.into(), self.extension.clone());
        Staged { name, partition, extension, ..Staged::default() }
    }
}

impl OpenParts {
    pub fn new(
        table: &Table,
        context: &Context,
        encoding: Encoding,
        store: Box<dyn Store>,
    ) -> Result<Self> {
        let mut rolling = Rolling::of(table, &encoding)?;
        rolling.size = rolling.size.min(store.largest_part());
        Ok(Self {
            names: Names {
                job: context.job_id.clone(),
                checkpoint: 1,
                writer: format!("{}-{:08x}", context.index, fastrand::u32(..)),
                count: 0,
                is_counted: !table.partitioned_by.is_empty()
                    || options::has_rolling_policy(&table.options),
                extension: options::extension(table)?,
            },
            of_replica: table.replica.is_some(),
            open: HashMap::new(),
            waiting: HashMap::new(),
            closed: Vec::new(),
            most_open: (MOST_OPEN_FILES / context.parallelism.max(1)).clamp(1, MOST_OPEN_PARTS),
            memory: context.buffer_bytes.max(LEAST_MEMORY),
            waiting_bytes: 0,
            is_crowded: false,
            checked_at: Instant::now(),
            saved_at: Instant::now(),
            store,
            encoding,
            rolling,
        })
    }

    /// The rows to come are those after this checkpoint.
    pub fn follow(&mut self, checkpoint: u64) {
        (self.names.checkpoint, self.names.count) = (checkpoint + 1, 0);
    }

    /// How many the next checkpoint would list.
    pub fn count(&self) -> usize {
        self.open.len() + self.waiting.len() + self.closed.len()
    }

    pub fn write(&mut self, partition: String, batch: &Batch, rows: &[u32]) -> Result<()> {
        let has_room = self.open.len() < self.most_open && !self.waiting.contains_key(&partition);
        if has_room || self.open.contains_key(&partition) {
            return self.write_through(partition, batch, rows);
        }
        self.is_crowded = true;
        let before = self.waiting.get(&partition).map_or(0, bytes_of);
        let waiting = self.waiting.entry(partition).or_default();
        for row in rows {
            waiting.values_mut().push(batch.values().get(*row as usize));
        }
        self.waiting_bytes += bytes_of(waiting) - before;
        Ok(())
    }

    fn write_through(&mut self, partition: String, batch: &Batch, mut rows: &[u32]) -> Result<()> {
        while !rows.is_empty() {
            if !self.open.contains_key(&partition) {
                let file = self.store.create(self.names.next(&partition))?;
                self.open.insert(partition.clone(), Part::new(file, &self.encoding)?);
            }
            if let Some(part) = self.open.get_mut(&partition)
                && part.write(batch, &mut rows, self.rolling.size)?
            {
                self.close(&partition)?;
            }
        }
        Ok(())
    }

    /// Whether its rows wait or it has an open part.
    fn close(&mut self, partition: &str) -> Result<()> {
        if let Some(batch) = self.waiting.remove(partition) {
            self.waiting_bytes -= bytes_of(&batch);
            self.write_through(partition.into(), &batch, &Vec::from_iter(0..batch.len() as u32))?;
        }
        let Some(mut part) = self.open.remove(partition) else { return Ok(()) };
        let staged = part.save(true)?;
        // A replica has no state from which a later start could publish it. It is still locked.
        if self.of_replica {
            return self.publish(&staged);
        }
        self.closed.push(staged);
        Ok(())
    }

    fn close_where(&mut self, is_chosen: impl Fn(&str, &Part) -> bool) -> Result<()> {
        let chosen = self.open.iter().filter(|(partition, part)| is_chosen(partition, part));
        let chosen = Vec::from_iter(chosen.map(|(partition, _)| partition.clone()));
        chosen.iter().try_for_each(|partition| self.close(partition))
    }

    pub fn close_old(&mut self) -> Result<()> {
        let Rolling { age, inactivity, check_interval, .. } = self.rolling;
        if self.checked_at.elapsed() < check_interval {
            return Ok(());
        }
        self.checked_at = Instant::now();
        self.close_where(|_, it| {
            it.opened_at.elapsed() >= age || it.written_at.elapsed() >= inactivity
        })
    }

    /// Frees half of the memory once it is full, taking the largest holders first.
    pub fn keep_to_memory(&mut self) -> Result<()> {
        let mut held = self.waiting_bytes + self.open.values().map(Part::held_bytes).sum::<usize>();
        if held <= self.memory {
            return Ok(());
        }
        let open = self.open.iter().map(|(partition, part)| (part.held_bytes(), partition.clone()));
        let waiting = self.waiting.iter().map(|(partition, it)| (bytes_of(it), partition.clone()));
        let mut holders = Vec::from_iter(open.chain(waiting));
        holders.sort_unstable_by_key(|(bytes, _)| Reverse(*bytes));
        for (bytes, partition) in holders {
            let left = self.open.get_mut(&partition).map(|it| it.flush().map(|()| it.held_bytes()));
            match left.transpose()? {
                Some(left) if left <= bytes / 2 => held -= bytes - left,
                _ => held -= self.close(&partition).map(|()| bytes)?,
            }
            if held <= self.memory / 2 {
                break;
            }
        }
        Ok(())
    }

    /// At a barrier. Gives the closed parts, and then those that stay open.
    pub fn save(&mut self, must_close: impl Fn(&str) -> bool) -> Result<[Vec<Staged>; 2]> {
        self.close_old()?;
        let (saved_at, closes_all) = (self.saved_at, self.rolling.at_checkpoints);
        let is_crowded = std::mem::take(&mut self.is_crowded);
        self.close_where(|partition, part| {
            closes_all || must_close(partition) || (is_crowded && part.written_at < saved_at)
        })?;
        let waiting = Vec::from_iter(self.waiting.keys().cloned());
        waiting.iter().try_for_each(|partition| self.close(partition))?;
        let open = self.open.values_mut().map(|part| part.save(false)).collect::<Result<_>>()?;
        self.store.sync()?;
        self.saved_at = Instant::now();
        Ok([std::mem::take(&mut self.closed), open])
    }

    /// For a part that this run has closed.
    pub fn publish(&mut self, part: &Staged) -> Result<()> {
        let gone = || Error::fatal(format_args!("cannot publish {}: it is gone", part.path()));
        self.store.publish(part)?.then_some(()).ok_or_else(gone)
    }
}

/// A buffer's capacity is up to twice its length.
fn bytes_of(waiting: &Batch) -> usize {
    PARTITION_OVERHEAD + 2 * waiting.bytes() + ROW_OVERHEAD * waiting.len()
}
