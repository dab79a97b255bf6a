//! What is refused, or warned of, before the job starts.

use crate::rig::{JOIN, Rig, query};

fn refusal(rig: Rig, script: &str) -> String {
    rig.plan(script).err().unwrap_or_else(|| panic!("{script} is accepted")).message
}

fn plain(hint: &str) -> String {
    query(hint, &format!("{JOIN} ON o.k = d.id"))
}

#[test]
fn a_join_that_is_no_lookup_is_refused() {
    let grouped = "CREATE VIEW v AS SELECT id, MAX(name) AS name FROM dim GROUP BY id;";
    let other =
        "CREATE TABLE v (id INT, name STRING) WITH ('connector' = 'memory', 'format' = 'csv');";
    let of_v = "JOIN v FOR SYSTEM_TIME AS OF o.pt d ON o.k = d.id".to_owned();
    for (before, joins, cause) in [
        ("", format!("{JOIN} ON o.k > d.id"), "must compare one of its columns with `=`"),
        ("", format!("{JOIN} ON o.k = d.id + 1"), "must compare one"),
        ("", format!("{JOIN} ON o.k = CAST(d.id AS TINYINT)"), "must compare one"),
        ("", format!("{JOIN} ON o.k IS NOT DISTINCT FROM d.id"), "must compare one"),
        ("", format!("FULL {JOIN} ON o.k = d.id"), "an inner or a left join"),
        (grouped, of_v.clone(), "needs a table, or a view that only filters one"),
        (other, of_v, "table `v`: a memory table cannot be looked up"),
    ] {
        let message = refusal(Rig::new(""), &format!("{before} {}", query("", &joins)));
        assert!(message.contains(cause), "{joins}: {message}");
    }
    let rig = Rig { dim_columns: ", m STRING METADATA", ..Rig::new("") };
    let message = refusal(rig, &format!("INSERT INTO `out` SELECT m FROM o {JOIN} ON k = id;"));
    assert!(message.contains("a lookup gives no metadata"), "{message}");
}

#[test]
fn a_faulty_option_is_refused() {
    for (options, cause) in [
        ("'lookup.cache' = 'PARTIAL'", "nothing would ever leave the cache"),
        ("'lookup.cache' = 'LRU'", "'lookup.cache'"),
        ("'lookup.cache.ttl' = '1s'", "needs 'lookup.cache.max-rows'"),
        ("'lookup.cache.max-rows' = '1'", "needs 'lookup.cache.ttl'"),
        ("'lookup.cache' = 'FULL'", "needs 'lookup.full-cache.periodic-reload.interval'"),
        ("'lookup.cache' = 'FULL', 'lookup.full-cache.reload-strategy' = 'TIMED'", "not supported"),
        ("'csv.field-delimiter' = ';'", "belongs to no format"),
        ("'lookup.max-retries' = '-1'", "'lookup.max-retries'"),
    ] {
        let message = refusal(Rig::new(options), &plain(""));
        assert!(message.contains(cause), "{options}: {message}");
    }
}

#[test]
fn a_faulty_hint_is_refused() {
    for (options, cause) in [
        ("'async' = 'true'", "needs 'table'"),
        ("'table' = 'o'", "looks up no table or alias `o`"),
        ("'table' = 'dim', 'asinc' = 'true'", "'asinc' is not an option"),
        ("'table' = 'dim', 'capacity' = '0'", "a whole number above 0"),
        ("'table' = 'dim', 'max-attempts' = '3'", "'max-attempts' needs 'retry-predicate'"),
        ("'table' = 'dim', 'retry-predicate' = 'error'", "takes 'lookup_miss'"),
    ] {
        let message = refusal(Rig::new(""), &plain(&format!("/*+ LOOKUP({options}) */")));
        assert!(message.contains(cause), "{options}: {message}");
    }
}

#[test]
fn what_has_no_effect_is_named() {
    let warnings =
        |options, script: &str| Rig::new(options).plan(script).unwrap().0.warnings().join("\n");
    let ours = "/*+ LOOKUP('table' = 'dim', 'async' = 'false', 'output-mode' = 'ordered') */";
    assert_eq!(warnings("", &plain(ours)), "");
    for pair in
        ["async=true", "output-mode=allow_unordered", "capacity=5", "timeout=1s", "shuffle=true"]
    {
        let (key, value) = pair.split_once('=').unwrap();
        let hint = format!("/*+ LOOKUP('table' = 'd', '{key}' = '{value}') */");
        assert!(warnings("", &plain(&hint)).contains(&format!("'{key}' has no effect")));
    }
    let scan = "INSERT INTO `out` SELECT name FROM dim;".to_owned();
    for (options, script, cause) in [
        ("'lookup.partial-cache.max-rows' = '5'", plain(""), "it needs 'lookup.cache' = 'PARTIAL'"),
        ("'lookup.cache.caching-missing-key' = 'true'", plain(""), "has no cache"),
        ("'scan.parallelism' = '1'", plain(""), "only looks this table up"),
        ("'lookup.max-retries' = '1'", scan, "never looks this table up"),
    ] {
        assert!(warnings(options, &script).contains(cause), "{options}");
    }
}
