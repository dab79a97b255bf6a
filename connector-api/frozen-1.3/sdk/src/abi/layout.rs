//! Every type whose memory crosses the boundary. abi_stable compares them when a plugin is loaded.

// abi_stable's macros expand to unsafe code, undocumented items and impls inside constants.
#![allow(unsafe_code, missing_docs, non_local_definitions, non_camel_case_types)]
#![allow(clippy::undocumented_unsafe_blocks)]

use abi_stable::library::RootModule;
use abi_stable::sabi_types::VersionStrings;
use abi_stable::std_types::{RBox, RResult, RStr, RString, RVec};
use abi_stable::{StableAbi, declare_root_module_statics, package_version_strings, sabi_trait};

/// Byte strings, each of which may be null, in one buffer.
#[repr(C)]
#[derive(Clone, Default, StableAbi)]
pub struct Column {
    pub(crate) data: RVec<u8>,
    pub(crate) ends: RVec<usize>,
    pub(crate) present: RVec<bool>,
}

/// Messages as columns. The host owns it and uses it again, so filling it allocates nothing.
#[repr(C)]
#[derive(Clone, Default, StableAbi)]
pub struct Batch {
    pub(crate) values: Column,
    pub(crate) keys: Column,
    pub(crate) metadata: RVec<Column>,
    /// One label per run of messages, and the index at which each run starts.
    pub(crate) origins: Column,
    pub(crate) origin_starts: RVec<usize>,
    /// `u64::MAX` for a message that has none.
    pub(crate) offsets: RVec<u64>,
    pub(crate) max_messages: usize,
    pub(crate) max_bytes: usize,
}

#[sabi_trait]
pub trait RawHost: Send + Sync {
    fn notify(&self, event: RStr<'_>);

    #[sabi(last_prefix_field)]
    fn is_cancelled(&self) -> bool;
}

/// Anything open, such as a reader or a writer.
#[sabi_trait]
pub trait RawEndpoint: Send {
    fn call(&mut self, call: RStr<'_>) -> RString;

    fn poll(&mut self, batch: &mut Batch, timeout_micros: u64) -> RString;

    #[sabi(last_prefix_field)]
    fn write(&mut self, batch: &Batch) -> RString;

    /// Fills the empty `output` with the answers to `input`.
    fn exchange(&mut self, _input: &Batch, _output: &mut Batch) -> RString {
        crate::abi::calls::unsupported()
    }
}

pub type HostBox = RawHost_TO<'static, RBox<()>>;
pub type EndpointBox = RawEndpoint_TO<'static, RBox<()>>;

#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = ModuleRef)), missing_field(option))]
pub struct Module {
    pub call: extern "C" fn(call: RStr<'_>) -> RString,

    #[sabi(last_prefix_field)]
    pub open: extern "C" fn(request: RStr<'_>, host: HostBox) -> RResult<EndpointBox, RString>,
}

impl RootModule for ModuleRef {
    declare_root_module_statics! {ModuleRef}
    const BASE_NAME: &'static str = "mqflow_plugin";
    const NAME: &'static str = "mqflow_plugin";
    const VERSION_STRINGS: VersionStrings = package_version_strings!();
}
