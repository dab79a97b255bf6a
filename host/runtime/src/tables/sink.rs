//! A table that is written: which of a row's columns go where in a message.

use std::sync::Arc;

use mqflow_connector_api::{Error, MetadataType, Side, SinkPlan};
use mqflow_expr::Cast;
use mqflow_planner::graph::Changes;
use mqflow_planner::{Column, Table};
use mqflow_types::SessionZone;

use super::payload::{BoundPayload, planned_changes};
use super::{Endpoint, LetterField, Sharing, metadata, options, sql_type_of};
use crate::failure::{InTable, Outcome};
use crate::registry::Registry;

pub struct Sink {
    pub endpoint: Endpoint,
    pub plan: SinkPlan,
    /// `None` when rows are not encoded at all.
    pub value: Option<BoundPayload>,
    pub key: Option<BoundPayload>,
    /// For each physical column, its index in a row.
    pub physical: Vec<usize>,
    /// One per metadata column of the writer's batches.
    pub metadata: Vec<MetadataFeed>,
}

pub struct MetadataFeed {
    /// Its index in a row.
    pub column: usize,
    pub value_type: MetadataType,
    pub cast: Cast,
}

impl Sink {
    pub fn new(
        table: &Arc<Table>,
        zone: SessionZone,
        sharing: &Sharing,
        registry: &Registry,
    ) -> Outcome<Self> {
        let mut endpoint = Endpoint::new(table, Side::Sink, zone, sharing, registry)?;
        let is_virtual = |column: &Column| column.metadata.as_ref().is_some_and(|m| m.is_virtual);
        let row: Vec<&Column> = table.columns.iter().filter(|column| !is_virtual(column)).collect();
        let feed = |endpoint: &Endpoint, column: usize, value_type| -> Outcome<MetadataFeed> {
            let declared = &row[column].field.sql_type;
            // A dead letter's headers are laid out as a map is, and keep the names that repeat.
            let is_map = matches!(value_type, MetadataType::StringMap | MetadataType::BytesMap);
            let taken = Some(LetterField::Headers.sql_type()).filter(|it| is_map && it == declared);
            let taken = taken.unwrap_or_else(|| sql_type_of(value_type));
            let cast = metadata::cast(endpoint, row[column], declared, &taken)?;
            Ok(MetadataFeed { column, value_type, cast })
        };

        let (mut physical, mut feeds) = (Vec::new(), Vec::new());
        for (index, column) in row.iter().enumerate() {
            let Some(source) = &column.metadata else {
                physical.push(index);
                continue;
            };
            let spec = metadata::find(&endpoint, column, &source.key, &[])?;
            if !spec.writable {
                let cause = format!("the metadata '{}' cannot be written", source.key);
                return Err(metadata::fault(&endpoint, column, cause)
                    .with_help("declare the column as VIRTUAL"));
            }
            feeds.push(feed(&endpoint, index, spec.value_type)?);
            endpoint.request.metadata.push(source.key.clone());
        }

        let plan = endpoint.registered.connector.plan_sink(&endpoint.request).in_table(table)?;
        for (column, value_type) in &plan.extra_metadata {
            let missing = || Error::fatal("the connector named a column too many");
            let column = physical.get(*column).ok_or_else(missing).in_table(table)?;
            feeds.push(feed(&endpoint, *column, *value_type)?);
        }
        let changes = planned_changes(plan.has_upserts, plan.has_changes);
        let (value, key) = BoundPayload::pair(&endpoint, &plan.value, plan.key.as_ref(), changes)
            .in_table(table)?;
        for payload in value.iter().chain(&key) {
            payload.encoder().in_table(table)?;
            payload.registry.iter().try_for_each(|it| it.subject().map(drop)).in_table(table)?;
        }
        let mut sink = Self { endpoint, plan, value, key, physical, metadata: feeds };
        sink.set_width(1)?;
        Ok(sink)
    }

    /// `threads` feed it. The table or its connector may want another number of writers.
    pub fn set_width(&mut self, threads: usize) -> Outcome<()> {
        self.endpoint.set_parallelism(options::SINK_PARALLELISM, threads, self.plan.max_parallelism)
    }

    /// What is written. Where the connector does not say, any option may matter.
    pub fn identity(&self) -> String {
        let Endpoint { table, registered, request, .. } = &self.endpoint;
        let options = request.options.given().filter(|_| self.plan.identity.is_empty());
        let options: String = options.map(|(key, value)| format!(" {key}={value}")).collect();
        format!("{} {} {}{options}", table.name, registered.descriptor.name, self.plan.identity)
    }

    /// For a sink of upserts, the key's indexes among the physical columns.
    pub fn upsert_key(&self) -> Option<Vec<usize>> {
        let of_message = self.key.as_ref().map(|key| key.columns.clone());
        of_message
            .or_else(|| self.endpoint.request.upsert_key().ok())
            .filter(|_| self.plan.has_upserts)
    }

    /// Whether a delete is written as a message with no value.
    pub fn has_tombstones(&self) -> bool {
        self.plan.has_upserts && !self.value.as_ref().is_some_and(BoundPayload::is_rows)
    }

    pub fn changes_taken(&self) -> Changes {
        if self.plan.has_upserts {
            return Changes::Upserts;
        }
        let takes_updates = !self.endpoint.registered.descriptor.inserts_only
            && self.value.as_ref().is_none_or(|value| value.format.is_changelog());
        if takes_updates { Changes::Retractions } else { Changes::Inserts }
    }
}
