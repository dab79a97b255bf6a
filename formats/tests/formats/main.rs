//! The formats, through the traits that the host uses.

mod absent_values;
mod avro;
mod avro_registry;
mod avro_resolution;
mod canal;
mod changelog;
mod chunjun;
mod csv;
mod debezium;
mod delimited;
mod java_text;
mod json_reading;
mod json_writing;
mod protobuf;
mod raw;
mod runs;

use mqflow_formats_testkit::{codec, properties, tables};
