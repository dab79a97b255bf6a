//! Reading files.

mod backlog;
mod container_rows;
mod finder;
mod finished;
mod header;
mod input;
mod open_file;
mod partitions;
mod position;
mod reader;
mod records;
mod store;
mod stored_file;

use mqflow_connector_api::{
    Context, Guarantee, MetadataSpec, MetadataType, OptionSpec, Options, Period, Reader, Result,
    SourcePlan, SplitFinder, Table,
};
use mqflow_runtime::tables::{RELOAD_AFTER, SKIP_HEADER};

use self::backlog::Backlogs;
use self::partitions::Partitions;
pub use self::position::describe_split;
use super::containers::{Container, StoredSchema};
use super::{cannot, file_columns, framing, identity_of, location_of, path_of, payload_of};

pub const MONITOR_INTERVAL: &str = "source.monitor-interval";
const FORGET_AFTER: &str = "source.forget-after";
pub const PATH_PATTERN: &str = "source.path.regex-pattern";
const STATISTICS: &str = "source.report-statistics";

const FILE_NAME: &str = "file.name";
const FILE_SIZE: &str = "file.size";
const FILE_MODIFIED: &str = "file.modification-time";

pub fn options() -> Vec<OptionSpec> {
    let options = [
        OptionSpec::boolean(SKIP_HEADER, "Leave out the first row of each file.").default("false"),
        OptionSpec::duration(MONITOR_INTERVAL, "Never end, and look for new files this often."),
        OptionSpec::duration(FORGET_AFTER, "How long a read file is remembered once it is gone.")
            .default("7d"),
        OptionSpec::text(PATH_PATTERN, "Read only the files whose whole `file.path` matches this."),
        OptionSpec::choice(
            STATISTICS,
            &["NONE", "ALL"],
            "No plan uses statistics, so `ALL` gets a warning.",
        ),
        OptionSpec::duration(RELOAD_AFTER, "When a lookup join reads the files again.")
            .default("1h"),
    ];
    options.map(OptionSpec::source).into()
}

pub fn metadata() -> Vec<MetadataSpec> {
    vec![
        MetadataSpec::new(
            "file.path",
            MetadataType::String,
            "The file's full path; in S3, what follows the bucket.",
        ),
        MetadataSpec::new(FILE_NAME, MetadataType::String, "The file's name."),
        MetadataSpec::new(FILE_SIZE, MetadataType::BigInt, "The file's bytes, as it is stored."),
        MetadataSpec::new(FILE_MODIFIED, MetadataType::Instant, "When the file was last written."),
    ]
}

pub fn plan(table: &Table) -> Result<SourcePlan> {
    let mut plan = SourcePlan::new(match container_of(table)? {
        Some(container) => container.payload(),
        None => payload_of(table)?,
    });
    plan.key = Partitions::payload(table)?;
    finder::pattern_of(table)?;
    if table.options.get(STATISTICS).is_some_and(|it| it.trim().eq_ignore_ascii_case("ALL")) {
        plan.warnings.push(format!("'{STATISTICS}' has no effect: no plan uses statistics"));
    }
    plan.guarantee = Guarantee::ExactlyOnce;
    plan.identity = identity_of(table)?;
    table.options.duration(FORGET_AFTER)?;
    plan.discovery_interval = table.options.optional(MONITOR_INTERVAL, Options::duration)?;
    plan.follows_period = table.period == Some(Period::FROM_EARLIEST);
    plan.bounded = plan.discovery_interval.is_none();
    Ok(plan)
}

fn container_of(table: &Table) -> Result<Option<Container>> {
    Container::of(table, &file_columns(table))
}

/// That of one of the table's files, which is in the format `avro` or `parquet`.
pub fn stored_schema(table: &Table, id: &str, format: &str) -> Result<StoredSchema> {
    let file = store::Store::of(table)?.open_unfinished(id)?;
    StoredSchema::read(file, format).map_err(|error| error.at(id))
}

pub fn open_finder(table: &Table) -> Result<Box<dyn SplitFinder>> {
    Ok(Box::new(finder::FileFinder::new(table)?))
}

#[derive(Default)]
pub struct Readers {
    backlogs: Backlogs,
}

impl Readers {
    pub fn open(&self, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        let backlog = self.backlogs.of_reader(context.index);
        Ok(Box::new(reader::FileReader::new(table, context, backlog)?))
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;
    use std::time::Duration;

    use mqflow_connector_api::{Batch, Connector, Discovery, Polled};
    use mqflow_testkit::Job;

    use super::*;
    use crate::builtin::filesystem::Filesystem;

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
