//! Flink's own formats read what we write, and we read theirs.

use mqflow_testkit::registry::{FLINK_FORMATS, Registry};
use mqflow_testkit::{Job, flink, kafka};
use serde_json::{Value, json};

use crate::published;

const KAFKA: &str = "org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2";

/// Every type that Flink's registry formats take.
const COLUMNS: &str = "k_id BIGINT NOT NULL, k_at TIMESTAMP(3) NOT NULL, yes BOOLEAN, tiny TINYINT, \
    small SMALLINT, n INT, f FLOAT, d DOUBLE, price DECIMAL(38, 9), letter CHAR(1), word STRING, \
    pair BINARY(2), data BYTES, born DATE, wakes TIME(0), tags ARRAY<STRING>, \
    counts MAP<STRING, INT>, bag MULTISET<STRING>, grid ARRAY<ARRAY<INT NOT NULL>>, \
    home ROW<city STRING NOT NULL, spots ARRAY<ROW<x DOUBLE, seen TIMESTAMP(3)>>>";

/// Each way to write a table: its name, the format of its files, and its options in Kafka.
const WAYS: [(&str, &str, &str); 4] = [
    (
        "plain",
        "json",
        "'connector' = 'kafka', 'format' = 'avro-confluent', 'avro-confluent.url' = URL",
    ),
    (
        "keyed",
        "json",
        "'connector' = 'kafka', 'key.format' = 'avro-confluent', 'key.avro-confluent.url' = URL,
         'key.fields' = 'k_id;k_at', 'key.fields-prefix' = 'k_', 'value.format' = 'avro-confluent',
         'value.avro-confluent.schema-registry.url' = URL, 'value.fields-include' = 'EXCEPT_KEY'",
    ),
    (
        "changes",
        "debezium-json",
        "'connector' = 'kafka', 'format' = 'debezium-avro-confluent',
         'debezium-avro-confluent.url' = URL",
    ),
    (
        "upserts",
        "debezium-json",
        "'connector' = 'upsert-kafka', 'key.format' = 'avro-confluent',
         'key.avro-confluent.url' = URL, 'value.format' = 'avro-confluent',
         'value.avro-confluent.url' = URL",
    ),
];

fn rows() -> [Value; 3] {
    [
        json!({"k_id": i64::MAX, "k_at": "2026-03-01 12:30:00.123", "yes": true, "tiny": -128,
            "small": 32767, "n": i32::MIN, "f": 1.5, "d": -2.25e300,
            "price": "-12345678901234567890123456789.123456789", "letter": "é", "word": "北京",
            "pair": "AP8=", "data": "CgAN", "born": "1969-12-31", "wakes": "23:59:59",
            "tags": ["a", null, ""], "counts": {"x": null}, "bag": {"y": 2}, "grid": [[1, 2], [], null],
            "home": {"city": "Lisbon", "spots": [{"x": 0.5, "seen": "1901-01-01 00:00:00.001"}, null]}}),
        json!({"k_id": 0, "k_at": "1970-01-01 00:00:00"}),
        json!({"k_id": -1, "k_at": "9999-12-31 23:59:59.999", "price": 0, "tags": [], "counts": {}}),
    ]
}

struct Exchange {
    files: Job,
    /// For each of [`WAYS`]: the topic that we write, and the one that Flink does.
    topics: [[String; 2]; 4],
}

const WE: usize = 0;
const FLINK: usize = 1;

impl Exchange {
    fn new() -> Self {
        let (files, [full, bare, edge]) = (Job::new(""), rows());
        files.write("json", format!("{full}\n{bare}\n{edge}\n"));
        let events = [
            json!({"op": "c", "after": full}),
            json!({"op": "c", "after": bare}),
            json!({"op": "d", "before": bare}),
            json!({"op": "c", "after": edge}),
        ];
        files.write("debezium-json", events.map(|event| format!("{event}\n")).concat());
        let topics = WAYS.map(|(name, ..)| [name; 2].map(|it| kafka::shared().new_topic(it, 1)));
        Self { files, topics }
    }

    /// One job that, in each way, writes the topic of `writer` or reads it into files of `reader`.
    fn script(&self, writer: usize, reader: Option<usize>) -> String {
        let (mut script, mut inserts) = ("SET 'parallelism.default' = '1';\n".to_owned(), vec![]);
        for ((name, format, options), topics) in WAYS.iter().zip(&self.topics) {
            let path = reader.map_or(format.to_string(), |it| format!("{name}-{writer}-{it}"));
            let (key, start) = match *name {
                "upserts" => (", PRIMARY KEY (k_id, k_at) NOT ENFORCED", ""),
                _ => ("", "'scan.startup.mode' = 'earliest-offset',"),
            };
            script += &format!(
                "CREATE TABLE {name}_file ({COLUMNS}{key}) WITH ('connector' = 'filesystem',
                   'path' = '{}', 'format' = '{format}');
                 CREATE TABLE {name}_topic ({COLUMNS}{key}) WITH ({}, 'topic' = '{}', {start}
                   'scan.bounded.mode' = 'latest-offset', 'properties.bootstrap.servers' = '{}');\n",
                self.files.dir().join(path).display(),
                options.replace("URL", &format!("'{}'", Registry::url())),
                topics[writer],
                kafka::shared().address(),
            );
            let (from, to) = if reader.is_some() { ("topic", "file") } else { ("file", "topic") };
            inserts.push(format!("INSERT INTO {name}_{to} SELECT * FROM {name}_{from}"));
        }
        script + &flink::statement_set(&inserts)
    }

    fn read(&self, way: &str, writer: usize, reader: usize) -> Vec<String> {
        published(&self.files.dir().join(format!("{way}-{writer}-{reader}")))
    }
}

fn parts(options: &str) -> &'static [&'static str] {
    if options.contains("key.format") { &["key", "value"] } else { &["value"] }
}

fn latest(topic: &str, part: &str) -> Value {
    Registry::latest(&format!("{topic}-{part}"))["schema"].clone()
}

#[test]
fn both_engines_write_the_same_bytes_and_read_the_same_rows() {
    let exchange = Exchange::new();
    Job::new(&exchange.script(WE, None)).run().success();
    // Flink's writers race to create a subject, and Apicurio refuses the loser. A schema of
    // Flink's that differed from ours would still become the latest.
    for ((.., options), topics) in WAYS.iter().zip(&exchange.topics) {
        for part in parts(options) {
            Registry::register(
                &format!("{}-{part}", topics[FLINK]),
                &json!({ "schema": latest(&topics[WE], part) }),
            );
        }
    }
    let scripts = [exchange.script(FLINK, None), exchange.script(WE, Some(FLINK))];
    flink::run(&[KAFKA, FLINK_FORMATS], &scripts);
    Job::new(&exchange.script(FLINK, Some(WE))).run().success();

    for ((way, format, options), topics) in WAYS.iter().zip(&exchange.topics) {
        let ours = exchange.read(way, FLINK, WE);
        assert_eq!(ours.len(), if *format == "json" { 3 } else { 4 }, "{way}: {ours:?}");
        assert_eq!(ours, exchange.read(way, WE, FLINK), "{way}");

        // The registry gives one id to one text, so even the headers agree.
        let [ours, flinks] = topics.each_ref().map(|topic| {
            Vec::from_iter(kafka::shared().consume(topic).into_iter().map(|it| (it.key, it.value)))
        });
        for part in parts(options) {
            assert_eq!(latest(&topics[WE], part), latest(&topics[FLINK], part), "{way}");
        }
        assert_eq!(ours, flinks, "{way}");
    }
}
