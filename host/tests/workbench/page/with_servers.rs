//! The page in Chromium.

use mqflow_testkit::kafka::{self, Record};
use mqflow_testkit::{Browser, Job, Relay, Running, Server, Signal, wait_until};

use super::{WINDOWED, serve};

fn open(job: &Job) -> (Running, Server, Browser) {
    let browser = Browser::start();
    let (running, server) = serve(job);
    browser.open(&format!("http://{}/", server.0));
    (running, server, browser)
}

fn select(browser: &Browser, card: &str) {
    browser.evaluate("document.querySelector(arguments[0]).click()", &[card]);
}

#[track_caller]
fn assert_well_behaved(browser: &Browser, server: &Server) {
    assert_eq!(browser.complaints(), [""; 0]);
    let (requests, own) = (browser.requests(), format!("http://{}/", server.0));
    assert!(requests.contains(&format!("{own}page/job.json")), "{requests:?}");
    assert!(requests.iter().all(|url| url.starts_with(&own)), "{requests:?}");
}

#[test]
fn a_job_is_drawn_with_figures_that_move_until_its_process_ends() {
    let (running, server, browser) = open(&Job::new(WINDOWED));
    browser.wait_for(".phase", "Running");
    assert_eq!(browser.texts(".card .name"), ["orders", "Aggregate windows", "totals"]);
    browser.wait_for(".transforms", "filter");
    browser.wait_for(".progress label", "of 1,000,000 messages");
    browser.wait_for(".card.operator", "watermark");
    browser.wait_for(".totals .plot", "Checkpoint took");
    let curve =
        || browser.evaluate("return document.querySelector('.line').getAttribute('d')", &[]);
    let written = || browser.wait_for(".card.sink .amounts", "in all");
    let before = (curve(), written());
    wait_until("the figures move", || curve() != before.0 && written() != before.1);

    let focused = || browser.texts(":focus .name");
    wait_until("the keyboard reaches the operator", || {
        browser.press(Browser::TAB);
        focused() == ["Aggregate windows"]
    });
    browser.press(Browser::ENTER);
    let details = browser.wait_for(".details", "Late rows dropped");
    assert!(details.contains("TUMBLE 1 s") && details.contains("shop > 0"), "{details}");
    assert_well_behaved(&browser, &server);

    running.stop(Signal::TERM).success();
    browser.wait_for("#silence:not([hidden])", "The process has not answered since");
}

#[test]
fn names_and_values_stay_text() {
    const NAME: &str = "<img src=x onerror=alert(1)></script>$&";
    let job = Job::new(&format!(
        "SET 'pipeline.name' = '<i>job</i>';
         CREATE TABLE `{NAME}` (n INT, word STRING) WITH ('connector' = 'filesystem', 'path' = 'in',
           'format' = 'json', 'source.monitor-interval' = '1s', 'dead-letter.table' = 'rejected');
         CREATE TABLE rejected (error STRING) WITH ('connector' = 'blackhole');
         SELECT n FROM `{NAME}` WHERE word <> '<i>literal</i>';"
    ));
    job.write("in/a", "{\"n\":\"<i>value</i>\"}\n");
    let (_running, server, browser) = open(&job);
    browser.wait_for("h1", "<i>job</i>");
    browser.wait_for(".card .name", NAME);
    browser.wait_for(".details h2", NAME);
    browser.wait_for(".warnings li", "<i>value</i>");
    select(&browser, ".card.sink");
    browser.wait_for(".details", "<i>literal</i>");
    assert_eq!(browser.texts("body :is(img, i, script)"), [""; 0]);
    assert_well_behaved(&browser, &server);
}

