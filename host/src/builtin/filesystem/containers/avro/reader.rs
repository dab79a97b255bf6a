//! Gives a file's rows as datums of the table's schema.

use std::sync::Arc;

use mqflow_connector_api::{Batch, Error, Options, Result};
use mqflow_formats::avro::{Avro as Datums, DatumDecoder, WriterSchema};
use mqflow_formats::{DecodeError, EncodeRequest, Encoder, Format};
use mqflow_types::SessionZone;
use serde_json::Value;

use super::super::{ContainerReader, RangedRead, too_few_rows};
use super::Avro;
use super::blocks::{Blocks, Header, unreadable};

/// Of a block, how many rows are taken to the table's schema at once.
const RESOLVED_ROWS: u64 = 128;

pub struct AvroReader {
    table: Arc<Avro>,
    blocks: Blocks,
    opened: Option<Opened>,
    position: u64,
    block: Vec<u8>,
    /// The bytes of the block that were read.
    taken: usize,
    /// The position after the block's last row.
    block_end: u64,
}

struct Opened {
    header: Header,
    schema: WriterSchema,
    /// `None` if the file has the table's schema, so that its datums need only be cut apart.
    resolver: Option<(DatumDecoder, Box<dyn Encoder>)>,
}

impl Opened {
    fn new(table: &Avro, header: Header) -> Result<Self> {
        let schema = WriterSchema::parse(&header.schema)
            .map_err(|cause| unreadable(format_args!("its schema is invalid: {cause}")))?;
        let [theirs, ours] = [&header.schema, &table.schema].map(|it| it.parse::<Value>().ok());
        if theirs == ours {
            return Ok(Self { header, schema, resolver: None });
        }
        let fields = &table.fields;
        let decoder =
            DatumDecoder::new(fields, &vec![true; fields.len()], &schema).map_err(misfit)?;
        let (options, zone) = (&Options::default(), SessionZone::UTC);
        let encoder = Datums.encoder(&EncodeRequest { fields, options, zone })?;
        Ok(Self { header, schema, resolver: Some((decoder, encoder)) })
    }

    fn cut<'a>(&self, rest: &mut &'a [u8], row: u64) -> Result<&'a [u8]> {
        let length = (self.schema.datum_length(rest))
            .map_err(|cause| unreadable(format_args!("row {row} is corrupt: {cause}")))?;
        Ok(rest.split_off(..length).unwrap_or_default())
    }
}

fn misfit(fault: DecodeError) -> Error {
    let place = fault.column.map(|it| format!("column '{it}': ")).unwrap_or_default();
    let help = fault.help.unwrap_or_else(|| "declare the types of the file's schema".into());
    Error::fatal(format_args!("{place}{}", fault.cause)).with_help(help)
}

impl AvroReader {
    pub fn new(table: Arc<Avro>, file: Arc<dyn RangedRead>, position: u64) -> Self {
        let blocks = Blocks::new(file);
        Self { table, blocks, opened: None, position, block: Vec::new(), taken: 0, block_end: 0 }
    }

    /// Goes to the block of the next row. False at the file's end.
    fn next_block(&mut self, opened: &Opened) -> Result<bool> {
        if self.taken < self.block.len() {
            let row = self.position;
            return Err(unreadable(format_args!("the block of row {row} has more than its rows")));
        }
        loop {
            let (start, offset) = (self.block_end, self.blocks.offset);
            let Some((rows, stored)) = self.blocks.next(&opened.header)? else {
                return if start < self.position {
                    Err(too_few_rows(self.position))
                } else {
                    Ok(false)
                };
            };
            self.block_end = start.saturating_add(rows);
            if self.block_end <= self.position {
                continue;
            }
            let corrupt = |cause: &dyn std::fmt::Display| {
                unreadable(format_args!("the block at byte {offset} is corrupt: {cause}"))
            };
            opened.header.codec.expand(&stored, &mut self.block).map_err(|it| corrupt(&it))?;
            if rows > self.block.len() as u64 {
                return Err(corrupt(&"it has more rows than bytes"));
            }
            let mut rest = &self.block[..];
            (start..self.position).try_for_each(|row| opened.cut(&mut rest, row + 1).map(drop))?;
            self.taken = self.block.len() - rest.len();
            return Ok(true);
        }
    }

    /// Adds some of the block's rows.
    fn take_rows(&mut self, opened: &mut Opened, batch: &mut Batch) -> Result<()> {
        let mut rest = &self.block[self.taken..];
        if let Some((decoder, encoder)) = &mut opened.resolver {
            let last = self.block_end.min(self.position + RESOLVED_ROWS);
            let decoded = (self.position + 1..=last).try_for_each(|row| {
                decoder
                    .decode_next(&mut rest)
                    .map_err(|it| misfit(it).at(format_args!("row {row}")))
            });
            let rows = decoder.finish();
            rows.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            let encoded = encoder.encode(&rows.columns, &[], &mut |datum| {
                self.position += 1;
                batch.push(datum, Some(self.position));
            });
            encoded.map_err(|it| {
                let fault = DecodeError {
                    column: it.column,
                    cause: it.cause,
                    help: None,
                    skippable: false,
                };
                misfit(fault).at(format_args!("row {}", self.position + 1))
            })?;
            decoded?;
        } else {
            while self.position < self.block_end && !batch.is_full() {
                let datum = opened.cut(&mut rest, self.position + 1)?;
                self.position += 1;
                batch.push(Some(datum), Some(self.position));
            }
        }
        self.taken = self.block.len() - rest.len();
        Ok(())
    }

    fn fill_from(&mut self, opened: &mut Opened, batch: &mut Batch) -> Result<bool> {
        while !batch.is_full() {
            if self.position >= self.block_end && !self.next_block(opened)? {
                return Ok(false);
            }
            self.take_rows(opened, batch)?;
        }
        Ok(true)
    }
}

impl ContainerReader for AvroReader {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        let mut opened = match self.opened.take() {
            Some(opened) => opened,
            None => Opened::new(&self.table, self.blocks.header()?)?,
        };
        let outcome = self.fill_from(&mut opened, batch);
        self.opened = Some(opened);
        outcome
    }

    fn position(&self) -> u64 {
        self.position
    }

    fn offset(&self) -> u64 {
        self.blocks.offset
    }
}
