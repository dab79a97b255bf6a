//! OAUTHBEARER and Kerberos, each against a broker that makes its clients sign in again and again.

mod kerberos;
mod oauth;
pub mod options;
mod token_server;

use mqflow_testkit::kafka::{Client, PrivateBroker};
use mqflow_testkit::{Job, Outcome, wait_until};

use crate::support::{EARLIEST, WHOLE_TOPIC, exactly_once, numbered, table};

/// Every secret in these tests holds it.
const SECRET: &str = "hunter2";
const LISTENER: &str = "SASL_PLAINTEXT";

/// Table options from `key=value` lines of a Java client's properties.
fn properties(lines: &str) -> String {
    let lines = format!("security.protocol={LISTENER}\n{}", lines.replace('\'', "''"));
    let pairs = lines.lines().map(|line| line.trim().split_once('=').unwrap());
    Vec::from_iter(pairs.map(|(key, value)| format!("'properties.{key}' = '{value}'"))).join(",\n")
}

/// Two topics, and jobs that sign in to copy one to the other.
struct Copying<'a> {
    kafka: &'a Client,
    secured: Client,
    input: String,
    output: String,
}

impl<'a> Copying<'a> {
    fn new(broker: &'a PrivateBroker) -> Self {
        let kafka = broker.client();
        let (input, output) = (kafka.new_topic("input", 1), kafka.new_topic("output", 1));
        kafka.produce(&input, numbered(0..3));
        Self { kafka, secured: Client::new(broker.listener(LISTENER)), input, output }
    }

    fn tables(&self, login: &str, source: &str, sink: &str) -> String {
        let with = |options| format!("{options}, {}", properties(login));
        table("input (id BIGINT)", &self.secured, &self.input, &with(source))
            + &table("output (id BIGINT)", &self.secured, &self.output, &with(sink))
    }

    /// In a transaction, which takes every kind of client.
    fn once(&self, login: &str) -> Job {
        let source = format!("{WHOLE_TOPIC}, 'properties.group.id' = 'once'");
        let sink = exactly_once(&mqflow_testkit::unique_name("login"));
        Job::new(&(self.tables(login, &source, &sink) + "INSERT INTO output SELECT id FROM input;"))
    }

    /// The tables of a job that goes on.
    fn endless_tables(&self, login: &str) -> String {
        "SET 'execution.checkpointing.interval' = '200ms';".to_owned()
            + &self.tables(login, EARLIEST, "'sink.delivery-guarantee' = 'at-least-once'")
    }

    #[track_caller]
    fn assert_copies(&self, job: &Job) {
        let before = self.kafka.consume(&self.output).len();
        let outcome = job.run().success();
        assert!(!outcome.stderr.contains("effect"), "{}", outcome.stderr);
        assert_keeps_secrets(&outcome);
        assert_eq!(self.kafka.consume(&self.output).len(), before + 3);
    }

    #[track_caller]
    fn pass_through(&self, id: i64) {
        self.kafka.produce(&self.input, numbered(id..id + 1));
        let expected = format!(r#"{{"id":{id}}}"#);
        wait_until("the row is copied", || {
            self.kafka.consume(&self.output).iter().any(|record| record.text() == expected)
        });
    }
}

#[track_caller]
fn assert_keeps_secrets(outcome: &Outcome) {
    assert!(!outcome.stderr.contains(SECRET), "{}", outcome.stderr);
}

#[track_caller]
fn assert_refused(job: &Job, expected: &str) {
    let outcome = job.run().stderr_has(expected);
    assert!(!outcome.status.success(), "{}", outcome.stderr);
    assert_keeps_secrets(&outcome);
}
