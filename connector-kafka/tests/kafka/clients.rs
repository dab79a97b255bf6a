//! The choice between record batches and librdkafka, and that both read the same.

use std::time::{Duration, Instant};

use mqflow_testkit::kafka::{self, BrokerOptions, Client, PrivateBroker};
use mqflow_testkit::kafka::{ProduceOptions, Record, Transaction};
use mqflow_testkit::{Job, Signal, TIMEOUT};

use crate::reading::Reading;
use crate::support::{EARLIEST, WHOLE_TOPIC, numbered, print_ids, printed_ids, table};

const CLIENTS: [&str; 2] = ["batches", "librdkafka"];

#[test]
fn the_start_says_which_client_runs_and_why() {
    let kafka = kafka::shared();
    let topic = kafka.new_topic("clients", 1);
    let job = |client: &str, more: &str| {
        let options = format!("{WHOLE_TOPIC}, 'mqflow.client' = '{client}' {more}");
        Job::new(&print_ids(kafka, &topic, &options))
    };
    let rack = ", 'properties.client.rack' = 'a'";
    for (client, more, how) in [
        ("auto", "", "by record batch"),
        ("auto", rack, "through librdkafka, as only it has 'properties.client.rack'"),
        ("librdkafka", "", "through librdkafka, as 'mqflow.client' asks for it"),
    ] {
        job(client, more).run().success().stderr_has(&format!("`input` is read {how}"));
    }
    let refusal = "only librdkafka has 'properties.client.rack'";
    job("batches", rack).check().exit_code(2).stderr_has(refusal);
}

