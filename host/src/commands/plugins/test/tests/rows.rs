//! A log of changes, which is read as it grows, or scanned and looked up as a table.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mqflow_connector_api::{
    Barrier, Batch, Connector, Context, DataType, Descriptor, Error, Guarantee, Lookup, Payload,
    Polled, Reader, Result, Row, RowKind, SinkPlan, Snapshot, SourcePlan, Split, State, Table,
    Value, Writer,
};
use mqflow_runtime::registry::Registry;

use super::{assert_passes, assert_says};

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    CutsMicroseconds,
    GivesTextForIntegers,
    IgnoresDeletes,
    SkipsARowOnRestore,
    PadsMisses,
    CountsOnlyHits,
}

type Values = Vec<Value<'static>>;

/// The connector, its reader, its writer and its lookup.
#[derive(Clone)]
struct Log {
    flaw: Flaw,
    is_scanned: bool,
    changes: Arc<Mutex<Vec<(RowKind, Values)>>>,
    next: usize,
}

impl Log {
    fn table(&self) -> Vec<(RowKind, Values)> {
        let mut rows: Vec<(RowKind, Values)> = Vec::new();
        for (kind, values) in self.changes.lock().unwrap().iter() {
            rows.retain(|(_, row)| row[0] != values[0]);
            rows.extend(kind.is_addition().then(|| (RowKind::Insert, values.clone())));
        }
        rows
    }
}

impl Connector for Log {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("log", "Changes in memory");
        descriptor.source = Some(Guarantee::ExactlyOnce);
        descriptor.sink = Some(Guarantee::AtLeastOnce);
        descriptor.lookup = self.is_scanned;
        descriptor
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let mut plan = SourcePlan::new(Payload::rows(table)?);
        plan.guarantee = Guarantee::ExactlyOnce;
        (plan.bounded, plan.has_changes) = (self.is_scanned, !self.is_scanned);
        Ok(plan)
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        if table.columns.iter().any(|column| column.data_type == DataType::Bytes) {
            return Err(Error::configuration("it takes no BYTES"));
        }
        let mut plan = SinkPlan::new(Payload::rows(table)?);
        (plan.has_upserts, plan.has_changes) = (self.is_scanned, !self.is_scanned);
        Ok(plan)
    }

    fn open_reader(&self, _: &Table, _: &Context) -> Result<Box<dyn Reader>> {
        Ok(Box::new(self.clone()))
    }

    fn open_writer(&self, _: &Table, _: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(self.clone()))
    }

    fn open_lookup(&self, _: &Table, _: &[usize], _: &Context) -> Result<Box<dyn Lookup>> {
        Ok(Box::new(self.clone()))
    }
}

impl Reader for Log {
    fn assign(&mut self, splits: Vec<Split>) -> Result<()> {
        let saved = splits[0].position.get::<Option<usize>>()?;
        self.next =
            saved.map_or(0, |next| next + usize::from(self.flaw == Flaw::SkipsARowOnRestore));
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, timeout: Duration) -> Result<Polled> {
        let rows =
            if self.is_scanned { self.table() } else { self.changes.lock().unwrap().clone() };
        match rows.get(self.next) {
            Some((kind, values)) => batch.push_row(*kind, values, None),
            None if self.is_scanned => return Ok(Polled::Finished),
            None => std::thread::sleep(timeout),
        }
        self.next += batch.len();
        Ok(Polled::More)
    }

    fn snapshot(&mut self, _: u64) -> Result<Snapshot> {
        Ok(Snapshot::new(vec![Split::new("0", &self.next)?]))
    }
}

impl Writer for Log {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let stored = |value: Value<'_>| match (self.flaw, value) {
            (Flaw::CutsMicroseconds, Value::Timestamp(at)) => Value::Timestamp(at - at % 1_000_000),
            (Flaw::GivesTextForIntegers, Value::Integer(number)) => number.to_string().into(),
            (_, value) => value.into_owned(),
        };
        for row in batch.rows() {
            let Row { kind, values } = row?;
            if kind != RowKind::Delete || self.flaw != Flaw::IgnoresDeletes {
                self.changes.lock().unwrap().push((kind, values.into_iter().map(stored).collect()));
            }
        }
        Ok(())
    }

    fn prepare(&mut self, _: &Barrier) -> Result<State> {
        Ok(State::default())
    }
}

impl Lookup for Log {
    fn lookup(&mut self, keys: &Batch, found: &mut Batch) -> Result<()> {
        let table = self.table();
        for (index, key) in keys.rows().enumerate() {
            let key = key?.values.remove(0);
            let index = if self.flaw == Flaw::CountsOnlyHits { found.len() } else { index };
            match table.iter().find(|(_, row)| row[0] == key) {
                Some((_, row)) => found.push_found(index, row),
                None if self.flaw == Flaw::PadsMisses => {
                    found.push_found(index, &vec![Value::Null; table[0].1.len()]);
                }
                None => {}
            }
        }
        Ok(())
    }
}

fn verdict_on(flaw: Flaw, is_scanned: bool, flags: &[&str]) -> (i32, String) {
    let log = Log { flaw, is_scanned, changes: Arc::default(), next: 0 };
    super::verdict_on(&Registry::of(vec![Box::new(log)]), flags)
}

#[test]
fn sound_connectors_pass_with_each_type_that_they_take() {
    for (is_scanned, marks) in [(true, "ok ok ok ok ok ok ok"), (false, "ok ok ok ok ok ok")] {
        let verdict = verdict_on(Flaw::None, is_scanned, &[]);
        assert_says(verdict.clone(), 0, &["10 rows of 18 columns"]);
        assert_passes(verdict, marks);
    }
}

#[test]
fn each_flaw_of_a_table_fails_its_check() {
    for (flaw, expected) in [
        (Flaw::CutsMicroseconds, ["FAIL  round trip", "column `c_timestamp` TIMESTAMP(6): "]),
        (Flaw::GivesTextForIntegers, ["FAIL  round trip", "column `id`: the Text value"]),
        (Flaw::IgnoresDeletes, ["FAIL  row kinds", "a row that was deleted is still there"]),
        (Flaw::SkipsARowOnRestore, ["FAIL  restore from a position", "1 of 9 messages"]),
        (Flaw::PadsMisses, ["FAIL  lookup misses", "found a row"]),
        (Flaw::CountsOnlyHits, ["FAIL  lookup key indexes", "other rows than alone"]),
    ] {
        assert_says(verdict_on(flaw, true, &[]), 1, &expected);
    }
}

#[test]
fn an_endless_changelog_must_keep_values_and_deletes() {
    assert_says(verdict_on(Flaw::CutsMicroseconds, false, &[]), 1, &["FAIL  round trip"]);
    assert_says(verdict_on(Flaw::IgnoresDeletes, false, &[]), 1, &["FAIL  row kinds"]);
}

#[test]
fn the_table_has_the_columns_that_are_given() {
    let with = |columns| verdict_on(Flaw::CutsMicroseconds, true, &["--columns", columns]);
    let columns = "k STRING, t TIMESTAMP(3) NOT NULL, c CHAR(2), PRIMARY KEY (k) NOT ENFORCED";
    assert_says(with(columns), 0, &["10 rows of 3 columns"]);
    assert_says(with("k DATE PRIMARY KEY NOT ENFORCED"), 2, &["no column in which to number"]);
    assert_says(with("k NUMBR"), 2, &["--columns: "]);
    assert_says(verdict_on(Flaw::None, true, &["--known-key", "1"]), 2, &["leave it out"]);
}
