//! What stands in for a schema registry: the files of `--schema`, and each table's own schema.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mqflow_formats::registry::{AVRO, PROTOBUF, Reference, Schema, split_header};
use mqflow_runtime::failure::Outcome;
use mqflow_runtime::tables::BoundPayload;
use tracing::warn;

use super::lines;

/// That of the schema with which a table would be written. A registry counts from 1.
pub const OWN_ID: u32 = 0;

pub struct Schemas {
    given: BTreeMap<u32, Arc<Schema>>,
    /// The ids that some message names.
    named: BTreeSet<u32>,
}

impl Schemas {
    /// The first file of an id is its schema, and the others are its references.
    pub fn read(files: &[(u32, PathBuf)]) -> Outcome<Self> {
        let mut schemas = BTreeMap::<u32, (&Path, Schema)>::new();
        for (id, path) in files {
            let content = lines::read(path)?;
            let text = lines::text(&content).map_err(lines::at(path.display()))?.to_owned();
            if let Some((folder, schema)) = schemas.get_mut(id) {
                let name = path.strip_prefix(folder).unwrap_or(path).display().to_string();
                schema.references.push(Reference { name, text });
                continue;
            }
            let is_proto = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("proto"));
            let language = if is_proto { PROTOBUF } else { AVRO }.into();
            let schema = Schema { language, text, references: Vec::new() };
            schemas.insert(*id, (path.parent().unwrap_or(path), schema));
        }
        let given = schemas.into_iter().map(|(id, (_, schema))| (id, Arc::new(schema)));
        Ok(Self { given: given.collect(), named: BTreeSet::new() })
    }

    /// Cuts the registry of `payload` off, if it has one, and gives it what `messages` need.
    pub fn serve<'a>(
        &mut self,
        table: &str,
        payload: &mut BoundPayload,
        messages: impl IntoIterator<Item = &'a [u8]>,
    ) {
        let own = payload.encoder().ok().and_then(|encoder| encoder.schema()).map(Arc::new);
        let Some(registry) = &mut payload.registry else { return };
        let headers = messages.into_iter().filter_map(|message| split_header(message).ok());
        let mut schemas = HashMap::new();
        for id in BTreeSet::from_iter(headers.map(|(id, _)| id)) {
            let given = self.given.get(&id);
            if given.is_none() && id != OWN_ID {
                let instead =
                    if own.is_some() { "the table's own stands in" } else { "it is lacking" };
                warn!(
                    "table `{table}`: messages name schema {id}, and {instead}; give the \
                     producer's with --schema {id}=FILE"
                );
            }
            schemas.extend(given.or(own.as_ref()).map(|schema| (id, schema.clone())));
            self.named.insert(id);
        }
        registry.go_offline(schemas, OWN_ID);
    }

    pub fn warn_of_unused(&self) {
        for id in self.given.keys().filter(|id| !self.named.contains(id)) {
            warn!("--schema {id} has no effect: no message names that schema");
        }
    }
}
