//! The connectors and functions that this process can use, built in or found in plugin folders.

mod choose;
mod legacy;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mqflow_connector_api::{Connector, Descriptor, Function, Plugin};
use mqflow_formats::Format;
use tracing::warn;

pub struct Registered {
    pub connector: Box<dyn Connector>,
    pub descriptor: Descriptor,
    /// `None` when built in.
    pub library: Option<PathBuf>,
}

impl Registered {
    pub fn origin(&self) -> String {
        origin(self.library.as_deref())
    }
}

pub struct RegisteredFunction {
    pub function: Function,
    /// `None` when built in.
    pub library: Option<PathBuf>,
}

impl RegisteredFunction {
    pub fn origin(&self) -> String {
        origin(self.library.as_deref())
    }
}

fn origin(library: Option<&Path>) -> String {
    library.map_or("built in".into(), |path| path.display().to_string())
}

#[derive(Default)]
pub struct Registry {
    pub connectors: Vec<Arc<Registered>>,
    pub functions: Vec<Arc<RegisteredFunction>>,
    /// The built-in tables' own, which no `format` option can name.
    pub formats: &'static [&'static dyn Format],
    pub folders: Vec<PathBuf>,
}

impl Registry {
    /// These connectors alone.
    pub fn of(connectors: Vec<Box<dyn Connector>>) -> Self {
        let mut registry = Self::default();
        registry.add(connectors, None);
        registry
    }

    pub fn load(
        built_in: Vec<Box<dyn Connector>>,
        formats: &'static [&'static dyn Format],
        only_folder: Option<&Path>,
    ) -> Self {
        let folders = only_folder.map_or_else(default_folders, |folder| vec![folder.to_owned()]);
        let mut registry = Self { formats, folders: folders.clone(), ..Self::of(built_in) };
        let mut loaded = Vec::new();
        for file in folders.iter().flat_map(|folder| files_in(folder, only_folder.is_some())) {
            // A link to a library beside it is the same plugin, not a rival.
            let real = file.canonicalize().unwrap_or_else(|_| file.clone());
            if loaded.contains(&real) {
                continue;
            }
            loaded.push(real);
            match Plugin::load(&file) {
                Ok(plugin) => {
                    registry.add(plugin.connectors, Some(&file));
                    registry.add_functions(plugin.functions, Some(&file));
                }
                Err(reason) => warn!("skipping {}: {reason}", file.display()),
            }
        }
        registry
    }

    fn add(&mut self, connectors: Vec<Box<dyn Connector>>, library: Option<&Path>) {
        self.connectors.extend(connectors.into_iter().map(|connector| {
            let descriptor = connector.describe();
            Arc::new(Registered { connector, descriptor, library: library.map(Path::to_owned) })
        }));
    }

    pub fn add_functions(&mut self, functions: Vec<Function>, library: Option<&Path>) {
        let register =
            |function| RegisteredFunction { function, library: library.map(Path::to_owned) };
        self.functions.extend(functions.into_iter().map(register).map(Arc::new));
    }

    /// Whether any connector or format declares this option a secret.
    pub fn is_secret(&self, key: &str) -> bool {
        let mut specs = self.connectors.iter().flat_map(|each| &each.descriptor.options);
        let mut of_formats = mqflow_formats::formats().iter().flat_map(|format| format.options());
        specs.any(|spec| spec.secret && (spec.matches(key) || spec.key.eq_ignore_ascii_case(key)))
            || of_formats.any(|spec| spec.secret && key.ends_with(&spec.key))
    }
}

fn default_folders() -> Vec<PathBuf> {
    let beside_program = std::env::current_exe().ok().map(|exe| exe.with_file_name("plugins"));
    let of_user = dirs::data_dir().map(|data| data.join("mqflow/plugins"));
    beside_program.into_iter().chain(of_user).collect()
}

fn files_in(folder: &Path, must_exist: bool) -> Vec<PathBuf> {
    let listed = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = listed.unwrap_or_else(|cause| {
        if must_exist || cause.kind() != std::io::ErrorKind::NotFound {
            warn!("cannot list the plugin folder {}: {cause}", folder.display());
        }
        Vec::new()
    });
    files.retain(|path| path.is_file());
    files.sort();
    files
}
