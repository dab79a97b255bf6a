//! Shows a running job to people and to monitoring systems.

mod page;
mod progress;
mod prometheus;
mod server;
mod status;

pub use page::{WarningKeeper, keep_warnings};
pub use server::serve;
pub use status::Status;
