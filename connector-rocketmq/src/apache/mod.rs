//! Apache's own `rocketmq`, from rocketmq-flink.

mod keys;
mod replay;
mod sink;
mod source;

use mqflow_connector_api::{
    Descriptor, Guarantee, OptionSpec, Options, Payload, Result, Side, Table,
};
use mqflow_rocketmq_engine::options::{ClientKeys, no_effect};
use mqflow_rocketmq_engine::time_zone::TimeZone;
use mqflow_rocketmq_engine::{Dialect, metadata};
use mqflow_rocketmq_remoting::ClientConfig;

use keys::Key;

pub const DIALECT: Dialect =
    Dialect { describe, source: source::map, sink: sink::map, replay: replay::plan };

const ADDRESS: Key = Key("nameServerAddress", "rocketmq.client.endpoints");
const ID: Key = Key("accessKey", "rocketmq.client.accessKey");
const SECRET: Key = Key("secretKey", "rocketmq.client.secretKey");
const TOPIC: &str = "topic";
const TAG: &str = "tag";
const FORMAT: &str = "format";
const FIELD_DELIMITER: Key = Key("fieldDelimiter", "rocketmq.client.message.field.delimiter");
const LINE_DELIMITER: Key = Key("lineDelimiter", "rocketmq.client.message.line.delimiter");
const ENCODING: Key = Key("encoding", "rocketmq.client.message.encoding");
const LENGTH_CHECK: Key = Key("lengthCheck", "rocketmq.client.message.length.check");
const LOG_DROPS: Key = Key("columnErrorDebug", "rocketmq.source.column.error.debug");
const TIME_ZONE: Key = Key("timeZone", "rocketmq.client.timeZone");

/// With the names that the `delimited` format gives them.
const TEXT_OPTIONS: [(Key, &str); 5] = [
    (FIELD_DELIMITER, "field.delimiter"),
    (LINE_DELIMITER, "line.delimiter"),
    (ENCODING, "encoding"),
    (LENGTH_CHECK, "length.check"),
    (LOG_DROPS, "column.error.debug"),
];

fn client_keys(endpoints: &'static str, id: &'static str, secret: &'static str) -> ClientKeys {
    ClientKeys { endpoints, id, secret, tls_prefix: "" }
}

fn describe() -> Descriptor {
    let mut descriptor = Descriptor::new("rocketmq", "RocketMQ topics, with Apache's options");
    descriptor.dialect = Some("apache".into());
    // Aliyun's dialect has most of the newer keys too, and keeps every table that it accepts.
    let markers = [ADDRESS.0, LOG_DROPS.1].into_iter().chain(source::MARKERS).chain(sink::MARKERS);
    descriptor.markers = markers.map(Into::into).collect();
    descriptor.source = Some(Guarantee::ExactlyOnce);
    descriptor.sink = Some(Guarantee::AtLeastOnce);
    descriptor.metadata = metadata::specs();

    let checks = ["NONE", "SKIP", "SKIP_SILENT", "PAD", "EXCEPTION"];
    let mut specs = client_keys(ADDRESS.0, ID.0, SECRET.0).specs();
    specs.extend([
        OptionSpec::text(TOPIC, "The topic.").required(),
        OptionSpec::text(TAG, "The tags to read, separated by `||`, or the tag to write."),
        OptionSpec::text(FORMAT, "The format of a message's body, in place of delimited text."),
        OptionSpec::text(FIELD_DELIMITER.0, "Separates the fields of a row.").default(r"\u0001"),
        OptionSpec::text(LINE_DELIMITER.0, "Separates the rows of one message.").default(r"\n"),
        OptionSpec::text(ENCODING.0, "The character set of delimited text.").default("UTF-8"),
        OptionSpec::choice(LENGTH_CHECK.0, &checks, "What becomes of a row that does not fit.")
            .default("NONE")
            .source(),
        OptionSpec::boolean(LOG_DROPS.0, "With `false`, dropped rows are logged once a minute.")
            .default("true")
            .source(),
        OptionSpec::text(TIME_ZONE.0, "The time zone of `startTime`.").source(),
    ]);
    specs.extend(source::specs().into_iter().map(OptionSpec::source));
    specs.extend(sink::specs().into_iter().map(OptionSpec::sink));
    let common = [ADDRESS, ID, SECRET, TIME_ZONE].into_iter().chain(TEXT_OPTIONS.map(|it| it.0));
    let newer = (common.map(|key| (key, None)))
        .chain(source::RENAMED.map(|key| (key, Some(Side::Source))))
        .chain(sink::RENAMED.map(|key| (key, Some(Side::Sink))));
    newer.for_each(|(key, side)| key.declare(&mut specs, side));
    descriptor.options = specs;
    descriptor
}

fn client(options: &Options) -> Result<ClientConfig> {
    let (id, secret) = (ID.spelling(options)?, SECRET.spelling(options)?);
    client_keys(ADDRESS.required(options)?, id, secret).parse(options)
}

fn time_zone(options: &Options) -> Result<TimeZone> {
    TimeZone::from_option(options, TIME_ZONE.required(options)?)
}

/// The payload, and warnings about it.
fn payload(table: &Table, side: Side) -> Result<(Payload, Vec<String>)> {
    let options = &table.options;
    if options.is_given(FORMAT) {
        let unused = Vec::from_iter(TEXT_OPTIONS.iter().flat_map(|(key, _)| [key.0, key.1]));
        let warnings = no_effect(options, &unused, "with 'format': it is for delimited text");
        return Ok((Payload::from_option(table, FORMAT)?, warnings));
    }
    let mut text = Options::default();
    let used = if side == Side::Source { &TEXT_OPTIONS[..] } else { &TEXT_OPTIONS[..3] };
    for (key, name) in used {
        text = text.with(*name, options.text(key.spelling(options)?)?);
    }
    let mut warnings = Vec::new();
    if options.is_given(ADDRESS.1) && !FIELD_DELIMITER.is_given(options) && table.columns.len() > 1
    {
        warnings.push(format!(
            "the table has an option that only Apache's connector has, so U+0001 separates its \
             fields, not Aliyun's ','; set '{}' to choose",
            FIELD_DELIMITER.1
        ));
    }
    Ok((Payload::new(table, "delimited", text), warnings))
}
