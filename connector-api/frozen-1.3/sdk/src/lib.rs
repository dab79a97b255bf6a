//! The SDK for mqflow connectors and functions, and the binary interface under it.
//!
//! A connector moves bytes, or [rows](Payload::rows). The host owns formats, SQL, checkpoints and
//! retries. Implement [`Connector`] with any of [`Reader`], [`Writer`] and [`Lookup`], call
//! [`export_connectors!`] once, and build the crate as a `cdylib`. A plugin of [`Function`]s
//! calls [`export_functions!`] instead.
//!
//! The host calls them in this order, from start to a clean stop:
//!
//! | Step | Source | Sink |
//! |---|---|---|
//! | Plan, offline | [`Connector::plan_source`] | [`Connector::plan_sink`] |
//! | Start | [`SplitFinder::find`], [`Reader::assign`] | [`Writer::recover`] |
//! | Run | [`Reader::poll`], [`Reader::split_news`], [`Reader::pause`] | [`Writer::write`] |
//! | Checkpoint begins | [`Reader::snapshot`] | [`Writer::flush`], [`Writer::prepare`] |
//! | Checkpoint is durable | | [`Writer::commit`] |
//! | Sinks have committed | [`Reader::checkpoint_completed`] | |
//! | Stop | [`Reader::close`] | [`Writer::close`] |
//!
//! # Rules of order
//!
//! A connector may rely on these:
//!
//! 1. **One checkpoint at a time.** A writer's [`Writer::commit`] comes before its next `prepare`,
//!    and a reader's [`Reader::checkpoint_completed`] before its next `snapshot`.
//! 2. **Writers open before readers**, in each [attempt](Context::attempt_id). The calls that open
//!    them never overlap, and one source's readers open in a row, from [index](Context::index) 0.
//! 3. **Nothing is written between a [commit point](SinkPlan::commit_point)'s `prepare` and
//!    `commit`.** In a job with none, the next checkpoint's rows may come in that time.
//!
//! A reader sends the job back to its last checkpoint with [`Error::start_over`].

mod abi;
#[cfg(feature = "tokio")]
mod background;
mod bad_messages;
mod batch;
mod batch_limit;
mod broken_log;
mod connector;
mod context;
mod descriptor;
mod duration;
mod error;
mod functions;
mod lookup;
mod option_spec;
mod options;
mod period;
mod plan;
mod replay;
mod rows;
mod sink;
mod source;
mod split_news;
mod stall;
mod state;
#[cfg(feature = "tls")]
mod transport;

#[doc(hidden)]
pub use abi::export::export as __export;
#[doc(hidden)]
pub use abi::export_functions::export_both as __export_both;
pub use abi::layout::{Batch, Column};
#[cfg(feature = "host")]
pub use abi::load::{LoadError, Plugin};
#[cfg(feature = "tokio")]
pub use background::{Background, Budget, InFlight, Share};
pub use bad_messages::Refusal;
pub use batch_limit::BatchLimit;
pub use broken_log::BrokenLog;
pub use connector::Connector;
pub use context::{Backoff, Context, Event, Host, HostServices};
pub use descriptor::{Descriptor, Guarantee, MetadataSpec, MetadataType};
pub use duration::parse_duration;
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "host")]
pub use functions::{AccumulatorId, FunctionInstance};
pub use functions::{
    AggregateFunction, Arguments, Function, FunctionContext, FunctionKind, FunctionResult,
    FunctionSpec, RowCollector, Signature,
};
pub use lookup::{Lookup, LookupPlan};
pub use option_spec::{OptionKind, OptionSpec, Side, key_matches};
pub use options::Options;
pub use period::{Moment, Period};
pub use plan::{Payload, SinkPlan, SourcePlan, Table, TableColumn};
pub use replay::{Envelope, ReplayPlan, ReplayRequest, ReplayUse};
pub use rows::{DataType, Row, RowKind, Value};
pub use sink::{Barrier, Recovery, Writer};
pub use source::{Discovery, Polled, Reader, Snapshot, Split, SplitFinder};
pub use split_news::SplitNews;
pub use stall::Stall;
pub use state::State;
#[cfg(feature = "tls")]
pub use transport::{ConnectError, Stream, Tls, Transport};

/// Makes this library a plugin that offers the given [`Connector`]s.
///
/// ```
/// use mqflow_connector_api::{Connector, Descriptor, export_connectors};
///
/// struct Pigeon;
///
/// impl Connector for Pigeon {
///     fn describe(&self) -> Descriptor {
///         Descriptor::new("pigeon", "Carrier pigeons")
///     }
/// }
///
/// export_connectors!(Pigeon);
/// ```
///
/// Connectors that share something are made together: `export_connectors!(all: make())`, where
/// `make` returns a `Vec<Box<dyn Connector>>`.
#[macro_export]
macro_rules! export_connectors {
    (all: $connectors:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn mqflow_plugin() -> *const ::std::ffi::c_void {
            $crate::__export(|| $connectors)
        }
    };
    ($($connector:expr),+ $(,)?) => {
        $crate::export_connectors!(all: ::std::vec![$(::std::boxed::Box::new($connector)),+]);
    };
}

/// Makes this library a plugin that offers the given [`Function`]s.
///
/// ```
/// use mqflow_connector_api::{
///     Arguments, DataType, Function, FunctionResult, Value, export_functions,
/// };
///
/// fn mask(arguments: Arguments<'_>) -> FunctionResult<Value<'_>> {
///     Ok(arguments.text(0).map(|text| "*".repeat(text.chars().count())).into())
/// }
///
/// export_functions!(
///     Function::scalar("com.acme.Mask", mask).signature([DataType::String], DataType::String)
/// );
/// ```
///
/// `export_functions!(all: make())` takes a `Vec<Function>`.
#[macro_export]
macro_rules! export_functions {
    (all: $functions:expr) => {
        $crate::export_plugin!(connectors: [], functions: $functions);
    };
    ($($function:expr),+ $(,)?) => {
        $crate::export_functions!(all: [$($function),+]);
    };
}

/// Makes this library a plugin that offers both [`Connector`]s and [`Function`]s.
///
/// ```
/// # use mqflow_connector_api::{Connector, DataType, Descriptor, Function, export_plugin};
/// # struct Pigeon;
/// # impl Connector for Pigeon {
/// #     fn describe(&self) -> Descriptor {
/// #         Descriptor::new("pigeon", "Carrier pigeons")
/// #     }
/// # }
/// export_plugin!(
///     connectors: [Pigeon],
///     functions: [Function::scalar("Coo", |_| Ok("coo".into())).signature([], DataType::String)],
/// );
/// ```
#[macro_export]
macro_rules! export_plugin {
    (connectors: [$($connector:expr),* $(,)?], functions: $functions:expr $(,)?) => {
        #[unsafe(no_mangle)]
        extern "C" fn mqflow_plugin() -> *const ::std::ffi::c_void {
            $crate::__export_both(
                || ::std::vec![$(::std::boxed::Box::new($connector)),*],
                || ::std::iter::FromIterator::from_iter($functions),
            )
        }
    };
}
