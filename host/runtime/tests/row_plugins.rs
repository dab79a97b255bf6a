//! Whole jobs through a connector that speaks rows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mqflow_connector_api::RowKind::{Delete, Insert, UpdateAfter, UpdateBefore};
use mqflow_connector_api::{
    Barrier, Batch, Connector, Context, Descriptor, Guarantee, OptionSpec, Payload, Polled, Reader,
    Refusal, Result, Row, RowKind, SinkPlan, Snapshot, SourcePlan, Split, State, Table, Value,
    Writer,
};
use mqflow_runtime::in_process::{self, Messages};
use parking_lot::Mutex;

/// With the index of each one's writer.
type Written = Vec<(usize, Row<'static>)>;

#[derive(Clone, Default)]
struct Shelf {
    to_read: Vec<Row<'static>>,
    written: Arc<Mutex<Written>>,
    opened: Option<(Table, Context)>,
}

fn kinds(table: &Table) -> Result<(bool, bool)> {
    let kinds = table.options.text("kinds")?;
    Ok((kinds == "upserts", kinds == "changes"))
}

impl Connector for Shelf {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("shelf", "Rows that the test holds");
        let kinds = OptionSpec::choice("kinds", &["inserts", "upserts", "changes"], "Of its rows.");
        descriptor.options = vec![kinds.default("inserts")];
        descriptor.source = Some(Guarantee::AtLeastOnce);
        descriptor.sink = descriptor.source;
        descriptor
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let mut plan = SourcePlan::new(Payload::rows(table)?);
        (plan.has_upserts, plan.has_changes) = kinds(table)?;
        (plan.bounded, plan.max_parallelism) = (true, Some(1));
        Ok(plan)
    }

    fn open_reader(&self, _: &Table, _: &Context) -> Result<Box<dyn Reader>> {
        Ok(Box::new(self.clone()))
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        let mut plan = SinkPlan::new(Payload::rows(table)?);
        (plan.has_upserts, plan.has_changes) = kinds(table)?;
        Ok(plan)
    }

    fn open_writer(&self, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Self { opened: Some((table.clone(), context.clone())), ..self.clone() }))
    }
}

impl Reader for Shelf {
    fn assign(&mut self, _: Vec<Split>) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, _: Duration) -> Result<Polled> {
        batch.set_origin("row");
        for (number, row) in (1..).zip(self.to_read.drain(..)) {
            batch.push_row(row.kind, &row.values, Some(number));
        }
        Ok(Polled::Finished)
    }

    fn snapshot(&mut self, _: u64) -> Result<Snapshot> {
        Ok(Snapshot::default())
    }
}

impl Writer for Shelf {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let (table, context) = self.opened.as_ref().unwrap();
        for (index, row) in batch.rows().enumerate() {
            let row = row?;
            if row.values.contains(&"unwanted".into()) {
                context.refuse(Refusal::of_row(
                    batch.position(index),
                    &table.columns,
                    &row,
                    "no",
                ))?;
                continue;
            }
            let values = row.values.into_iter().map(Value::into_owned).collect();
            self.written.lock().push((context.index, Row { kind: row.kind, values }));
        }
        Ok(())
    }

    fn prepare(&mut self, _: &Barrier) -> Result<State> {
        Ok(State::default())
    }
}

fn shelf(name: &str, columns: &str, options: &str) -> String {
    format!("CREATE TABLE {name} ({columns}) WITH ('connector' = 'shelf' {options});")
}

