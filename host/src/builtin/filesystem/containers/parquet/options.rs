//! The `parquet.*` options.

use mqflow_connector_api::{OptionSpec, Options, Result};
use mqflow_types::SessionZone;
use parquet::basic::{Compression, GzipLevel, TimeUnit, ZstdLevel};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};

const PREFIX: &str = "parquet.";
const UTC: &str = "parquet.utc-timezone";
const BATCH_SIZE: &str = "parquet.batch-size";
const INT64: &str = "parquet.write.int64.timestamp";
pub const UNIT: &str = "parquet.timestamp.time.unit";
const COMPRESSION: &str = "parquet.compression";
const ZSTD_LEVEL: &str = "parquet.compression.codec.zstd.level";
const BLOCK_SIZE: &str = "parquet.block.size";
const PAGE_SIZE: &str = "parquet.page.size";
const PAGE_ROWS: &str = "parquet.page.row.count.limit";
const DICTIONARY: &str = "parquet.enable.dictionary";
const DICTIONARY_SIZE: &str = "parquet.dictionary.page.size";
const VERSION: &str = "parquet.writer.version";

const CODECS: [&str; 6] = ["snappy", "gzip", "zstd", "lz4", "lz4_raw", "uncompressed"];
const UNITS: [(&str, TimeUnit); 3] =
    [("millis", TimeUnit::MILLIS), ("micros", TimeUnit::MICROS), ("nanos", TimeUnit::NANOS)];
const VERSIONS: [(&str, WriterVersion); 4] = [
    ("v1", WriterVersion::PARQUET_1_0),
    ("v2", WriterVersion::PARQUET_2_0),
    ("PARQUET_1_0", WriterVersion::PARQUET_1_0),
    ("PARQUET_2_0", WriterVersion::PARQUET_2_0),
];

pub fn specs() -> Vec<OptionSpec> {
    let size = |key, doc| OptionSpec::integer(key, 1..=1 << 30, doc);
    let for_writing = [
        OptionSpec::boolean(INT64, "Write timestamps as `INT64`, not `INT96`.").default("false"),
        OptionSpec::choice(UNIT, &UNITS.map(|it| it.0), "The unit of `INT64` timestamps.")
            .default("micros"),
        OptionSpec::choice(COMPRESSION, &CODECS, "How pages are compressed.").default("snappy"),
        OptionSpec::integer(ZSTD_LEVEL, 1..=22, "The level of `zstd`.").default("3"),
        size(BLOCK_SIZE, "The bytes at which a row group ends.").default("134217728"),
        size(PAGE_SIZE, "The bytes at which a page ends.").default("1048576"),
        size(PAGE_ROWS, "The rows at which a page ends.").default("20000"),
        OptionSpec::boolean(DICTIONARY, "Store repeated values once.").default("true"),
        size(DICTIONARY_SIZE, "The bytes at which a column gives up its dictionary.")
            .default("1048576"),
        OptionSpec::choice(
            VERSION,
            &VERSIONS.map(|it| it.0),
            "The version of pages and encodings.",
        )
        .default("v1"),
    ];
    let others = [
        OptionSpec::boolean(UTC, "Do not shift timestamps by the process's time zone.")
            .default("false"),
        OptionSpec::integer(BATCH_SIZE, 1..=1 << 20, "The most rows that are decoded at once.")
            .default("2048")
            .source(),
    ];
    others.into_iter().chain(for_writing.map(OptionSpec::sink)).collect()
}

/// The connector declares these options, so the host would let any format have them.
pub fn check_keys(options: &Options, format: &str) -> Result<()> {
    for (key, _) in options.given().filter(|(key, _)| key.starts_with(PREFIX)) {
        if format != "parquet" {
            let error = options.invalid(key, "belongs to no format that this table uses");
            return Err(error.with_help("remove it"));
        }
        let known = Vec::from_iter(specs().into_iter().map(|spec| spec.key));
        if !known.iter().any(|it| it == key) {
            let error = options.invalid(key, "is not an option of the parquet format");
            return Err(error.with_help(format_args!("it takes {}", known.join(", "))));
        }
    }
    Ok(())
}

/// For the options of a sink that another leaves idle. Flink accepts them.
pub fn warnings(options: &Options) -> Vec<String> {
    let needs = [
        (UNIT, INT64, "true"),
        (ZSTD_LEVEL, COMPRESSION, "zstd"),
        (DICTIONARY_SIZE, DICTIONARY, "true"),
    ];
    let idle = needs.into_iter().filter(|(key, other, value)| {
        options.is_given(key) && options.choice(other, &[(value, ())]).is_err()
    });
    idle.map(|(key, other, value)| format!("'{key}' has no effect without '{other}' = '{value}'"))
        .collect()
}

pub struct Settings {
    /// Whose wall clock a timestamp is taken for. Flink uses the JVM's, never the session's.
    pub zone: SessionZone,
    /// `None` for `INT96`.
    pub int64_unit: Option<TimeUnit>,
    pub row_group_bytes: usize,
    pub batch_rows: usize,
}

impl Settings {
    pub fn of(options: &Options) -> Result<Self> {
        Ok(Self {
            zone: if options.boolean(UTC)? { SessionZone::UTC } else { SessionZone::system() },
            int64_unit: options.boolean(INT64)?.then_some(options.choice(UNIT, &UNITS)?),
            row_group_bytes: options.number(BLOCK_SIZE)?,
            batch_rows: options.number(BATCH_SIZE)?,
        })
    }
}

pub fn properties(options: &Options) -> Result<WriterPropertiesBuilder> {
    let level = ZstdLevel::try_new(options.number(ZSTD_LEVEL)?)
        .map_err(|cause| options.invalid(ZSTD_LEVEL, format_args!("is no level: {cause}")))?;
    let compression = match options.choice(COMPRESSION, &CODECS.map(|it| (it, it)))? {
        "snappy" => Compression::SNAPPY,
        "gzip" => Compression::GZIP(GzipLevel::default()),
        "zstd" => Compression::ZSTD(level),
        "lz4" => Compression::LZ4,
        "lz4_raw" => Compression::LZ4_RAW,
        _ => Compression::UNCOMPRESSED,
    };
    Ok(WriterProperties::builder()
        .set_compression(compression)
        .set_writer_version(options.choice(VERSION, &VERSIONS)?)
        .set_data_page_size_limit(options.number(PAGE_SIZE)?)
        .set_data_page_row_count_limit(options.number(PAGE_ROWS)?)
        .set_dictionary_enabled(options.boolean(DICTIONARY)?)
        .set_dictionary_page_size_limit(options.number(DICTIONARY_SIZE)?))
}
