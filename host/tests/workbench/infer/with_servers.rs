//! Real brokers, the real schema registry, and files of pyarrow.

use mqflow_testkit::kafka::{self, Record};
use mqflow_testkit::mqtt::{self, Publishing};
use mqflow_testkit::registry::Registry;
use mqflow_testkit::rocketmq::{self, Message};
use mqflow_testkit::{Job, Outcome, pyarrow, unique_name};
use serde_json::{Value, json};

use super::{Table, infer};

struct Topic {
    name: String,
    job: Job,
}

impl Topic {
    fn of(records: impl IntoIterator<Item = Record>) -> Self {
        let name = kafka::shared().new_topic("infer", 2);
        kafka::shared().produce(&name, records);
        Self { name, job: Job::new("") }
    }

    fn infer(&self, connector: &str, options: &[&str]) -> Outcome {
        let own = [
            format!("connector={connector}"),
            format!("topic={}", self.name),
            format!("properties.bootstrap.servers={}", kafka::shared().address()),
        ];
        infer(&self.job, &[&own.each_ref().map(String::as_str), options].concat(), &[])
    }

    #[track_caller]
    fn table(&self, connector: &str, options: &[&str]) -> Table {
        Table::new(&self.job, self.infer(connector, options))
    }
}

fn framed(request: &Value, body: &[u8]) -> Vec<u8> {
    [&[0], &Registry::register(&unique_name("infer"), request).to_be_bytes()[..], body].concat()
}

fn record(name: &str, fields: Value) -> Value {
    json!({"type": "record", "name": name, "fields": fields})
}

/// Its `doc` makes it a new schema, with a new id.
fn avro(mut schema: Value, datum: &[u8]) -> Vec<u8> {
    schema["doc"] = unique_name("doc").into();
    framed(&json!({"schema": schema.to_string()}), datum)
}

fn url() -> String {
    format!("avro-confluent.url={}", Registry::url())
}

#[test]
fn a_topic_is_sampled_from_what_it_holds_and_its_group_is_left_alone() {
    let records = (0..4).map(|id| Record::new(json!({"id": id}).to_string()).partition(id % 2));
    let topic = Topic::of(records.chain([Record::tombstone("k")]));
    let table = topic.table("kafka", &[]);
    assert_eq!(table.has(&["'scan.startup.mode' = 'earliest-offset'"]).columns(), "id BIGINT");
    assert!(!table.text.contains("bounded") && !table.text.contains("key"), "{}", table.text);

    let (used, unused) = (unique_name("group"), unique_name("group"));
    kafka::shared().set_group_offsets(&used, &topic.name, &[(0, 1)]);
    for group in [&used, &unused] {
        topic.table("kafka", &[&format!("properties.group.id={group}")]);
    }
    assert_eq!(Vec::from_iter(kafka::shared().group_offsets(&used, &topic.name)), [(0, 1)]);
    assert!(kafka::shared().group_offsets(&unused, &topic.name).is_empty());
    // Kafka refuses this while the group has a member.
    kafka::shared().set_group_offsets(&used, &topic.name, &[(0, 0)]);

    let uncommented = Table { text: table.text.replace("-- ,", ","), ..table };
    assert_eq!(uncommented.select("SELECT event_time FROM t", 4).len(), 4);
}

#[test]
fn an_empty_topic_is_an_error() {
    let outcome = Topic::of([]).infer("kafka", &[]).exit_code(1).stderr_has("the source is empty");
    assert_eq!(outcome.stdout, "");
}

