//! Three Kafka nodes and an S3 server, while replicas come, go, die and freeze.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, sleep};
use std::time::Duration;

use mqflow_testkit::faults::{self, Rng, Step};
use mqflow_testkit::kafka::Cluster;
use mqflow_testkit::s3::PrivateS3;
use mqflow_testkit::{Job, Running, Server, Signal};

use super::shop::{PATIENCE, Shop, THREE, await_with};

const PAST_THE_SESSION: Duration = Duration::from_secs(8);
/// So many that the state outweighs the files' fixed parts.
const FIRST_SALES: u64 = 4000;
const SALES_AT_ONCE: u64 = 120;

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// A replica under a new name takes the place of the one that went.
    Stop,
    KillForGood,
    /// It kills itself right before or after its commit.
    Crash,
    Freeze,
    S3Outage,
}

struct Fleet {
    job: Job,
    replicas: BTreeMap<String, Running>,
    started: usize,
    rng: Rng,
}

impl Fleet {
    fn add(&mut self, job: &Job) -> String {
        self.started += 1;
        let name = format!("r{}", self.started);
        self.replicas.insert(name.clone(), job.replica(&name).spawn());
        name
    }

    fn fill_up(&mut self) {
        while self.replicas.len() < 3 {
            self.add(&self.job.clone());
        }
    }

    /// Before that, a stop is not yet handled, and an outage passes for a wrong address.
    fn await_starts(&self) {
        let has_started = |it: &Running| it.stderr().contains("now reading");
        await_with(self.replicas.values(), "all have started", || {
            self.replicas.values().all(has_started)
        });
    }

    fn take_any(&mut self) -> (String, Running) {
        let name = self.replicas.keys().nth(self.rng.usize(..self.replicas.len())).unwrap().clone();
        self.replicas.remove_entry(&name).unwrap()
    }

    fn suffer(&mut self, fault: Fault, s3: &mut PrivateS3) {
        match fault {
            Fault::Stop => {
                let (_, replica) = self.take_any();
                replica.wait_for_stderr("serving metrics");
                replica.stop(Signal::TERM).success();
            }
            Fault::KillForGood => {
                drop(self.take_any().1.stop(Signal::KILL).killed_by(Signal::KILL))
            }
            Fault::Crash => {
                let step = [Step::STORE_PENDING, Step::DECIDE][self.rng.usize(..2)];
                let doomed = step.crashing(&self.job, self.rng.u32(1..4)).timeout(PATIENCE);
                let name = self.add(&doomed);
                self.replicas.remove(&name).unwrap().wait().killed_by(Signal::KILL);
            }
            Fault::Freeze => {
                self.await_starts();
                let (name, replica) = self.take_any();
                replica.signal(Signal::STOP);
                sleep(PAST_THE_SESSION + Duration::from_millis(self.rng.u64(..4000)));
                replica.signal(Signal::CONT);
                self.replicas.insert(name, replica);
            }
            Fault::S3Outage => {
                self.await_starts();
                s3.stop();
                sleep(Duration::from_millis(self.rng.u64(1000..12_000)));
                s3.restart();
            }
        }
        sleep(Duration::from_millis(self.rng.u64(..1500)));
        self.fill_up();
        sleep(Duration::from_millis(self.rng.u64(..1500)));
    }

    /// Otherwise most faults would hit a job that stands still.
    fn await_new_window(&self) {
        let servers = Vec::from_iter(self.replicas.values().map(Server::of));
        let given = ["mqflow_operator_rows_total", "windows/", "\"out\""];
        let windows = || servers.iter().map(|server| server.sum(&given)).sum::<f64>();
        let before = windows();
        await_with(self.replicas.values(), "another window closes", || windows() > before);
    }

    fn await_shares(&self) {
        let works = |(before, server): &([f64; 2], Server)| {
            work_of(server).iter().zip(before).all(|(now, before)| now > before)
        };
        let servers = self.replicas.values().map(Server::of);
        let servers = Vec::from_iter(servers.map(|server| (work_of(&server), server)));
        await_with(self.replicas.values(), "each does a share", || servers.iter().all(works));
    }
}

/// The sales that it has read, and the rows that its windows took.
fn work_of(server: &Server) -> [f64; 2] {
    let read = server.sum(&["mqflow_messages_total", "table=\"sales\""]);
    [read, server.sum(&["mqflow_operator_rows_total", "windows/", "\"in\""])]
}

/// One of each kind in every five, but an outage only in every twenty.
fn schedule(rng: &mut Rng, count: usize) -> Vec<Fault> {
    let fault = |number: usize| match number % 5 {
        0 if number.is_multiple_of(20) => Fault::S3Outage,
        0 | 1 => Fault::KillForGood,
        2 => Fault::Stop,
        3 => Fault::Freeze,
        _ => Fault::Crash,
    };
    let mut faults = Vec::from_iter((0..count).map(fault));
    rng.shuffle(&mut faults);
    faults
}

#[test]
fn three_jobs_give_what_one_process_gives_whatever_befalls_their_replicas() {
    let (cluster, mut s3, seed) = (Cluster::take_turn(), PrivateS3::start(), faults::seed());
    println!("FAULT_SEED={seed}");
    let (kafka, bucket) = (cluster.client(), s3.bucket());
    let shop = Shop::open(kafka);
    let report = shop.report(THREE);
    let job = bucket.given_to(report.job.clone()).env("MQFLOW_STATE_DIR", bucket.url("state"));
    let job = job.env("TMPDIR", report.job.dir());
    let mut fleet = Fleet { job, replicas: BTreeMap::new(), started: 0, rng: Rng::with_seed(seed) };
    shop.sell(0..FIRST_SALES);
    fleet.fill_up();
    fleet.await_starts();

    let sold = AtomicU64::new(FIRST_SALES);
    thread::scope(|scope| {
        let (_until_dropped, open) = mpsc::channel::<()>();
        let (shop, sold) = (&shop, &sold);
        scope.spawn(move || {
            while open.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                let first = sold.fetch_add(SALES_AT_ONCE, Ordering::Relaxed);
                shop.sell(first..first + SALES_AT_ONCE);
            }
        });
        for (number, fault) in schedule(&mut fleet.rng, faults::kills()).into_iter().enumerate() {
            println!("fault {number}: {fault:?}, after {sold:?} sales");
            fleet.suffer(fault, &mut s3);
            if fleet.rng.bool() {
                fleet.await_new_window();
            }
        }
        fleet.await_shares();
    });
    shop.close();

    let (expected, live_bytes) = shop.judge(THREE);
    let replicas = || fleet.replicas.values();
    report.await_rows(replicas(), &expected);
    await_with(replicas(), "the state is lean", || bucket.bytes("state") <= 2 * live_bytes);
    println!("{} rows; {} bytes on S3, {live_bytes} live", expected.len(), bucket.bytes("state"));
    for topic in report.topics() {
        let has_rows =
            || kafka.consume(&topic).iter().any(|it| it.value.as_ref().unwrap()[1] == b'r');
        await_with(replicas(), "the topics are trimmed", || !has_rows());
    }
    fleet.replicas.into_values().for_each(|replica| drop(replica.stop(Signal::TERM).success()));
    assert_eq!(report.rows(), expected);
}
