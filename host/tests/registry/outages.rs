//! A registry that is down or refuses.

use mqflow_testkit::{ClosedPort, Job, Signal};

use crate::scripted::{Mood, Scripted};
use crate::{PRINT, line, published, reading, table, writing};

/// Reads the folder `input` as it grows, and sets bad messages aside in `dead`.
fn following(url: &str) -> Job {
    let input = table("input", "n INT", &[("url", url)]).replace(
        "'framing'",
        "'source.monitor-interval' = '20ms', 'dead-letter.table' = 'dead', 'framing'",
    );
    let job = Job::new(&format!(
        "SET 'mqflow.stop-timeout' = '10min';
         CREATE TABLE dead (error STRING)
           WITH ('connector' = 'filesystem', 'path' = 'dead', 'format' = 'raw');
         {input} {PRINT}"
    ));
    arrive(&job, "first", &line(1, &[2]));
    job
}

fn arrive(job: &Job, name: &str, lines: &str) {
    let hidden = job.write(&format!("input/.{name}"), lines);
    std::fs::rename(&hidden, hidden.with_file_name(name)).unwrap();
}

#[test]
fn an_outage_is_waited_out_and_is_never_a_bad_message() {
    let registry = Scripted::start();
    let job = following(&registry.url);
    let running = job.spawn();
    running.wait_for_stdout("+I[1]");
    let statuses = [500, 503, 429, 401, 403, 404].map(Mood::Status);
    for (mood, n) in statuses.into_iter().chain([Mood::HangsUp]).zip(2..) {
        registry.set(mood);
        let before = registry.requests().len();
        arrive(&job, &n.to_string(), &line(n.into(), &[2 * n]));
        mqflow_testkit::wait_until("it tries again", || registry.requests().len() > before + 1);
        registry.set(Mood::Sound);
        running.wait_for_stdout(&format!("+I[{n}]"));
    }
    let outcome = running.stop(Signal::TERM).success().stderr_has("trying again");
    assert_eq!(outcome.lines().len(), 8);
    assert_eq!(published(&job.dir().join("dead")), [""; 0]);
}

#[test]
fn a_registry_that_is_down_holds_up_no_stop_and_costs_no_row() {
    for mood in [Mood::Silent, Mood::Status(503)] {
        let registry = Scripted::start();
        registry.set(mood);
        let job = following(&registry.url);
        let running = job.spawn();
        mqflow_testkit::wait_until("it asks", || !registry.requests().is_empty());
        assert_eq!(running.stop(Signal::TERM).stdout, "");
        registry.set(Mood::Sound);
        job.spawn().wait_for_stdout("+I[1]");
    }
}

#[test]
fn a_sink_waits_for_its_registry() {
    let registry = Scripted::start();
    registry.set(Mood::Status(502));
    let job = writing(&[("url", &registry.url), ("subject", "s")]);
    let running = job.spawn();
    registry.meet_with(Mood::Status(502));
    registry.set(Mood::Sound);
    running.wait().success();
    assert_eq!(published(&job.dir().join("output")), [line(5, &[2, 2]).trim()]);
}

#[test]
fn an_unknown_id_is_a_bad_message_and_is_remembered() {
    let registry = Scripted::start();
    let job = following(&registry.url);
    let unknown = line(100, &[2]).repeat(200) + &line(u32::MAX, &[2]);
    arrive(&job, "second", &(unknown + &line(1, &[4])));
    let running = job.spawn();
    running.wait_for_stdout("+I[1]");
    running.wait_for_stdout("+I[2]");
    running.stop(Signal::TERM).success();
    let dead = published(&job.dir().join("dead"));
    assert_eq!(dead.len(), 201);
    assert!(dead[0].contains("no schema with id 100"), "{dead:?}");
    let mut asked = registry.lines();
    asked.sort();
    assert_eq!(asked, ["GET /schemas/ids/1", "GET /schemas/ids/100"]);
}

#[test]
fn a_refusal_at_first_ends_the_job() {
    let registry = Scripted::start();
    for (status, help) in [(401, "check the login"), (404, "Confluent API"), (302, "302")] {
        registry.set(Mood::Status(status));
        following(&registry.url).run().exit_code(1).stderr_has(help);
    }
    registry.set(Mood::Status(409));
    let refused = writing(&[("url", &registry.url), ("subject", "s")]).run();
    refused.exit_code(1).stderr_has("under the subject `s`").stderr_has("compatible");
    // The first conflict could have been another job's creating the subject.
    assert_eq!(registry.lines().iter().filter(|line| line.starts_with("POST")).count(), 2);
}

#[test]
fn the_next_url_takes_over() {
    let (closed, silent, sound) = (ClosedPort::reserve(), Scripted::start(), Scripted::start());
    silent.set(Mood::Silent);
    let urls = format!("http://{}, {},{}/base/", closed.address(), silent.url, sound.url);
    let job = reading(&[("url", &urls), ("properties.http.read.timeout.ms", "1000")]);
    assert_eq!(job.run().success().lines(), ["+I[1]"]);
    assert_eq!(sound.lines()[0], "GET /base/schemas/ids/1");
}

#[test]
fn a_connection_that_never_opens_is_given_up() {
    // It never accepts, and so never answers TLS's greeting.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let timeouts = "http.connect.timeout.ms:50,http.read.timeout.ms:0";
    let running = reading(&[("url", &url), ("properties", timeouts)]).spawn();
    running.wait_for_stderr("trying again");
}
