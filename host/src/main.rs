//! The `mqflow` program: SQL, plugin loading, runtime, checkpoints. It names no plugin.

mod builtin;
mod cli;
mod commands;
mod logging;
mod observe;
mod results;
mod script;
mod secrets_folder;

use clap::Parser;

/// Plugins keep their own allocator: what crosses to or from one is grown and freed by its maker.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let cli = cli::Cli::parse();
    logging::init(cli.log_level, cli.log_format);
    let status = commands::execute(cli);
    // Exit handlers of a plugin's C libraries would free what its threads may still be using.
    signal_hook::low_level::exit(status)
}