#[test]
fn a_silent_partition_and_then_a_stalled_sink_are_flagged_on_their_nodes() {
    let kafka = kafka::shared();
    let (input, output) = (kafka.new_topic("page-in", 2), kafka.new_topic("page-out", 1));
    let produce = |partition, second: u32| {
        let value = format!(r#"{{"ts":"2026-01-01 00:00:{second:02}"}}"#);
        kafka.produce(&input, [Record::new(value).partition(partition)]);
    };
    let relay = Relay::to_kafka(kafka.address());
    let job = Job::new(&format!(
        "SET 'mqflow.stall-timeout' = '1s'; SET 'execution.checkpointing.interval' = '200ms';
         CREATE TABLE events (ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('connector' = 'kafka',
           'topic' = '{input}', 'properties.bootstrap.servers' = '{}', 'format' = 'json',
           'scan.startup.mode' = 'earliest-offset');
         CREATE TABLE counts (n BIGINT) WITH ('connector' = 'kafka', 'topic' = '{output}',
           'properties.bootstrap.servers' = '{}', 'format' = 'json');
         INSERT INTO counts SELECT COUNT(*)
         FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' SECOND))
         GROUP BY window_start, window_end;",
        kafka.address(),
        relay.address()
    ));
    produce(0, 30);
    produce(1, 1);
    let (_running, server, browser) = open(&job);
    let problem = browser.wait_for(".problems li", "has no messages");
    assert!(problem.contains("Watermark stuck: events"), "{problem}");
    browser.wait_for(".phase", "Stuck");
    browser.wait_for(".card.source.troubled", "Watermark stuck");
    select(&browser, ".card.source");
    browser.wait_for(".details tr", "▼ 2026-01-01 00:00:01");

    relay.stall();
    produce(1, 30);
    browser.wait_for(".card.sink.troubled", "Stalled");
    browser.wait_for(".problems li", "counts");
    browser.wait_for(".warnings li", "no progress");

    relay.release();
    browser.wait_for(".phase", "Running");
    assert_well_behaved(&browser, &server);
}

#[test]
fn a_source_that_has_lost_its_broker_is_flagged() {
    let kafka = kafka::shared();
    let (topic, relay) = (kafka.new_topic("page-lost", 1), Relay::to_kafka(kafka.address()));
    kafka.produce(&topic, [Record::new("{}")]);
    let (_running, _, browser) = open(&Job::new(&format!(
        "SET 'mqflow.stall-timeout' = '1s';
         CREATE TABLE events (n INT) WITH ('connector' = 'kafka', 'topic' = '{topic}',
           'properties.bootstrap.servers' = '{}', 'format' = 'json',
           'scan.startup.mode' = 'earliest-offset');
         SELECT * FROM events;",
        relay.address()
    )));
    browser.wait_for(".card.sink", "1 in all");
    relay.cut_after_replies(0);
    relay.cut();
    browser.wait_for(".card.source.troubled", "Stalled");
    browser.wait_for(".problems li", "events");
}

#[test]
fn no_node_of_thirty_operators_hides_another_in_a_wide_or_a_narrow_window() {
    let query = |number| {
        format!(
            "CREATE TABLE out{number} (n BIGINT) WITH ('connector' = 'blackhole');
             INSERT INTO out{number} SELECT a.n FROM
               (SELECT k, COUNT(*) AS n FROM numbers WHERE k > {number} GROUP BY k) AS a JOIN
               (SELECT k FROM numbers WHERE k < -{number} GROUP BY k) AS b ON a.k = b.k;"
        )
    };
    let (_running, server, browser) = open(&Job::new(&format!(
        "SET 'parallelism.default' = '1';
         CREATE TABLE numbers (k INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1'); {}",
        (0..10).map(query).collect::<String>()
    )));
    browser.wait_for(".phase", "Running");
    assert_eq!(browser.texts(".card.operator").len(), 30);
    let faults = "const boxes = [...document.querySelectorAll('.card')].map(it => it.getBoundingClientRect());
        const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        const { scrollWidth, clientWidth } = document.documentElement;
        return boxes.filter(a => a.width < 110 || boxes.some(b => meet(a, b))).length + scrollWidth - clientWidth";
    for width in [1400, 500] {
        browser.resize(width, 900);
        wait_until("all is laid out", || browser.evaluate(faults, &[]) == 0);
    }
    assert_well_behaved(&browser, &server);
}
