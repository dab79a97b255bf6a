//! A Redis Streams connector. Each message is one field of a stream entry.
//! `hashes` has a second connector, for lookups.

mod hashes;
mod server;
mod sink;
mod source;
mod stream;

use mqflow_connector_api::{
    Connector, Context, Descriptor, Guarantee, MetadataSpec, MetadataType, OptionSpec, Payload,
    Reader, Result, SinkPlan, SourcePlan, SplitFinder, Table, Writer, export_connectors,
};

use crate::hashes::RedisHashes;
use crate::server::Server;
use crate::sink::StreamWriter;
use crate::source::{STARTUP_MODE, StartFinder, StreamReader};
use crate::stream::Stream;

struct RedisStreams;

export_connectors!(RedisStreams, RedisHashes);

impl Connector for RedisStreams {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("redis-streams", "Redis Streams");
        descriptor.options = vec![
            Server::option(),
            OptionSpec::text("stream", "The stream's key.").required(),
            OptionSpec::text("field", "The field that holds the message.").default("payload"),
            OptionSpec::text("format", "The message's format.").required(),
            OptionSpec::choice(STARTUP_MODE, &["earliest", "latest"], "Where a new job starts.")
                .default("earliest")
                .source(),
        ];
        descriptor.metadata =
            vec![MetadataSpec::new("id", MetadataType::String, "The entry's id.")];
        descriptor.source = Some(Guarantee::ExactlyOnce);
        descriptor.sink = Some(Guarantee::AtLeastOnce);
        descriptor
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let mut plan = SourcePlan::new(Payload::from_option(table, "format")?);
        plan.identity = Stream::new(table)?.key;
        plan.guarantee = Guarantee::ExactlyOnce;
        // A stream has no partitions.
        plan.max_parallelism = Some(1);
        Ok(plan)
    }

    fn open_finder(&self, table: &Table, _: &Context) -> Result<Box<dyn SplitFinder>> {
        Ok(Box::new(StartFinder::new(table)?))
    }

    fn open_reader(&self, table: &Table, _: &Context) -> Result<Box<dyn Reader>> {
        Ok(Box::new(StreamReader::new(Stream::new(table)?)))
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        Stream::new(table)?;
        Ok(SinkPlan::new(Payload::from_option(table, "format")?))
    }

    fn open_writer(&self, table: &Table, _: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(StreamWriter::connect(Stream::new(table)?)?))
    }
}
