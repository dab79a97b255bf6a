//! The files of keys that checkpoints list. Each is written once, whole, and never changes.
//!
//! A run is the files of one checkpoint or merge: sorted, and holding no key twice.

mod folder;
mod merge;
mod newest;
mod policy;
mod reader;
mod rows;
mod writer;

pub use folder::{Draft, KeyFolder, is_ours, new_list_name};
pub use merge::Merges;
pub use newest::read_newest;
pub use writer::{RunWriter, Written};

use crate::StateFile;

fn runs(files: &[StateFile]) -> impl Iterator<Item = &[StateFile]> {
    files.chunk_by(|a, b| a.run == b.run)
}
