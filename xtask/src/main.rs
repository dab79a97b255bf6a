//! Developer commands, run as `cargo xtask COMMAND`.

mod brokers;
mod build;
mod dist;
mod docs;
mod install;
mod lint;
mod test;
mod workspace;

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::Parser;
use mqflow_brokers::tools::{debian, run};

use crate::build::Profile;
use crate::workspace::Workspace;

/// Developer commands for mqflow.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build target/<profile>/mqflow and target/<profile>/plugins/*.so
    Build {
        /// Build with optimisations
        #[arg(long)]
        release: bool,
    },
    /// Build, then run examples/quickstart.sql
    Demo,
    /// Measure a release build against Apache Flink, and write the results to target/bench
    Bench {
        /// Only these groups of docs/performance.md, such as files, kafka, replicas or nexmark, or a query such as q5
        groups: Vec<String>,
    },
    /// Write docs/reference from the connectors' declarations
    Docs,
    /// Pack the program, plugins, examples and docs into target/dist/*.tar.gz
    Dist {
        /// Build without optimisations
        #[arg(long)]
        debug: bool,
    },
    /// Install the program and plugins in DIR/lib/mqflow, with a link in DIR/bin
    Install {
        /// Where to install [default: ~/.local]
        #[arg(long, value_name = "DIR")]
        prefix: Option<PathBuf>,
        /// Build without optimisations
        #[arg(long)]
        debug: bool,
    },
    /// Install the linters, and lint the scripts and the example plugin
    Lint,
    /// Install what is missing, start the brokers, run every test, and stop them
    Test {
        /// Run only the tests that need no server, and install nothing
        #[arg(long)]
        quick: bool,
        /// Arguments for `cargo test`
        #[arg(last = true)]
        args: Vec<String>,
    },
    /// Run real brokers on loopback
    #[command(subcommand)]
    Brokers(brokers::Action),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Build { release } => build::build(&Workspace::load()?, Profile::new(release)),
        Task::Demo => demo(&Workspace::load()?),
        Task::Bench { groups } => bench(&Workspace::load()?, &groups),
        Task::Docs => docs::docs(&Workspace::load()?),
        Task::Dist { debug } => dist::dist(&Workspace::load()?, Profile::new(!debug)),
        Task::Install { prefix, debug } => {
            install::install(&Workspace::load()?, Profile::new(!debug), prefix)
        }
        Task::Lint => lint::lint(&Workspace::load()?),
        Task::Test { quick: true, args } => test::quick(&Workspace::load()?, &args),
        Task::Test { quick: false, args } => test::test(&Workspace::load()?, &args),
        Task::Brokers(action) => action.run(),
    }
}

fn bench(workspace: &Workspace, groups: &[String]) -> Result<()> {
    debian::provide(&[debian::FOR_BUILDING, debian::FOR_BROKERS])?;
    build::build(workspace, Profile::Release)?;
    run(workspace::cargo("build").args(["--release", "--package", "mqflow-example-functions"]))?;
    let bench = ["--release", "--package", "mqflow-bench", "--"];
    run(workspace::cargo("run").args(bench).args(groups))
}

fn demo(workspace: &Workspace) -> Result<()> {
    build::build(workspace, Profile::Debug)?;
    run(Command::new(Profile::Debug.dir(workspace).join("mqflow"))
        .current_dir(&workspace.root)
        .args(["run", "examples/quickstart.sql"]))
}
