//! The connector under test, with each side bound the way a job binds it.

use std::sync::Arc;

use mqflow_connector_api::{self as api, Guarantee, Payload};
use mqflow_planner::Table;
use mqflow_planner::graph::Changes;
use mqflow_runtime::failure::{Failure, InTable, Outcome};
use mqflow_runtime::registry::{Registered, Registry};
use mqflow_runtime::tables::{Endpoint, Sharing, Sink, Source};
use mqflow_types::{Field, SessionZone};

use super::rows::Shape;

#[derive(Clone, Default)]
pub struct Subject {
    pub name: String,
    pub source: Option<SourceSide>,
    pub sink: Option<SinkSide>,
    pub lookup: Option<LookupSide>,
    pub shape: Shape,
    /// For a lookup of rows that the test cannot write.
    pub known_keys: Vec<api::Value<'static>>,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub struct End {
    pub registered: Arc<Registered>,
    pub table: api::Table,
}

#[derive(Clone)]
pub struct SourceSide {
    pub end: End,
    pub guarantee: Guarantee,
    pub is_bounded: bool,
    /// Their kinds, if it speaks rows.
    pub rows: Option<Changes>,
}

#[derive(Clone)]
pub struct SinkSide {
    pub end: End,
    pub has_key: bool,
    pub metadata_columns: usize,
    /// Their kinds, if it speaks rows.
    pub rows: Option<Changes>,
}

#[derive(Clone)]
pub struct LookupSide {
    pub end: End,
    pub max_keys: usize,
}

impl Subject {
    /// `read` has the options of the source and the lookup, and `written` those of the sink.
    pub fn bind(read: &Arc<Table>, written: &Arc<Table>, registry: &Registry) -> Outcome<Self> {
        let descriptor = &registry.choose(read)?.descriptor;
        let mut subject =
            Self { name: descriptor.to_string(), shape: shape_of(read), ..Self::default() };
        if descriptor.source.is_some() {
            subject.bind_source(read, registry)?;
        }
        if registry.choose(written)?.descriptor.sink.is_some() {
            subject.bind_sink(written, registry)?;
        }
        if descriptor.lookup {
            subject.bind_lookup(read, registry)?;
        }
        Ok(subject)
    }

    pub fn writes_rows(&self) -> bool {
        self.sink.as_ref().is_some_and(|sink| sink.rows.is_some())
    }

    /// Whether no side moves bytes.
    pub fn speaks_rows(&self) -> bool {
        self.source.as_ref().is_none_or(|source| source.rows.is_some())
            && self.sink.as_ref().is_none_or(|sink| sink.rows.is_some())
    }

    fn bind_source(&mut self, table: &Arc<Table>, registry: &Registry) -> Outcome<()> {
        let used: Vec<bool> = table.columns.iter().map(|it| it.metadata.is_none()).collect();
        let source = Source::new(table, SessionZone::UTC, &used, 1, &Sharing::default(), registry)?;
        self.warnings.extend_from_slice(&source.plan.warnings);
        self.source = Some(SourceSide {
            guarantee: source.plan.guarantee,
            is_bounded: source.plan.bounded,
            rows: (source.plan.value.format == Payload::ROWS).then(|| source.changes()),
            end: End::of(source.endpoint)?,
        });
        Ok(())
    }

    fn bind_sink(&mut self, table: &Arc<Table>, registry: &Registry) -> Outcome<()> {
        let sink = Sink::new(table, SessionZone::UTC, &Sharing::default(), registry)?;
        self.warnings.extend_from_slice(&sink.plan.warnings);
        self.sink = Some(SinkSide {
            has_key: sink.key.is_some(),
            metadata_columns: sink.metadata.len(),
            rows: (sink.plan.value.format == Payload::ROWS).then(|| sink.changes_taken()),
            end: End::of(sink.endpoint)?,
        });
        Ok(())
    }

    fn bind_lookup(&mut self, table: &Arc<Table>, registry: &Registry) -> Outcome<()> {
        let end = End::of(Endpoint::looked_up(table, SessionZone::UTC, registry)?)?;
        let plan = end.registered.connector.plan_lookup(&end.table, &self.shape.key);
        let plan = plan.in_table(table)?;
        self.warnings.extend(plan.warnings);
        self.lookup =
            Some(LookupSide { end, max_keys: plan.max_keys.unwrap_or(usize::MAX).max(1) });
        Ok(())
    }
}

impl End {
    fn of(endpoint: Endpoint) -> Outcome<Self> {
        if endpoint.parallelism > 1 {
            return Err(Failure::invalid("the test runs one reader and one writer")
                .with_help("remove 'scan.parallelism' and 'sink.parallelism'"));
        }
        Ok(Self { registered: endpoint.registered, table: endpoint.request })
    }
}

fn shape_of(table: &Table) -> Shape {
    let physical = table.columns.iter().filter(|column| column.metadata.is_none());
    let fields: Vec<Field> = physical.map(|column| column.field.clone()).collect();
    let index_of = |name: &String| fields.iter().position(|field| field.name == *name);
    let mut key: Vec<usize> = table.primary_key.iter().filter_map(index_of).collect();
    key.sort_unstable();
    Shape { fields, key: if key.is_empty() { vec![0] } else { key } }
}
