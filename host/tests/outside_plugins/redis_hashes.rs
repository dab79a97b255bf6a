use mqflow_testkit::{Job, Signal, wait_until};

use crate::job_with;
use crate::redis::{REDIS, Redis};

/// Joins the ids of the stream `input` with the hashes `user:ID`.
fn enrich(redis: &Redis, columns: &str, condition: &str) -> Job {
    let script = redis.table("input", "n INT, seen_at AS PROCTIME()", "'format' = 'csv'")
        + &format!(
            "CREATE TABLE users (id INT PRIMARY KEY NOT ENFORCED, {columns})
             WITH ('connector' = 'redis-hash', 'url' = '{}', 'key-prefix' = 'user:');
             SELECT n, u.* FROM input LEFT JOIN users FOR SYSTEM_TIME AS OF seen_at u ON {condition}",
            redis.url()
        );
    job_with(&REDIS, &script)
}

#[test]
fn a_join_finds_hashes_by_key_also_after_a_lost_connection() {
    let redis = Redis::start();
    redis.cli(
        "HSET user:1 name 'Zoë 茶' visits 5000000000 score 0.5 paid true tag ab other x
         HSET user:3 name Bo paid 0\nHSET 2 name unprefixed",
    );
    redis.add(1..=3);
    let columns = "name STRING, visits BIGINT, score DOUBLE, paid BOOLEAN, tag BYTES";
    let running = enrich(&redis, columns, "n = id").spawn();
    wait_until("three rows are joined", || running.stdout().lines().count() == 3);
    redis.cli("CLIENT KILL TYPE normal\nHSET user:4 name Cy");
    redis.add(4..=4);
    wait_until("the fourth is joined", || running.stdout().lines().count() == 4);
    let expected = [
        "+I[1, 1, Zoë 茶, 5000000000, 0.5, true, [97, 98]]",
        "+I[2, null, null, null, null, null, null]",
        "+I[3, 3, Bo, null, null, false, null]",
        "+I[4, 4, Cy, null, null, null, null]",
    ];
    assert_eq!(running.stop(Signal::TERM).success().lines(), expected);
}

#[test]
fn what_a_hash_cannot_give_is_named() {
    let redis = Redis::start();
    redis.cli("HSET user:1 age old");
    redis.add(1..=1);
    let outcome = enrich(&redis, "age INT", "n = id").run().exit_code(1);
    outcome.stderr_has("hash user:1: its field 'age' is no INT");
    enrich(&redis, "age INT", "n = age").check().exit_code(2).stderr_has("found only by its key");
    enrich(&redis, "born DATE", "n = id").check().exit_code(2).stderr_has("`born` is a DATE");
}

#[test]
fn the_test_of_a_lookup_alone_says_what_it_could_not_check() {
    let redis = Redis::start();
    redis.cli("HSET user:7 name Ann\nHSET user:8 name Bo");
    let url = format!("url={}", redis.url());
    let test = |more: &[&str]| {
        let library = REDIS.to_str().unwrap();
        let args = ["plugins", "test", library, "--option", "connector=redis-hash", &url];
        let outcome = Job::new("").mqflow(&[&args[..], &["key-prefix=user:"], more].concat());
        let marks =
            outcome.lines().iter().map(|line| line[..4].trim()).collect::<Vec<_>>().join(" ");
        (marks, outcome)
    };
    let (marks, outcome) = test(&[]);
    assert_eq!(marks, "skip skip ok skip", "{outcome}");
    assert!(outcome.success().stdout.contains("--known-key"));
    let (marks, outcome) = test(&["--known-key", "7", "8"]);
    assert_eq!(marks, "skip ok ok ok", "{outcome}");
    let columns = "id STRING PRIMARY KEY NOT ENFORCED, name STRING";
    let (_, outcome) = test(&["--columns", columns, "--known-key", "9"]);
    outcome.exit_code(1).stderr_has("the key '9' found no row");
}
