//! A job goes from one process to replicas, and back.

use std::fs;
use std::path::Path;

use mqflow_testkit::{Job, Server, Signal, kafka};

use super::shop::{Shop, THREE, WINDOWS, await_with};

const TAKEN_BACK: &str = "back from the replicas";

#[test]
fn the_state_moves_both_ways_with_the_rows_that_are_between_stages() {
    let shop = Shop::open(kafka::shared());
    let report = shop.report(THREE);
    let run_until_committed = |job: &Job, sales| {
        shop.sell(sales);
        let running = job.spawn();
        report.await_commit(&running);
        running
    };
    run_until_committed(&report.job, 0..600).stop(Signal::TERM).success();

    // Its only commit is its last, so no operator has seen these sales.
    shop.sell(600..1200);
    report.edit("'10000'", "'600000'");
    let replica =
        report.job.replica("a").env("MQFLOW_SET", "execution.checkpointing.interval=5min").spawn();
    let server = Server::of(&replica);
    await_with([&replica], "it has read the sales", || {
        server.sum(&["messages_total", "\"sales\""]) >= 600.0
    });
    report.job.run().exit_code(2).stderr_has("replicas may be running");
    report.job.mqflow(&["run", Job::SCRIPT, "--fresh"]).exit_code(2).stderr_has("may be running");
    replica.stop(Signal::TERM).success().stderr_has("is now the replicas'");
    report.edit("'600000'", "'10000'");
    report.job.mqflow(&["state", "show", Job::SCRIPT]).exit_code(2).stderr_has("takes it back");

    let repartitioned = |job: Job| job.env("MQFLOW_SET", "mqflow.replicas.partitions=2");
    let refusal = repartitioned(report.job.replica("a")).run().exit_code(2);
    refusal.stderr_has("its partitions changed from 6 to 2");
    let alone = run_until_committed(&report.job, 1200..1800);
    let waiting = report.job.replica("a").spawn();
    waiting.wait_for_stderr("is using the state folder state; waiting");
    waiting.stop(Signal::TERM).success();
    alone.stop(Signal::TERM).success().stderr_has(TAKEN_BACK);
    assert_eq!(count_files(&report.job.dir().join("state/replicas")), 0);

    repartitioned(report.job.replica("a")).run().exit_code(2).stderr_has("has 6 partitions");
    report.topics().iter().for_each(|topic| shop.kafka.delete_topic(topic));
    shop.sell(1800..2400);
    shop.close();
    let replicas = ["a", "b"].map(|name| repartitioned(report.job.replica(name)).spawn());
    report.await_rows(&replicas, &shop.judge(THREE).0);
}

fn count_files(folder: &Path) -> usize {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| if path.is_dir() { count_files(&path) } else { 1 }).sum()
}

#[test]
fn an_edit_of_the_state_goes_by_way_of_one_process_and_one_of_a_filter_need_not() {
    let shop = Shop::open(kafka::shared());
    let report = shop.report(&[WINDOWS]);
    shop.sell(0..60);
    let run_briefly = |job: Job| {
        let running = job.spawn();
        running.wait_for_stderr("table `sales` begins where");
        report.await_commit(&running);
        running.stop(Signal::TERM).success()
    };
    run_briefly(report.job.replica("a"));
    report.edit(" GROUP BY shop", " WHERE amount > 5 GROUP BY shop");
    for job in [report.job.replica("a"), report.job.clone()] {
        assert!(job.check().success().stdout.contains("in state fits"));
    }

    report.edit("'5' SECOND", "'7' SECOND");
    let advice = "run the old script once without --replica";
    for job in [report.job.replica("a"), report.job.clone()] {
        job.run()
            .exit_code(2)
            .stderr_has("in operator `windows/window-aggregate/1`")
            .stderr_has(advice);
        job.check().exit_code(2).stderr_has(advice);
    }
    report.edit("'7' SECOND", "'5' SECOND");
    run_briefly(report.job.clone()).stderr_has(TAKEN_BACK);

    report.edit("'5' SECOND", "'7' SECOND");
    let consent = "execution.state-recovery.ignore-unclaimed-state=true\nmqflow.state.allow-new-operators=true";
    run_briefly(report.job.replica("a").env("MQFLOW_SET", consent)).stderr_has("starting it empty");
}
