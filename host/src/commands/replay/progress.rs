//! Where a replay remembers how far it got: a state folder of its own, inside the job's.

use std::fmt;
use std::path::PathBuf;

use mqflow_objects::{Folder, Location};
use mqflow_runtime::failure::Outcome;
use mqflow_runtime::tables::JobPlan;
use mqflow_state::{Owner, Store, default_folder};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::cli::JobFlags;

/// A table's name is text, never a path. A `%` would mean more in a URL, so `-` takes its place.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_');

pub enum Progress {
    OnDisk(PathBuf),
    OnS3(Location),
}

impl Progress {
    pub fn of(flags: &JobFlags, job: &str, source: &str) -> Outcome<Self> {
        let name = format!("replay-{}", utf8_percent_encode(source, ESCAPED)).replace('%', "-");
        Ok(match flags.state_on_s3()? {
            Some(job) => {
                let url = format!("{}/{name}", job.to_string().trim_end_matches('/'));
                Self::OnS3(Location::parse(&url)?)
            }
            None => {
                let job = flags.state_dir.clone().unwrap_or_else(|| default_folder(job));
                Self::OnDisk(job.join(name))
            }
        })
    }

    /// Keeps out a second replay of the same source.
    pub fn open(&self, plan: &JobPlan, starts_over: bool) -> Outcome<Store> {
        Ok(match self {
            Self::OnDisk(folder) => {
                let owner = Owner { script: plan.name.clone(), fingerprint: plan.fingerprint() };
                Store::open(Some(folder), &plan.name, owner, starts_over)?
            }
            Self::OnS3(at) => {
                Store::open_on_s3(Folder::open(at)?, plan.settings.state_lease, starts_over)?
            }
        })
    }

    /// A copy in memory.
    pub fn look(&self, starts_over: bool) -> Outcome<Store> {
        let saved = match self {
            _ if starts_over => None,
            Self::OnDisk(folder) => Store::look_at(folder, false)?,
            Self::OnS3(at) => Store::look_at_s3(&Folder::open(at)?, false)?,
        };
        Ok(saved.unwrap_or_else(Store::in_memory))
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OnDisk(folder) => folder.display().fmt(f),
            Self::OnS3(at) => at.fmt(f),
        }
    }
}
