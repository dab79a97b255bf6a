//! Joins a planned job's tables to connectors and formats, and runs it. Knows no command line.

mod bad;
pub mod failure;
mod flow;
mod functions;
pub mod in_process;
mod job;
mod keyed;
mod lookups;
mod metrics;
pub mod registry;
mod replicas;
mod resume;
mod schemas;
pub mod secrets;
pub mod settings;
pub mod shown;
mod stalls;
pub mod tables;
mod throttle;
mod watermarks;

pub use flow::outlet::{Mark, Outlet, Viewer, Witness};
pub use job::lockstep::Lockstep;
pub use job::stages::Ending;
pub use job::stop::Stop;
pub use job::supervisor::RunningJob;
pub use lookups::Clock;
pub use metrics::{Checkpoints, JobMetrics, OperatorMetrics, SourceTime, TableMetrics, show_time};
pub use replicas::{check_all_stopped, gather};
pub use resume::fit::{check_state, last_stage};
pub use resume::moving::move_sources;
pub use schemas::SchemaRegistry;
pub use watermarks::WHOLE_SOURCE;
