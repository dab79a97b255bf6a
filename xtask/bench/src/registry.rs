//! The job from file to file in a registry's Avro. Both engines read and write lines of Base64, so
//! that no broker's client is part of the figure.

use anyhow::Result;
use mqflow_brokers::Lifetime;
use mqflow_brokers::registry::{Apicurio, FLINK_FORMATS};

use crate::engines::Engines;
use crate::files::Compared;
use crate::report::Row;
use crate::workload::{ORDERS, conversion, files};

pub fn measure(engines: &Engines) -> Result<Vec<Row>> {
    let registry = Apicurio::start(&engines.new_path(), Lifetime::Attached)?;
    let options = |prefix: &str, subject: &str| {
        format!("'{prefix}.url' = '{}', '{prefix}.subject' = '{subject}'", registry.url())
    };
    let ours = |subject| {
        format!("'avro-confluent', 'framing' = 'base64', {}", options("avro-confluent", subject))
    };
    let flinks = format!(
        "'base64', 'base64.format' = 'avro-confluent', {}",
        options("base64.options", "output")
    );
    let (orders, input) =
        (files(&engines.scratch.join(ORDERS.folder), "'json'"), engines.new_path());
    engines.mqflow(&conversion(ORDERS.input, &orders, &files(&input, &ours("input"))))?;
    let engines = engines.with_only(&[FLINK_FORMATS])?;
    let mut compared =
        Compared::run(&engines, &ORDERS, (&input, &ours("output")), (&input, &flinks))?;
    // For files, Flink wraps the row in a union with null, so the bytes differ.
    for output in &mut compared.outputs {
        let (avro, json) = (files(output, &ours("output")), engines.new_path());
        engines.mqflow(&conversion(ORDERS.output, &avro, &files(&json, "'json'")))?;
        *output = json;
    }
    Ok(vec![compared.row("File to file, registry Avro", &ORDERS)?])
}
