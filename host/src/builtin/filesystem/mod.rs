//! Files in a folder, or in a tree of partitions.

mod containers;
pub mod framing;
mod partition_names;
mod replay;
mod sink;
mod source;

use std::path::{Path, PathBuf};

use mqflow_connector_api::{
    Connector, Context, Descriptor, Error, Guarantee, OptionSpec, Payload, Reader, ReplayPlan,
    ReplayRequest, Result, SinkPlan, SourcePlan, Split, SplitFinder, Table, Writer,
};
use mqflow_objects::Location;

pub use self::containers::StoredSchema;
use self::framing::{FRAMING, Framing};
pub use self::replay::missing_folder;
pub use self::source::stored_schema;

#[derive(Default)]
pub struct Filesystem {
    readers: source::Readers,
    writers: sink::Writers,
}

impl Connector for Filesystem {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("filesystem", "Files on disk or in S3");
        descriptor.source = Some(Guarantee::ExactlyOnce);
        descriptor.sink = Some(Guarantee::ExactlyOnce);
        descriptor.partitions = true;
        let shared = vec![
            OptionSpec::text(
                "path",
                "A file or folder to read, or a folder to write: a local path, or an `s3://` URL.",
            )
            .required(),
            OptionSpec::text(
                "format",
                "The format of a line, or `parquet` or `avro` for whole files.",
            )
            .required(),
            OptionSpec::choice(FRAMING, &framing::CHOICES, "How a file is cut into messages.")
                .default("records"),
            OptionSpec::text(partition_names::DEFAULT_NAME, "Stands for NULL in a folder's name.")
                .default("__DEFAULT_PARTITION__"),
        ];
        descriptor.options =
            [shared, source::options(), sink::options(), containers::options()].concat();
        descriptor.metadata = source::metadata();
        descriptor
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        source::plan(table)
    }

    fn describe_splits(&self, saved: &[Split]) -> Result<Vec<String>> {
        saved.iter().map(source::describe_split).collect()
    }

    fn open_finder(&self, table: &Table, _context: &Context) -> Result<Box<dyn SplitFinder>> {
        source::open_finder(table)
    }

    fn open_reader(&self, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        self.readers.open(table, context)
    }

    fn plan_replay(&self, table: &Table, request: &ReplayRequest) -> Result<Option<ReplayPlan>> {
        replay::plan(table, request.purpose).map(Some)
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        sink::plan(table)
    }

    fn open_writer(&self, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        self.writers.open(table, context)
    }
}

/// The indexes of the columns that a file holds. The others are in the names of its folders.
fn file_columns(table: &Table) -> Vec<usize> {
    let in_folders = table.partition_columns();
    (0..table.columns.len()).filter(|column| !in_folders.contains(column)).collect()
}

/// For files of lines.
fn payload_of(table: &Table) -> Result<Payload> {
    let mut payload = Payload::from_option(table, "format")?;
    payload.columns = file_columns(table);
    Framing::of(table)?;
    Ok(payload)
}

fn path_of(table: &Table) -> Result<PathBuf> {
    let path = table.options.text("path")?;
    let local = path.strip_prefix("file://").or(path.strip_prefix("file:")).unwrap_or(path);
    match local.split_once("://") {
        Some((scheme, _)) => {
            Err(Error::option("path", format_args!("names the file system '{scheme}'"))
                .with_help("only local paths and s3:// URLs are supported"))
        }
        None if local.is_empty() => Err(Error::option("path", "is empty")),
        None => Ok(Path::new(local).components().collect()),
    }
}

fn location_of(table: &Table) -> Result<Option<Location>> {
    let path = table.options.text("path")?;
    let location = mqflow_objects::is_url(path).then(|| Location::parse(path)).transpose();
    location.map_err(|mut error| {
        error.option = Some("path".into());
        error
    })
}

/// A URL or an absolute path: from another working folder, a relative one names other files.
fn identity_of(table: &Table) -> Result<String> {
    if let Some(location) = location_of(table)? {
        return Ok(location.to_string());
    }
    let path = path_of(table)?;
    Ok(std::path::absolute(&path).map_err(cannot("resolve", &path))?.display().to_string())
}

/// Turns an I/O error into one that says what could not be done to which file.
fn cannot(verb: &str, path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::fatal(format_args!("cannot {verb} {}: {cause}", path.display()))
}
