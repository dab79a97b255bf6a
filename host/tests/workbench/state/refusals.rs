use mqflow_testkit::Job;

use super::{SALES, checkpoint, reset, stop_amid_sales};

fn reading(options: &str) -> Job {
    Job::new(&format!(
        "CREATE TABLE t (n INT) WITH ({options}, 'format' = 'json'); SELECT * FROM t;"
    ))
}

#[test]
fn a_wrong_call_leaves_the_state_as_it_was() {
    let job = stop_amid_sales(Job::new(SALES));
    let before = checkpoint(&job);
    let refusals = [
        ("sale", "earliest", "did you mean 'sales'?"),
        ("totals", "earliest", "`totals`, which is no source of this job"),
        ("sales", "yesterday", "--to cannot be 'yesterday'"),
        ("sales", "9999-01-01", "is yet to come"),
        ("sales", "latest", "it can only start over, from `earliest`"),
        ("sales", "2024-05-20", "cannot move to a time"),
    ];
    for (table, to, refusal) in refusals {
        reset(&job, table, to).exit_code(2).stderr_has(refusal);
    }
    let fresh = job.clone().env("MQFLOW_FRESH", "true");
    reset(&fresh, "sales", "earliest").exit_code(2).stderr_has("--fresh is for starting a job");
    job.write(Job::SCRIPT, SALES.replace("'1' MINUTE", "'2' MINUTE"));
    reset(&job, "sales", "earliest").exit_code(2).stderr_has("does not fit");
    assert_eq!(checkpoint(&job), before);
}

#[test]
fn a_folder_with_no_state_is_not_made() {
    let job = Job::new(SALES).env("MQFLOW_STATE_DIR", "slip");
    reset(&job, "sales", "earliest").exit_code(2).stderr_has("there is no saved state in slip");
    assert!(!job.dir().join("slip").exists());
}

#[test]
fn queues_cannot_move() {
    let queues = [
        "'connector' = 'mqtt', 'url' = 'mqtt://127.0.0.1:1', 'topic' = 't'",
        "'connector' = 'cmq', 'hosts' = 'http://127.0.0.1:1', 'queue' = 'orders',
         'secret-id' = 'made-up-id', 'secret-key' = 'made-up-key'",
    ];
    for options in queues {
        let outcome = reset(&reading(options), "t", "earliest").exit_code(2);
        outcome.stderr_has("table `t` is a").stderr_has("its broker keeps no log to move in");
    }
}

#[test]
fn replicas_are_sent_to_their_broker() {
    let job = reading(
        "'connector' = 'kafka', 'properties.bootstrap.servers' = '127.0.0.1:1', 'topic' = 'orders',
         'properties.group.id' = 'billing'",
    );
    let outcome = reset(&job.replica("a"), "t", "latest").exit_code(2);
    outcome.stderr_has("the offsets of Kafka group `billing` on topic `orders`");
}
