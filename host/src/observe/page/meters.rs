//! The tables and operators that have figures. Several nodes may share one, as uses of a table do.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use mqflow_connector_api::Side;
use mqflow_runtime::{JobMetrics, OperatorMetrics, TableMetrics};
use serde::Serialize;
use serde_json::{Value, json};

use super::Text;

const SPLITS_SHOWN: usize = 24;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Meter {
    Read(String),
    Written(String),
    Operator(String),
}

impl Meter {
    pub fn is_named_by(&self, message: &Text, side: Option<Side>) -> bool {
        let (noun, name) = match (self, side) {
            (Self::Read(name), None | Some(Side::Source))
            | (Self::Written(name), None | Some(Side::Sink)) => ("table", name),
            (Self::Operator(name), None) => ("operator", name),
            _ => return false,
        };
        let rest = message.0.strip_prefix(noun);
        rest.is_some_and(|rest| rest.starts_with(&Text::new(format!(" `{name}`")).0))
    }
}

#[derive(Default)]
pub struct Meters {
    all: Vec<Meter>,
    indexes: HashMap<Meter, usize>,
}

impl Meters {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn get(&self, index: usize) -> &Meter {
        &self.all[index]
    }

    pub fn index_of(&mut self, meter: Meter) -> usize {
        *self.indexes.entry(meter).or_insert_with_key(|meter| {
            self.all.push(meter.clone());
            self.all.len() - 1
        })
    }

    /// By index, with none for what has not been opened yet.
    pub fn map<T>(&self, job: &JobMetrics, read: impl Fn(&Metrics) -> T) -> Vec<Option<T>> {
        let tables = job.tables().into_iter().map(|table| match table.side {
            Side::Source => (Meter::Read(table.table.clone()), Metrics::Table(table)),
            Side::Sink => (Meter::Written(table.table.clone()), Metrics::Table(table)),
        });
        let operators = job.operators().into_iter();
        let operators =
            operators.map(|it| (Meter::Operator(it.name.clone()), Metrics::Operator(it)));
        let open: HashMap<Meter, Metrics> = tables.chain(operators).collect();
        self.all.iter().map(|meter| open.get(meter).map(&read)).collect()
    }
}

pub enum Metrics {
    Table(Arc<TableMetrics>),
    Operator(Arc<OperatorMetrics>),
}

/// What is plotted. Counts run from the start of the process.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Reading {
    Table { messages: u64, bytes: u64, lag: Option<u64>, watermark: Option<i64> },
    Operator { taken: u64, given: u64, late: u64, keys: u64, state: u64, watermark: Option<i64> },
}

impl Metrics {
    pub fn reading(&self) -> Reading {
        match self {
            Self::Table(table) => Reading::Table {
                messages: table.messages.get(),
                bytes: table.bytes.get(),
                lag: table.lag(),
                watermark: table.time().map(|time| time.watermark),
            },
            Self::Operator(operator) => Reading::Operator {
                taken: operator.rows_in.get(),
                given: operator.rows_out.get(),
                late: operator.late_rows.get(),
                keys: operator.keys.get(),
                state: operator.memory_bytes.get().saturating_add(operator.disk_bytes.get()),
                watermark: operator.watermark(),
            },
        }
    }

    /// What is only shown as it is now.
    pub fn breakdown(&self) -> Value {
        match self {
            Self::Table(table) => {
                let counts = table.counts().into_iter().map(|(name, it)| (Text::new(name), it));
                let (splits, more) = splits(table);
                json!({ "counts": Vec::from_iter(counts), "splits": splits, "moreSplits": more })
            }
            Self::Operator(operator) => json!({
                "counts": Vec::from_iter(operator.counts()),
                "memory": operator.memory_bytes.get(),
                "disk": operator.disk_bytes.get(),
            }),
        }
    }
}

/// Those that are furthest behind, and how many others there are.
fn splits(table: &TableMetrics) -> (Vec<Value>, usize) {
    let mut splits: BTreeMap<String, (Option<i64>, Option<u64>)> = BTreeMap::new();
    for (name, watermark) in table.time().map(|time| time.splits).unwrap_or_default() {
        splits.entry(name).or_default().0 = Some(watermark);
    }
    for (name, lag) in table.lags() {
        splits.entry(name).or_default().1 = Some(lag);
    }
    let mut splits = Vec::from_iter(splits);
    splits.sort_by_key(|(_, (time, lag))| (time.unwrap_or(i64::MAX), std::cmp::Reverse(*lag)));
    let more = splits.len().saturating_sub(SPLITS_SHOWN);
    splits.truncate(SPLITS_SHOWN);
    // Rows that changed places every second could not be read.
    splits.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
    let shown = splits.into_iter().map(|(name, (watermark, lag))| {
        json!({ "name": Text::new(name), "watermark": watermark, "lag": lag })
    });
    (shown.collect(), more)
}
