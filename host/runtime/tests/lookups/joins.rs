//! Which rows a lookup join gives.

use mqflow_runtime::tables::explain;

use crate::rig::{JOIN, Rig, query, send};

/// The output and the calls, for one batch.
fn joined(joins: &str, keys: &str) -> (String, String) {
    let ran = Rig::new("").run(&query("", joins), &[send(keys)]);
    ran.ending.as_ref().unwrap();
    (ran.out.clone(), ran.calls())
}

#[test]
fn rows_keep_their_order_and_each_key_is_asked_for_once() {
    let (out, calls) = joined(&format!("{JOIN} ON o.k = d.id"), "2 3 - 1 2");
    assert_eq!((&*out, &*calls), ("2b 2c 1a 2b 2c", "2+3+1"));
    let (out, _) = joined(&format!("LEFT {JOIN} ON d.id = o.k"), "2 3 - 1");
    assert_eq!(out, "2b 2c 3? -? 1a");
    assert_eq!(joined(&format!("LEFT {JOIN} ON d.id = o.k"), "- -"), ("-? -?".into(), "".into()));
}

#[test]
fn keys_may_be_expressions_casts_and_constants() {
    for (on, keys, out, calls) in [
        ("d.id = o.k - 1", "2 3", "2a 3b 3c", "1+2"),
        ("d.id = 1", "7 8", "7a 8a", "1"),
        ("d.id = o.k AND d.name = 'c'", "1 2", "2c", "1,c+2,c"),
        ("d.id = o.k AND d.id = 1", "1 2", "1a", "1+2"),
        ("d.name = CHR(96 + o.k)", "3 4", "3c", "c+d"),
        // As an INT, the first of these is 1.
        ("d.id = o.k * CAST(4294967296 AS BIGINT) + 1", "1 0", "0a", "1"),
        ("d.id = o.k * 0.5", "2 1", "2a", "1+0"),
        ("CAST(d.id AS BIGINT) = o.k", "1", "1a", "1"),
        ("CAST(d.id AS STRING) = REPEAT('0', o.k) || '1'", "0 1", "0a", "1"),
        ("CAST(d.id AS STRING) = 'x' || CAST(o.k AS STRING)", "1", "", ""),
    ] {
        assert_eq!(joined(&format!("{JOIN} ON {on}"), keys), (out.into(), calls.into()), "{on}");
    }
}

#[test]
fn a_constant_beside_the_primary_key_is_tested_by_the_host() {
    let rig = Rig { dim_columns: ", PRIMARY KEY (id) NOT ENFORCED", ..Rig::new("") };
    let ran =
        rig.run(&query("", &format!("{JOIN} ON o.k = d.id WHERE d.name = 'a'")), &[send("1 2")]);
    assert_eq!((&*ran.out, &*ran.calls()), ("1a", "1+2"));
}

#[test]
fn a_left_join_pads_a_row_whose_matches_all_fail_the_rest_of_on() {
    for (rest, out) in [
        ("AND d.name > 'b'", "1? 2c 3?"),
        ("AND o.k = 1", "1a 2? 3?"),
        ("AND 6 / (3 - o.k) > 3", "1? 2b 2c 3?"),
        ("WHERE d.name > 'b'", "2c"),
        ("WHERE d.name IS NULL", "3?"),
    ] {
        assert_eq!(joined(&format!("LEFT {JOIN} ON o.k = d.id {rest}"), "1 2 3").0, out, "{rest}");
    }
}

#[test]
fn computed_columns_and_views_apply_to_the_rows_found() {
    let dim_columns = ", shout AS COALESCE(UPPER(name), 'none'), pt AS PROCTIME(), u AS UUID()";
    let script = "CREATE VIEW v AS SELECT id AS code, shout, u FROM dim WHERE name <> 'b';
        INSERT INTO `out` SELECT COALESCE(shout, '?') || COALESCE(CAST(u = u AS STRING), '') FROM o
        LEFT JOIN v FOR SYSTEM_TIME AS OF PROCTIME() ON k = code;";
    let ran = Rig { dim_columns, ..Rig::new("") }.run(script, &[send("1 2 3")]);
    assert_eq!(ran.out, "ATRUE CTRUE ?");
}

