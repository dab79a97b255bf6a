//! Folders on S3, for tables and for state.
//!
//! Every call blocks. An error is retryable if waiting may help, and never holds a secret. An
//! object that is not there is no error.

mod access;
mod calls;
mod download;
mod folder;
mod location;
mod settings;
mod uploads;

pub use access::Access;
pub use bytes::Bytes;
pub use download::{Download, error_in};
pub use folder::{Folder, Object};
pub use location::{Location, is_url};
pub use settings::{configure, is_setting};
pub use uploads::{MOST_PARTS, SMALLEST_PART};
