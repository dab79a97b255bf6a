//! Puts datums into blocks.

use mqflow_connector_api::{Batch, Error, Result};
use mqflow_formats::avro::{write_bytes, write_long};

use super::super::ContainerWriter;
use super::{Avro, CODEC_KEY, Codec, MAGIC, Marker, SCHEMA_KEY};

/// As in Apache's Java library.
const BLOCK_BYTES: usize = 64_000;

pub struct AvroWriter {
    codec: Codec,
    marker: Marker,
    /// Until the first block.
    header: Vec<u8>,
    block: Vec<u8>,
    rows: i64,
}

impl AvroWriter {
    pub fn new(table: &Avro) -> Self {
        let (marker, mut header) = (fastrand::u128(..).to_le_bytes(), MAGIC.to_vec());
        write_long(&mut header, 2);
        for part in [SCHEMA_KEY, table.schema.as_bytes(), CODEC_KEY, table.codec.name().as_bytes()]
        {
            write_bytes(&mut header, part);
        }
        write_long(&mut header, 0);
        header.extend(marker);
        Self { codec: table.codec, marker, header, block: Vec::new(), rows: 0 }
    }
}

impl ContainerWriter for AvroWriter {
    fn write(&mut self, batch: &Batch, rows: &[u32], out: &mut Vec<u8>) -> Result<()> {
        for row in rows {
            self.block.extend_from_slice(batch.values().get(*row as usize).unwrap_or_default());
            self.rows += 1;
            if self.block.len() >= BLOCK_BYTES {
                self.flush(out)?;
            }
        }
        Ok(())
    }

    fn buffered_bytes(&self) -> usize {
        self.block.len()
    }

    fn flush(&mut self, out: &mut Vec<u8>) -> Result<()> {
        out.extend(std::mem::take(&mut self.header));
        if self.rows > 0 {
            let stored = (self.codec.compress(&std::mem::take(&mut self.block)))
                .map_err(|cause| Error::fatal(format_args!("cannot compress a block: {cause}")))?;
            write_long(out, std::mem::take(&mut self.rows));
            write_bytes(out, &stored);
            out.extend(self.marker);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, out: &mut Vec<u8>) -> Result<()> {
        self.flush(out)
    }
}