#[test]
fn lookups_follow_one_another_unions_and_unnests() {
    let script = format!(
        "INSERT INTO `out` SELECT d.name || COALESCE(e.name, '?') || x
         FROM (SELECT * FROM o WHERE k = 1 UNION ALL SELECT * FROM o WHERE k = 2) o
         {JOIN} ON o.k = d.id
         LEFT JOIN dim FOR SYSTEM_TIME AS OF o.pt e ON e.id = d.id + 1
         CROSS JOIN UNNEST(ARRAY[d.name]) AS t (x);"
    );
    assert_eq!(Rig::new("").run(&script, &[send("1"), send("2")]).out, "aba aca b?b c?c");
}

#[test]
fn event_time_passes_through_a_lookup_to_a_window_and_a_lookup_follows_that() {
    let orders = "(k INT, s INT, pt AS PROCTIME(), ts AS TO_TIMESTAMP_LTZ(s, 0),
        WATERMARK FOR ts AS ts) WITH ('connector' = 'feed', 'format' = 'csv',
        'scan.watermark.emit.strategy' = 'on-event')";
    let script = format!(
        "CREATE VIEW named AS SELECT d.name, ts FROM o {JOIN} ON o.k = d.id;
         INSERT INTO `out` SELECT w.name || CAST(n AS STRING) || e.name FROM (
           SELECT name, COUNT(*) AS n FROM TUMBLE(TABLE named, DESCRIPTOR(ts), INTERVAL '10' SECOND)
           GROUP BY name, window_start, window_end) w
         JOIN dim FOR SYSTEM_TIME AS OF PROCTIME() e ON e.id = w.n;"
    );
    let ran = Rig { orders, ..Rig::new("") }.run(&script, &[send("1,1 1,2 1,11 1,3")]);
    assert_eq!(ran.out, "a2b a2c a1a");
}

#[test]
fn a_key_with_more_matches_than_a_slice_holds_is_padded_only_if_none_passes() {
    let rig = Rig::new("");
    rig.world.lock().rows.splice(0..0, (0..40_000).map(|n| (2 + n % 2, "x")));
    let joins = format!("LEFT {JOIN} ON o.k = d.id AND d.name <> 'x'");
    assert_eq!(rig.run(&query("", &joins), &[send("2 3 1")]).out, "2b 2c 3? 1a");
}

#[test]
fn calls_grow_to_the_connectors_limit_and_shrink_for_large_answers() {
    let keys = Vec::from_iter((10..2010).map(|key| key.to_string())).join(" ");
    let sizes = |rig: Rig| {
        let script = query("", &format!("{JOIN} ON o.k = d.id AND d.name < 'x'"));
        Vec::from_iter(rig.run(&script, &[send(&keys)]).world.calls.iter().map(Vec::len))
    };
    assert_eq!(sizes(Rig::new("")), [64, 500, 500, 500, 436]);
    let (rig, long) = (Rig::new(""), &*"x".repeat(400_000).leak());
    rig.world.lock().rows.extend((10..110).map(|id| (id, long)));
    let sizes = sizes(rig);
    assert_eq!((sizes[1], sizes.iter().sum::<usize>()), (20, 2000));
}

#[test]
fn a_failure_after_the_lookup_is_a_dead_letter_and_nothing_is_looked_up_twice() {
    let orders = "(k INT, pt AS PROCTIME())
        WITH ('connector' = 'feed', 'format' = 'csv', 'dead-letter.table' = 'dead')";
    let script = format!(
        "CREATE TABLE dead (payload BYTES) WITH ('connector' = 'memory', 'format' = 'raw');
         INSERT INTO `out` SELECT CAST(6 / (ASCII(d.name) - 99) AS STRING) FROM o {JOIN} ON k = id;"
    );
    let ran = Rig { orders, ..Rig::new("") }.run(&script, &[send("1 2 3 1")]);
    assert_eq!((&*ran.out, &*ran.calls()), ("-3 -3", "1+2+3"));
    assert_eq!(ran.written["dead"], [b"2"]);
}

#[test]
fn the_plan_shows_the_lookup_and_has_no_state() {
    let rig = Rig::new("'lookup.cache.max-rows' = '5', 'lookup.cache.ttl' = '1min'");
    let (plan, _) = rig.plan(&query("", &format!("LEFT {JOIN} ON o.k = d.id"))).unwrap();
    let text = explain(&plan, &[]);
    assert!(text.contains("Look up `dim` by id, keeping rows without a match"), "{text}");
    assert!(text.contains("In dim, with a cache"), "{text}");
    assert!(plan.stages[0].operators.is_empty() && plan.warnings().is_empty());
}
