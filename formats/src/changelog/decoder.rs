//! What reading is alike in every envelope: tombstones, and taking back a bad message.

use mqflow_connector_api::{Options, Result};
use mqflow_types::Field;

use super::changes::Changes;
use super::metadata::{Clock, Metadata};
use crate::json::context::JsonContext;
use crate::json::decoder::{ANOTHER_OBJECT, not_a_row, not_utf8};
use crate::json::fault::{Fault, Outcome};
use crate::json::row::RowCodec;
use crate::json::scanner::Scanner;
use crate::json::{HALF_SURROGATE, Json, check_map_keys};
use crate::message_size::check_size;
use crate::{DecodeError, DecodeRequest, Decoded, Decoder, Format};

pub trait Envelope: Send {
    /// Reads the object that `scanner` has just stepped into, and adds its rows.
    fn read(&mut self, scanner: &mut Scanner<'_>, batch: &mut Batch) -> Outcome;

    /// The reader of whole rows.
    fn rows(&mut self) -> &mut RowCodec;
}

pub struct Batch {
    pub changes: Changes,
    pub metadata: Metadata,
    pub context: JsonContext,
    /// The events that were passed over because they carry no row.
    pub rowless: u64,
}

pub struct ChangelogDecoder<E> {
    envelope: E,
    batch: Batch,
}

impl<E: Envelope> ChangelogDecoder<E> {
    pub fn new(
        envelope: E,
        request: &DecodeRequest<'_>,
        options: Options,
        offered_metadata: &[Field],
    ) -> Result<Self> {
        check_map_keys(request.fields)?;
        let batch = Batch {
            changes: Changes::new(request.fields, request.used),
            metadata: Metadata::new(offered_metadata, request.metadata)?,
            context: JsonContext::new(request, options.with_defaults(&Json.options()))?,
            rowless: 0,
        };
        Ok(Self { envelope, batch })
    }

    pub fn with_clock(mut self, clock: Clock) -> Self {
        self.batch.metadata.clock = clock;
        self
    }

    fn append(&mut self, message: &[u8]) -> Result<(), DecodeError> {
        check_size(message)
            .map_err(|it| self.batch.context.report(*Fault::unfit(it.cause, it.help)))?;
        self.count_input(message.len())?;
        let start = self.batch.changes.extent();
        let repeated_metadata =
            self.read_message(message).map_err(|fault| self.batch.context.report(*fault))?;
        let repeats_values = self.batch.changes.repeats_values_since(start);
        self.count_input(repeated_metadata + if repeats_values { message.len() } else { 0 })
    }

    /// Fails if the batch would outgrow its limit.
    fn count_input(&mut self, bytes: usize) -> Result<(), DecodeError> {
        self.batch.changes.images.append(bytes, |_| Ok(())).map(drop)
    }

    /// Returns the bytes that it takes to repeat the metadata for each row.
    fn read_message(&mut self, message: &[u8]) -> Outcome<usize> {
        let text = simdutf8::basic::from_utf8(message).map_err(|_| not_utf8(message))?;
        let scanner = &mut Scanner::new(text.strip_prefix('\u{feff}').unwrap_or(text));
        self.batch.context.absent_values = 0;
        let (mut is_first, mut repeated_bytes) = (true, 0);
        while let Some(first) = scanner.peek_document() {
            match first {
                // How tools that dump a topic spell a tombstone.
                b'n' => scanner.word("null").map(drop)?,
                b'{' => repeated_bytes += self.read_event(scanner)?,
                _ if is_first => return Err(not_a_row(scanner, &mut self.batch.context)),
                _ => return Err(scanner.expected(ANOTHER_OBJECT)),
            }
            is_first = false;
        }
        if scanner.replaced_surrogate {
            self.batch.context.warnings.raise(HALF_SURROGATE, || HALF_SURROGATE.into());
        }
        Ok(repeated_bytes)
    }

    #[inline]
    fn read_event(&mut self, scanner: &mut Scanner<'_>) -> Outcome<usize> {
        let start = self.batch.changes.extent();
        scanner.open()?;
        self.envelope.read(scanner, &mut self.batch)?;
        let Batch { changes, metadata, .. } = &mut self.batch;
        let rows = changes.extent().rows - start.rows;
        if rows == 0 && changes.extent() != start {
            changes.truncate(start);
        }
        let repeated_bytes = metadata.repeated_bytes(rows);
        metadata.close(rows);
        Ok(repeated_bytes)
    }
}

impl<E: Envelope> Decoder for ChangelogDecoder<E> {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize, DecodeError> {
        let (start, rowless) = (self.batch.changes.extent(), self.batch.rowless);
        self.append(message.unwrap_or_default()).inspect_err(|_| {
            self.batch.changes.truncate(start);
            self.batch.metadata.truncate(start.rows);
            self.batch.rowless = rowless;
        })?;
        Ok(self.batch.changes.extent().rows - start.rows)
    }

    fn finish(&mut self) -> Decoded {
        let Batch { changes, metadata, context, rowless } = &mut self.batch;
        let (mut columns, kinds) = changes.finish();
        columns.extend(metadata.finish());
        let mut warnings = context.warnings.take();
        self.envelope.rows().report_absences(false, &mut warnings);
        Decoded { columns, kinds, warnings, rowless: std::mem::take(rowless), ..Decoded::default() }
    }

    fn last_warnings(&mut self) -> Vec<String> {
        let mut warnings = Vec::new();
        self.envelope.rows().report_absences(true, &mut warnings);
        warnings
    }
}

/// A truncate removes rows without naming them, so passing over it would leave wrong results.
#[cold]
pub fn truncation(event: &str) -> Box<Fault> {
    let cause = format!("{event}: the table was truncated, and the event does not list its rows");
    let help = "empty what this job has written, and give the table a 'dead-letter.table' to set \
                the event aside";
    Fault::unfit(cause, Some(help.into()))
}

/// The text of the scalar in an envelope's member, or the JSON of anything else.
#[inline]
pub fn text<'s>(scanner: &'s mut Scanner<'_>, scratch: &'s mut String) -> Outcome<&'s str> {
    if let Some(b'{' | b'[') = scanner.peek() {
        let start = scanner.mark();
        scanner.skip_value(scratch)?;
        return Ok(scanner.since(start));
    }
    Ok(scanner.scalar(scratch)?.1)
}
