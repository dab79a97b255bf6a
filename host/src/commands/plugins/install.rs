//! `mqflow plugins install`.

mod build;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use mqflow_connector_api::{Descriptor, Plugin};
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;

use crate::commands::print;

#[derive(clap::Args)]
pub struct Args {
    /// A plugin's library, the folder of its crate or workspace, or a git URL
    #[arg(required_unless_present = "git", conflicts_with = "git")]
    source: Option<OsString>,

    /// Build every plugin in this git repository
    #[arg(long, value_name = "URL")]
    git: Option<OsString>,

    /// Build without optimisation, which takes less time
    #[arg(long)]
    debug: bool,
}

pub fn run(args: &Args, registry: &Registry) -> Outcome<()> {
    let Some(source) = &args.source else {
        return install_from_git(args.git.as_deref().unwrap_or_default(), args.debug, registry);
    };
    let path = Path::new(source);
    if path.is_dir() {
        install(&build::libraries(path, args.debug)?, registry)
    } else if path.is_file() && args.debug {
        Err(Failure::invalid(format_args!("{} is already built", path.display()))
            .with_help("leave out --debug"))
    } else if path.is_file() {
        install(&[path.to_owned()], registry)
    } else if is_url(&source.to_string_lossy()) {
        install_from_git(source, args.debug, registry)
    } else {
        Err(Failure::invalid(format_args!("there is no file or folder {}", path.display()))
            .with_help("name a plugin's library, its crate's folder or a git URL"))
    }
}

/// `scheme://…` or `user@host:…`.
fn is_url(source: &str) -> bool {
    source.split_once(':').is_some_and(|(head, rest)| rest.starts_with("//") || head.contains('@'))
}

fn install_from_git(url: &OsStr, debug: bool, registry: &Registry) -> Outcome<()> {
    let checkout = tempfile::tempdir().map_err(cannot("write to", &std::env::temp_dir()))?;
    build::clone(url, checkout.path())?;
    install(&build::libraries(checkout.path(), debug)?, registry)
}

/// Installs none of `libraries` unless all of them load.
fn install(libraries: &[PathBuf], registry: &Registry) -> Outcome<()> {
    // The last folder is --plugins-dir if given, else the user's own.
    let folder = registry.folders.last().ok_or_else(|| {
        Failure::invalid("there is no plugin folder").with_help("name one with --plugins-dir")
    })?;
    // A starting job ignores subfolders, and a rename leaves a running job its old library.
    let drafts = fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempdir_in(folder))
        .map_err(cannot("write to", folder))?;
    let mut checked = Vec::new();
    for library in libraries {
        let name = library.file_name().unwrap_or_default();
        let (draft, destination) = (drafts.path().join(name), folder.join(name));
        fs::copy(library, &draft)
            .and_then(|_| File::open(&draft)?.sync_all())
            .map_err(cannot("copy", library))?;
        let plugin = Plugin::load(&draft).map_err(|reason| {
            Failure::invalid(format_args!("cannot install {}: {reason}", library.display()))
        })?;
        let mut names = Vec::new();
        for descriptor in plugin.connectors.iter().map(|connector| connector.describe()) {
            refuse_rival(&descriptor, &destination, registry)?;
            names.push(descriptor.to_string());
        }
        for class in plugin.functions.iter().flat_map(|function| &function.spec().classes) {
            refuse_rival_function(class, &destination, registry)?;
            names.push(class.clone());
        }
        checked.push((draft, destination, names.join(", ")));
    }
    for (draft, destination, names) in checked {
        fs::rename(draft, &destination).map_err(cannot("write", &destination))?;
        print(&format!("Installed {names}: {}\n", destination.display()))?;
    }
    Ok(())
}

/// With two of the same name and dialect, no job could use either.
fn refuse_rival(new: &Descriptor, destination: &Path, registry: &Registry) -> Outcome<()> {
    let rival = registry.connectors.iter().find(|old| {
        old.descriptor.name.eq_ignore_ascii_case(&new.name)
            && old.descriptor.dialect == new.dialect
            && old.library.as_deref() != Some(destination)
    });
    let Some(rival) = rival else { return Ok(()) };
    let fix = match rival.library {
        Some(_) => "delete that file first",
        None => "give the new connector another name",
    };
    Err(Failure::invalid(format_args!("there is already a connector {new}: {}", rival.origin()))
        .with_help(fix))
}

fn refuse_rival_function(class: &String, destination: &Path, registry: &Registry) -> Outcome<()> {
    let mut others =
        registry.functions.iter().filter(|old| old.library.as_deref() != Some(destination));
    let Some(rival) = others.find(|old| old.function.spec().classes.contains(class)) else {
        return Ok(());
    };
    Err(Failure::invalid(format_args!("there is already a function {class}: {}", rival.origin()))
        .with_help("delete that file first, or give the new function another class"))
}

fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |cause| Failure::fatal(format_args!("cannot {action} {}: {cause}", path.display()))
}
