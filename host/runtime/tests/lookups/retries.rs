//! Outages, and keys that find nothing at first.

use mqflow_connector_api::Error;
use mqflow_runtime::Ending;

use crate::rig::Step::{Fail, Pass, Put, Stop};
use crate::rig::{JOIN, Rig, Step, send};

const WITH_DEAD_LETTERS: &str = "(k INT, pt AS PROCTIME())
    WITH ('connector' = 'feed', 'format' = 'csv', 'dead-letter.table' = 'dead')";
const DEAD: &str =
    "CREATE TABLE dead (payload BYTES) WITH ('connector' = 'memory', 'format' = 'raw');";

fn outage() -> Step {
    Fail(Error::retryable("it is down"))
}

fn on_miss(delay: &str, attempts: u32) -> String {
    format!(
        "/*+ LOOKUP('table' = 'd', 'retry-predicate' = 'lookup_miss', 'retry-strategy' = \
         'fixed_delay', 'fixed-delay' = '{delay}', 'max-attempts' = '{attempts}') */"
    )
}

#[test]
fn an_outage_is_retried_after_growing_pauses() {
    let ran = Rig::new("").at_calls([outage(), outage(), outage()]).left_join("", &[send("1 3")]);
    assert_eq!((&*ran.out, ran.seconds, ran.counts["retries"]), ("1a 3?", 3, 3));
}

#[test]
fn past_its_retries_the_job_goes_back_to_its_checkpoint_and_makes_no_dead_letter() {
    let rig = Rig { orders: WITH_DEAD_LETTERS, ..Rig::new("'lookup.max-retries' = '1'") };
    let script = format!("{DEAD} INSERT INTO `out` SELECT name FROM o {JOIN} ON k = id;");
    let ran = rig.at_calls([outage(), outage(), outage()]).run(&script, &[send("1 2")]);
    assert_eq!((&*ran.out, ran.counts["retries"], ran.written.get("dead")), ("a b c", 2, None));
}

#[test]
fn a_failure_met_while_seeking_a_bad_message_is_no_dead_letter() {
    let rig = Rig { orders: WITH_DEAD_LETTERS, ..Rig::new("") };
    let script = format!("{DEAD} INSERT INTO `out` SELECT name FROM o {JOIN} ON 2 / k = id;");
    let ran = rig.at_calls([Fail(Error::fatal("no such table"))]).run(&script, &[send("2 0 1")]);
    assert_eq!(ran.ending.err().unwrap().message, "table `dim`: no such table");
    assert!(ran.written.is_empty());
}

#[test]
fn an_outage_after_an_operator_is_retried_too() {
    let script = "INSERT INTO `out` SELECT name FROM (SELECT k FROM o LIMIT 5)
        JOIN dim FOR SYSTEM_TIME AS OF PROCTIME() ON k = id;";
    let rig = Rig::new("'lookup.max-retries' = '0'").at_calls([outage()]);
    assert_eq!(rig.run(script, &[send("1")]).out, "a");
}

#[test]
fn missing_keys_wait_together_and_are_asked_for_past_the_cache() {
    let rig = Rig::new("'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '9'");
    let rig = rig.at_calls([Pass, Pass, Put(3, "d")]);
    let ran = rig.left_join(&on_miss("10s", 3), &[send("3 4 1"), send("3 4")]);
    assert_eq!((&*ran.out, &*ran.calls()), ("3d 4? 1a 3d 4?", "3+4+1 3+4 3+4 4"));
    assert_eq!(ran.seconds, 30);
}

#[test]
fn a_stop_ends_a_long_wait_and_lets_a_short_one_finish() {
    let ran = Rig::new("").at_calls([Stop]).left_join(&on_miss("1s", 600), &[send("3")]);
    assert!(matches!(ran.ending, Ok(Ending::Abandoned(cause)) if cause.contains("still waiting")));
    assert_eq!((&*ran.out, ran.seconds), ("", 0));

    let ran = Rig::new("").at_calls([Stop]).left_join(&on_miss("1s", 2), &[send("3")]);
    assert!(matches!(ran.ending, Ok(Ending::Stopped | Ending::Finished)));
    assert_eq!(ran.out, "3?");

    let rig = Rig::new("").at_calls([Stop, outage(), outage()]);
    let ran = rig.left_join(&on_miss("1s", 1), &[send("3")]);
    assert!(matches!(&ran.ending, Ok(Ending::Abandoned(cause)) if cause.contains("it is down")));
    assert_eq!(ran.calls(), "3 3");
}
