//! Lists the files under a path.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::Path;

use fancy_regex::Regex;
use mqflow_connector_api::{Discovery, Error, Result, Split, SplitFinder, Table};
use mqflow_objects::Folder;
use walkdir::{DirEntry, WalkDir};

use super::partitions::Partitions;
use super::position::{FilePosition, Stamp};
use super::store::{Store, objects_in};
use super::{MONITOR_INTERVAL, PATH_PATTERN};

/// Each file's id, and what the listing tells about it.
type Listing = Vec<(String, Option<Stamp>)>;

pub struct FileFinder {
    store: Store,
    partitions: Partitions,
    pattern: Option<Regex>,
    is_monitored: bool,
}

pub fn pattern_of(table: &Table) -> Result<Option<Regex>> {
    // By itself first, as a stray bracket could pair up with ours.
    let whole = |pattern| Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
    (table.options.get(PATH_PATTERN).map(whole).transpose())
        .map_err(|cause| Error::option(PATH_PATTERN, format_args!("cannot be used: {cause}")))
}

impl FileFinder {
    pub fn new(table: &Table) -> Result<Self> {
        Ok(Self {
            store: Store::of(table)?,
            partitions: Partitions::of(table)?,
            pattern: pattern_of(table)?,
            is_monitored: table.options.is_given(MONITOR_INTERVAL),
        })
    }

    /// As in Flink, which leaves out unpublished part files and markers such as `_SUCCESS`.
    fn is_hidden(&self, depth: usize, name: &str) -> bool {
        name.starts_with(['.', '_']) && !self.partitions.is_folder(depth, name)
    }

    fn matches(&self, id: &str) -> Result<bool> {
        let Some(pattern) = &self.pattern else { return Ok(true) };
        pattern.is_match(self.store.full_path(id)?.as_str()).map_err(|cause| {
            Error::option(PATH_PATTERN, format_args!("cannot be matched with {id}: {cause}"))
        })
    }

    fn on_disk(&self, root: &Path) -> Result<Listing> {
        let is_shown = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !self.is_hidden(entry.depth() - 1, &name)
        };
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
        let mut files = Vec::new();
        for entry in walk.into_iter().filter_entry(is_shown) {
            if entry.as_ref().is_err_and(is_just_removed) {
                continue;
            }
            let entry = entry.map_err(|cause| {
                let path = cause.path().unwrap_or(root).display();
                let cause = cause.io_error().map_or_else(|| cause.to_string(), ToString::to_string);
                Error::fatal(format_args!("cannot read {path}: {cause}")).with_help(
                    "check the table's 'path'; a relative one starts at the working folder",
                )
            })?;
            let id = entry.path().to_str().ok_or_else(|| {
                Error::fatal(format_args!("the name of {} is not UTF-8", entry.path().display()))
                    .with_help("rename the file")
            })?;
            files.extend((!entry.file_type().is_dir()).then(|| (id.into(), None)));
        }
        Ok(files)
    }

    /// S3 has no empty folders, so a monitored one may be yet to come.
    fn in_s3(&self, folder: &Folder, first_start: bool) -> Result<Listing> {
        let mut objects = objects_in(folder)?;
        if objects.is_empty() && first_start && !self.is_monitored {
            let message = format!("cannot read {}: nothing is there", folder.url(""));
            return Err(Error::fatal(message).with_help("check the table's 'path'"));
        }
        // An empty object has no rows, and may be no file: tools mark an empty folder with one.
        objects.retain(|it| {
            it.size > 0
                && !it.name.split('/').enumerate().any(|(at, name)| self.is_hidden(at, name))
        });
        Ok(objects.iter().map(|it| (folder.url(&it.name), Some(Stamp::of_object(it)))).collect())
    }
}

impl SplitFinder for FileFinder {
    fn find(&mut self, discovery: &Discovery) -> Result<Vec<Split>> {
        let known: HashSet<&str> = discovery.known.iter().map(|split| split.id.as_str()).collect();
        let files = match &self.store {
            Store::Disk(root) => self.on_disk(root)?,
            Store::S3(folder) => self.in_s3(folder, discovery.first_start)?,
        };
        let mut splits = Vec::new();
        for (id, stamp) in files {
            if !known.contains(id.as_str()) && self.matches(&id)? {
                // Refused here, it does not enter the state, and so can be moved away.
                self.partitions.key_of(&id, self.store.name_of(&id))?;
                splits.push(Split::new(id, &FilePosition { stamp, ..FilePosition::default() })?);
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
