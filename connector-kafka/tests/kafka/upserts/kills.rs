//! Two changelogs joined, summed and written as upserts, under kills.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use mqflow_testkit::faults::{self, Restarted, Rng};
use mqflow_testkit::kafka::{self, Captured};
use mqflow_testkit::{Job, unique_name, wait_until};
use serde_json::{Value, json};

use super::{filled, lines, rows_left, upserts};
use crate::support::{EARLIEST, exactly_once, table};

const CUSTOMERS: u64 = 200;
const ORDERS: u64 = 2000;
const REGIONS: u64 = 8;
const FEED_PAUSE: Duration = Duration::from_millis(40);

struct Shop {
    orders: Captured,
    customers: Captured,
    rng: Rng,
}

impl Shop {
    fn trade(&mut self) {
        let rng = &mut self.rng;
        self.customers.change((0..3).map(|_| {
            let id = rng.u64(..CUSTOMERS);
            (id, (rng.u8(..10) > 0).then(|| json!({"id": id, "region": rng.u64(..REGIONS)})))
        }));
        self.orders.change((0..30).map(|_| {
            let (id, customer) = (rng.u64(..ORDERS), rng.u64(..CUSTOMERS));
            let row = json!({"id": id, "customer": customer, "amount": rng.u32(..1_000_000)});
            (id, (rng.u8(..5) > 0).then_some(row))
        }));
    }

    fn totals(&self) -> Vec<String> {
        let mut totals = BTreeMap::<u64, (u64, u64)>::new();
        let number = |row: &Value, name| row[name].as_u64().unwrap();
        for order in self.orders.rows.values() {
            if let Some(customer) = self.customers.rows.get(&number(order, "customer")) {
                let (count, sum) = totals.entry(number(customer, "region")).or_default();
                (*count, *sum) = (*count + 1, *sum + number(order, "amount"));
            }
        }
        let line = |(region, (count, sum))| {
            format!(
                "{{\"region\":{region}}}\t{{\"region\":{region},\"n\":{count},\"total\":{sum}}}"
            )
        };
        totals.into_iter().map(line).collect()
    }
}

#[test]
fn sums_over_a_join_of_changelogs_survive_random_kills_that_change_the_parallelism() {
    let (kafka, seed) = (kafka::shared(), faults::seed());
    eprintln!("FAULT_SEED={seed}");
    let mut rng = Rng::with_seed(seed);
    let [orders, customers] = [3, 3].map(Captured::with_partitions);
    let mut shop = Shop { orders, customers, rng: rng.fork() };
    let (output, group) = (filled(3, &[]), unique_name("group"));
    let source = |declaration: &str, topic| {
        let declaration = format!("{declaration}, PRIMARY KEY (id) NOT ENFORCED)");
        table(&declaration, kafka, topic, &format!("{EARLIEST}, 'properties.group.id' = '{group}'"))
            .replace("'json'", "'debezium-json'")
    };
    let sources = source("orders (id INT, customer INT, amount BIGINT", &shop.orders.topic)
        + &source("customers (id INT, region INT", &shop.customers.topic);
    let script = |parallelism: usize, buffered_rows: u8| {
        let buffer = format!(
            "'sink.buffer-flush.max-rows' = '{buffered_rows}',
             'sink.buffer-flush.interval' = '{buffered_rows}0ms'"
        );
        let columns = "region INT, n BIGINT, total BIGINT, PRIMARY KEY (region) NOT ENFORCED";
        let sink = upserts("totals", columns, &output, &[&exactly_once(&output), &buffer]);
        format!(
            "SET 'execution.checkpointing.interval' = '100ms';
             SET 'parallelism.default' = '{parallelism}';
             {sources} {sink}
             INSERT INTO totals SELECT region, COUNT(*), SUM(amount)
             FROM orders JOIN customers ON customer = customers.id GROUP BY region;"
        )
    };

    let job = Job::new(&script(1, 0));
    let (mut process, mut parallelism) = (Restarted::new(&job), 1);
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
            if kill % 5 == 0 {
                process.kill_while_starting(&mut rng);
            } else {
                process.let_work(&mut rng);
                process.kill();
            }
            parallelism = (parallelism + rng.usize(..3)) % 4 + 1;
            job.write(Job::SCRIPT, script(parallelism, 4 * rng.u8(..2)));
        }
    });

    // One region must end with a tombstone.
    let leaving = shop.customers.rows.iter().filter(|(_, row)| row["region"] == 0);
    let leaving = Vec::from_iter(leaving.map(|(id, _)| (*id, None)));
    shop.customers.change(leaving);
    for input in [&shop.orders, &shop.customers] {
        input.await_checkpoint(&mut process, &group);
    }
    process.let_work(&mut rng);
    process.terminate();
    // The broker shows a transaction a moment after it has confirmed the commit.
    let (expected, mut written) = (shop.totals(), Vec::new());
    wait_until(&format!("the topic holds {expected:?}"), || {
        written = lines(&output);
        rows_left(written.clone()) == expected
    });
    eprintln!(
        "seed {seed}, {} kills, {} changes of orders and {} of customers, {} upserts, {} right rows",
        faults::kills(),
        shop.orders.sent,
        shop.customers.sent,
        written.len(),
        expected.len()
    );
}
