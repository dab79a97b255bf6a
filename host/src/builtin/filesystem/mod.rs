//! Files in a folder, or in a tree of partitions.

mod containers;
mod framing;
mod partition_names;
mod sink;
mod source;

use std::path::{Path, PathBuf};

use mqflow_connector_api::{
    Connector, Context, Descriptor, Error, Guarantee, OptionSpec, Payload, Reader, Result,
    SinkPlan, SourcePlan, SplitFinder, Table, Writer,
};

use self::framing::{Content, FRAMING, Framing};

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

    fn open_finder(&self, table: &Table, _context: &Context) -> Result<Box<dyn SplitFinder>> {
        source::open_finder(table)
    }

    fn open_reader(&self, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        self.readers.open(table, context)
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

/// In Flink, `avro` on files means containers. Lines of datums would be corrupt files.
fn payload_of(table: &Table) -> Result<Payload> {
    let mut payload = Payload::from_option(table, "format")?;
    payload.columns = file_columns(table);
    let framing = Framing::of(table)?;
    if payload.format == "avro" && !matches!(framing.content, Content::Base64) {
        return Err(Error::option("format", "names Avro container files, which are not supported")
            .with_help("set 'framing' = 'base64' for a datum per line, or use another format"));
    }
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

/// From another working folder, a relative path names other files.
fn absolute_path_of(table: &Table) -> Result<String> {
    let path = path_of(table)?;
    Ok(std::path::absolute(&path).map_err(cannot("resolve", &path))?.display().to_string())
}

/// Turns an I/O error into one that says what could not be done to which file.
fn cannot(verb: &str, path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::fatal(format_args!("cannot {verb} {}: {cause}", path.display()))
}
