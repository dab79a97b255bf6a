//! The connector's own producer, with the Java client reading what it wrote.

use std::ops::Range;

use mqflow_testkit::faults::{self, COLUMNS, Step, Verdict};
use mqflow_testkit::kafka::{self, Client, Cluster, Record};
use mqflow_testkit::{Job, Signal, unique_name, wait_until};

use crate::resume::id_of;
use crate::support::{EARLIEST, WHOLE_TOPIC, exactly_once, numbered, table};

const BATCHES: &str = "'mqflow.client' = 'batches'";

fn copy_ids(kafka: &Client, input: &str, reading: &str, output: &str, writing: &str) -> Job {
    let script = "SET 'execution.checkpointing.interval' = '100ms';".to_owned()
        + &table("input (id BIGINT)", kafka, input, reading)
        + &table("output (id BIGINT)", kafka, output, &format!("{BATCHES}, {writing}"));
    Job::new(&(script + "INSERT INTO output SELECT id FROM input;"))
}

#[test]
fn java_reads_each_codec_with_keys_null_values_headers_and_times() {
    let kafka = kafka::shared();
    let input = kafka.new_topic("original", 2);
    let record = |n: i64| {
        let mut record = Record::new(format!("{n} {}", "word ".repeat(n as usize % 300)));
        record.value.take_if(|_| n % 7 == 0);
        record.key = (n % 5 > 0).then(|| format!("key {n}").into());
        record
            .headers
            .extend((n % 3 == 0).then(|| ("é".into(), (n % 2 == 0).then(|| vec![0, 255]))));
        record.partition(n as i32 % 2).timestamp(1_700_000_000_000 + (n * 7919) % 1000 - n * n)
    };
    kafka.produce(&input, (0..1000).map(record));
    let columns = "(k BYTES, v BYTES, `partition` INT METADATA,
        `timestamp` TIMESTAMP_LTZ(3) METADATA, headers MAP<STRING, BYTES> METADATA)";
    let raw = |name: &str, topic: &str, options: &str| {
        let options = format!(
            "'key.format' = 'raw', 'key.fields' = 'k', 'value.fields-include' = 'EXCEPT_KEY', {options}"
        );
        table(&format!("{name} {columns}"), kafka, topic, &options).replace("'json'", "'raw'")
    };
    let codecs = [
        "'none'",
        "'gzip'",
        "'gzip', 'properties.compression.gzip.level' = '1'",
        "'snappy'",
        "'lz4'",
        "'zstd'",
        "'zstd', 'properties.compression.zstd.level' = '9'",
    ];
    let outputs = codecs.map(|_| kafka.new_topic("packed", 2));
    let mut script = raw("input", &input, WHOLE_TOPIC);
    for (n, (codec, output)) in codecs.iter().zip(&outputs).enumerate() {
        let options = format!("{BATCHES}, 'properties.compression.type' = {codec}");
        script += &raw(&format!("output{n}"), output, &options);
        script += &format!("INSERT INTO output{n} SELECT * FROM input;");
    }
    Job::new(&script).run().success();
    let original = kafka.consume(&input);
    for (codec, output) in codecs.iter().zip(&outputs) {
        assert!(kafka.consume(output) == original, "{codec}");
    }
}

#[test]
fn rows_keep_their_order_with_any_acknowledgement_and_little_memory() {
    let kafka = kafka::shared();
    let input = kafka.new_topic("rows", 1);
    kafka.produce(&input, numbered(0..5000));
    for acks in ["0", "1", "all"] {
        let output = kafka.new_topic("acks", 1);
        let options = format!(
            "'properties.acks' = '{acks}', 'properties.batch.size' = '1000',
             'properties.buffer.memory' = '4096', 'properties.linger.ms' = '100000'"
        );
        copy_ids(kafka, &input, WHOLE_TOPIC, &output, &options).run().success();
        wait_until("the broker has every row", || kafka.end_offsets(&output) == [5000]);
        assert!(kafka.consume(&output).iter().map(id_of).eq(0..5000), "{acks}");
    }
}

