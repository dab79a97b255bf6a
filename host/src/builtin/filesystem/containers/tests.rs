//! Files in memory, written and read as the connector does it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ::parquet::basic::{Compression, Encoding, LogicalType, TimeUnit, Type as Physical};
use ::parquet::file::reader::{FileReader, SerializedFileReader};
use arrow::array::{ArrayRef, Int64Array, StringArray, new_empty_array};
use mqflow_connector_api::Options;
use mqflow_formats::rows::column_of;
use mqflow_formats::{formats, internal_formats};
use mqflow_formats_testkit::codec::{Codec, assert_mentions, fields};
use mqflow_formats_testkit::properties::seeded;
use mqflow_formats_testkit::tables::{nested_types, scalar_types, schemas, tables};
use mqflow_types::{Field, SqlType};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;

type Pairs<'a> = &'a [(&'a str, &'a str)];

const PARQUET: (&str, &str) = ("format", "parquet");
const AVRO: (&str, &str) = ("format", "avro");
const UTC: (&str, &str) = ("parquet.utc-timezone", "true");

#[derive(Default)]
struct Memory {
    bytes: Bytes,
    requests: AtomicU64,
    served: AtomicU64,
    largest: AtomicU64,
    has_outages: bool,
}

impl RangedRead for Memory {
    fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if self.requests.fetch_add(1, Relaxed) % 4 == 1 && self.has_outages {
            return Err(Error::retryable("an outage"));
        }
        self.served.fetch_add(range.end - range.start, Relaxed);
        self.largest.fetch_max(range.end - range.start, Relaxed);
        Ok(self.bytes.slice(range.start as usize..range.end as usize))
    }
}

fn memory(bytes: &[u8]) -> Arc<Memory> {
    Arc::new(Memory { bytes: Bytes::copy_from_slice(bytes), ..Memory::default() })
}

struct Files {
    container: Container,
    codec: Codec,
}

impl Files {
    fn new(fields: &[Field], given: Pairs<'_>) -> Self {
        Self::without(fields, given, &[])
    }

    fn without(fields: &[Field], given: Pairs<'_>, unread: &[usize]) -> Self {
        let mut table = Table::default();
        table.host_knows_rows = true;
        table.unread_columns = unread.into();
        table.columns = fields.iter().map(column_of).collect();
        table.options = Options::new(given.iter().copied()).with_defaults(&options());
        let container = Container::of(&table, &Vec::from_iter(0..fields.len())).unwrap().unwrap();
        let mut all = formats().iter().chain(internal_formats());
        let format = all.find(|it| it.name() == container.payload.format).unwrap();
        Self { codec: Codec::of(*format, fields), container }
    }

    fn messages(&self, columns: &[ArrayRef]) -> Vec<Vec<u8>> {
        self.codec.write(columns).into_iter().flatten().collect()
    }

    fn write(&self, columns: &[ArrayRef]) -> Vec<u8> {
        let mut batch = Batch::new(0, usize::MAX, usize::MAX);
        self.messages(columns).iter().for_each(|it| batch.push(Some(it), None));
        let (mut writer, mut file) = (self.container.writer().unwrap(), Vec::new());
        writer.write(&batch, &Vec::from_iter(0..batch.len() as u32), &mut file).unwrap();
        writer.finish(&mut file).unwrap();
        file
    }

    fn read(&self, file: Arc<Memory>, position: u64) -> Result<Vec<Vec<u8>>> {
        let (mut reader, mut rows) = (self.container.reader(file, position), Vec::new());
        loop {
            let mut batch = Batch::new(0, 100, usize::MAX);
            let outcome = reader.fill(&mut batch);
            for index in 0..batch.len() {
                rows.push(batch.values().get(index).unwrap().to_vec());
                assert_eq!(batch.offset(index), Some(position + rows.len() as u64));
            }
            assert_eq!(reader.position(), position + rows.len() as u64);
            match outcome {
                Ok(false) => return Ok(rows),
                Err(error) if !error.is_retryable() => return Err(error),
                _ => {}
            }
        }
    }

    fn show(&self, file: &[u8]) -> Vec<String> {
        self.codec.show(&self.read(memory(file), 0).unwrap())
    }
}

/// An id, and a text of `width` random letters.
fn numbered(rows: i64, width: usize) -> (Vec<Field>, Vec<ArrayRef>) {
    let mut rng = fastrand::Rng::with_seed(1);
    let texts = (0..rows).map(|_| String::from_iter((0..width).map(|_| rng.alphabetic())));
    let columns: Vec<ArrayRef> = vec![
        Arc::new(Int64Array::from_iter_values(0..rows)),
        Arc::new(StringArray::from_iter_values(texts)),
    ];
    (fields([("id", SqlType::BigInt), ("text", SqlType::STRING)]), columns)
}

