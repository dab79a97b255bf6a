//! A table that is read: where each of its columns comes from, and where its rows go.

use std::sync::Arc;

use mqflow_connector_api::{Error, MetadataType, Period, Side, SourcePlan};
use mqflow_expr::{Cast, Expr};
use mqflow_planner::graph::{Changes, NodeId};
use mqflow_planner::{Column, Table};
use mqflow_types::SessionZone;

use super::payload::{BoundPayload, planned_changes};
use super::watermarks::{self, WatermarkOptions};
use super::{
    DeadLetterRoute, Endpoint, RepeatRule, Sharing, metadata, options, period, sql_type_of,
};
use crate::failure::{Failure, InTable, Outcome};
use crate::registry::Registry;

const FORMAT_METADATA_PREFIX: &str = "value.";

pub struct Source {
    /// Its read in the stage's graph.
    pub node: NodeId,
    pub endpoint: Endpoint,
    pub plan: SourcePlan,
    pub value: BoundPayload,
    pub key: Option<BoundPayload>,
    /// One per column of the table.
    pub origins: Vec<ColumnOrigin>,
    pub repeats: Option<RepeatRule>,
    /// Over its columns. Only where the job needs its watermarks.
    pub watermark: Option<Expr>,
    pub watermark_options: WatermarkOptions,
    /// One per write that its rows have a part in.
    pub routes: Vec<Route>,
    pub dead_letters: Option<DeadLetterRoute>,
}

/// Where a column's values come from. Each index is among the columns of that part.
pub enum ColumnOrigin {
    Value(usize),
    Key(usize),
    /// From the key where the value has none, as in the delete of an upsert.
    ValueOrKey(usize, usize),
    FormatMetadata(usize, Cast),
    ConnectorMetadata(usize, MetadataType, Cast),
    /// Nothing reads it, or no part of the message holds it.
    Absent,
}

/// The way from a source to one sink.
pub struct Route {
    pub write: NodeId,
    /// Its index in the stage.
    pub sink: usize,
    /// Whether some of the rows go through a keyed node.
    pub has_state: bool,
}

impl Source {
    /// `used` says for each of the table's columns whether any statement reads it.
    pub fn new(
        table: &Arc<Table>,
        zone: SessionZone,
        used: &[bool],
        parallelism: usize,
        sharing: &Sharing,
        registry: &Registry,
    ) -> Outcome<Self> {
        let mut endpoint = Endpoint::new(table, Side::Source, zone, sharing, registry)?;
        let offered = &endpoint.registered.descriptor.metadata;
        endpoint.request.metadata = (table.columns.iter().zip(used))
            .filter_map(|(column, used)| column.metadata.as_ref().filter(|_| *used))
            .filter(|source| offered.iter().any(|spec| spec.key == source.key))
            .map(|source| source.key.clone())
            .collect();
        endpoint.request.period = sharing.periods.get(&table.name).copied();

        let plan = period::plan_source(&endpoint, &endpoint.request)?;
        endpoint.set_parallelism(options::SCAN_PARALLELISM, parallelism, plan.max_parallelism)?;
        let changes = planned_changes(plan.has_upserts, plan.has_changes);
        let (value, key) = BoundPayload::pair(&endpoint, &plan.value, plan.key.as_ref(), changes)
            .in_table(table)?;
        let value =
            value.ok_or_else(|| Error::fatal("the connector named no format")).in_table(table)?;

        let repeats = RepeatRule::of(table, &plan);
        if repeats.is_some() && (value.format.is_changelog() || plan.has_upserts) {
            return Err(Failure::invalid(format_args!(
                "table `{}` drops rows that repeat its PRIMARY KEY, which would lose the updates \
                 and deletes of {}",
                table.name,
                value.format.name()
            ))
            .with_help("remove the PRIMARY KEY")
            .marked_at(&table.span));
        }

        let mut source = Self {
            watermark: None,
            watermark_options: WatermarkOptions::of(&endpoint).in_table(table)?,
            endpoint,
            plan,
            value,
            key,
            repeats,
            node: 0,
            origins: Vec::new(),
            routes: Vec::new(),
            dead_letters: None,
        };
        let mut physical = 0;
        for (index, (column, &used)) in table.columns.iter().zip(used).enumerate() {
            let origin = match &column.metadata {
                Some(metadata) => source.metadata_origin(column, &metadata.key, used)?,
                None => {
                    physical += 1;
                    let is_key = source.repeats.as_ref().is_some_and(|rule| rule.reads(index));
                    // Whether an upsert changes its row depends on all columns.
                    let is_needed = used || is_key || source.plan.has_upserts;
                    source
                        .endpoint
                        .request
                        .unread_columns
                        .extend((!is_needed).then_some(physical - 1));
                    source.physical_origin(physical - 1, is_needed)
                }
            };
            source.origins.push(origin);
        }
        for payload in [&source.value].into_iter().chain(&source.key) {
            payload.decoder().in_table(table)?;
        }
        Ok(source)
    }

