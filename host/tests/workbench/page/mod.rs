//! The job's page, as a server gives it and as a browser shows it.

mod responses;
mod with_servers;

use mqflow_testkit::{Job, Running, Server};

/// Windows of a second over a stream that lasts for hours.
const WINDOWED: &str = "SET 'execution.checkpointing.interval' = '200ms';
    CREATE TABLE orders (shop INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH (
      'connector' = 'datagen', 'rows-per-second' = '100', 'number-of-rows' = '1000000',
      'fields.shop.min' = '0', 'fields.shop.max' = '9');
    CREATE TABLE totals (shop INT, n BIGINT) WITH ('connector' = 'blackhole');
    INSERT INTO totals SELECT shop, COUNT(*)
    FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' SECOND))
    WHERE shop > 0 GROUP BY shop, window_start, window_end;";

fn serve(job: &Job) -> (Running, Server) {
    let running = job.clone().env("MQFLOW_METRICS_ADDRESS", "127.0.0.1:0").spawn();
    let server = Server::of(&running);
    (running, server)
}
