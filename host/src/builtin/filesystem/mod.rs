//! Local files, a message per line.

mod backlog;
mod finder;
mod finished;
mod framing;
mod header;
mod input;
mod parts;
mod position;
mod reader;
mod records;
mod syncing_file;
mod writer;

use std::path::{Path, PathBuf};

use mqflow_connector_api::{
    Connector, Context, Descriptor, Error, Guarantee, MetadataSpec, MetadataType, OptionSpec,
    Options, Payload, Reader, Result, SinkPlan, SourcePlan, SplitFinder, Table, Writer,
};

use self::backlog::Backlogs;
use self::framing::{Content, FRAMING, Framing};
use mqflow_runtime::tables::{RELOAD_AFTER, SKIP_HEADER};

const MONITOR_INTERVAL: &str = "source.monitor-interval";
const FORGET_AFTER: &str = "source.forget-after";

#[derive(Default)]
pub struct Filesystem {
    backlogs: Backlogs,
}

impl Connector for Filesystem {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("filesystem", "Local files, a message per line");
        descriptor.source = Some(Guarantee::ExactlyOnce);
        descriptor.sink = Some(Guarantee::ExactlyOnce);
        descriptor.options = vec![
            OptionSpec::text("path", "A file or folder to read, or a folder to write.").required(),
            OptionSpec::text("format", "The format of a line.").required(),
            OptionSpec::choice(FRAMING, &framing::CHOICES, "How a file is cut into messages.")
                .default("records"),
            OptionSpec::boolean(SKIP_HEADER, "Leave out the first row of each file.")
                .default("false")
                .source(),
            OptionSpec::duration(MONITOR_INTERVAL, "Never end, and look for new files this often.")
                .source(),
            OptionSpec::duration(
                FORGET_AFTER,
                "How long a read file is remembered once it is gone.",
            )
            .default("7d")
            .source(),
            OptionSpec::duration(RELOAD_AFTER, "When a lookup join reads the files again.")
                .default("1h")
                .source(),
        ];
        descriptor.metadata = vec![
            MetadataSpec::new("file.path", MetadataType::String, "The file's full path."),
            MetadataSpec::new("file.name", MetadataType::String, "The file's name."),
        ];
        descriptor
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let mut plan = SourcePlan::new(payload_of(table)?);
        plan.guarantee = Guarantee::ExactlyOnce;
        plan.identity = absolute_path_of(table)?;
        table.options.duration(FORGET_AFTER)?;
        plan.discovery_interval = table.options.optional(MONITOR_INTERVAL, Options::duration)?;
        plan.bounded = plan.discovery_interval.is_none();
        Ok(plan)
    }

    fn open_finder(&self, table: &Table, _context: &Context) -> Result<Box<dyn SplitFinder>> {
        Ok(Box::new(finder::FileFinder { root: path_of(table)? }))
    }

    fn open_reader(&self, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        let backlog = self.backlogs.of_reader(context.index);
        Ok(Box::new(reader::FileReader::new(table, context, backlog)?))
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        let identity = absolute_path_of(table)?;
        let mut plan = SinkPlan::new(payload_of(table)?);
        plan.identity = identity;
        if table.replica.is_some() {
            plan.warnings.push("a replica writes files at least once, not exactly once".into());
        } else {
            plan.guarantee = Guarantee::ExactlyOnce;
        }
        Ok(plan)
    }

    fn open_writer(&self, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(writer::PartWriter::open(table, context)?))
    }
}

/// In Flink, `avro` on files means containers. Lines of datums would be corrupt files.
fn payload_of(table: &Table) -> Result<Payload> {
    let payload = Payload::from_option(table, "format")?;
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
                .with_help("only local paths are supported"))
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use mqflow_connector_api::{Batch, Discovery, Polled};
    use mqflow_testkit::Job;

    use super::*;

    #[test]
    fn an_idle_reader_takes_the_files_that_wait_for_another_of_its_source() {
        let (folder, connector) = (Job::new(""), Filesystem::default());
        let files = ["in/a", "in/b"].map(|name| folder.write(name, "x"));
        let path = files[0].parent().unwrap().to_str().unwrap();
        let mut table = Table::default();
        table.options = Options::new([("path", path), ("format", "raw")])
            .with_defaults(&connector.describe().options);
        let mut context = Context::default();
        let mut finder = connector.open_finder(&table, &context).unwrap();
        let [mut busy, mut idle, mut of_another_source] = [0, 1, 0].map(|index| {
            context.index = index;
            connector.open_reader(&table, &context).unwrap()
        });
        busy.assign(finder.find(&Discovery::default()).unwrap()).unwrap();

        let read_next = |reader: &mut Box<dyn Reader>| {
            let polled = reader.poll(&mut Batch::new(0, 10, 1024), Duration::ZERO).unwrap();
            let splits = reader.snapshot(1).unwrap().splits;
            (polled, Vec::from_iter(splits.into_iter().map(|split| PathBuf::from(split.id))))
        };
        assert_eq!(read_next(&mut of_another_source), (Polled::Finished, vec![]));
        assert_eq!(read_next(&mut busy), (Polled::More, files[..1].to_vec()));
        assert_eq!(read_next(&mut idle), (Polled::More, files[1..].to_vec()));
        assert_eq!(read_next(&mut busy), (Polled::Finished, vec![]));
    }
}
