//! The commands, and how their failures are shown.

pub mod check;
pub mod compare;
pub mod infer;
mod job;
pub mod plugins;
pub mod preview;
pub mod replay;
mod sharing;
pub mod sql;
pub mod state;
pub mod test;
mod times;

use std::io::Write;

use clap::CommandFactory;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::secrets;
use mqflow_runtime::shown;
use tracing::field::display;

use crate::builtin;
use crate::cli::{Cli, Command, JobArgs};
use crate::logging::LogFormat;
use crate::script::Script;

/// Returns the exit status.
pub fn execute(cli: Cli) -> i32 {
    let registry =
        Registry::load(builtin::connectors(), builtin::FORMATS, cli.plugins_dir.as_deref());
    let format = cli.log_format;
    match cli.command {
        Command::Run(args) => with_script(&args.job, &registry, format, |_, script, registry| {
            job::run(&args, script, registry)
        }),
        Command::Completions { shell } => {
            completions(shell).map_or_else(|failure| report(&failure, None, format), |()| 0)
        }
        Command::Check(args) => check::run(&args, &registry, format)
            .unwrap_or_else(|failure| report(&failure, None, format)),
        Command::Preview(args) => {
            with_script(&args.job, &registry, format, |_, script, registry| {
                preview::run(&args, script, registry)
            })
        }
        Command::Sql(args) => sql::run(&args, registry, format),
        Command::Infer(args) => infer::run(&args, registry, format),
        Command::Test(args) => test::run(&args, registry, format),
        Command::Compare(args) => compare::run(&args, registry, format),
        Command::State(args) => state::run(&args, registry, format),
        Command::Replay(args) => replay::run(&args, registry, format),
        Command::Plugins { command } => plugins::execute(command, &registry)
            .map_or_else(|failure| report(&failure, None, format), |()| 0),
    }
}

fn completions(shell: clap_complete::Shell) -> Outcome<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "mqflow", &mut script);
    write_stdout(&script)
}

fn with_script(
    args: &JobArgs,
    registry: &Registry,
    format: LogFormat,
    command: impl FnOnce(&JobArgs, &Script, &Registry) -> Outcome<()>,
) -> i32 {
    let script = match Script::read_after(&args.flags.init, &args.script) {
        Ok(script) => script,
        Err(failure) => return report(&failure, None, format),
    };
    let Err(failure) = command(args, &script, registry) else { return 0 };
    report_in(Some(&script), &failure, registry, format)
}

fn report_in(
    script: Option<&Script>,
    failure: &Failure,
    registry: &Registry,
    format: LogFormat,
) -> i32 {
    let is_secret = |key: &str| secrets::looks_secret(key) || registry.is_secret(key);
    let excerpt = script.zip(failure.place()).map(|(script, span)| script.excerpt(span, is_secret));
    report(failure, excerpt, format)
}

fn report(failure: &Failure, excerpt: Option<String>, format: LogFormat) -> i32 {
    if format == LogFormat::Json {
        let [excerpt, help] = [&excerpt, &failure.help].map(|it| it.as_ref().map(display));
        tracing::error!(excerpt, help, "{failure}");
        return failure.exit_status();
    }
    let excerpt = excerpt.map(|excerpt| shown::lines(&excerpt, "")).unwrap_or_default();
    let help =
        failure.help.as_ref().map(|help| format!("help: {}\n", shown::lines(help, "      ")));
    let text =
        format!("error: {}\n{excerpt}{}", shown::line(&failure.message), help.unwrap_or_default());
    // With stderr gone, the exit status is all that is left to say.
    let _ = std::io::stderr().write_all(text.as_bytes());
    failure.exit_status()
}

fn print(text: &str) -> Outcome<()> {
    write_stdout(shown::lines(text, "").as_bytes())
}

fn write_stdout(bytes: &[u8]) -> Outcome<()> {
    let mut stdout = std::io::stdout();
    let written = stdout.write_all(bytes).and_then(|()| stdout.flush());
    written.map_err(|cause| Failure::fatal(format_args!("cannot write to stdout: {cause}")))
}
