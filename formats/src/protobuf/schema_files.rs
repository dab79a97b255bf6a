//! The files that define a message. The host reads them once, and they travel with the options.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mqflow_connector_api::{Error, Options, Result};
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{DescriptorPool, FileDescriptor};
use protox::Compiler;
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::{IMPORT_PATHS, SCHEMA_FILE};
use crate::ReadFile;

/// Keys that no user can give, as the format does not declare them.
const SOURCE_PREFIX: &str = "source of ";
const DESCRIPTOR_SET: &str = "descriptor set";

/// The texts of `.proto` files, by the names that they are imported under.
#[derive(Clone)]
pub struct Sources {
    pub root: String,
    pub texts: BTreeMap<String, String>,
}

impl Sources {
    /// `None` unless the options name a `.proto` file.
    pub fn of(options: &Options) -> Option<Self> {
        let root = source_name(options.get(SCHEMA_FILE)?)?.to_owned();
        let attached = options.under(SOURCE_PREFIX);
        let texts = attached.given().map(|(name, text)| (name.into(), text.into())).collect();
        Some(Self { root, texts })
    }

    /// The error starts with a file's name, line and column, which only `Debug` shows.
    pub fn compile(self) -> Result<FileDescriptor, String> {
        let root = self.root.clone();
        let mut compiler = Compiler::with_file_resolver(self);
        compiler.open_file(&root).map_err(|error| format!("{error:?}"))?;
        compiler.descriptor_pool().get_file_by_name(&root).ok_or(root)
    }
}

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        match self.texts.get(name) {
            Some(text) if let Some(file) = serialized(text) => {
                Ok(FileDescriptorProto { name: Some(name.into()), ..file }.into())
            }
            Some(text) => File::from_source(name, text),
            None => GoogleFileResolver::new().open_file(name),
        }
    }
}

/// Some clients register a descriptor in Base64, which some registries give back as it came.
pub fn serialized(text: &str) -> Option<FileDescriptorProto> {
    FileDescriptorProto::decode(&*BASE64_STANDARD.decode(text).ok()?).ok()
}

fn source_name(path: &str) -> Option<&str> {
    Path::new(path).file_name()?.to_str().filter(|name| name.ends_with(".proto"))
}

/// Adds the content of the schema's file, and of all that it imports.
pub fn attach(mut options: Options, read: ReadFile<'_>) -> Result<Options> {
    let path = options.get(SCHEMA_FILE).map(str::to_owned);
    let root = path.as_deref().and_then(source_name);
    if root.is_none() && options.is_given(IMPORT_PATHS) {
        let cause = format!("needs a .proto file in '{}'", options.full_key(SCHEMA_FILE));
        return Err(options.invalid(IMPORT_PATHS, cause).with_help("remove it"));
    }
    let Some(path) = path.as_deref().map(Path::new) else { return Ok(options) };
    let unreadable = |options: &Options, path: &Path, cause: io::Error| {
        options.invalid(SCHEMA_FILE, format_args!("cannot read '{}': {cause}", path.display()))
    };
    let content = read(path).map_err(|cause| unreadable(&options, path, cause))?;
    let Some(root) = root else {
        return Ok(options.with(DESCRIPTOR_SET, BASE64_STANDARD.encode(content)));
    };
    let mut folders =
        Vec::from_iter(options.list(IMPORT_PATHS, ';').into_iter().map(PathBuf::from));
    folders.extend(path.parent().map(Path::to_owned));
    let mut pending = vec![(root.to_owned(), content)];
    while let Some((name, content)) = pending.pop() {
        // A comment in another character set is no reason to refuse a file.
        let text = String::from_utf8_lossy(&content);
        let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
        let file =
            File::from_source(&name, text).map_err(|it| invalid(&options, &format!("{it:?}")))?;
        options = options.with(format!("{SOURCE_PREFIX}{name}"), text);
        for import in &file.file_descriptor_proto().dependency {
            if options.is_given(&format!("{SOURCE_PREFIX}{import}"))
                || GoogleFileResolver::new().open_file(import).is_ok()
            {
                continue;
            }
            let mut attempts = folders.iter().map(|it| it.join(import)).map(|it| (read(&it), it));
            let is_absent = |cause: &io::Error| cause.kind() == io::ErrorKind::NotFound;
            let found = attempts.find(|(content, _)| !content.as_ref().is_err_and(is_absent));
            let Some((content, path)) = found else {
                let cause = format!("needs '{import}', which {name} imports");
                let help = format!("add its folder to '{}'", options.full_key(IMPORT_PATHS));
                return Err(options.invalid(SCHEMA_FILE, cause).with_help(help));
            };
            pending.push((import.clone(), content.map_err(|it| unreadable(&options, &path, it))?));
        }
    }
    Ok(options)
}

/// What the files that [`attach`] added define.
pub fn pool(options: &Options) -> Result<DescriptorPool> {
    if let Some(sources) = Sources::of(options) {
        let file = sources.compile().map_err(|cause| invalid(options, &cause))?;
        return Ok(file.parent_pool().clone());
    }
    let Some(encoded) = options.get(DESCRIPTOR_SET) else {
        let help = "mqflow loads no Java classes: add this option, with the path of the .proto \
                    file or descriptor set that the class was generated from";
        return Err(options.invalid(SCHEMA_FILE, "is required").with_help(help));
    };
    DescriptorPool::decode(&*BASE64_STANDARD.decode(encoded).unwrap_or_default()).map_err(|cause| {
        let help = "name a file that ends in .proto, or the output of \
                    `protoc --include_imports --descriptor_set_out=FILE`";
        let cause = format!("is not a whole descriptor set: {cause}");
        options.invalid(SCHEMA_FILE, cause).with_help(help)
    })
}

fn invalid(options: &Options, cause: &str) -> Error {
    options.invalid(SCHEMA_FILE, format_args!("is not valid proto2 or proto3: {cause}"))
}
