//! Finds the programs that the build, the tests and the lints need, and provides those that are missing.

pub mod conda;
pub mod debian;
pub mod npm;
pub mod python;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::{layout, quick};

pub const INSTALL_HINT: &str = "`cargo xtask test` installs what the tests need";
/// Where Debian's packages put their programs. Only root's `PATH` has the second.
const DEBIAN_FOLDERS: [&str; 2] = ["/usr/bin", "/usr/sbin"];

/// `target/tools`: what was fetched for this checkout alone.
fn folder() -> PathBuf {
    layout::profile_dir().with_file_name("tools")
}

/// The developer's `PATH`, after what was fetched in place of it and before Debian's folders.
pub fn path() -> OsString {
    let own = env::var_os("PATH").unwrap_or_default();
    let own = env::split_paths(&own).filter(|folder| !folder.as_os_str().is_empty());
    let folders =
        [conda::KUBERNETES.programs()].into_iter().chain(own).chain(DEBIAN_FOLDERS.map(Into::into));
    env::join_paths(folders).expect("the target folder's path has no colon")
}

/// Runs `program` from [`path`], which is also its own `PATH`.
pub fn command(program: &str) -> Command {
    quick::forbid(&format!("`{program}`"));
    let path = path();
    let found = env::split_paths(&path).map(|it| it.join(program)).find(|it| it.is_file());
    let mut command = Command::new(found.as_deref().unwrap_or(Path::new(program)));
    command.env("PATH", path);
    command
}

/// Whether a line of shell succeeds.
fn holds(check: &str) -> bool {
    let status =
        command("sh").args(["-c", check]).stdout(Stdio::null()).stderr(Stdio::null()).status();
    status.is_ok_and(|status| status.success())
}

/// Runs a command on our terminal, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let status = command.status().with_context(|| format!("cannot run `{line}`"))?;
    ensure!(status.success(), "`{line}` ended with {status}");
    Ok(())
}
