//! What becomes of a job whose offsets, topics or files are not as it left them.

use std::fs;

use mqflow_testkit::kafka::{self, BrokerOptions, PrivateBroker, Record};
use mqflow_testkit::{Job, Signal};

use super::shop::{Report, Shop, WINDOWS};

fn run_and_stop(report: &Report<'_>, job: &Job) {
    let running = job.spawn();
    running.wait_for_stderr("loaded");
    report.await_commit(&running);
    running.stop(Signal::TERM).success();
}

#[test]
fn offsets_that_were_lost_or_reset_are_an_error_until_a_fresh_start() {
    let kafka = kafka::shared();
    let shop = Shop::open(kafka);
    let report = shop.report(&[WINDOWS]);
    let (replica, group, topic) = (report.job.replica("a"), &report.group, &report.topics()[0]);
    shop.sell(0..60);
    run_and_stop(&report, &replica);
    let elsewhere = replica.clone().env("MQFLOW_STATE_DIR", "elsewhere").run().exit_code(2);
    elsewhere.stderr_has("belongs with replicas' state, but elsewhere has none");

    let (reset, lost) = ("was reset, or set by another job", "has expired or was deleted");
    let mishaps: [(&dyn Fn(), &str); 4] = [
        (&|| kafka.set_group_offsets(group, &shop.sales, &[(3, 0)]), reset),
        (&|| kafka.delete_group(group), lost),
        (&|| kafka.set_group_offsets(topic, topic, &[(1, 0)]), reset),
        (&|| kafka.delete_topic(topic), lost),
    ];
    for (mishap, cause) in mishaps {
        mishap();
        for job in [&replica, &report.job] {
            job.run().exit_code(2).stderr_has(cause).stderr_has("--fresh");
        }
        run_and_stop(&report, &replica.clone().env("MQFLOW_FRESH", "true"));
    }
    shop.close();
    report.await_rows([&replica.spawn()], &shop.judge(&[WINDOWS]).0);
}

#[test]
fn a_foreign_message_or_a_missing_file_stops_the_job_and_is_named() {
    let shop = Shop::open(kafka::shared());
    let report = shop.report(&[WINDOWS]);
    let (replica, topic) = (report.job.replica("a"), &report.topics()[0]);
    run_and_stop(&report, &replica);
    let operator = fs::read_dir(report.job.dir().join("state/replicas")).unwrap().next().unwrap();
    let (folder, aside) = (operator.unwrap().path().join("2"), report.job.dir().join("aside"));
    fs::rename(&folder, &aside).unwrap();
    replica.run().exit_code(1).stderr_has("/2/mqflow-list-").stderr_has("is missing");
    fs::rename(aside, folder).unwrap();

    shop.kafka.produce(topic, [Record::new("a stray message").partition(4)]);
    replica
        .run()
        .exit_code(1)
        .stderr_has("partition 4, offset")
        .stderr_has("not written by this job");
}

#[test]
fn without_the_right_to_make_topics_it_names_them_and_takes_only_fit_ones() {
    let broker = PrivateBroker::start(BrokerOptions {
        properties: &[
            ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
            ("allow.everyone.if.no.acl.found", "true"),
        ],
        ..BrokerOptions::default()
    });
    let (kafka, shop) = (broker.client(), Shop::open(broker.client()));
    let report = shop.report(&[WINDOWS]);
    let (replica, topic) = (report.job.replica("a"), &report.topics()[0]);
    kafka.allow_creating(&report.group, false);
    let refusal = replica.run().exit_code(1).stderr_has("grant this user access");
    refusal.stderr_has(&format!("{topic} (6 partitions, cleanup.policy=delete, retention.ms=-1"));

    kafka.allow_creating(&report.group, true);
    kafka.create_topic(topic, 6, &[("retention.ms", "86400000")]);
    replica.run().exit_code(2).stderr_has("has retention.ms=86400000");
    kafka.delete_topic(topic);
    kafka.create_topic(topic, 6, &[("retention.ms", "-1")]);
    kafka.allow_creating(&report.group, false);
    shop.sell(0..60);
    shop.close();
    report.await_rows([&replica.spawn()], &shop.judge(&[WINDOWS]).0);
}
