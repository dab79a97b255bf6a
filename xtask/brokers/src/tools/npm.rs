//! npm's packages, each in a folder of its own.

use std::process::Command;

use anyhow::Result;

use super::{command, folder, path, run};
use crate::layout;

/// The program `name` of `package`, given as `NAME@VERSION`. Fetches it on first use.
pub fn program(package: &str, name: &str) -> Result<Command> {
    let home = folder().join(package.trim_start_matches('@').replace(['@', '/'], "-"));
    let _lock = layout::lock(&home)?;
    let done = home.join("installed");
    if !done.exists() {
        eprintln!("Fetching {package} with npm, into {}", home.display());
        let flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"];
        run(command("npm").args(["install", package]).args(flags).arg("--prefix").arg(&home))?;
        layout::write(&done, "")?;
    }
    let mut program = Command::new(home.join("node_modules/.bin").join(name));
    program.env("PATH", path());
    Ok(program)
}
