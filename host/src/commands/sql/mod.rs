//! `mqflow sql`: a shell at a terminal, and else a runner of the statements on stdin.

mod completion;
mod history;
mod logs;
mod piped;
mod prompt;
mod query;
mod session;
mod shell;
mod signals;
mod statements;
mod tokens;
mod vocabulary;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use mqflow_runtime::registry::Registry;

use self::shell::{Halt, Shell};
use crate::cli::JobFlags;
use crate::logging::LogFormat;

#[derive(clap::Args)]
#[group(id = "sql")]
pub struct Args {
    /// Read this file's tables, views, functions and settings first. May be given again
    #[arg(long, env = "MQFLOW_INIT", value_name = "FILE")]
    init: Vec<PathBuf>,

    /// Fill in ${NAME} in the statements' strings [env: MQFLOW_VAR, one pair a line]
    #[arg(long = "var", value_name = "NAME=VALUE")]
    variables: Vec<String>,

    /// Fill in ${NAME} from the file NAME in this folder, and keep its value out of all output
    #[arg(long, env = "MQFLOW_SECRETS_DIR", value_name = "DIR")]
    secrets_dir: Option<PathBuf>,

    /// Override a SET statement [env: MQFLOW_SET, one pair a line]
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<String>,
}

/// Returns the exit status.
pub fn run(args: &Args, registry: Registry, format: LogFormat) -> i32 {
    let flags = JobFlags {
        init: args.init.clone(),
        variables: args.variables.clone(),
        secrets_dir: args.secrets_dir.clone(),
        settings: args.settings.clone(),
        ..JobFlags::default()
    };
    let has_prompt = io::stdin().is_terminal() && io::stdout().is_terminal();
    let ending = Shell::open(&flags, &registry, format, has_prompt)
        .and_then(|shell| if has_prompt { prompt::run(&shell) } else { piped::run(&shell) });
    match ending {
        Ok(()) | Err(Halt::Quit | Halt::Interrupted) => 0,
        Err(Halt::Failed(status)) => status,
    }
}
