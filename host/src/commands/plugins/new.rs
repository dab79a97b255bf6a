//! `mqflow plugins new`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;

use crate::commands::print;

const MAX_NAME_LENGTH: usize = 64;
const SDK_FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk_files.rs"));

/// The files of one kind of crate, each with its path in the crate.
macro_rules! template {
    ($kind:literal: $($source:literal),+) => {
        &[
            (".gitignore", "/target\n"),
            ("Cargo.toml", include_str!("template/Cargo.toml.in")),
            ("job.sql", include_str!(concat!("template/", $kind, "/job.sql"))),
            $((concat!("src/", $source), include_str!(concat!("template/", $kind, "/", $source)))),+
        ]
    };
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    /// A connector that moves bytes, which the host's formats turn into rows
    Connector,
    /// A connector that reads, writes and looks up rows, as for a database
    Rows,
    /// A scalar, a table and an aggregate function
    Function,
}

impl Kind {
    fn files(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Connector => template!("connector": "lib.rs", "sink.rs", "source.rs"),
            Self::Rows => {
                template!("rows": "lib.rs", "lookup.rs", "sink.rs", "source.rs", "store.rs")
            }
            Self::Function => template!("function": "lib.rs"),
        }
    }

    /// Beside the SDK.
    fn dependencies(self) -> &'static str {
        match self {
            Self::Connector => "",
            Self::Rows => "serde_json = \"1\"\n",
            Self::Function => "serde = { version = \"1\", features = [\"derive\"] }\n",
        }
    }

    fn noun(self) -> &'static str {
        if self == Self::Function { "function" } else { "connector" }
    }
}

#[derive(clap::Args)]
pub struct Args {
    /// The name of the folder to create, and of its connector
    name: String,

    /// What the plugin offers
    #[arg(long, value_enum, default_value_t = Kind::Connector)]
    kind: Kind,

    /// Depend on the SDK in this folder instead of on a copy
    #[arg(long, value_name = "DIR", conflicts_with = "sdk_git")]
    sdk_path: Option<PathBuf>,

    /// Depend on the SDK in this git repository instead of on a copy
    #[arg(long, value_name = "URL")]
    sdk_git: Option<String>,
}

pub fn run(args: &Args, registry: &Registry) -> Outcome<()> {
    let Args { name, kind, .. } = args;
    check_name(name, *kind, registry)?;
    let (sdk, sdk_files) = match (&args.sdk_path, &args.sdk_git) {
        (Some(path), _) => (toml_entry("path", &sdk_folder(path)?.to_string_lossy()), &[][..]),
        (None, Some(url)) => (toml_entry("git", url), &[][..]),
        (None, None) => (toml_entry("path", "sdk"), SDK_FILES),
    };
    let folder = Path::new(name);
    fs::create_dir(folder).map_err(|cause| {
        Failure::invalid(format_args!("cannot create the folder {name}: {cause}"))
            .with_help("choose another name, or run this in another folder")
    })?;
    for (file, text) in kind.files() {
        let text = (text.replace("{{name}}", name).replace("{{noun}}", kind.noun()))
            .replace("{{dependencies}}", kind.dependencies());
        write(&folder.join(file), &text.replace("{{sdk}}", &sdk))?;
    }
    for (file, text) in sdk_files {
        write(&folder.join("sdk").join(file), text)?;
    }
    print(&format!(
        "Created {name}/. To try it:\n  cd {name}\n  mqflow plugins install --debug .\n  \
         mqflow run job.sql\n"
    ))
}

fn check_name(name: &str, kind: Kind, registry: &Registry) -> Outcome<()> {
    let is_allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_');
    let starts_well = name.starts_with(|c: char| c.is_ascii_lowercase());
    if !starts_well || !name.chars().all(is_allowed) || name.len() > MAX_NAME_LENGTH {
        let what = if kind == Kind::Function { "crate" } else { "connector" };
        return Err(Failure::invalid(format_args!("'{name}' cannot name a {what}")).with_help(
            format_args!(
                "use up to {MAX_NAME_LENGTH} of a-z, 0-9, '-' and '_', and start with a letter"
            ),
        ));
    }
    if kind == Kind::Function {
        return Ok(());
    }
    let namesake = registry.connectors.iter().find(|each| each.descriptor.name == name);
    let owner = match namesake {
        Some(namesake) => format!("a connector ({})", namesake.origin()),
        None if name == "api" => "the SDK's crate".into(),
        None => return Ok(()),
    };
    Err(Failure::invalid(format_args!("the name '{name}' is taken by {owner}"))
        .with_help("choose another name"))
}

fn sdk_folder(path: &Path) -> Outcome<PathBuf> {
    let folder = path.canonicalize().ok().filter(|folder| folder.join("src/lib.rs").is_file());
    folder.ok_or_else(|| {
        Failure::invalid(format_args!("there is no SDK in {}", path.display()))
            .with_help("give --sdk-path the connector-api folder of mqflow's sources")
    })
}

/// TOML reads JSON's string escapes.
fn toml_entry(key: &str, value: &str) -> String {
    format!("{key} = {}", serde_json::Value::from(value))
}

fn write(path: &Path, text: &str) -> Outcome<()> {
    let folder: io::Result<()> = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::write(path, text))
        .map_err(|cause| Failure::fatal(format_args!("cannot write {}: {cause}", path.display())))
}
