//! The plugin's side: answers the host's calls with the author's traits.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::time::Duration;

use abi_stable::library::LibHeader;
use abi_stable::prefix_type::PrefixTypeTrait;
use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{RResult, RStr, RString};
use serde::Serialize;

use super::calls::{EndpointCall, ModuleCall, Open, Reply, Role, to_json, unsupported};
use super::export_functions::{function, functions, open_function};
use super::guard::{capture_panic_reports, guard};
use super::layout::{Batch, EndpointBox, HostBox, Module, RawEndpoint};
use super::requests::unknown_request;
use crate::{
    Connector, Error, Event, Host, HostServices, Lookup, Reader, Result, SplitFinder, Writer,
};

type Connectors = Vec<Box<dyn Connector>>;

static MAKE_CONNECTORS: OnceLock<fn() -> Connectors> = OnceLock::new();

/// The body of the entry point that `export_connectors!` defines.
pub fn export(make_connectors: fn() -> Connectors) -> *const c_void {
    static HEADER: OnceLock<LibHeader> = OnceLock::new();
    let header = HEADER.get_or_init(|| {
        MAKE_CONNECTORS.get_or_init(|| make_connectors);
        capture_panic_reports();
        LibHeader::from_module(Module { call, open }.leak_into_prefix())
    });
    std::ptr::from_ref(header).cast()
}

/// Made on first use, under a guard, since the author's constructors may panic.
fn connectors() -> &'static [Box<dyn Connector>] {
    static CONNECTORS: OnceLock<Connectors> = OnceLock::new();
    CONNECTORS.get_or_init(|| MAKE_CONNECTORS.get().map(|make| make()).unwrap_or_default())
}

fn connector(index: usize) -> Result<&'static dyn Connector> {
    let found = connectors().get(index).map(AsRef::as_ref);
    found.ok_or_else(|| Error::fatal("the host named a connector that this plugin lacks"))
}

fn reply<T: Serialize>(work: impl FnOnce() -> Result<T>) -> RString {
    to_json(&guard(work).map_or_else(Reply::Err, Reply::Ok))
}

extern "C" fn call(call: RStr<'_>) -> RString {
    match serde_json::from_str(&call) {
        Ok(ModuleCall::Describe) => {
            reply(|| Ok(connectors().iter().map(|each| each.describe()).collect::<Vec<_>>()))
        }
        Ok(ModuleCall::PlanSource { connector: index, table }) => {
            reply(|| connector(index)?.plan_source(&table))
        }
        Ok(ModuleCall::PlanSink { connector: index, table }) => {
            reply(|| connector(index)?.plan_sink(&table))
        }
        Ok(ModuleCall::UnclaimedSplits { connector: index, table, saved }) => {
            reply(|| connector(index)?.unclaimed_splits(&table, &saved))
        }
        Ok(ModuleCall::DescribeSplits { connector: index, saved }) => {
            reply(|| connector(index)?.describe_splits(&saved))
        }
        Ok(ModuleCall::PlanLookup { connector: index, table, key_columns }) => {
            reply(|| connector(index)?.plan_lookup(&table, &key_columns))
        }
        Ok(ModuleCall::PlanReplay { connector: index, table, request }) => {
            reply(|| connector(index)?.plan_replay(&table, &request))
        }
        Ok(ModuleCall::DescribeFunctions) => {
            reply(|| Ok(functions().iter().map(|each| each.spec()).collect::<Vec<_>>()))
        }
        Ok(ModuleCall::BindFunction { function: index, given }) => {
            reply(|| function(index)?.signatures_for(&given)?.pop().ok_or_else(unknown_request))
        }
        Err(_) => unsupported(),
    }
}