/// With names that Avro allows.
fn renamed(fields: &[Field]) -> Vec<Field> {
    fn rename(sql_type: &SqlType) -> SqlType {
        match sql_type {
            SqlType::Row(fields) => SqlType::Row(renamed(fields)),
            SqlType::Array(element) => SqlType::Array(rename(element).into()),
            SqlType::Map(key, value) => SqlType::Map(key.clone(), rename(value).into()),
            other => other.clone(),
        }
    }
    let each = fields.iter().enumerate();
    each.map(|(at, it)| Field::new(format!("f{at}"), rename(&it.sql_type))).collect()
}

fn types(most_digits: u8) -> BoxedStrategy<SqlType> {
    use SqlType::*;
    let mut scalars = scalar_types();
    scalars.retain(|it| match it {
        Timestamp(digits) | TimestampLtz(digits) => *digits <= most_digits,
        other => !matches!(other, Null | IntervalMonths | IntervalMillis),
    });
    nested_types(scalars)
}

fn assert_round_trip(files: &Files, columns: &[ArrayRef], start: Index) {
    let (file, rows) = (files.write(columns), files.messages(columns));
    let start = start.index(rows.len() + 1);
    assert_eq!(files.read(memory(&file), 0).unwrap(), rows);
    assert_eq!(files.read(memory(&file), start as u64).unwrap(), rows[start..]);
}

const AVRO_CODECS: &[&str] = &["null", "deflate", "snappy", "bzip2", "xz", "zstandard"];
const PARQUET_CODECS: &[&str] = &["uncompressed", "snappy", "gzip", "zstd", "lz4", "lz4_raw"];

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn parquet_gives_back_any_table(
        table in tables(schemas(types(9))),
        codec in select(PARQUET_CODECS),
        version in select(&["v1", "v2"][..]),
        block in select(&["1", "1000000"][..]),
        start: Index,
    ) {
        let given = [
            PARQUET,
            UTC,
            ("parquet.compression", codec),
            ("parquet.writer.version", version),
            ("parquet.block.size", block),
        ];
        assert_round_trip(&Files::new(&table.fields, &given), &table.columns, start);
    }

    #[test]
    fn parquet_with_int64_timestamps_gives_back_any_table_of_microseconds(
        table in tables(schemas(types(6))),
        start: Index,
    ) {
        let given = [PARQUET, UTC, ("parquet.write.int64.timestamp", "true")];
        assert_round_trip(&Files::new(&table.fields, &given), &table.columns, start);
    }

    #[test]
    fn avro_gives_back_any_table(
        table in tables(schemas(types(6)).prop_map(|it| renamed(&it))),
        codec in select(AVRO_CODECS),
        start: Index,
    ) {
        let files = Files::new(&table.fields, &[AVRO, ("avro.codec", codec)]);
        assert_round_trip(&files, &table.columns, start);
    }

    #[test]
    fn a_damaged_file_gives_rows_or_an_error(
        table in tables(schemas(types(6)).prop_map(|it| renamed(&it))),
        avro_codec in select(AVRO_CODECS),
        parquet_codec in select(PARQUET_CODECS),
        changes in prop::collection::vec(any::<(Index, u8)>(), 40),
    ) {
        for given in [[AVRO, ("avro.codec", avro_codec)], [PARQUET, ("parquet.compression", parquet_codec)]] {
            let files = Files::new(&table.fields, &given);
            let whole = files.write(&table.columns);
            for (place, byte) in &changes {
                let (mut file, place) = (whole.clone(), place.index(whole.len()));
                file[place] = *byte;
                if let Err(error) = files.read(memory(&file), 0) {
                    prop_assert!(error.help.is_some(), "{error}");
                }
                // Only an Avro file that ends with its header is whole.
                let cut = files.read(memory(&whole[..place]), 0);
                prop_assert!(cut.is_err() || given[0] == AVRO && cut == Ok(Vec::new()));
            }
        }
    }
}

#[test]
fn a_file_of_many_blocks_resumes_at_any_row_and_outlasts_outages() {
    let (fields, columns) = numbered(3000, 500);
    for given in [&[AVRO][..], &[PARQUET, ("parquet.block.size", "400000")]] {
        let files = Files::new(&fields, given);
        let (bytes, rows) = (Bytes::from(files.write(&columns)), files.messages(&columns));
        for start in [0, 1, 1234, 2999, 3000] {
            let file = Memory { bytes: bytes.clone(), has_outages: true, ..Memory::default() };
            assert!(files.read(file.into(), start as u64).unwrap() == rows[start..], "{start}");
        }
        assert_mentions(&files.read(memory(&bytes), 3001).unwrap_err().message, "fewer rows");
    }
}

