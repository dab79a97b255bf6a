//! Writes docs/reference from what the connectors declare.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::build::{self, Profile};
use crate::workspace::Workspace;

const NOTICE: &str = "<!-- Written by `cargo xtask docs`. Edit the connector's declarations. -->\n";
const INDEX: &str = "# Connector reference

Each page is the output of `mqflow plugins describe NAME --markdown`. A table also takes the options
of its [format](../formats.md), of [lookups](../lookups.md) and [those of every table](../running.md#settings).

";

pub fn docs(workspace: &Workspace) -> Result<()> {
    build::build(workspace, Profile::Debug)?;
    let list = plugins(workspace, &["list"])?;
    let rows = list.lines().skip(1).map_while(|row| row.split_whitespace().next());
    let mut index = INDEX.to_owned();
    let mut pages = Vec::new();
    for name in rows.collect::<BTreeSet<_>>() {
        index += &format!("- [{name}]({name}.md)\n");
        pages.push((name, plugins(workspace, &["describe", name, "--markdown"])?));
    }
    pages.push(("README", index));

    let folder = workspace.root.join("docs/reference");
    if folder.exists() {
        fs::remove_dir_all(&folder).context("cannot clear docs/reference")?;
    }
    fs::create_dir_all(&folder).context("cannot create docs/reference")?;
    for (name, page) in pages {
        fs::write(folder.join(format!("{name}.md")), format!("{NOTICE}\n{page}"))
            .with_context(|| format!("cannot write docs/reference/{name}.md"))?;
    }
    Ok(())
}

/// The output of `mqflow plugins ARGS…`, without the developer's own plugins.
fn plugins(workspace: &Workspace, args: &[&str]) -> Result<String> {
    let built = Profile::Debug.dir(workspace);
    let output = Command::new(built.join("mqflow"))
        .env("MQFLOW_PLUGINS_DIR", built.join("plugins"))
        .arg("plugins")
        .args(args)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run mqflow")?;
    let status = output.status;
    ensure!(status.success(), "`mqflow plugins {}` ended with {status}", args.join(" "));
    Ok(String::from_utf8(output.stdout)?)
}