fn run(script: &str, to_read: &[Row<'static>]) -> Result<(Written, Messages), String> {
    let shelf = Shelf { to_read: to_read.to_vec(), ..Shelf::default() };
    let messages = in_process::run(script, Messages::new(), vec![Box::new(shelf.clone())]);
    let messages = messages.map_err(|failure| failure.to_string())?;
    Ok((shelf.written.lock().clone(), messages))
}

fn rows(script: &str, to_read: &[Row<'static>]) -> Vec<Row<'static>> {
    run(script, to_read).unwrap().0.into_iter().map(|(_, row)| row).collect()
}

fn named(kind: RowKind, id: i64, name: &'static str) -> Row<'static> {
    Row { kind, values: vec![id.into(), name.into()] }
}

const KEYED: &str = "id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED";
const COPY: &str = "INSERT INTO b SELECT * FROM a;";

fn copy(from: &str, to: &str) -> String {
    shelf("a", KEYED, &format!(", 'kinds' = {from}"))
        + &shelf("b", KEYED, &format!(", 'kinds' = {to}"))
        + COPY
}

#[test]
fn a_value_of_each_type_is_the_one_that_sql_means_both_ways() {
    let cases: [(&str, &str, Value<'static>); 14] = [
        ("BOOLEAN", "TRUE", true.into()),
        ("TINYINT", "CAST(-128 AS TINYINT)", (-128).into()),
        ("BIGINT", "9223372036854775807", i64::MAX.into()),
        ("FLOAT", "CAST(0.1 AS FLOAT)", 0.1_f32.into()),
        ("DOUBLE", "1E-3", 0.001.into()),
        ("DECIMAL(5, 2)", "-1.50", Value::Decimal { unscaled: -150, scale: 2 }),
        ("STRING", "'é'", "é".into()),
        ("BYTES", "x'ff00'", vec![255, 0].into()),
        ("DATE", "DATE '1969-12-31'", Value::Date(-1)),
        ("TIME(3)", "TIME '00:00:01.5'", Value::Time(1_500_000_000)),
        ("TIMESTAMP(9)", "TIMESTAMP '1970-01-01 00:00:00.000000001'", Value::Timestamp(1)),
        ("ARRAY<INT>", "ARRAY[1, NULL]", Value::Array(vec![1.into(), Value::Null])),
        ("MAP<STRING, INT>", "MAP['k', 1]", Value::Map(vec![("k".into(), 1.into())])),
        ("ROW<x INT, y STRING>", "ROW(1, 'y')", Value::Row(vec![1.into(), "y".into()])),
    ];
    for (sql_type, literal, value) in cases {
        let [row, null] = [value, Value::Null].map(|it| Row { kind: Insert, values: vec![it] });
        let tables = ["a", "b"].map(|name| shelf(name, &format!("v {sql_type}"), "")).concat();
        let written = rows(&format!("{tables} INSERT INTO b SELECT {literal};"), &[]);
        let both = [row, null];
        assert_eq!(written, both[..1], "{sql_type}");
        assert_eq!(rows(&(tables + COPY), &both), both, "{sql_type}");
    }
}

#[test]
fn a_value_that_does_not_fit_its_column_is_named() {
    let cases = [
        ("TINYINT", 128.into(), "Integer value `128` does not fit TINYINT"),
        ("INT", "1".into(), "Text value `1` does not fit INT"),
        ("DECIMAL(2, 1)", Value::Decimal { unscaled: 995, scale: 2 }, "`9.95` does not fit"),
        ("DATE", Value::Date(i32::MAX), "does not fit DATE"),
        ("TIME", Value::Time(-1), "does not fit TIME"),
        ("TIMESTAMP(3)", Value::Timestamp(i128::MIN), "does not fit TIMESTAMP"),
        ("ARRAY<INT>", Value::Array(vec![1.into(), true.into()]), "`true` does not fit INT"),
        ("ROW<x INT>", Value::Row(vec![]), "does not fit ROW<x INT>"),
    ];
    for (sql_type, value, expected) in cases {
        let tables = ["a", "b"].map(|name| shelf(name, &format!("v {sql_type}"), "")).concat();
        let error =
            run(&(tables + COPY), &[Row { kind: Insert, values: vec![value] }]).unwrap_err();
        assert!(["row 1", "`v`", expected].iter().all(|part| error.contains(part)), "{error}");
    }
}

#[test]
fn a_changelog_passes_whole_or_as_upserts_and_never_as_inserts() {
    let changes = [
        named(Insert, 1, "a"),
        named(UpdateBefore, 1, "a"),
        named(UpdateAfter, 1, "b"),
        named(Delete, 1, "b"),
    ];
    assert_eq!(rows(&copy("'changes'", "'changes'"), &changes), changes);
    let upserts = [named(UpdateAfter, 1, "a"), named(UpdateAfter, 1, "b"), named(Delete, 1, "b")];
    assert_eq!(rows(&copy("'changes'", "'upserts'"), &changes), upserts);
    let refusal = run(&copy("'changes'", "'inserts'"), &[]).unwrap_err();
    assert!(refusal.contains("`b`") && refusal.contains("update"), "{refusal}");
    let error = run(&copy("'inserts'", "'changes'"), &changes).unwrap_err();
    assert!(error.contains("row 2") && error.contains("planned only inserts"), "{error}");
}

#[test]
fn upserts_that_are_read_get_their_old_halves() {
    let by_key = Row { kind: Delete, values: vec![1.into(), Value::Null] };
    let upserts = [named(Insert, 1, "a"), named(Insert, 1, "b"), by_key];
    let expected = [
        named(Insert, 1, "a"),
        named(UpdateBefore, 1, "a"),
        named(UpdateAfter, 1, "b"),
        named(Delete, 1, "b"),
    ];
    assert_eq!(rows(&copy("'upserts'", "'changes'"), &upserts), expected);
}

#[test]
fn the_upserts_of_one_key_go_to_one_writer() {
    let input = Vec::from_iter((0..200).map(|at| named(Insert, at % 50, "x")));
    let (written, _) =
        run(&copy("'inserts'", "'upserts', 'sink.parallelism' = '3'"), &input).unwrap();
    let mut writers = BTreeMap::new();
    for (writer, row) in &written {
        assert_eq!(*writers.entry(row.values[0].as_integer()).or_insert(writer), writer);
    }
    assert_eq!(written.len(), 200);
    assert!((0..3).all(|writer| writers.values().any(|it| **it == writer)));
}

#[test]
fn rows_that_are_unreadable_or_refused_are_dead_letters_in_json() {
    let script =
        "CREATE TABLE dead (payload STRING) WITH ('connector' = 'memory', 'format' = 'raw');"
            .to_owned()
            + &copy("'inserts', 'dead-letter.table' = 'dead'", "'upserts'");
    let input = [named(Insert, 1 << 40, "a"), named(Insert, 2, "unwanted"), named(Insert, 3, "c")];
    let (written, mut messages) = run(&script, &input).unwrap();
    assert_eq!(written, [(0, named(UpdateAfter, 3, "c"))]);
    let letters = [r#"{"id":1099511627776,"name":"a"}"#, r#"{"id":2,"name":"unwanted"}"#];
    // The reader's thread sends one, and the coordinator the other.
    messages.values_mut().for_each(|letters| letters.sort());
    assert_eq!(messages["dead"], letters.map(Vec::from));
}
