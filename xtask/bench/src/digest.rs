//! Compares outputs without holding them.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Equal for two outputs with the same messages, in any order.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub count: usize,
    sum: u64,
}

impl Digest {
    pub fn add(&mut self, message: &[u8]) {
        self.change(hash_of(message), 1);
    }

    fn change(&mut self, hash: u64, copies: isize) {
        self.count = self.count.wrapping_add_signed(copies);
        self.sum = self.sum.wrapping_add(hash.wrapping_mul(copies as u64));
    }

    pub fn of_folder(folder: &Path) -> Result<Self> {
        let mut digest = Self::default();
        for_each_line(folder, |line| {
            digest.add(line);
            Ok(())
        })?;
        Ok(digest)
    }

    /// Of the lines in a tree of partitions, each with the name of its folder.
    pub fn of_partitions(root: &Path) -> Result<Self> {
        let (mut digest, mut folders) = (Self::default(), vec![root.to_path_buf()]);
        while let Some(folder) = folders.pop() {
            let partition = folder.strip_prefix(root)?.as_os_str().as_encoded_bytes();
            for entry in folder.read_dir()? {
                let path = entry?.path();
                if path.is_dir() {
                    folders.push(path);
                    continue;
                }
                for line in BufReader::new(File::open(path)?).split(b'\n') {
                    digest.add(&[partition, &line?].concat());
                }
            }
        }
        Ok(digest)
    }

    /// Of the table that is left after a folder's changes in `debezium-json`. With a `key` column,
    /// a row replaces the one before it, so the folder must have one file.
    pub fn of_changes(folder: &Path, key: Option<&str>) -> Result<Self> {
        ensure!(key.is_none() || folder.read_dir()?.count() == 1, "the changes have no order");
        let (mut digest, mut latest) = (Self::default(), HashMap::new());
        for_each_line(folder, |line| {
            let change: Value = serde_json::from_slice(line)?;
            let halves = [(&change["before"], -1), (&change["after"], 1)];
            for (row, copies) in halves.into_iter().filter(|(row, _)| !row.is_null()) {
                let hash = hash_of(&serde_json::to_vec(row)?);
                match key.map(|key| row[key].to_string()) {
                    None => digest.change(hash, copies),
                    Some(key) if copies > 0 => _ = latest.insert(key, hash),
                    Some(key) => _ = latest.remove(&key),
                }
            }
            Ok(())
        })?;
        latest.into_values().for_each(|hash| digest.change(hash, 1));
        Ok(digest)
    }
}

fn hash_of(message: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    message.hash(&mut hasher);
    hasher.finish()
}

fn for_each_line(folder: &Path, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    for entry in folder.read_dir()? {
        for line in BufReader::new(File::open(entry?.path())?).split(b'\n') {
            take(&line?)?;
        }
    }
    Ok(())
}
