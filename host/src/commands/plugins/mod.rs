//! `mqflow plugins`.

mod describe;
mod install;
mod list;
mod new;
mod test;

use mqflow_runtime::failure::Outcome;
use mqflow_runtime::registry::Registry;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the connectors and functions that a job can use
    List,
    /// Show a connector's options and metadata, or a function's signatures
    Describe(describe::Args),
    /// Add a plugin from a library, a crate's folder or a git URL
    Install(install::Args),
    /// Write the crate of a new plugin
    New(new::Args),
    /// Check that a plugin keeps the contract of its connector and functions
    Test(test::Args),
}

pub fn execute(command: Option<Command>, registry: &Registry) -> Outcome<()> {
    match command.unwrap_or(Command::List) {
        Command::List => super::print(&list::list(registry)),
        Command::Describe(args) => describe::run(&args, registry),
        Command::Install(args) => install::run(&args, registry),
        Command::New(args) => new::run(&args, registry),
        Command::Test(args) => test::run(&args, registry),
    }
}
