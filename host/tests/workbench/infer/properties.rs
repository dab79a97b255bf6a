//! Whatever the sample, the table passes `check`, and reads all of it or counts what it cannot.

use mqflow_formats_testkit::properties::seeded;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{Table, infer_file, lines, with_file};

const NAMES: [&str; 12] =
    ["a", "A", "ts", "select", "a b", "a.b", "`", "'", "--", "价格", "12", "event_time"];
const TEXTS: [&str; 16] = [
    "",
    "007",
    "-12",
    "1.50",
    "1e400",
    "true",
    "NULL",
    "2024-02-29",
    "2023-02-29",
    "23:59:59.123456",
    "2024-03-15 10:20:30",
    "2024-03-15T10:20:30.123456789",
    "2024-03-15T10:20:30+08:00",
    "0000-01-01T00:00:00Z",
    "123456789012345678901234567890123456789012",
    "1710498030123",
];

fn text() -> impl Strategy<Value = String> {
    prop_oneof![4 => select(&TEXTS[..]).prop_map(String::from), 1 => "[a;,'\"`\n*/\\-${} ]{0,8}"]
}

fn object(value: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    btree_map(select(&NAMES[..]), value, 1..6).prop_map(|members| json!(members))
}

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        1 => select(vec![Value::Null, json!(true), json!(u64::MAX), json!(1_710_498_030)]),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::from),
        4 => text().prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![vec(inner.clone(), 0..3).prop_map(Value::from), object(inner)]
    })
}

/// How many messages the table says that it cannot read.
fn admitted(table: &Table) -> usize {
    let rest = table.text.split_once("-- This table cannot read ").map(|(_, rest)| rest);
    rest.map_or(0, |rest| rest.split(' ').next().unwrap().parse().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 20, ..seeded(12) })]

    #[test]
    fn any_objects_are_read(rows in vec(object(value()), 1..4)) {
        let table = Table::of_file(lines(&rows), &[]);
        prop_assert_eq!((admitted(&table), table.rows().len()), (0, rows.len()), "{}", table.text);
    }

    #[test]
    fn any_fields_are_read(rows in vec(vec(text(), 6), 1..4), delimiter in select(vec![",", ";", "\t"])) {
        let quoted = |cell: &String| format!("\"{}\"", cell.replace('"', "\"\""));
        let row = |cells: &Vec<String>| Vec::from_iter(cells.iter().map(quoted)).join(delimiter);
        let table = Table::of_file(lines(rows.iter().map(row)), &["format=csv", "source.skip-header=false"]);
        prop_assert_eq!((admitted(&table), table.rows().len()), (0, rows.len()), "{}", table.text);
    }

    #[test]
    fn the_count_of_bad_messages_is_the_jobs(
        rows in vec(object(value()), 3..5),
        junk in vec("[a{\\[:,';]{1,9}", 0..3),
    ) {
        let job = with_file(lines(&rows) + &lines(&junk));
        let mut table = Table::new(&job, infer_file(&job, &["framing=lines"]));
        prop_assert_eq!(admitted(&table), junk.len(), "{}", table.text);
        table.text = table.text.replace("\n);", ", 'json.ignore-parse-errors' = 'true');");
        prop_assert_eq!(table.rows().len(), rows.len());
    }
}