extern "C" fn open(request: RStr<'_>, host: HostBox) -> RResult<EndpointBox, RString> {
    if let Ok(request) = serde_json::from_str(&request) {
        return open_function(&request);
    }
    let Ok(Open { connector: index, role, table, mut context }) = serde_json::from_str(&request)
    else {
        return RResult::RErr(unsupported());
    };
    context.host = Host::new(RemoteHost(host));
    let opened = guard(|| {
        let connector = connector(index)?;
        Ok(match role {
            Role::Finder => Opened::Finder(connector.open_finder(&table, &context)?),
            Role::Reader => Opened::Reader(connector.open_reader(&table, &context)?),
            Role::Writer => Opened::Writer(connector.open_writer(&table, &context)?),
            Role::Lookup { key_columns } => {
                Opened::Lookup(connector.open_lookup(&table, &key_columns, &context)?)
            }
        })
    });
    match opened {
        Ok(opened) => {
            let endpoint = Endpoint { opened: Some(opened), host: context.host };
            RResult::ROk(EndpointBox::from_value(endpoint, TD_Opaque))
        }
        Err(error) => RResult::RErr(to_json(&Reply::<()>::Err(error))),
    }
}

struct RemoteHost(HostBox);

impl HostServices for RemoteHost {
    fn notify(&self, event: Event) {
        self.0.notify(to_json(&event).as_rstr());
    }

    fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}

enum Opened {
    Finder(Box<dyn SplitFinder>),
    Reader(Box<dyn Reader>),
    Writer(Box<dyn Writer>),
    Lookup(Box<dyn Lookup>),
}

struct Endpoint {
    /// Taken only to be dropped under a guard.
    opened: Option<Opened>,
    host: Host,
}

impl RawEndpoint for Endpoint {
    fn call(&mut self, call: RStr<'_>) -> RString {
        use EndpointCall as Call;
        let (Some(opened), Ok(call)) = (&mut self.opened, serde_json::from_str(&call)) else {
            return unsupported();
        };
        match (opened, call) {
            (Opened::Finder(finder), Call::Find(discovery)) => reply(|| finder.find(&discovery)),
            (Opened::Finder(finder), Call::Discard) => reply(|| finder.discard()),
            (Opened::Reader(reader), Call::Assign(splits)) => reply(|| reader.assign(splits)),
            (Opened::Reader(reader), Call::Snapshot(id)) => reply(|| reader.snapshot(id)),
            (Opened::Reader(reader), Call::CheckpointCompleted(id)) => {
                reply(|| reader.checkpoint_completed(id))
            }
            (Opened::Reader(reader), Call::SplitNews) => reply(|| reader.split_news()),
            (Opened::Reader(reader), Call::Pause(splits)) => reply(|| reader.pause(&splits)),
            (Opened::Reader(reader), Call::Close) => reply(|| reader.close()),
            (Opened::Writer(writer), Call::LastCommitted) => reply(|| writer.last_committed()),
            (Opened::Writer(writer), Call::Recover(from)) => reply(|| writer.recover(&from)),
            (Opened::Writer(writer), Call::Flush) => reply(|| writer.flush()),
            (Opened::Writer(writer), Call::Prepare(barrier)) => reply(|| writer.prepare(&barrier)),
            (Opened::Writer(writer), Call::Commit(id)) => reply(|| writer.commit(id)),
            (Opened::Writer(writer), Call::Close) => reply(|| writer.close()),
            _ => unsupported(),
        }
    }

    fn poll(&mut self, batch: &mut Batch, timeout_micros: u64) -> RString {
        let Some(Opened::Reader(reader)) = &mut self.opened else { return unsupported() };
        reply(|| reader.poll(batch, Duration::from_micros(timeout_micros)))
    }

    fn write(&mut self, batch: &Batch) -> RString {
        let Some(Opened::Writer(writer)) = &mut self.opened else { return unsupported() };
        reply(|| writer.write(batch))
    }

    fn exchange(&mut self, input: &Batch, output: &mut Batch) -> RString {
        let Some(Opened::Lookup(lookup)) = &mut self.opened else { return unsupported() };
        reply(|| lookup.lookup(input, output))
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        let dropped = guard(|| {
            drop(self.opened.take());
            Ok(())
        });
        if let Err(error) = dropped {
            self.host.warn(error.at("while closing"));
        }
    }
}
