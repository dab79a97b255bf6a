//! An LSM tree that takes whole sorted batches, and is compacted by the thread that writes it.
//! So it needs no journal or write buffer, and a full disk is an error of the call that meets it.

use std::cell::OnceCell;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use lsm_tree::compaction::Leveled;
use lsm_tree::config::{CompressionPolicy, PinningPolicy};
use lsm_tree::{
    AbstractTree, AnyIngestion, AnyTree, Cache, Config, DescriptorTable, Guard, KvPair, SeqNo,
    SequenceNumberCounter, Slice,
};
use tempfile::TempDir;

use crate::files::KeyFolder;
use crate::{Error, Result};

const OPEN_FILES: usize = 256;
const BATCHES_A_COMPACTION: u8 = 8;

/// What the trees of one attempt share. It is made when the first of them is written.
pub struct Scratch {
    folder: Arc<KeyFolder>,
    cache_bytes: usize,
    made: OnceLock<Result<Made>>,
}

struct Made {
    path: PathBuf,
    cache: Arc<Cache>,
    open_files: Arc<DescriptorTable>,
}

impl Scratch {
    pub fn new(folder: Arc<KeyFolder>, cache_bytes: usize) -> Self {
        Self { folder, cache_bytes, made: OnceLock::new() }
    }

    fn made(&self) -> Result<&Made> {
        let make = || {
            let path = self.folder.new_scratch_path()?;
            fs::create_dir(&path).map_err(|cause| self.failure(cause))?;
            let cache = Arc::new(Cache::with_capacity_bytes(self.cache_bytes as u64));
            Ok(Made { path, cache, open_files: Arc::new(DescriptorTable::new(OPEN_FILES)) })
        };
        self.made.get_or_init(make).as_ref().map_err(Error::clone)
    }

    fn failure(&self, cause: impl Into<lsm_tree::Error>) -> Error {
        match cause.into() {
            lsm_tree::Error::Io(cause) => self.folder.failure("spill", cause),
            cause => self.folder.failure("spill", cause),
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some(Ok(made)) = self.made.get() {
            let _ = fs::remove_dir_all(&made.path);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reads {
    ByKey,
    InOrder,
}

pub struct Tree {
    made: OnceCell<(AnyTree, TempDir)>,
    /// Rises with each change to the tree's set of files.
    version: SequenceNumberCounter,
    reads: Reads,
    scratch: Arc<Scratch>,
}

impl Tree {
    pub fn new(scratch: &Arc<Scratch>, reads: Reads) -> Self {
        Self { made: OnceCell::new(), version: Default::default(), reads, scratch: scratch.clone() }
    }

    fn existing(&self) -> Option<&AnyTree> {
        self.made.get().map(|(tree, _)| tree)
    }

    fn made(&self) -> Result<&AnyTree> {
        if let Some(tree) = self.existing() {
            return Ok(tree);
        }
        let Made { path, cache, open_files } = self.scratch.made()?;
        let folder = TempDir::with_prefix_in("", path).map_err(|it| self.scratch.failure(it))?;
        let mut config = Config::new(folder.path(), self.version.clone(), Default::default());
        if self.reads == Reads::InOrder {
            // These are read once and soon, so compressing them costs more than it saves.
            config = config.data_block_compression_policy(CompressionPolicy::disabled());
        }
        // Filters and indexes go through the cache in small parts, so that it bounds them too.
        let tree = config
            .use_cache(cache.clone())
            .use_descriptor_table(Some(open_files.clone()))
            .filter_block_partitioning_policy(PinningPolicy::all(true))
            .index_block_partitioning_policy(PinningPolicy::all(true))
            .filter_block_pinning_policy(PinningPolicy::all(false))
            .index_block_pinning_policy(PinningPolicy::all(false))
            .expect_point_read_hits(self.reads == Reads::InOrder)
            .open()
            .map_err(|cause| self.scratch.failure(cause))?;
        Ok(&self.made.get_or_init(|| (tree, folder)).0)
    }

    pub fn is_unused(&self) -> bool {
        self.existing().is_none()
    }

    pub fn clear(&mut self) {
        self.made.take();
    }

    pub fn disk_bytes(&self) -> u64 {
        self.existing().map_or(0, AnyTree::disk_space)
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Slice>> {
        let Some(tree) = self.existing() else { return Ok(None) };
        tree.get(key, SeqNo::MAX).map_err(|cause| self.scratch.failure(cause))
    }

    pub fn read_from(&self, start: &[u8]) -> impl Iterator<Item = Result<KvPair>> + use<'_> {
        let pairs = self.existing().map(|tree| tree.range(start.., SeqNo::MAX, None));
        pairs.into_iter().flatten().map(|it| it.into_inner().map_err(|it| self.scratch.failure(it)))
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch { tree: self, ingestion: None }
    }

    /// The levels are sized by the table's memory, as its batches are.
    fn compact(&self, memory_bytes: usize) -> lsm_tree::Result<()> {
        let Some(tree) = self.existing() else { return Ok(()) };
        let strategy = Leveled::default()
            .with_l0_threshold(BATCHES_A_COMPACTION)
            .with_table_target_size((memory_bytes as u64 / 4).clamp(2 << 20, 64 << 20));
        loop {
            let before = self.version.get();
            tree.compact(Arc::new(strategy.clone()), SeqNo::MAX)?;
            if self.version.get() == before {
                return Ok(());
            }
        }
    }
}

pub struct Batch<'a> {
    tree: &'a Tree,
    ingestion: Option<AnyIngestion<'a>>,
}

impl Batch<'_> {
    /// Keys must rise. No value deletes the key.
    pub fn write(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let failure = |cause| self.tree.scratch.failure(cause);
        let ingestion = match &mut self.ingestion {
            Some(ingestion) => ingestion,
            none => none.insert(self.tree.made()?.ingestion().map_err(failure)?),
        };
        match value {
            Some(value) => ingestion.write(key, value).map_err(failure),
            None => ingestion.write_tombstone(key).map_err(failure),
        }
    }

    pub fn finish(self, memory_bytes: usize) -> Result<()> {
        let Some(ingestion) = self.ingestion else { return Ok(()) };
        (ingestion.finish().and_then(|()| self.tree.compact(memory_bytes)))
            .map_err(|cause| self.tree.scratch.failure(cause))
    }
}
