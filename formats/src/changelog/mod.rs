//! Flink's changelog formats: JSON rows in an envelope that says what happened to them.

mod canal;
mod canal_values;
mod changes;
mod connect_schema;
mod debezium;
mod debezium_numbers;
mod debezium_times;
mod debezium_values;
mod decoder;
mod encoder;
mod flat;
mod image;
mod maxwell;
mod metadata;
mod ogg;

use mqflow_connector_api::OptionSpec;

pub use self::canal::CanalJson;
pub(crate) use self::changes::Changes;
pub use self::debezium::DebeziumJson;
pub(crate) use self::debezium::incomplete;
pub use self::maxwell::MaxwellJson;
pub use self::ogg::OggJson;
use crate::Format;
use crate::json::Json;

/// The options that they all share with `json`.
fn json_options() -> Vec<OptionSpec> {
    let shared = [
        "ignore-parse-errors",
        "timestamp-format.standard",
        "map-null-key.mode",
        "map-null-key.literal",
        "encode.decimal-as-plain-number",
        "encode.ignore-null-fields",
    ];
    Json.options().into_iter().filter(|spec| shared.contains(&spec.key.as_str())).collect()
}