    /// Whether planning would accept this period for it. With no network.
    pub fn can_follow(&self, period: Period) -> bool {
        let mut request = self.endpoint.request.clone();
        (request.period, request.replica, request.from_group) = (Some(period), None, false);
        period::plan_source(&self.endpoint, &request).is_ok()
    }

    pub fn changes(&self) -> Changes {
        match self.value.format.is_changelog() {
            true => Changes::Retractions,
            false if self.plan.has_upserts => Changes::Upserts,
            false => Changes::Inserts,
        }
    }

    /// Whether a message with no value is a delete.
    pub fn has_tombstones(&self) -> bool {
        self.plan.has_upserts && !self.value.is_rows()
    }

    /// Spares the format these fields of the table's ROW columns, unless whole rows are compared.
    pub fn leave_out(&mut self, fields: &[(usize, usize)]) {
        if matches!(self.changes(), Changes::Inserts) && self.repeats.is_none() {
            for (column, field) in fields {
                if let ColumnOrigin::Value(index) = self.origins[*column] {
                    self.value.unread_fields.push((index, *field));
                }
            }
        }
    }

    pub fn set_watermark(&mut self, watermark: Option<Expr>) {
        let options = &self.endpoint.request.options;
        self.plan.warnings.extend(watermarks::warnings(options, watermark.is_some()));
        self.watermark = watermark;
    }

    fn physical_origin(&mut self, physical: usize, used: bool) -> ColumnOrigin {
        let claim = |payload: &mut BoundPayload| {
            // Connectors list their columns in rising order, unless an option gives another.
            let found = payload.columns.binary_search(&physical).ok();
            let index = found.or_else(|| payload.columns.iter().position(|it| *it == physical))?;
            payload.used[index] = used;
            Some(index)
        };
        let value = claim(&mut self.value);
        let key = self.key.as_mut().filter(|_| value.is_none() || self.plan.has_upserts);
        match (value, key.and_then(claim)) {
            (Some(value), Some(key)) => ColumnOrigin::ValueOrKey(value, key),
            (Some(value), None) => ColumnOrigin::Value(value),
            (None, Some(key)) => ColumnOrigin::Key(key),
            (None, None) => ColumnOrigin::Absent,
        }
    }

    fn metadata_origin(&mut self, column: &Column, key: &str, used: bool) -> Outcome<ColumnOrigin> {
        let (endpoint, declared) = (&self.endpoint, &column.field.sql_type);
        let of_format = self.value.format.metadata();
        let names: Vec<String> = of_format
            .iter()
            .map(|field| format!("{FORMAT_METADATA_PREFIX}{}", field.name))
            .collect();
        if let Some(field) = names.iter().position(|name| name == key).map(|at| &of_format[at]) {
            let cast = metadata::cast(endpoint, column, &field.sql_type, declared)?;
            if !used {
                return Ok(ColumnOrigin::Absent);
            }
            let index = self.value.columns.len() + self.value.metadata.len();
            self.value.metadata.push(field.name.clone());
            return Ok(ColumnOrigin::FormatMetadata(index, cast));
        }
        let value_type = metadata::find(endpoint, column, key, &names)?.value_type;
        let cast = metadata::cast(endpoint, column, &sql_type_of(value_type), declared)?;
        let index = endpoint.request.metadata.iter().position(|wanted| used && wanted == key);
        Ok(index.map_or(ColumnOrigin::Absent, |index| {
            ColumnOrigin::ConnectorMetadata(index, value_type, cast)
        }))
    }
}
