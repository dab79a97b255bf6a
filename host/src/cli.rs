//! The command line.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Args, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::commands::{check, compare, infer, plugins, preview, replay, sql, state, test};
use crate::logging::LogFormat;
use mqflow_connector_api::Error;
use mqflow_objects::Location;
use mqflow_runtime::tables::Sharing;

/// Runs Flink SQL connector jobs, with no JVM and no cluster.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    /// Look for plugins in this folder alone
    #[arg(long, global = true, env = "MQFLOW_PLUGINS_DIR", value_name = "DIR")]
    pub plugins_dir: Option<PathBuf>,

    /// The least severe log lines to show: error, warn, info or debug
    #[arg(long, global = true, env = "MQFLOW_LOG_LEVEL", value_name = "LEVEL")]
    #[arg(default_value = "info")]
    pub log_level: LevelFilter,

    /// Write log lines as text, or as a JSON object each
    #[arg(long, global = true, env = "MQFLOW_LOG_FORMAT", value_name = "FORMAT")]
    #[arg(default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a script's INSERTs; a bare SELECT prints its rows
    Run(RunArgs),
    /// Plan scripts with no network, and list all that keeps each from running
    Check(check::Args),
    /// Read the real sources, and show the rows in place of writing them
    Preview(preview::Args),
    /// Type statements and see their rows
    Sql(sql::Args),
    /// Sample a source, and print a CREATE TABLE that reads it
    Infer(infer::Args),
    /// Run a script on files in place of its tables, and check its rows
    Test(test::Args),
    /// Replay recent input, and compare the rows with the sink's or another script's
    Compare(compare::Args),
    /// Show a job's saved state, or move one of its sources
    State(state::Args),
    /// Send a source's dead letters back to it, once
    Replay(replay::Args),
    /// Find, document, add, scaffold and test connectors
    Plugins {
        #[command(subcommand)]
        command: Option<plugins::Command>,
    },
    /// Print the script that completes mqflow's commands in a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub job: JobArgs,

    /// Serve the job's page, /metrics, /healthz and /readyz over HTTP at this address
    #[arg(long, env = "MQFLOW_METRICS_ADDRESS", value_name = "HOST:PORT")]
    pub metrics_address: Option<String>,
}

#[derive(Args)]
pub struct JobArgs {
    /// The Flink SQL script
    #[arg(value_name = "JOB.sql")]
    pub script: PathBuf,

    #[command(flatten)]
    pub flags: JobFlags,
}

#[derive(Args, Default)]
pub struct JobFlags {
    /// Read this file's tables, views, functions and settings first. May be given again
    #[arg(long, env = "MQFLOW_INIT", value_name = "FILE")]
    pub init: Vec<PathBuf>,

    /// Fill in ${NAME} in the script's strings [env: MQFLOW_VAR, one pair a line]
    #[arg(long = "var", value_name = "NAME=VALUE")]
    pub variables: Vec<String>,

    /// Fill in ${NAME} from the file NAME in this folder, and keep its value out of all output
    #[arg(long, env = "MQFLOW_SECRETS_DIR", value_name = "DIR")]
    pub secrets_dir: Option<PathBuf>,

    /// Override a SET statement [env: MQFLOW_SET, one pair a line]
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub settings: Vec<String>,

    /// Keep checkpoints in this folder, or at this s3:// URL [default: .mqflow/<job name>]
    #[arg(long, env = "MQFLOW_STATE_DIR", value_name = "DIR")]
    pub state_dir: Option<PathBuf>,

    /// Discard the saved state and start over
    #[arg(long, env = "MQFLOW_FRESH", value_parser = BoolishValueParser::new())]
    pub fresh: bool,

    /// Start from the consumer group's offsets, whatever the start mode or the saved state says
    #[arg(long, env = "MQFLOW_FROM_GROUP", value_parser = BoolishValueParser::new())]
    pub from_group: bool,

    /// Share the work with the job's other replicas under this name. With keyed state, give them all one --state-dir
    #[arg(long, env = "MQFLOW_REPLICA", value_name = "NAME", value_parser = replica_name)]
    pub replica: Option<String>,
}

impl JobFlags {
    /// The state folder, if it is on S3.
    pub fn state_on_s3(&self) -> Result<Option<Location>, Error> {
        let url = self.state_dir.as_ref().map(|folder| folder.to_string_lossy());
        let location =
            url.filter(|url| mqflow_objects::is_url(url)).map(|url| Location::parse(&url));
        location.transpose().map_err(|error| error.at("--state-dir"))
    }

    pub fn sharing(&self) -> Sharing {
        Sharing { replica: self.replica.clone(), from_group: self.from_group, ..Sharing::default() }
    }
}

/// The name becomes part of the ids by which brokers know the replica.
fn replica_name(name: &str) -> Result<String, &'static str> {
    if name.trim().is_empty() || name.len() > 128 || name.contains(char::is_control) {
        return Err("a replica's name has 1 to 128 bytes, and no control character");
    }
    Ok(name.into())
}
