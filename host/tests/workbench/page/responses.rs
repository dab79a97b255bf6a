//! What the server answers.

use mqflow_testkit::{Job, Server, wait_until};
use serde_json::{Value, json};

use super::{WINDOWED, serve};

fn json(server: &Server, name: &str) -> Value {
    let response = server.get(&format!("/page/{name}"));
    serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
}

fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn the_page_is_only_read_and_may_load_nothing_from_elsewhere() {
    let (running, server) = serve(&Job::new(WINDOWED));
    running.wait_for_stderr(&format!("page is at http://{}/", server.0));
    let ask = |method: &str, path: &str| {
        server.send(&format!("{method} {path} HTTP/1.1\r\nHost: job\r\nConnection: close\r\n\r\n"))
    };
    for path in ["/", "/page/main.js", "/page/job.json", "/page/live.json?from=nonsense"] {
        let head = ask("HEAD", path);
        assert!(head.starts_with("HTTP/1.1 200") && head.ends_with("\r\n\r\n"), "{head}");
        assert!(head.contains("content-security-policy: default-src 'none';"), "{head}");
        assert!(head.contains("x-content-type-options: nosniff"), "{head}");
        assert!(ask("POST", path).starts_with("HTTP/1.1 405"), "{path}");
    }
    for path in ["/page/", "/page/../job.sql", "/job.sql"] {
        assert!(server.get(path).starts_with("HTTP/1.1 404"), "{path}");
    }
}

#[test]
fn the_history_is_kept_before_anyone_asks_and_is_sent_only_once() {
    let (_running, server) = serve(&Job::new(WINDOWED));
    let read = r#"mqflow_messages_total{table="orders",side="source"}"#;
    wait_until("rows are read", || server.value(read) > Some(0.0));
    wait_until("there are samples", || json(&server, "live.json")["samples"][2].is_object());
    assert_eq!(json(&server, "live.json")["samples"][0]["number"], 0);
    assert_eq!(json(&server, "live.json?from=2")["samples"][0]["number"], 2);
}

#[test]
fn the_graph_has_every_kind_of_node_in_its_step() {
    let job = Job::new(
        "SET 'table.dml-sync' = 'true';
         CREATE TABLE events (id INT, arrived AS PROCTIME()) WITH ('connector' = 'filesystem',
           'path' = 'events', 'format' = 'json', 'source.monitor-interval' = '1s',
           'dead-letter.table' = 'rejected');
         CREATE TABLE names (id INT) WITH ('connector' = 'filesystem', 'path' = 'names', 'format' = 'json');
         CREATE TABLE rejected (error STRING) WITH ('connector' = 'blackhole');
         CREATE TABLE ids (id INT) WITH ('connector' = 'blackhole');
         INSERT INTO ids SELECT DISTINCT id FROM names;
         INSERT INTO ids SELECT n.id FROM events AS e
           JOIN names FOR SYSTEM_TIME AS OF e.arrived AS n ON e.id = n.id
           UNION ALL SELECT id FROM events WHERE id > 7;",
    );
    job.write("names/a", "{\"id\":1}\n");
    job.write("events/a", "{\"id\":1}\n");
    let (_running, server) = serve(&job);
    let nodes = &json(&server, "job.json")["nodes"];
    let kinds = ["source", "operator", "sink", "source", "lookup", "union", "sink", "dead-letters"];
    assert_eq!(each(nodes, "kind"), json!(kinds));
    assert_eq!(each(nodes, "stage"), json!([0, 0, 0, 1, 1, 1, 1, 1]));
    assert_eq!(each(&nodes[5]["inputs"], "from"), json!([4, 3]));
    assert!(nodes[5]["inputs"][1]["transforms"].to_string().contains("id > 7"), "{nodes}");
    assert_eq!(nodes[7]["inputs"], json!([{ "from": 3, "transforms": [], "isDeadLetters": true }]));
    wait_until("the second step runs", || json(&server, "live.json")["now"]["stage"] == 1);
}

#[test]
fn no_response_holds_a_secret() {
    const SECRET: &str = "hunter2-swordfish";
    let job = Job::new(
        &"SET 'pipeline.name' = 'job-${word}';
         CREATE TABLE `in-WORD` (n INT, `WORD` STRING) WITH ('connector' = 'filesystem',
           'path' = '${word}', 'format' = 'json', 'source.monitor-interval' = '1s',
           'dead-letter.table' = 'rejected');
         CREATE TABLE rejected (error STRING) WITH ('connector' = 'blackhole');
         CREATE TABLE `out-WORD` (word STRING, n BIGINT) WITH ('connector' = 'blackhole');
         INSERT INTO `out-WORD` SELECT `WORD`, COUNT(DISTINCT CONCAT('${word}', CAST(n AS STRING)))
         FROM `in-WORD` WHERE `WORD` <> '${word}' GROUP BY `WORD`;"
            .replace("WORD", SECRET),
    );
    job.write("secrets/word", SECRET);
    job.write(&format!("{SECRET}/a"), format!("{{\"n\":\"{SECRET}\"}}\n"));
    let (_running, server) = serve(&job.env("MQFLOW_SECRETS_DIR", "secrets"));
    let warnings = || json(&server, "live.json")["now"]["warnings"].to_string();
    wait_until("the bad message is warned of", || warnings().contains("***/a"));
    for path in ["/", "/page/job.json", "/page/live.json", "/metrics", "/readyz"] {
        let response = server.get(path);
        assert!(!response.contains("hunter2") && !response.contains("swordfish"), "{response}");
    }
    let titles = each(&json(&server, "job.json")["nodes"], "title");
    assert_eq!(titles, json!(["in-***", "Aggregate", "out-***", "rejected"]));
}
