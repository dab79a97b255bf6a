//! `upsert-kafka`: a topic whose keys are the table's primary keys, and whose null values are deletes.

use mqflow_connector_api::{
    Connector, Context, Descriptor, OptionSpec, Reader, ReplayPlan, ReplayRequest, ReplayUse,
    Result, ShufflePlan, ShuffleRequest, SinkPlan, SourcePlan, Split, SplitFinder, Table, Writer,
};

use crate::sink::{BufferLimits, Buffered, FLUSH_INTERVAL, FLUSH_ROWS};
use crate::{Kafka, descriptor, payloads, sink, source};

/// The starts of the keys that only `kafka` has.
const LEFT_OUT: [&str; 4] = ["format", "scan.startup.", "sink.partitioner", "sink.semantic"];

pub struct Upserts(pub Kafka);

pub fn describe() -> Descriptor {
    let mut descriptor = descriptor::describe();
    descriptor.name = "upsert-kafka".into();
    descriptor.summary = "Apache Kafka topics that hold the latest row of each primary key".into();
    descriptor.options.retain(|spec| {
        spec.key != "key.fields" && !LEFT_OUT.iter().any(|start| spec.key.starts_with(start))
    });
    for spec in &mut descriptor.options {
        spec.required |= ["key.format", "value.format"].contains(&spec.key.as_str());
        if spec.key == "value.format" {
            spec.doc = "The format of a message's value.".into();
        }
    }
    for spec in descriptor.metadata.iter_mut().filter(|spec| spec.key == "partition") {
        spec.doc = "The partition. Written as NULL, the key's hash chooses.".into();
    }
    let rows = "With the interval, makes each writer hold back only the last change of each key, \
                until it has this many keys.";
    let interval = "With the number of rows: how often a writer sends what it holds back.";
    descriptor.options.extend([
        OptionSpec::integer(FLUSH_ROWS, i32::MIN.into()..=i32::MAX.into(), rows)
            .default("0")
            .sink(),
        OptionSpec::duration(FLUSH_INTERVAL, interval).default("0").sink(),
    ]);
    descriptor
}

/// The `kafka` table that has the same messages. A key's row may be anywhere in the topic, so it
/// is read from its start.
fn as_kafka(table: &Table) -> Table {
    let mut table = table.clone();
    if table.shuffle_splits.is_some() {
        return table;
    }
    table.options = (table.options.with_defaults(&descriptor::describe().options))
        .with("scan.startup.mode", "earliest-offset");
    table
}

impl Connector for Upserts {
    fn describe(&self) -> Descriptor {
        self.0.describe()
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let mut plan = source::plan(&as_kafka(table), payloads::of_upserts)?;
        plan.has_upserts = true;
        Ok(plan)
    }

    fn unclaimed_splits(&self, table: &Table, saved: &[Split]) -> Result<Vec<String>> {
        self.0.unclaimed_splits(&as_kafka(table), saved)
    }

    fn describe_splits(&self, saved: &[Split]) -> Result<Vec<String>> {
        self.0.describe_splits(saved)
    }

    fn open_finder(&self, table: &Table, context: &Context) -> Result<Box<dyn SplitFinder>> {
        self.0.open_finder(&as_kafka(table), context)
    }

    fn open_reader(&self, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        self.0.open_reader(&as_kafka(table), context)
    }

    fn plan_replay(&self, table: &Table, request: &ReplayRequest) -> Result<Option<ReplayPlan>> {
        // Letters of one key would have replaced each other.
        if request.purpose == ReplayUse::ReadLetters {
            return Ok(None);
        }
        self.0.plan_replay(table, request)
    }

    fn plan_shuffle(&self, table: &Table, request: &ShuffleRequest) -> Result<Option<ShufflePlan>> {
        self.0.plan_shuffle(table, request)
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        BufferLimits::parse(&table.options)?;
        let mut plan = sink::plan(&as_kafka(table), payloads::of_upserts)?;
        plan.has_upserts = true;
        Ok(plan)
    }

    fn open_writer(&self, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        let writer = self.0.open_writer(&as_kafka(table), context)?;
        if table.shuffle_splits.is_some() {
            return Ok(writer);
        }
        Ok(match BufferLimits::parse(&table.options)? {
            Some(limits) => Box::new(Buffered::new(writer, limits, table, context)?),
            None => writer,
        })
    }
}
