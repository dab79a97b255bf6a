//! `mqflow replay`.

use mqflow_runtime::failure::Failure;
use mqflow_runtime::registry::Registry;

use crate::logging::LogFormat;

#[derive(clap::Args)]
#[group(id = "replay")]
pub struct Args {}

/// Returns the exit status.
pub fn run(_: &Args, _: Registry, format: LogFormat) -> i32 {
    super::report(&Failure::invalid("this command is not built yet"), None, format)
}
