//! Opens a plugin file and checks that it speaks this interface.

#![allow(unsafe_code)]

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use abi_stable::StableAbi;
use abi_stable::abi_stability::check_layout_compatibility;
use abi_stable::library::{AbiHeaderRef, LibHeader, RootModule};
use libloading::Library;

use super::layout::ModuleRef;
use super::proxy::connectors_of;
use super::proxy_functions::functions_of;
use crate::{Connector, Error, Function};

/// A loaded library. It stays loaded until the process ends.
pub struct Plugin {
    /// The version of the SDK that it was built with.
    pub api_version: String,
    /// What it offers.
    pub connectors: Vec<Box<dyn Connector>>,
    /// What it offers to `CREATE FUNCTION`.
    pub functions: Vec<Function>,
}

/// Why a file cannot be used. Each reason is one line.
#[derive(Debug)]
#[non_exhaustive]
pub enum LoadError {
    /// The system cannot load it.
    NotLoadable(String),
    /// It is a library without our entry point.
    NotAPlugin,
    /// It was built with an SDK of this version, whose interface differs.
    Incompatible(String),
    /// It could not describe its connectors or functions.
    Failed(Error),
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotLoadable(cause) => write!(f, "it is not a loadable library ({cause})"),
            Self::NotAPlugin => f.write_str("it is a library, but not an mqflow plugin"),
            Self::Incompatible(version) => write!(
                f,
                "its plugin interface ({version}) is incompatible with this mqflow's ({}): \
                 rebuild it with this version's SDK",
                ModuleRef::VERSION_STRINGS
            ),
            Self::Failed(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for LoadError {}

impl Plugin {
    /// Loads the library at `path`, which runs its code.
    pub fn load(path: &Path) -> Result<Self, LoadError> {
        let header = open_header(path)?;
        let api_version = header.version_strings().to_string();
        let module =
            checked_module(header).ok_or_else(|| LoadError::Incompatible(api_version.clone()))?;
        let connectors = connectors_of(module).map_err(LoadError::Failed)?;
        let functions = functions_of(module).map_err(LoadError::Failed)?;
        Ok(Self { api_version, connectors, functions })
    }
}

fn open_header(path: &Path) -> Result<&'static LibHeader, LoadError> {
    // A bare file name would be looked up among the system's libraries.
    let path = Path::new(".").join(path);
    if is_cut_short(&path) == Some(true) {
        return Err(LoadError::NotLoadable("the file is cut short: copy it again".into()));
    }
    // SAFETY: loading runs the library's initialisers, which the user asked for by putting it
    // among the plugins.
    let library = unsafe { Library::new(&path) }.map_err(|cause| {
        LoadError::NotLoadable(cause.to_string().replace(&format!("{}: ", path.display()), ""))
    })?;
    // Never unloaded: its threads and destructors may outlive every handle.
    let library = Box::leak(Box::new(library));
    // SAFETY: `export_connectors!` defines this symbol as a function that returns the address of
    // a static header, and `AbiHeaderRef` is a transparent pointer to such a header's start.
    let entry = unsafe { library.get::<extern "C" fn() -> AbiHeaderRef>(b"mqflow_plugin\0") };
    let header = entry.map_err(|_| LoadError::NotAPlugin)?();
    header.upgrade().map_err(|_| LoadError::Incompatible("unknown".into()))
}

/// The system's loader ends the process on a library that was copied in part. A 64-bit ELF file's
/// header says where its last part, the section table, ends. `None` for any other file.
fn is_cut_short(path: &Path) -> Option<bool> {
    let mut header = [0; 64];
    let mut file = File::open(path).ok()?;
    file.read_exact(&mut header).ok()?;
    if !header.starts_with(b"\x7fELF\x02\x01") {
        return None;
    }
    let short_at = |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
    let table_start = u64::from_le_bytes(*header[40..].first_chunk()?);
    let (entry_size, entries) = (short_at(58), short_at(60));
    Some(file.metadata().ok()?.len() < table_start.saturating_add(entry_size * entries))
}

/// abi_stable's own check rejects an older plugin, since it takes the host's layout as the one that
/// must be contained in the other. Ordering the two by version lets either side be the newer.
fn checked_module(header: &LibHeader) -> Option<ModuleRef> {
    let ours = (ModuleRef::VERSION_STRINGS.parsed().ok()?, ModuleRef::LAYOUT);
    let theirs = (header.version_strings().parsed().ok()?, header.layout()?);
    let (older, newer) =
        if theirs.0.minor < ours.0.minor { (theirs.1, ours.1) } else { (ours.1, theirs.1) };
    check_layout_compatibility(older, newer).into_result().ok()?;
    // SAFETY: the layouts were just found compatible; the call itself compares the major versions.
    unsafe { header.init_root_module_with_unchecked_layout() }.ok()
}