#[test]
fn parquet_refuses_a_schema_that_nests_too_deep() {
    let files = Files::new(&fields([("id", SqlType::Int)]), &[PARQUET]);
    let read = |groups: u16| {
        let count = groups + 1;
        let footer = [
            &[0x15, 2, 0x19, 0xfc, count as u8 | 0x80, (count >> 7) as u8 | 0x80][..],
            &[(count >> 14) as u8],
            // Each is required, is named `g` and has one child. The last child is an INT32.
            &b"\x35\0\x18\x01g\x15\x02\0".repeat(groups.into()),
            b"\x15\x02\x25\0\x18\x01n\0",
            // No rows, and no row groups.
            b"\x16\0\x19\x0c\0",
        ]
        .concat();
        let length = (footer.len() as u32).to_le_bytes();
        files.read(memory(&[&b"PAR1"[..], &footer, &length, b"PAR1"].concat()), 0)
    };
    assert_eq!(read(100), Ok(Vec::new()));
    for groups in [101, 60_000] {
        assert_mentions(&read(groups).unwrap_err().message, "limit of 100 groups");
    }
}

#[test]
fn parquet_refuses_a_small_page_that_claims_gigabytes() {
    let (fields, columns) = numbered(10, 10);
    let files = Files::new(&fields, &[PARQUET]);
    let mut file = files.write(&columns);
    // After `PAR1` and the first page's type come its size and its stored size.
    file[6..14].copy_from_slice(b"\x15\xfe\xff\xff\xff\x0f\x15\x02");
    assert_mentions(&files.read(memory(&file), 0).unwrap_err().message, "limit of 256 MiB");
}

#[test]
fn a_file_of_no_rows_is_whole() {
    let (fields, columns) = numbered(0, 0);
    for files in [AVRO, PARQUET].map(|format| Files::new(&fields, &[format])) {
        assert_eq!(files.show(&files.write(&columns)), [""; 0]);
    }
}

#[test]
fn columns_are_found_by_name_and_one_of_another_type_is_named() {
    let (written, columns) = numbered(2, 0);
    for format in [AVRO, PARQUET] {
        let file = Files::new(&written, &[format]).write(&columns);
        let other = fields([("new", SqlType::Date), ("id", SqlType::BigInt)]);
        assert_eq!(Files::new(&other, &[format]).show(&file), ["+I[null, 0]", "+I[null, 1]"]);
        assert_eq!(Files::new(&other[..1], &[format]).show(&file), ["+I[null]"; 2]);
        let misfit = Files::new(&fields([("text", SqlType::Int)]), &[format]);
        assert_mentions(&misfit.read(memory(&file), 0).unwrap_err().message, "column 'text'");
    }
}

#[test]
fn parquet_fetches_only_the_columns_in_use_and_a_large_one_in_parts() {
    let (fields, columns) = numbered(1200, 10_000);
    let bytes =
        Files::new(&fields, &[PARQUET, ("parquet.compression", "uncompressed")]).write(&columns);
    let [ids, all] = [&[1][..], &[]].map(|unread| {
        let file = memory(&bytes);
        let rows = Files::without(&fields, &[PARQUET], unread).read(file.clone(), 0).unwrap();
        assert_eq!(rows.len(), 1200);
        file
    });
    assert!(ids.served.load(Relaxed) < 300_000);
    assert!(all.largest.load(Relaxed) < 6 << 20 && all.requests.load(Relaxed) < 8);
}

#[test]
fn parquet_decodes_no_more_rows_at_once_than_its_batch_size() {
    let (fields, columns) = numbered(2000, 1000);
    let bytes = Files::new(&fields, &[PARQUET]).write(&columns);
    let ahead = |size| {
        // A fault in the last page shows how far the reader has decoded.
        let mut bytes = bytes.clone();
        let end = bytes.len() - 20_000;
        bytes[end - 3000..end].fill(0xff);
        let files = Files::new(&fields, &[PARQUET, ("parquet.batch-size", size)]);
        files.container.reader(memory(&bytes), 0).fill(&mut Batch::new(0, 1, usize::MAX)).is_err()
    };
    assert_eq!([ahead("10"), ahead("2048")], [false, true]);
}