#[test]
fn keys_reach_a_partition_that_is_added_while_the_job_runs() {
    let kafka = kafka::shared();
    let (input, output) = (kafka.new_topic("rows", 1), kafka.new_topic("growing", 1));
    let options = "'key.format' = 'json', 'key.fields' = 'id',
        'properties.metadata.max.age.ms' = '200'";
    let running = copy_ids(kafka, &input, EARLIEST, &output, options).spawn();
    kafka.produce(&input, numbered(0..20));
    wait_until("the job writes", || kafka.end_offsets(&output) == [20]);
    kafka.add_partitions(&output, 2);
    wait_until("the new partition has a row", || {
        kafka.produce(&input, numbered(0..20));
        kafka.end_offsets(&output).get(1) > Some(&0)
    });
    running.stop(Signal::TERM).success();
}

#[test]
fn moving_leaders_neither_repeat_nor_reorder_rows() {
    const STEP: i64 = 1000;
    const ROWS: i64 = 5 * STEP;
    let cluster = Cluster::take_turn();
    let kafka = cluster.client();
    let (input, output) = (kafka.new_topic("rows", 1), kafka.new_topic("moving", 1));
    let options = "'properties.batch.size' = '200',
        'properties.max.in.flight.requests.per.connection' = '5'";
    let running = copy_ids(kafka, &input, EARLIEST, &output, options).spawn();
    let copied = || kafka.end_offsets(&output)[0];
    for round in 0..5 {
        kafka.produce(&input, numbered(round * STEP..(round + 1) * STEP));
        // A job that meets a moving leader while it starts ends with status 1.
        wait_until("the job has started", || copied() > 0);
        kafka.move_leaders(round);
    }
    // So many tiny batches take long on a busy machine, so only a standstill is a failure.
    while let before @ ..ROWS = copied() {
        wait_until(&format!("more than {before} rows are copied"), || {
            assert!(running.is_running(), "{}", running.stderr());
            copied() > before
        });
    }
    let outcome = running.stop(Signal::TERM).success();
    assert!(kafka.consume(&output).iter().map(id_of).eq(0..ROWS), "{outcome}");
}

#[test]
fn an_exactly_once_job_changes_its_client_across_kills() {
    let kafka = kafka::shared();
    let (input, output) = (kafka.new_topic("rows", 2), kafka.new_topic("once", 2));
    let script = |client: &str| {
        let writing = format!("{}, 'mqflow.client' = '{client}'", exactly_once(&output));
        "SET 'execution.checkpointing.interval' = '100ms'; SET 'parallelism.default' = '2';"
            .to_owned()
            + &table(&format!("input ({COLUMNS})"), kafka, &input, EARLIEST)
            + &table(&format!("output ({COLUMNS})"), kafka, &output, &writing)
            + "INSERT INTO output SELECT * FROM input;"
    };
    let feed = |numbers: Range<u64>| {
        kafka.produce(&input, numbers.map(|number| Record::new(faults::message(number))));
    };
    let (job, mut fed) = (Job::new(""), 0);
    // Each client finds the other's transaction open, and committed with only its marker to say so.
    for (client, step) in [
        ("batches", Step::STORE_PENDING),
        ("librdkafka", Step::DECIDE),
        ("batches", Step::DECIDE),
        ("librdkafka", Step::STORE_PENDING),
    ] {
        feed(fed..fed + 100);
        fed += 100;
        job.write(Job::SCRIPT, script(client));
        step.crashing(&job, 1).run().killed_by(Signal::KILL);
    }
    job.write(Job::SCRIPT, script("batches"));
    let running = job.spawn();
    let copied = || Vec::from_iter(kafka.consume(&output).iter().map(|it| it.text().to_owned()));
    wait_until("every row is copied", || Verdict::of(fed, copied()).lost.is_empty());
    running.stop(Signal::TERM).success().stderr_has("written by record batch");
    assert_eq!(Verdict::of(fed, copied()), Verdict::default());
}

#[test]
fn exactly_once_sinks_with_different_clients_are_refused() {
    let sink = |client: &str| {
        let options = format!("{}, 'mqflow.client' = '{client}'", exactly_once(client));
        table(&format!("{client} (id INT)"), kafka::shared(), &unique_name(client), &options)
            + &format!("INSERT INTO {client} SELECT 1;")
    };
    let script = sink("batches") + &sink("librdkafka");
    Job::new(&script).check().exit_code(2).stderr_has("cannot be one atomic");
}
