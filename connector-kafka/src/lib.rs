//! The `kafka`, `upsert-kafka` and `kafka-x` connectors.

mod chunjun;
mod client;
mod descriptor;
mod embedded;
mod kerberos;
mod metadata_request;
mod native;
mod oauth;
mod payloads;
mod properties;
mod rebalance;
mod replay;
mod shuffle;
mod sink;
mod source;
mod topics;
mod upsert;
mod wire;

use std::sync::Arc;

use mqflow_connector_api::{
    Connector, Context, Descriptor, Reader, ReplayPlan, ReplayRequest, Result, ShufflePlan,
    ShuffleRequest, SinkPlan, SourcePlan, Split, SplitFinder, Table, Writer, export_connectors,
};

use sink::{SizesByCluster, TransactionSlot};

/// The dialects differ only in what they declare.
struct Kafka {
    describe: fn() -> Descriptor,
    transactions: Arc<TransactionSlot>,
    sizes: SizesByCluster,
}

/// One job may have tables of all, which then commit in one transaction.
fn dialects() -> Vec<Box<dyn Connector>> {
    let (transactions, sizes) = (Arc::<TransactionSlot>::default(), SizesByCluster::default());
    let dialect = |describe: fn() -> Descriptor| Kafka {
        describe,
        transactions: transactions.clone(),
        sizes: sizes.clone(),
    };
    vec![
        Box::new(dialect(descriptor::describe)),
        Box::new(dialect(chunjun::describe)),
        Box::new(upsert::Upserts(dialect(upsert::describe))),
    ]
}

impl Connector for Kafka {
    fn describe(&self) -> Descriptor {
        (self.describe)()
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        source::plan(table, payloads::value_and_key)
    }

    fn unclaimed_splits(&self, table: &Table, saved: &[Split]) -> Result<Vec<String>> {
        source::unclaimed_splits(table, saved)
    }

    fn describe_splits(&self, saved: &[Split]) -> Result<Vec<String>> {
        source::describe_splits(saved)
    }

    fn open_finder(&self, table: &Table, context: &Context) -> Result<Box<dyn SplitFinder>> {
        source::open_finder(table, context)
    }

    fn open_reader(&self, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        source::open_reader(table, context, &self.transactions)
    }

    fn plan_replay(&self, table: &Table, request: &ReplayRequest) -> Result<Option<ReplayPlan>> {
        replay::plan(table, request).map(Some)
    }

    fn plan_shuffle(&self, table: &Table, request: &ShuffleRequest) -> Result<Option<ShufflePlan>> {
        shuffle::plan(table, request).map(Some)
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        sink::plan(table, payloads::value_and_key)
    }

    fn open_writer(&self, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(sink::TopicWriter::open(table, context, &self.transactions, &self.sizes)?))
    }
}

export_connectors!(all: dialects());