#[test]
fn both_read_the_same_from_javas_batches_of_every_codec() {
    let kafka = kafka::shared();
    let topic = kafka.new_topic("codecs", 1);
    let record = |id: i64| {
        let record = Record::new(format!(r#"{{"id":{id},"pad":"{}"}}"#, "xy".repeat(id as usize)));
        let mut record = record.timestamp(9000 - id).header("h", "old").header("h", id.to_string());
        record.headers.push(("null".into(), None));
        if id % 2 == 0 { record.key(id.to_string()) } else { record }
    };
    for codec in ["none", "gzip", "snappy", "lz4", "zstd"] {
        // A batch holds several of a codec's blocks.
        let properties =
            [("compression.type", codec), ("batch.size", "200000"), ("linger.ms", "900")];
        for transaction in [Some(Transaction::Abort), Some(Transaction::Commit)] {
            let options = ProduceOptions { properties: &properties, transaction };
            kafka.produce_with(&topic, options, (0..400).map(record));
        }
    }
    kafka.produce(&topic, [record(0)]);
    let written = kafka.consume(&topic);
    let line = |(record, id): (&Record, i64)| {
        let key = if id % 2 == 0 { id.to_string() } else { "null".into() };
        format!(
            "+I[{}, {id}, {}, {key}, {id}, 2, {}]\n",
            record.offset.unwrap(),
            2 * id,
            (9000 - id) / 1000
        )
    };
    assert_eq!(written.len(), 2001);
    let expected = String::from_iter(written.iter().zip((0..400).cycle()).map(line));
    for client in CLIENTS {
        let columns = "t (id INT, pad STRING, k STRING, `offset` BIGINT METADATA VIRTUAL,
            ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', headers MAP<STRING, BYTES> METADATA)";
        let options = format!(
            "{WHOLE_TOPIC}, 'mqflow.client' = '{client}', 'key.format' = 'raw', 'key.fields' = 'k',
             'value.fields-include' = 'EXCEPT_KEY', 'properties.isolation.level' = 'read_committed',
             'properties.max.partition.fetch.bytes' = '30000'"
        );
        let script = table(columns, kafka, &topic, &options)
            + "SELECT `offset`, id, CHAR_LENGTH(pad), k, CAST(headers['h'] AS STRING),
                 CARDINALITY(headers), SECOND(ts) FROM t;";
        assert_eq!(Job::new(&script).run().success().stdout, expected, "{client}");
    }
}

#[test]
fn a_job_goes_on_with_the_other_client() {
    let kafka = kafka::shared();
    let topic = kafka.new_topic("switching", 1);
    let job = Reading::new(kafka, &topic, "");
    for (round, client) in (0..3).zip(CLIENTS.iter().cycle()) {
        let ids = round * 10..round * 10 + 10;
        kafka.produce(&topic, numbered(ids.clone()));
        job.set_options(&format!(", 'mqflow.client' = '{client}'"));
        let (read, outcome) = job.finish_at(ids.end, job.spawn());
        assert_eq!(read, Vec::from_iter(ids), "{outcome}");
    }
}

#[test]
fn a_connection_signs_in_again_before_its_session_ends() {
    const SESSION: Duration = Duration::from_secs(4);
    let module = "org.apache.kafka.common.security.scram.ScramLoginModule required";
    let broker = PrivateBroker::start(BrokerOptions {
        listeners: &["SASL_PLAINTEXT"],
        format_args: &["--add-scram", "SCRAM-SHA-256=[name=bob,password=hunter2]"],
        properties: &[
            ("sasl.enabled.mechanisms", "SCRAM-SHA-256"),
            ("listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config", &format!("{module};")),
            ("connections.max.reauth.ms", &SESSION.as_millis().to_string()),
        ],
        ..BrokerOptions::default()
    });
    let (kafka, secured) = (broker.client(), Client::new(broker.listener("SASL_PLAINTEXT")));
    let topic = kafka.new_topic("sessions", 1);
    let options = format!(
        "{EARLIEST}, 'mqflow.client' = 'batches', 'properties.security.protocol' = 'SASL_PLAINTEXT',
         'properties.sasl.mechanism' = 'SCRAM-SHA-256',
         'properties.sasl.jaas.config' = '{module} username=bob password=hunter2;'"
    );
    let running = Job::new(&print_ids(&secured, &topic, &options)).spawn();
    kafka.produce(&topic, numbered(0..1));
    running.wait_for_stdout("[0]");
    std::thread::sleep(SESSION);
    for id in 1..3 {
        kafka.produce(&topic, numbered(id..id + 1));
        running.wait_for_stdout(&format!("[{id}]"));
    }
    let outcome = running.stop(Signal::TERM).success();
    assert_eq!(printed_ids(&outcome.stdout), [0, 1, 2]);
    assert!(!outcome.stderr.contains(&format!("{}: Disconnected", secured.address())), "{outcome}");
}

#[test]
fn the_variable_chooses_for_tables_that_name_no_client() {
    let kafka = kafka::shared();
    let job = Job::new(&print_ids(kafka, &kafka.new_topic("variable", 1), WHOLE_TOPIC));
    let with = |value| job.clone().env("MQFLOW_KAFKA_CLIENT", value);
    with("librdkafka").run().success().stderr_has("as MQFLOW_KAFKA_CLIENT asks for it");
    with("java").check().exit_code(2).stderr_has("MQFLOW_KAFKA_CLIENT names no Kafka client");
}

#[test]
fn a_client_that_the_broker_throttles_waits_and_copies_every_message_once() {
    let kafka = kafka::shared();
    let (input, output) = (kafka.new_topic("throttled", 1), kafka.new_topic("throttled", 1));
    // A broker averages over ten seconds, so it holds back a client that moves more than those allow.
    kafka.limit_client(&input, 20_000);
    let messages = Vec::from_iter((0..400).map(|id| format!(r#"{{"pad":"{id:01000}"}}"#)));
    kafka.produce(&input, messages.iter().map(|it| Record::new(it.as_str())));
    let client = format!(
        "'properties.client.id' = '{input}', 'properties.batch.size' = '100000', 'properties.max.partition.fetch.bytes' = '100000'"
    );
    let script = table("input (pad STRING)", kafka, &input, &format!("{WHOLE_TOPIC}, {client}"))
        + &table("output (pad STRING)", kafka, &output, &client)
        + "INSERT INTO output SELECT * FROM input;";
    let began = Instant::now();
    let outcome = Job::new(&script).timeout(3 * TIMEOUT).run().success();
    assert!(began.elapsed() > Duration::from_secs(3), "the quota did not bite");
    assert!(!outcome.stderr.contains("going back"), "{outcome}");
    assert!(kafka.consume(&output).iter().map(Record::text).eq(&messages));
}
