//! The state of stopped replicas: a folder, the groups' offsets, and the rows between two stages.

use std::fs;
use std::path::Path;

use mqflow_testkit::kafka::{BrokerOptions, PrivateBroker, Record};
use mqflow_testkit::{Job, Signal};
use walkdir::WalkDir;

const SALES: &str = "sample-sales";
const REPARTITION: &str = "sample-mqflow-SELECT-window-aggregate-1-8144409b";
const NOTE: &str = "mqflow - a2774730a8838cc1";
const LIST: &str = "mqflow-list-d3f7f254aebaa178";

#[test]
fn a_replica_goes_on_from_it_and_so_does_one_process() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/format-3");
    let read = |name: &str| fs::read(sample.join(name)).unwrap();
    // The sample fixes the names of its topics and groups.
    let broker = PrivateBroker::start(BrokerOptions::default());
    let kafka = broker.client();
    kafka.create_topic(SALES, 1, &[]);
    let sales = ["north,1,61", "south,20,62", "north,300,70", "north,4000,80", "west,5,200"];
    kafka.produce(SALES, sales.map(Record::new));

    for flags in [&["--replica", "a"][..], &[]] {
        kafka.create_topic(REPARTITION, 1, &[]);
        kafka.produce(REPARTITION, ["rows.message", "times.message"].map(read).map(Record::new));
        kafka.set_noted_offset("sample", SALES, 4, NOTE);
        kafka.set_noted_offset(REPARTITION, REPARTITION, 0, &format!("{NOTE} {LIST}"));
        let job = Job::new("").env("brokers", kafka.address()).env("MQFLOW_STATE_DIR", "state");
        for file in WalkDir::new(&sample).into_iter().flatten().filter(|it| it.path().is_file()) {
            let name = file.path().strip_prefix(&sample).unwrap().to_str().unwrap();
            job.write(name, read(name));
        }
        let run = ["run", Job::SCRIPT, "--set", "execution.checkpointing.interval=200ms"];
        let running = job.spawn_mqflow(&[&run, flags].concat());
        running.wait_for_stdout("north");
        let outcome = running.stop(Signal::TERM).success();
        let mut rows = outcome.lines();
        rows.sort_unstable();
        assert_eq!(rows, ["+I[north, 4301]", "+I[south, 20]"]);
        kafka.delete_topic(REPARTITION);
    }
}
