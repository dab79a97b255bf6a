//! What a job has written into a folder.

use std::fs;
use std::path::Path;

use crate::or_fail;

/// The paths of all files below `folder`, relative to it and sorted.
pub fn all(folder: &Path) -> Vec<String> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().map(or_fail) {
        let name = entry.file_name().display().to_string();
        match or_fail(entry.file_type()).is_dir() {
            true => paths.extend(all(&entry.path()).iter().map(|path| format!("{name}/{path}"))),
            false => paths.push(name),
        }
    }
    paths.sort();
    paths
}

/// Whether readers take the file for data: no name in its path starts with `.` or `_`.
pub fn is_data(path: &str) -> bool {
    !path.split('/').any(|name| name.starts_with(['.', '_']))
}

/// The path and the text of each file of data below `folder`.
pub fn texts(folder: &Path) -> Vec<(String, String)> {
    let read = |path: String| {
        let text = or_fail(fs::read_to_string(folder.join(&path)));
        (path, text)
    };
    all(folder).into_iter().filter(|path| is_data(path)).map(read).collect()
}
