//! The host's side: the SDK's traits, answered by a loaded plugin.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{RStr, RString};
use serde::de::DeserializeOwned;

use super::calls::{EndpointCall, ModuleCall, Open, Reply, Role, to_json, unsupported};
use super::layout::{Batch, EndpointBox, HostBox, ModuleRef, RawHost};
use crate::{
    Barrier, Connector, Context, Descriptor, Discovery, Error, Host, Lookup, LookupPlan, Polled,
    Progress, Reader, Recovery, ReplayPlan, ReplayRequest, Result, ShufflePlan, ShuffleRequest,
    SinkPlan, Snapshot, SourcePlan, Split, SplitFinder, SplitNews, State, Table, Writer,
};

pub fn connectors_of(module: ModuleRef) -> Result<Vec<Box<dyn Connector>>> {
    let descriptors: Vec<Descriptor> = call_module(module, &ModuleCall::Describe)?;
    let remote = |(index, descriptor)| -> Box<dyn Connector> {
        Box::new(RemoteConnector { module, index, descriptor })
    };
    Ok(descriptors.into_iter().enumerate().map(remote).collect())
}

pub fn call_module<T: DeserializeOwned>(module: ModuleRef, call: &ModuleCall) -> Result<T> {
    read_reply(&module.call()(to_json(call).as_rstr()))
}

pub fn read_reply<T: DeserializeOwned>(json: &RString) -> Result<T> {
    match serde_json::from_str(json) {
        Ok(Reply::Ok(value)) => Ok(value),
        Ok(Reply::Err(error)) => Err(error),
        Ok(Reply::Unsupported) => Err(Error::fatal("the plugin does not know a call of this host")
            .with_help("rebuild the plugin with this version's SDK")),
        Err(cause) => Err(Error::fatal(format_args!("the plugin's reply is unreadable: {cause}"))
            .with_help("the plugin may need a newer mqflow")),
    }
}

/// For a call that came after 1.0, and whose default body does nothing.
pub fn read_reply_or_default<T: DeserializeOwned + Default>(json: &RString) -> Result<T> {
    if *json == unsupported() { Ok(T::default()) } else { read_reply(json) }
}

struct RemoteConnector {
    module: ModuleRef,
    index: usize,
    descriptor: Descriptor,
}

impl RemoteConnector {
    fn open(&self, role: Role, table: &Table, context: &Context) -> Result<Box<RemoteEndpoint>> {
        let host = HostBox::from_value(LocalHost(context.host.clone()), TD_Opaque);
        let request =
            Open { connector: self.index, role, table: table.clone(), context: context.clone() };
        match self.module.open()(to_json(&request).as_rstr(), host).into_result() {
            Ok(endpoint) => Ok(Box::new(RemoteEndpoint(endpoint))),
            Err(reply) => read_reply::<()>(&reply)
                .and(Err(Error::fatal("the plugin opened nothing and gave no reason"))),
        }
    }
}

impl Connector for RemoteConnector {
    fn describe(&self) -> Descriptor {
        self.descriptor.clone()
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let call = ModuleCall::PlanSource { connector: self.index, table: table.clone() };
        call_module(self.module, &call)
    }

    fn unclaimed_splits(&self, table: &Table, saved: &[Split]) -> Result<Vec<String>> {
        let (connector, table, saved) = (self.index, table.clone(), saved.to_vec());
        let call = ModuleCall::UnclaimedSplits { connector, table, saved };
        read_reply_or_default(&self.module.call()(to_json(&call).as_rstr()))
    }

    fn describe_splits(&self, saved: &[Split]) -> Result<Vec<String>> {
        let call = ModuleCall::DescribeSplits { connector: self.index, saved: saved.to_vec() };
        read_reply_or_default(&self.module.call()(to_json(&call).as_rstr()))
    }

    fn open_finder(&self, table: &Table, context: &Context) -> Result<Box<dyn SplitFinder>> {
        Ok(self.open(Role::Finder, table, context)?)
    }

    fn open_reader(&self, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        Ok(self.open(Role::Reader, table, context)?)
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        let call = ModuleCall::PlanSink { connector: self.index, table: table.clone() };
        call_module(self.module, &call)
    }

    fn open_writer(&self, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(self.open(Role::Writer, table, context)?)
    }

    fn plan_replay(&self, table: &Table, request: &ReplayRequest) -> Result<Option<ReplayPlan>> {
        let (connector, table, request) = (self.index, table.clone(), request.clone());
        let call = ModuleCall::PlanReplay { connector, table, request };
        read_reply_or_default(&self.module.call()(to_json(&call).as_rstr()))
    }

    fn plan_shuffle(&self, table: &Table, request: &ShuffleRequest) -> Result<Option<ShufflePlan>> {
        let (connector, table, request) = (self.index, table.clone(), request.clone());
        let call = ModuleCall::PlanShuffle { connector, table, request };
        read_reply_or_default(&self.module.call()(to_json(&call).as_rstr()))
    }

