//! Shows a running job to people and to monitoring systems.

mod progress;
mod prometheus;
mod server;
mod status;

pub use server::serve;
pub use status::Status;
