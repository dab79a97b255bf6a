use std::net::TcpListener;

use mqflow_testkit::kafka::{self, Record};
use mqflow_testkit::{Job, unique_name};

use super::{answered, open};

fn table(address: &str, topic: &str, group: &str) -> String {
    format!(
        "SET 'execution.checkpointing.interval' = '10ms';
         SET 'mqflow.stop-timeout' = '1min';
         CREATE TABLE words (word STRING) WITH ('connector' = 'kafka', 'format' = 'raw',
           'properties.bootstrap.servers' = '{address}', 'topic' = '{topic}',
           'properties.group.id' = '{group}');
         CREATE TABLE sink (word STRING) WITH ('connector' = 'print');"
    )
}

#[test]
fn a_select_commits_no_offset_and_an_insert_does() {
    let kafka = kafka::shared();
    let (topic, group) = (kafka.new_topic("shell", 1), unique_name("shell"));
    kafka.produce(&topic, ["done", "first"].map(Record::new));
    kafka.set_group_offsets(&group, &topic, &[(0, 1)]);
    let job = Job::new(&table(kafka.address(), &topic, &group));
    let terminal = open(&job, (150, 40));
    terminal.type_text("SELECT * FROM words;\n");
    terminal.wait_for("| first |");
    kafka.produce(&topic, [Record::new("later")]);
    terminal.wait_for("| later |");
    terminal.press("C-c");
    answered(&terminal, "2 rows · stopped");
    assert_eq!(kafka.group_offsets(&group, &topic), [(0, 1)].into());

    terminal.type_text("INSERT INTO sink SELECT * FROM words;\n");
    terminal.wait_for("+I[later]");
    terminal.press("C-c");
    answered(&terminal, "stopped: read 2");
    assert_eq!(kafka.group_offsets(&group, &topic), [(0, 3)].into());
    assert!(!job.dir().join(".mqflow").exists());
}

#[test]
fn ctrl_c_does_not_wait_for_a_broker_that_never_answers() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let job = Job::new(&table(&silent.local_addr().unwrap().to_string(), "t", "g"));
    let terminal = open(&job, (150, 40));
    terminal.type_text("SELECT * FROM words;\n");
    terminal.wait_for("No rows so far");
    terminal.press("C-c");
    answered(&terminal, "No rows · stopped");
    terminal.type_text("SELECT 40 + 2;\n");
    answered(&terminal, " 42 |");
}