    fn plan_lookup(&self, table: &Table, key_columns: &[usize]) -> Result<LookupPlan> {
        let (connector, table, key_columns) = (self.index, table.clone(), key_columns.to_vec());
        call_module(self.module, &ModuleCall::PlanLookup { connector, table, key_columns })
    }

    fn open_lookup(
        &self,
        table: &Table,
        key_columns: &[usize],
        context: &Context,
    ) -> Result<Box<dyn Lookup>> {
        Ok(self.open(Role::Lookup { key_columns: key_columns.to_vec() }, table, context)?)
    }
}

/// Catches the host's own panics, such as a log line to a closed pipe, which would end the process
/// at the boundary.
pub struct LocalHost(pub Host);

impl RawHost for LocalHost {
    fn notify(&self, event: RStr<'_>) {
        // An event of a newer plugin that this host does not know is only a measurement missed.
        if let Ok(event) = serde_json::from_str(&event) {
            let _ = catch_unwind(AssertUnwindSafe(|| self.0.notify(event)));
        }
    }

    fn is_cancelled(&self) -> bool {
        catch_unwind(AssertUnwindSafe(|| self.0.is_cancelled())).unwrap_or(true)
    }
}

struct RemoteEndpoint(EndpointBox);

impl RemoteEndpoint {
    fn call<T: DeserializeOwned>(&mut self, call: &EndpointCall) -> Result<T> {
        read_reply(&self.0.call(to_json(call).as_rstr()))
    }

    fn call_if_known(&mut self, call: &EndpointCall) -> Result<()> {
        read_reply_or_default(&self.0.call(to_json(call).as_rstr()))
    }
}

impl SplitFinder for RemoteEndpoint {
    fn find(&mut self, discovery: &Discovery) -> Result<Vec<Split>> {
        self.call(&EndpointCall::Find(discovery.clone()))
    }

    fn discard(&mut self) -> Result<()> {
        self.call_if_known(&EndpointCall::Discard)
    }

    fn progress(&mut self) -> Result<Vec<Progress>> {
        self.call(&EndpointCall::Progress)
    }

    fn set_progress(&mut self, progress: &[(Split, String)]) -> Result<()> {
        self.call(&EndpointCall::SetProgress(progress.to_vec()))
    }

    fn has_readers(&mut self) -> Result<bool> {
        self.call(&EndpointCall::HasReaders)
    }
}

impl Reader for RemoteEndpoint {
    fn assign(&mut self, splits: Vec<Split>) -> Result<()> {
        self.call(&EndpointCall::Assign(splits))
    }

    fn poll(&mut self, batch: &mut Batch, timeout: Duration) -> Result<Polled> {
        read_reply(&self.0.poll(batch, timeout.as_micros().try_into().unwrap_or(u64::MAX)))
    }

    fn split_news(&mut self) -> Result<Option<SplitNews>> {
        read_reply_or_default(&self.0.call(to_json(&EndpointCall::SplitNews).as_rstr()))
    }

    fn pause(&mut self, splits: &[String]) -> Result<()> {
        self.call_if_known(&EndpointCall::Pause(splits.to_vec()))
    }

    fn annotate(&mut self, notes: BTreeMap<String, String>) -> Result<()> {
        self.call(&EndpointCall::Annotate(notes))
    }

    fn snapshot(&mut self, checkpoint: u64) -> Result<Snapshot> {
        self.call(&EndpointCall::Snapshot(checkpoint))
    }

    fn checkpoint_completed(&mut self, checkpoint: u64) -> Result<()> {
        self.call(&EndpointCall::CheckpointCompleted(checkpoint))
    }

    fn close(&mut self) -> Result<()> {
        self.call(&EndpointCall::Close)
    }
}

impl Lookup for RemoteEndpoint {
    fn lookup(&mut self, keys: &Batch, found: &mut Batch) -> Result<()> {
        read_reply(&self.0.exchange(keys, found))
    }
}

impl Writer for RemoteEndpoint {
    fn last_committed(&mut self) -> Result<Option<u64>> {
        self.call(&EndpointCall::LastCommitted)
    }

    fn recover(&mut self, recovery: &Recovery) -> Result<()> {
        self.call(&EndpointCall::Recover(recovery.clone()))
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        read_reply(&self.0.write(batch))
    }

    fn flush(&mut self) -> Result<()> {
        self.call_if_known(&EndpointCall::Flush)
    }

    fn prepare(&mut self, barrier: &Barrier) -> Result<State> {
        self.call(&EndpointCall::Prepare(barrier.clone()))
    }

    fn commit(&mut self, checkpoint: u64) -> Result<()> {
        self.call(&EndpointCall::Commit(checkpoint))
    }

    fn close(&mut self) -> Result<()> {
        self.call(&EndpointCall::Close)
    }
}
