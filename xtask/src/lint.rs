//! The lints of all that is not the workspace's own Rust.

use std::process::Command;

use anyhow::Result;
use mqflow_brokers::tools::{self, debian, npm, python, run};

use crate::workspace::{Workspace, cargo};

const RUFF: &str = "ruff==0.17.8";
const PYTHON_FOLDERS: [&str; 2] = ["host/testkit/python", "xtask/brokers/python"];
const TYPESCRIPT: &str = "typescript@7.1.2";
const BIOME: &str = "@biomejs/biome@2.6.12";
/// The job's page. The settings of both tools are there too.
const WEB_FOLDER: &str = "host/src/observe/page/web";

pub fn lint(workspace: &Workspace) -> Result<()> {
    debian::provide(&[debian::FOR_BUILDING, debian::FOR_LINTS])?;
    for (subcommand, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if !cargo(subcommand).arg("--version").output()?.status.success() {
            eprintln!("Adding {component} with rustup");
            run(tools::command("rustup").args(["component", "add", component]))?;
        }
    }

    run(tools::command("shellcheck").arg(workspace.root.join(".ci/run")))?;
    let python = python::with(RUFF)?;
    for task in ["format --check", "check --extend-select ANN --ignore ANN401"] {
        run(Command::new(&python)
            .current_dir(&workspace.root)
            .args(["-m", "ruff"])
            .args(task.split(' '))
            .arg("--no-cache")
            .args(PYTHON_FOLDERS))?;
    }

    let web = workspace.root.join(WEB_FOLDER);
    run(npm::program(TYPESCRIPT, "tsc")?.current_dir(&web))?;
    run(npm::program(BIOME, "biome")?.current_dir(&web).args(["check", "--error-on-warnings"]))?;

    let example = workspace.root.join("examples/redis-streams");
    run(cargo("fmt").current_dir(&example).arg("--check"))?;
    run(cargo("clippy")
        .current_dir(&example)
        .args(["--locked", "--config", "profile.dev.debug=false", "--target-dir"])
        .arg(workspace.target_dir.join("outside-plugins"))
        .args(["--", "-D", "warnings"]))
}
