//! What a source and a sink have in common: a table with its connector.

use std::sync::Arc;

use mqflow_connector_api::{self as api, Error, Side};
use mqflow_formats::Format;
use mqflow_formats::rows::column_of;
use mqflow_planner::Table;
use mqflow_types::{Field, SessionZone};

use super::{Sharing, lookup_options, options};
use crate::failure::{InTable, Outcome};
use crate::registry::{Registered, Registry};

pub struct Endpoint {
    pub table: Arc<Table>,
    /// Names this use of the table in checkpoints.
    pub state_key: String,
    pub registered: Arc<Registered>,
    pub built_in_formats: &'static [&'static dyn Format],
    /// The table as its connector sees it.
    pub request: api::Table,
    /// The physical columns.
    pub fields: Vec<Field>,
    pub zone: SessionZone,
    pub parallelism: usize,
}

impl Endpoint {
    pub fn new(
        table: &Arc<Table>,
        side: Side,
        zone: SessionZone,
        sharing: &Sharing,
        registry: &Registry,
    ) -> Outcome<Self> {
        let descriptor = &registry.choose(table)?.descriptor;
        let (supported, verb) = match side {
            Side::Source => (descriptor.source, "read"),
            Side::Sink => (descriptor.sink, "written"),
        };
        if supported.is_none() {
            let message = format!("a {descriptor} table cannot be {verb}");
            return Err(Error::configuration(message)).in_table(table);
        }
        if side == Side::Sink && !table.partitioned_by.is_empty() && !descriptor.partitions {
            let error = Error::configuration(format!("a {descriptor} sink has no partitions"));
            return Err(error.with_help("remove PARTITIONED BY")).in_table(table);
        }
        Self::bind(table, Some(side), zone, sharing, registry)
    }

    pub fn looked_up(table: &Arc<Table>, zone: SessionZone, registry: &Registry) -> Outcome<Self> {
        let descriptor = &registry.choose(table)?.descriptor;
        if !lookup_options::can_look_up(descriptor) {
            let error = Error::configuration(format!("a {descriptor} table cannot be looked up"));
            let help = "look up a database or a file, or join as of an event time";
            return Err(error.with_help(help)).in_table(table);
        }
        Self::bind(table, None, zone, &Sharing::default(), registry)
    }

    fn bind(
        table: &Arc<Table>,
        side: Option<Side>,
        zone: SessionZone,
        sharing: &Sharing,
        registry: &Registry,
    ) -> Outcome<Self> {
        let registered = registry.choose(table)?;
        let descriptor = &registered.descriptor;
        let physical = table.columns.iter().filter(|column| column.metadata.is_none());
        let fields: Vec<Field> = physical.map(|column| column.field.clone()).collect();

        let mut request = api::Table::default();
        request.name.clone_from(&table.name);
        request.primary_key.clone_from(&table.primary_key);
        request.partitioned_by.clone_from(&table.partitioned_by);
        request.replica.clone_from(&sharing.replica);
        request.host_knows_upserts = true;
        request.host_knows_rows = true;
        request.time_zone = zone.to_string();
        request.from_group = sharing.from_group;
        let changelogs = mqflow_formats::formats().iter().filter(|format| format.is_changelog());
        request.changelog_formats = changelogs.map(|format| format.name().into()).collect();
        request.options = options::validate(table, descriptor, side).in_table(table)?;
        request.columns = fields.iter().map(column_of).collect();
        let state_key = table.name.clone();
        Ok(Self {
            table: table.clone(),
            state_key,
            registered,
            built_in_formats: registry.formats,
            request,
            fields,
            zone,
            parallelism: 1,
        })
    }

    /// Takes the table's own option, else `default` as far as the connector can go.
    pub fn set_parallelism(
        &mut self,
        key: &str,
        default: usize,
        max: Option<usize>,
    ) -> Outcome<()> {
        let options = &self.request.options;
        let max = max.unwrap_or(usize::MAX).max(1);
        self.parallelism =
            match options.optional(key, api::Options::number).in_table(&self.table)? {
                Some(asked) if asked > max => {
                    let error =
                        Error::option(key, format_args!("can be at most {max} for this table"));
                    return Err(error).in_table(&self.table);
                }
                Some(asked) => asked,
                None => default.min(max),
            };
        Ok(())
    }
}