#[test]
fn each_parquet_option_shapes_the_file() {
    let (fields, columns) = numbered(4000, 20);
    let write =
        |given: Pairs<'_>| Files::new(&fields, &[&[PARQUET], given].concat()).write(&columns);
    let open = |given: Pairs<'_>| SerializedFileReader::new(Bytes::from(write(given))).unwrap();
    let texts = |given: Pairs<'_>| open(given).metadata().row_group(0).column(1).clone();
    let pages = |given: Pairs<'_>| {
        let file = open(given);
        let pages = file.get_row_group(0).unwrap().get_column_page_reader(1).unwrap();
        Vec::from_iter(pages.map(|page| page.unwrap().encoding()))
    };
    const NO_DICTIONARY: (&str, &str) = ("parquet.enable.dictionary", "false");
    const ZSTD: (&str, &str) = ("parquet.compression", "ZSTD");

    assert_eq!(texts(&[]).compression(), Compression::SNAPPY);
    assert!(matches!(texts(&[ZSTD]).compression(), Compression::ZSTD(_)));
    assert_ne!(write(&[ZSTD]), write(&[ZSTD, ("parquet.compression.codec.zstd.level", "19")]));
    assert_eq!(open(&[]).num_row_groups(), 1);
    assert!(open(&[("parquet.block.size", "20000")]).num_row_groups() > 3);
    assert_eq!(pages(&[]), [Encoding::PLAIN, Encoding::RLE_DICTIONARY]);
    assert_eq!(pages(&[("parquet.dictionary.page.size", "1000")]).last(), Some(&Encoding::PLAIN));
    assert_eq!(pages(&[NO_DICTIONARY]), [Encoding::PLAIN]);
    assert!(pages(&[NO_DICTIONARY, ("parquet.page.size", "1000")]).len() > 3);
    assert!(pages(&[NO_DICTIONARY, ("parquet.page.row.count.limit", "1000")]).len() > 3);
    assert_eq!(
        pages(&[NO_DICTIONARY, ("parquet.writer.version", "v2")]),
        [Encoding::DELTA_BYTE_ARRAY]
    );
}

#[test]
fn parquet_timestamps_are_int96_unless_a_unit_is_chosen() {
    let fields = fields([("t", SqlType::Timestamp(9))]);
    let rows = Codec::new("json", &fields).read(&[r#"{"t":"1969-12-31 23:59:58.123456789"}"#]);
    let stored = |given: Pairs<'_>| {
        let files = Files::new(&fields, &[&[PARQUET, UTC], given].concat());
        let bytes = files.write(&rows.columns);
        let file = SerializedFileReader::new(Bytes::from(bytes.clone())).unwrap();
        let column = file.metadata().file_metadata().schema_descr().column(0);
        (column.physical_type(), column.logical_type_ref().cloned(), files.show(&bytes).concat())
    };
    let shown = |digits| format!("+I[1969-12-31T23:59:58.{digits}]");
    assert_eq!(stored(&[]), (Physical::INT96, None, shown("123456789")));
    for (name, unit, digits) in [
        ("millis", TimeUnit::MILLIS, "123"),
        ("micros", TimeUnit::MICROS, "123456"),
        ("nanos", TimeUnit::NANOS, "123456789"),
    ] {
        let given =
            [("parquet.write.int64.timestamp", "true"), ("parquet.timestamp.time.unit", name)];
        let logical = Some(LogicalType::timestamp(false, unit));
        assert_eq!(stored(&given), (Physical::INT64, logical, shown(digits)));
    }
}

#[test]
fn avro_names_its_codec_which_is_snappy_by_default() {
    let (fields, columns) = numbered(1, 1);
    let chosen = AVRO_CODECS.iter().map(|name| (vec![AVRO, ("avro.codec", *name)], *name));
    for (given, name) in chosen.chain([(vec![AVRO], "snappy")]) {
        let file = Files::new(&fields, &given).write(&columns);
        let entry = format!("avro.codec{}{name}", char::from(name.len() as u8 * 2));
        assert_mentions(&String::from_utf8_lossy(&file), &entry);
    }
}

#[test]
fn avros_newer_mapping_labels_a_timestamp_as_local() {
    let fields = fields([("t", SqlType::Timestamp(3))]);
    let labels = ["true", "false"].map(|legacy| {
        let files = Files::new(&fields, &[AVRO, ("avro.timestamp_mapping.legacy", legacy)]);
        let file = files.write(&[new_empty_array(&fields[0].sql_type.to_arrow())]);
        String::from_utf8_lossy(&file).contains("local-timestamp-millis")
    });
    assert_eq!(labels, [false, true]);
}
