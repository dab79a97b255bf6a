//! The `rocketmq.*` options that Aliyun's RocketMQ and MQTT tables have in common.
//!
//! Each of the two adds the options that name its topic.

mod client;
mod payload;
mod sink;
mod source;

use mqflow_connector_api::{Descriptor, Guarantee, OptionSpec};

use crate::metadata;

pub use sink::{replay_sink, sink};
pub use source::source;

/// The common options and metadata. The caller adds its markers and its topic's options.
pub fn describe(dialect: &str, summary: &str) -> Descriptor {
    let mut descriptor = Descriptor::new("rocketmq", summary);
    descriptor.dialect = Some(dialect.into());
    descriptor.source = Some(Guarantee::ExactlyOnce);
    descriptor.sink = Some(Guarantee::ExactlyOnce);
    descriptor.options = [client::specs(), payload::specs()].concat();
    descriptor.options.extend(source::specs().into_iter().map(OptionSpec::source));
    descriptor.options.extend(sink::specs().into_iter().map(OptionSpec::sink));
    descriptor.metadata = metadata::specs();
    descriptor
}
