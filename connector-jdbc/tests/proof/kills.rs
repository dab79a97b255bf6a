//! Debezium's changes, enriched by a lookup and upserted, while the job and the database go down.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use mqflow_testkit::database::{Database, PrivateServer, Vendor};
use mqflow_testkit::faults::{self, Restarted, Rng};
use mqflow_testkit::kafka::{self, Captured};
use mqflow_testkit::{Job, unique_name};
use serde_json::json;

/// Orders name a tenth more, which no lookup finds.
const CUSTOMERS: u64 = 100;
/// Only so many of the latest orders change, so that no later change can mend a lost one.
const OPEN_ORDERS: u64 = 60;
const FEED_PAUSE: Duration = Duration::from_millis(40);

struct Shop {
    orders: Captured,
    next_id: u64,
    rng: Rng,
}

impl Shop {
    fn trade(&mut self) {
        self.next_id += 5;
        let (open, rng) = (self.next_id - OPEN_ORDERS..self.next_id, &mut self.rng);
        self.orders.change((0..15).map(|_| {
            let (id, customer) = (rng.u64(open.clone()), rng.u64(..CUSTOMERS + CUSTOMERS / 10));
            let row = json!({"id": id, "customer": customer, "amount": rng.u32(..1_000_000)});
            (id, (rng.u8(..5) > 0).then_some(row))
        }));
    }

    fn enriched(&self) -> BTreeSet<String> {
        let lines = self.orders.rows.iter().filter_map(|(id, order)| {
            let customer = order["customer"].as_u64().filter(|it| *it < CUSTOMERS)?;
            Some(format!("{id}|customer {customer}|{}", order["amount"]))
        });
        lines.collect()
    }
}

fn script(database: &Database, topic: &str, group: &str, parallelism: usize) -> String {
    let (kafka, jdbc) = (kafka::shared().address(), database.options());
    // With the default of 3 retries, the job would end before a slow server is back.
    format!(
        "SET 'execution.checkpointing.interval' = '100ms';
         SET 'parallelism.default' = '{parallelism}';
         CREATE TABLE orders (id BIGINT, customer INT, amount BIGINT, seen AS PROCTIME(),
           PRIMARY KEY (id) NOT ENFORCED)
         WITH ('connector' = 'kafka', 'topic' = '{topic}', 'format' = 'debezium-json',
           'properties.bootstrap.servers' = '{kafka}', 'properties.group.id' = '{group}',
           'scan.startup.mode' = 'earliest-offset');
         CREATE TABLE customers (id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED)
         WITH ({jdbc}, 'table-name' = 'customers', 'lookup.max-retries' = '100');
         CREATE TABLE enriched (id BIGINT, name STRING, amount BIGINT, PRIMARY KEY (id) NOT ENFORCED)
         WITH ({jdbc}, 'table-name' = 'enriched', 'sink.max-retries' = '100');
         INSERT INTO enriched SELECT o.id, c.name, o.amount
         FROM orders AS o JOIN customers FOR SYSTEM_TIME AS OF o.seen AS c ON o.customer = c.id;"
    )
}

fn the_table_is_exact(vendor: Vendor) {
    let seed = faults::seed();
    eprintln!("FAULT_SEED={seed}");
    let mut rng = Rng::with_seed(seed);
    let mut server = PrivateServer::start(vendor, &[]);
    let database = server.database().clone();
    let customers = Vec::from_iter((0..CUSTOMERS).map(|id| format!("({id}, 'customer {id}')")));
    database.execute(&format!(
        "CREATE TABLE customers (id INT PRIMARY KEY, name TEXT);
         CREATE TABLE enriched (id BIGINT PRIMARY KEY, name TEXT, amount BIGINT);
         INSERT INTO customers VALUES {}",
        customers.join(", ")
    ));
    let orders = Captured::with_partitions(3);
    let (topic, group) = (orders.topic.clone(), unique_name("group"));
    let mut shop = Shop { orders, next_id: OPEN_ORDERS, rng: rng.fork() };

    let job = Job::new(&script(&database, &topic, &group, 1));
    let (mut process, mut restarts) = (Restarted::new(&job), 0);
    shop.trade();
    thread::scope(|scope| {
        // Dropping the sender ends the feeder, after a panic too.
        let (_keep_trading, stop) = mpsc::channel::<()>();
        let shop = &mut shop;
        scope.spawn(move || {
            while stop.recv_timeout(FEED_PAUSE) == Err(RecvTimeoutError::Timeout) {
                shop.trade();
            }
        });
        for kill in 1..=faults::kills() {
            process.let_work(&mut rng);
            match kill % 5 {
                // The job lives through a crash of the database, or a clean stop.
                1 | 4 => {
                    if kill % 5 == 1 {
                        server.kill()
                    } else {
                        server.stop()
                    }
                    server.restart();
                    restarts += 1;
                    process.let_work_on(&mut rng);
                    process.kill();
                }
                // It dies with rows that the database has not taken.
                2 => {
                    server.kill();
                    process.let_work(&mut rng);
                    process.kill();
                    server.restart();
                    restarts += 1;
                }
                3 => process.kill(),
                _ => process.kill_while_starting(&mut rng),
            }
            job.write(Job::SCRIPT, script(&database, &topic, &group, rng.usize(1..=3)));
        }
    });

    // A kill, so that only what checkpoints have flushed can count.
    shop.orders.await_checkpoint(&mut process, &group);
    process.kill();
    let (expected, found) = (shop.enriched(), database.lines("SELECT * FROM enriched"));
    let found = BTreeSet::from_iter(found);
    let (missing, wrong) = (&expected - &found, &found - &expected);
    assert!(missing.is_empty() && wrong.is_empty(), "missing {missing:?}, wrong {wrong:?}");
    assert!(!found.is_empty());
    eprintln!(
        "{vendor:?}: seed {seed}, {} kills, {restarts} restarts, {} changes, {} right rows",
        faults::kills(),
        shop.orders.sent,
        found.len()
    );
}

#[test]
fn enriched_upserts_in_postgres_survive_random_kills_and_restarts() {
    the_table_is_exact(Vendor::Postgres);
}

#[test]
fn enriched_upserts_in_mysql_survive_random_kills_and_restarts() {
    the_table_is_exact(Vendor::MySql);
}

#[test]
fn enriched_upserts_in_mariadb_survive_random_kills_and_restarts() {
    the_table_is_exact(Vendor::MariaDb);
}