#[test]
fn keys_give_the_primary_key() {
    let event = json!({"after": {"id": 1, "n": "a"}, "op": "c"}).to_string();
    let topic = Topic::of([Record::new(event).key(r#"{"schema":{},"payload":{"id":1}}"#)]);
    let columns = "id BIGINT, n STRING, PRIMARY KEY (id) NOT ENFORCED";
    assert_eq!(topic.table("kafka", &[]).columns(), columns);

    let topic = Topic::of([Record::new(r#"{"id":1,"n":"a"}"#).key(r#"{"id":1}"#)]);
    assert_eq!(topic.table("upsert-kafka", &[]).columns(), columns);

    let topic = Topic::of([Record::new(r#"{"n":"a"}"#).key("ann")]);
    for (connector, options) in [("upsert-kafka", &[][..]), ("kafka", &["key.format=raw"])] {
        let rows = topic.table(connector, options).select("SELECT * FROM t", 1);
        assert_eq!(rows, [json!({"n": "a", "message_key": "ann"})]);
    }
}

#[test]
fn avro_columns_are_those_of_every_version() {
    let old = json!([{"name": "id", "type": "int"}, {"name": "gone", "type": "boolean"}]);
    let price = json!({"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2});
    let new = json!([
        {"name": "id", "type": "long"},
        {"name": "price", "type": ["null", price]},
        {"name": "next", "type": ["null", "Order"]},
    ]);
    let messages =
        [avro(record("Order", old), &[2, 1]), avro(record("Order", new), &[4, 2, 2, 50, 0])];
    let topic = Topic::of(messages.map(|message| Record::new(message).partition(0)));
    topic.infer("kafka", &[]).exit_code(2).stderr_has("'avro-confluent.url' is missing");

    let table = topic.table("kafka", &[&url()]);
    assert_eq!(
        table.has(&["2 schemas together", "next: left out"]).columns(),
        "id BIGINT, price DECIMAL(6, 2), gone BOOLEAN"
    );
    assert_eq!(
        table.select("SELECT * FROM t", 2),
        [
            json!({"id": 1, "price": null, "gone": true}),
            json!({"id": 2, "price": 0.5, "gone": null})
        ]
    );

    let login = url().replace("://", "://ann:hunter2@");
    let outcome = topic.infer("kafka", &[&login]).success();
    assert!(outcome.stdout.contains("'avro-confluent.url' = '${avro_confluent_url}'"));
    assert!(!outcome.stdout.contains("hunter2") && !outcome.stderr.contains("hunter2"));
}

#[test]
fn the_registry_tells_debezium_and_protobuf_apart() {
    let id = json!([{"name": "id", "type": "int"}]);
    let envelope = json!([
        {"name": "before", "type": ["null", record("Value", id.clone())]},
        {"name": "after", "type": ["null", "Value"]},
        {"name": "op", "type": "string"},
    ]);
    let event = Record::new(avro(record("Envelope", envelope), &[0, 2, 14, 2, b'c']));
    let table = Topic::of([event.key(avro(record("Key", id), &[14]))]).table("kafka", &[&url()]);
    assert_eq!(
        table.has(&["'debezium-avro-confluent.url'"]).columns(),
        "id INT, PRIMARY KEY (id) NOT ENFORCED"
    );
    assert_eq!(table.select("SELECT * FROM t", 1), [json!({"id": 7})]);

    let schema = "syntax = \"proto3\"; message Other { bool b = 1; } \
                  message Order { int64 id = 1; repeated Other others = 2; }";
    let message = framed(&json!({"schemaType": "PROTOBUF", "schema": schema}), &[2, 2, 8, 7]);
    let table = Topic::of([Record::new(message)]).table("kafka", &[&url()]);
    assert_eq!(
        table.has(&["'protobuf-confluent.url'"]).columns(),
        "id BIGINT, others ARRAY<ROW<b BOOLEAN>>"
    );
    assert_eq!(table.select("SELECT id FROM t", 1), [json!({"id": 7})]);
}

#[test]
fn mqtt_gives_its_retained_message_and_silence_is_an_error() {
    let (broker, topic, job) = (mqtt::shared(), unique_name("infer"), Job::new(""));
    let options = ["connector=mqtt", &format!("url={}", broker.url()), &format!("topic={topic}")];
    infer(&job, &options, &["--wait", "200ms"]).exit_code(1).stderr_has("none came within 200ms");
    broker.publish_bytes(&topic, Publishing { retain: true, ..Publishing::default() }, b"d1|21.5");
    let table = Table::new(&job, infer(&job, &options, &["--limit", "1"]));
    assert_eq!(table.select("SELECT * FROM t", 1), [json!({"col1": "d1", "col2": 21.5})]);
}

#[test]
fn rocketmq_is_sampled_from_its_start_in_each_kind_of_dialect() {
    let (broker, group, job) = (rocketmq::shared(), unique_name("group"), Job::new(""));
    let topic = broker.new_topic("infer", 1);
    broker.produce(&topic, [Message::new(r#"{"id":1,"tags":["a"]}"#)]);
    for (connector, keys, columns) in [
        (
            "connector=rocketmq",
            ["rocketmq.client.endpoints", "rocketmq.source.topic", "rocketmq.source.group"],
            "id BIGINT, tags ARRAY<STRING>",
        ),
        (
            "connector=rocketmq-x",
            ["nameserver.address", "topic", "consumer.group"],
            "id BIGINT, tags STRING",
        ),
    ] {
        let values = [broker.address(), &topic, &group];
        let own = [0, 1, 2].map(|at| format!("{}={}", keys[at], values[at]));
        let options = [connector, &own[0], &own[1], &own[2]];
        assert_eq!(Table::new(&job, infer(&job, &options, &["--limit", "1"])).columns(), columns);
    }
    assert!(broker.group_offsets(&group, &topic).is_empty());
}

#[test]
fn pyarrows_files_give_their_schema() {
    let job = Job::new("");
    pyarrow::write_samples(job.dir());
    for (file, moment) in [(1, "moment TIMESTAMP_LTZ(6)"), (3, "moment TIMESTAMP(9)")] {
        let path = format!("path=readable/{file}.parquet");
        let table = Table::new(&job, infer(&job, &["connector=filesystem", &path], &[]));
        table.has(&[moment, "price DECIMAL(9, 2)", "counts MAP<STRING, SMALLINT>"]);
        assert_eq!(table.select("SELECT * FROM t", 1)[0]["point"], json!({"y": 2, "x": 0.5}));
    }
}

#[test]
fn a_saved_sample_is_an_input_for_a_test() {
    let values = [
        r#"{"id": 1, "at": "2026-01-01 10:00:00"}"#,
        "{\"id\": 2,\n\"at\": \"2026-01-01 10:00:01\"}",
    ];
    let Topic { name, job } = Topic::of(values.map(Record::new));
    let servers = format!("properties.bootstrap.servers={}", kafka::shared().address());
    let options = ["connector=kafka", &format!("topic={name}"), &servers];
    let table = infer(&job, &options, &["--save", "in.jsonl"]).success().stdout;
    assert!(table.contains("scan.watermark.idle-timeout"), "{table}");

    job.write(Job::SCRIPT, table + "SELECT id FROM t;");
    job.write("out.jsonl", "{\"id\": 1}\n{\"id\": 2}\n");
    let test = ["test", Job::SCRIPT, "--input", "t=in.jsonl", "--expect", "SELECT 1=out.jsonl"];
    job.mqflow(&test).success();
    infer(&job, &options, &["--save", "in.jsonl"])
        .exit_code(2)
        .stderr_has("cannot create in.jsonl");
}
