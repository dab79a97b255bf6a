//! How a table is used to send dead letters again.

use std::path::PathBuf;

use mqflow_connector_api::{Connector, Error, ReplayPlan, ReplayUse, Result, Table};
use mqflow_runtime::tables::{Endpoint, SKIP_HEADER};

use super::containers::Container;
use super::source::{MONITOR_INTERVAL, PATH_PATTERN};
use super::{Filesystem, file_columns, location_of, path_of};

pub fn plan(table: &Table, purpose: ReplayUse) -> Result<ReplayPlan> {
    if purpose == ReplayUse::ReadLetters {
        // The job wrote no header, and each of its parts counts.
        return Ok(ReplayPlan::default().without(&[MONITOR_INTERVAL, SKIP_HEADER, PATH_PATTERN]));
    }
    let (options, is_read) = (&table.options, purpose == ReplayUse::WriteBack);
    let obstacle = if Container::of(table, &file_columns(table))?.is_some() {
        "its files hold rows, not messages"
    } else if !table.partitioned_by.is_empty() {
        "a message does not say which partition it belongs in"
    } else if location_of(table)?.is_none() && path_of(table)?.is_file() {
        "its 'path' is one file, and no folder"
    } else if is_read && !options.is_given(MONITOR_INTERVAL) {
        "it does not watch for new files, and each run reads all the old ones"
    } else if is_read && (options.boolean(SKIP_HEADER)? || options.is_given(PATH_PATTERN)) {
        "it would leave out a new file, or that file's first row"
    } else {
        return Ok(ReplayPlan::default());
    };
    Err(Error::configuration(format_args!("dead letters cannot be sent to it: {obstacle}"))
        .with_help("declare a table for a folder of lines, and name it with --to"))
}

/// Where the table would keep its files, if that is on disk and nothing is there.
pub fn missing_folder(endpoint: &Endpoint) -> Option<PathBuf> {
    let is_own = endpoint.registered.descriptor.name == Filesystem::default().describe().name;
    let path = is_own.then(|| path_of(&endpoint.request))?.ok()?;
    std::path::absolute(path).ok().filter(|path| matches!(path.try_exists(), Ok(false)))
}
