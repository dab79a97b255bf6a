//! A changelog's way through a lookup, while the table changes.

use crate::rig::Step::{Put, Remove};
use crate::rig::{JOIN, Ran, Rig, Step, send};

const ORDERS: &str = "(n INT, k INT, pt AS PROCTIME(), PRIMARY KEY (n) NOT ENFORCED)
    WITH ('connector' = 'feed', 'format' = 'debezium-json')";
const KEPT: &str = "CREATE TABLE kept (n INT, name STRING NOT NULL, PRIMARY KEY (n) NOT ENFORCED)
    WITH ('connector' = 'kept');";

/// Order `n` goes from one key to another.
fn change(n: i32, before: Option<i32>, after: Option<i32>) -> Step {
    let op = before.map_or("c", |_| after.map_or("d", |_| "u"));
    let [before, after] =
        [before, after].map(|k| k.map_or("null".into(), |k| format!(r#"{{"n":{n},"k":{k}}}"#)));
    send(&format!(r#"{{"before":{before},"after":{after},"op":"{op}"}}"#))
}

fn rig(dim_columns: &'static str) -> Rig {
    Rig { orders: ORDERS, dim_columns, ..Rig::new("") }
}

fn kept(ran: Ran) -> String {
    ran.ending.unwrap();
    Vec::from_iter(ran.world.kept.into_values()).join(" ")
}

#[test]
fn each_change_keeps_its_kind_and_looks_up_the_table_as_it_is() {
    let script = format!(
        "CREATE TABLE log (name STRING) WITH ('connector' = 'memory', 'format' = 'debezium-json');
         INSERT INTO log SELECT name FROM o {JOIN} ON k = id;"
    );
    let steps = [change(7, None, Some(1)), Remove(1), Put(1, "z"), change(7, Some(1), Some(2))];
    let ran = rig("").run(&script, &steps);
    let brief = ran.written["log"].iter().map(|message| {
        let event: serde_json::Value = serde_json::from_slice(message).unwrap();
        format!("{}>{}", event["before"]["name"], event["after"]["name"]).replace('"', "")
    });
    assert_eq!(Vec::from_iter(brief), ["null>a", "z>null", "null>b", "null>c"]);
}

#[test]
fn a_sink_with_the_inputs_key_ends_right_without_state_whatever_became_of_the_table() {
    let mut steps = Vec::from_iter((1..=4).map(|n| change(n, None, Some(1))));
    steps.extend([Remove(1), Put(5, "e"), change(1, Some(1), None)]);
    steps.extend([change(2, Some(1), Some(9)), change(3, Some(1), Some(5))]);
    for dim_columns in ["", ", PRIMARY KEY (id) NOT ENFORCED"] {
        for query in [
            format!("SELECT n, name FROM o {JOIN} ON k = id"),
            format!("SELECT n, name FROM o LEFT {JOIN} ON k = id WHERE COALESCE(name, '') <> ''"),
            format!(
                "SELECT n, e.name FROM o {JOIN} ON k = d.id
                 JOIN dim FOR SYSTEM_TIME AS OF o.pt e ON e.id = d.id"
            ),
        ] {
            let (rig, script) = (rig(dim_columns), format!("{KEPT} INSERT INTO kept {query};"));
            assert!(rig.plan(&script).unwrap().0.stages[0].operators.is_empty(), "{query}");
            assert_eq!(kept(rig.run(&script, &steps)), "3,e 4,a", "{query}");
        }
    }
}

#[test]
fn an_aggregates_update_takes_its_row_back_when_it_finds_no_match() {
    let script = format!(
        "{KEPT} INSERT INTO kept SELECT k, name
         FROM (SELECT k, CAST(COUNT(*) AS INT) AS orders FROM o WHERE k IS NOT NULL GROUP BY k)
         JOIN dim FOR SYSTEM_TIME AS OF PROCTIME() ON orders = id;"
    );
    assert_eq!(kept(Rig::new("").run(&script, &["7 8 9", "7 8", "7"].map(send))), "8,c 9,a");
}

#[test]
fn of_several_matches_the_sink_holds_the_last() {
    let script = format!("{KEPT} INSERT INTO kept SELECT n, name FROM o {JOIN} ON k = id;");
    let steps = [change(1, None, Some(2)), change(2, None, Some(2)), change(2, Some(2), None)];
    let ran = rig("").run(&script, &steps);
    assert_eq!(ran.calls(), "2 2");
    assert_eq!(kept(ran), "1,c");
}

#[test]
fn two_statements_do_not_delete_one_anothers_rows() {
    let insert = |test| {
        format!("INSERT INTO kept SELECT n, name FROM o {JOIN} ON k = id WHERE name {test};")
    };
    let script =
        format!("{KEPT} EXECUTE STATEMENT SET BEGIN {} {} END;", insert("< 'b'"), insert("> 'b'"));
    let steps = [change(1, None, Some(1)), change(1, Some(1), Some(1))];
    assert_eq!(kept(rig(", PRIMARY KEY (id) NOT ENFORCED").run(&script, &steps)), "1,a");
}

#[test]
fn a_sink_with_another_key_needs_state_unless_the_tables_key_is_part_of_it() {
    let has_state = |dim_columns, key: &str| {
        let script = format!(
            "CREATE TABLE kept (n INT, name STRING, PRIMARY KEY ({key}) NOT ENFORCED)
             WITH ('connector' = 'kept');
             INSERT INTO kept SELECT n, name FROM o {JOIN} ON k = id;"
        );
        !rig(dim_columns).plan(&script).unwrap().0.stages[0].operators.is_empty()
    };
    let keyed = ", PRIMARY KEY (id, name) NOT ENFORCED";
    assert!(has_state(keyed, "name") && has_state("", "n, name"));
    assert!(!has_state(keyed, "n, name"));
}
