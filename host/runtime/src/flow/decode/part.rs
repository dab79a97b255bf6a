//! The decoder of a message's value or key, with the registry that holds its schemas.

use mqflow_connector_api::Host;
use mqflow_formats::{DecodeError, Decoder};
use mqflow_planner::Table;

use crate::RunningJob;
use crate::failure::{InTable, Outcome};
use crate::schemas::{SchemaRegistry, Waiting};
use crate::tables::BoundPayload;

pub struct PartDecoder<'a> {
    pub format: Box<dyn Decoder>,
    registry: Option<&'a SchemaRegistry>,
    table: &'a Table,
    waiting: Waiting<'a>,
}

impl<'a> PartDecoder<'a> {
    pub fn new(
        job: &'a RunningJob,
        table: &'a Table,
        payload: &'a BoundPayload,
        host: &Host,
    ) -> Outcome<Self> {
        let registry = payload.registry.as_ref();
        registry
            .filter(|it| it.given.is_none())
            .map(SchemaRegistry::open)
            .transpose()
            .in_table(table)?;
        let format = payload.decoder().in_table(table)?;
        Ok(Self { format, registry, table, waiting: Waiting::new(job, host) })
    }

    /// Fetches the message's schema if that is lacking. The outer error is no fault of the message.
    #[inline]
    pub fn decode(&mut self, message: Option<&[u8]>) -> Outcome<Result<usize, DecodeError>> {
        let error = match self.format.decode(message) {
            Ok(rows) => return Ok(Ok(rows)),
            Err(error) => error,
        };
        let Some(registry) = self.registry else { return Ok(Err(error)) };
        let decoded = registry.decode_again(self.format.as_mut(), message, error, &self.waiting);
        decoded.in_table(self.table)
    }
}
