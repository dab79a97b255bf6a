//! What is kept in memory, and for how long.

use crate::rig::Step::{Put, Remove, Wait};
use crate::rig::{Ran, Rig, Step, send};

fn partial(options: &[(&str, &str)], steps: &[Step]) -> Ran {
    let options =
        options.iter().map(|(key, value)| format!(", 'lookup.partial-cache.{key}' = '{value}'"));
    Rig::new(&format!("'lookup.cache' = 'partial' {}", String::from_iter(options)))
        .left_join("", steps)
}

#[test]
fn with_no_cache_each_batch_sees_the_table_as_it_is() {
    let steps = [send("1 3"), Remove(1), Put(3, "d"), send("1 3")];
    for options in ["", "'lookup.cache.max-rows' = '-1', 'lookup.cache.ttl' = '1h'"] {
        assert_eq!(Rig::new(options).left_join("", &steps).out, "1a 3? 1? 3d");
    }
}

#[test]
fn a_missing_key_is_found_once_it_is_there_or_once_its_miss_has_expired() {
    let steps = [send("3"), Put(3, "d"), Wait(9), send("3"), Wait(1), send("3")];
    let ttl = ("expire-after-write", "10s");
    assert_eq!(partial(&[ttl], &steps).out, "3? 3? 3d");
    assert_eq!(partial(&[ttl, ("cache-missing-key", "false")], &steps).out, "3? 3d 3d");
    let old = "'lookup.cache.max-rows' = '9', 'lookup.cache.ttl' = '10s'";
    assert_eq!(Rig::new(old).left_join("", &steps).out, "3? 3? 3d");
    let old = format!("{old}, 'lookup.cache.caching-missing-key' = 'false'");
    assert_eq!(Rig::new(&old).left_join("", &steps).out, "3? 3d 3d");
}

#[test]
fn use_renews_only_the_expiry_after_access() {
    let steps = [send("1"), Remove(1), Wait(6), send("1"), Wait(6), send("1"), Wait(10), send("1")];
    assert_eq!(partial(&[("expire-after-access", "10s")], &steps).out, "1a 1a 1a 1?");
    assert_eq!(partial(&[("expire-after-write", "10s")], &steps).out, "1a 1a 1? 1?");
}

#[test]
fn a_full_cache_of_keys_drops_the_one_that_was_used_longest_ago() {
    let steps = ["1", "2", "1", "3", "1", "2"].map(send);
    let ran = partial(&[("max-rows", "2")], &steps);
    assert_eq!(ran.calls(), "1 2 3 2");
    let counts = ["cache_hits", "cache_misses", "lookup_calls", "lookup_hits", "lookup_misses"];
    assert_eq!(counts.map(|name| ran.counts[name]), [2, 4, 4, 3, 1]);
    let old = Rig::new("'lookup.cache.max-rows' = '2', 'lookup.cache.ttl' = '1h'");
    assert_eq!(old.left_join("", &steps).calls(), "1 2 3 2");
}

const FULL: &str = "'lookup.cache' = 'FULL', 'lookup.full-cache.periodic-reload.interval' = '10s'";

#[test]
fn a_whole_table_is_read_again_at_its_interval_and_never_asked_for_a_key() {
    let steps = [send("2 3"), Remove(2), Put(3, "d"), Wait(9), send("2 3"), Wait(1), send("2 3")];
    let ran = Rig::new(FULL).left_join("", &steps);
    assert_eq!((&*ran.out, &*ran.calls(), ran.counts["loads"]), ("2b 2c 3? 2b 2c 3? 2? 3d", "", 2));
}

#[test]
fn a_fixed_rate_counts_from_the_start_of_a_reading() {
    for (mode, out) in [("FIXED_DELAY", "1a"), ("FIXED_RATE", "1?")] {
        let options =
            format!("{FULL}, 'lookup.full-cache.periodic-reload.schedule-mode' = '{mode}'");
        let rig = Rig::new(&options).at_calls([Wait(4)]);
        assert_eq!(rig.left_join("", &[Remove(1), Wait(6), send("1")]).out, out);
    }
}

#[test]
fn a_table_past_its_limit_fails_the_job_at_the_start() {
    let rig = Rig::new(&format!("{FULL}, 'lookup.full-cache.max-mb' = '1'"));
    rig.world.lock().rows.extend((0..20_000).map(|id| (id, "x")));
    let failure = rig.left_join("", &[send("1")]).ending.err().unwrap();
    assert_eq!(failure.message, "table `dim`: a lookup reads it whole, and it takes over 1 MiB");
    assert!(failure.help.unwrap().contains("'lookup.full-cache.max-mb'"));
}
