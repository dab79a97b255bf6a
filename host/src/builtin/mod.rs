//! The tables that need no plugin, written against the same traits as plugins.

mod blackhole;
mod datagen;
mod filesystem;
mod print;
mod stream_x;

use mqflow_connector_api::Connector;
use mqflow_formats::Format;

pub use self::blackhole::Blackhole;
pub use self::datagen::ROWS_PER_SECOND;
pub use self::filesystem::framing;
pub use self::filesystem::{StoredSchema, missing_folder, stored_schema};

/// The formats that only these tables pick.
pub const FORMATS: &[&dyn Format] = &[&datagen::Rows, &print::Lines, &stream_x::Boxes];

pub fn connectors() -> Vec<Box<dyn Connector>> {
    vec![
        Box::new(Blackhole),
        Box::new(datagen::Datagen),
        Box::new(filesystem::Filesystem::default()),
        Box::new(print::Print),
        Box::new(stream_x::StreamX),
    ]
}
