//! Lists the files under a path.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use mqflow_connector_api::{Discovery, Error, Result, Split, SplitFinder};
use walkdir::{DirEntry, WalkDir};

use super::position::FilePosition;

pub struct FileFinder {
    pub root: PathBuf,
}

impl SplitFinder for FileFinder {
    fn find(&mut self, discovery: &Discovery) -> Result<Vec<Split>> {
        let known: HashSet<&str> = discovery.known.iter().map(|split| split.id.as_str()).collect();
        let walk = WalkDir::new(&self.root).follow_links(true).sort_by_file_name();
        let mut splits = Vec::new();
        for entry in walk.into_iter().filter_entry(|entry| !is_hidden(entry)) {
            if entry.as_ref().is_err_and(is_just_removed) {
                continue;
            }
            let entry = entry.map_err(|cause| {
                let path = cause.path().unwrap_or(&self.root).display();
                let cause = cause.io_error().map_or_else(|| cause.to_string(), ToString::to_string);
                Error::fatal(format_args!("cannot read {path}: {cause}")).with_help(
                    "check the table's 'path'; a relative one starts at the working folder",
                )
            })?;
            let id = entry.path().to_str().ok_or_else(|| {
                Error::fatal(format_args!("the name of {} is not UTF-8", entry.path().display()))
                    .with_help("rename the file")
            })?;
            if !entry.file_type().is_dir() && !known.contains(id) {
                splits.push(Split::new(id, &FilePosition::default())?);
            }
        }
        Ok(splits)
    }
}

/// Whoever clears away the files that were read may remove a subfolder during a walk.
fn is_just_removed(error: &walkdir::Error) -> bool {
    let is_gone = |path: &Path| {
        path.symlink_metadata().is_err_and(|cause| cause.kind() == ErrorKind::NotFound)
    };
    error.depth() > 0 && error.path().is_some_and(is_gone)
}

/// As in Flink, which leaves out unpublished part files and markers such as `_SUCCESS`.
fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && matches!(entry.file_name().as_encoded_bytes(), [b'.' | b'_', ..])
}
