//! Messages into a batch of rows.

use mqflow_connector_api::{Options, Result};

use super::IGNORE_PARSE_ERRORS;
use super::layout::Layout;
use super::reader::{Fault, Reader};
use super::wire::Flaw;
use crate::column_builder::BatchBuilder;
use crate::message_size::{check_size, too_many_absent_values};
use crate::{DecodeError, DecodeRequest, Decoded, Decoder};

pub struct ProtobufDecoder {
    pub layout: Layout,
    pub rows: Rows,
}

impl Decoder for ProtobufDecoder {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize, DecodeError> {
        let Some(message) = message else { return Ok(0) };
        self.rows.append(&mut self.layout, message).map_err(|mut error| {
            if let [0, _, _, _, _, _, ..] = message {
                let help =
                    "it may have a schema registry's header: use the format protobuf-confluent";
                error.help = Some(help.into());
            }
            self.rows.as_asked(error)
        })
    }

    fn finish(&mut self) -> Decoded {
        self.rows.finish()
    }
}

/// The rows of a batch, whose messages may each have another layout.
pub struct Rows {
    batch: BatchBuilder,
    pub reader: Reader,
    ignores_errors: bool,
}

impl Rows {
    pub fn new(request: &DecodeRequest<'_>, options: &Options) -> Result<Self> {
        Ok(Self {
            batch: BatchBuilder::new(request.fields, request.used),
            reader: Reader::default(),
            ignores_errors: options.boolean(IGNORE_PARSE_ERRORS)?,
        })
    }

    #[inline]
    pub fn append(&mut self, layout: &mut Layout, message: &[u8]) -> Result<usize, DecodeError> {
        let Self { batch, reader, .. } = self;
        check_size(message)?;
        let row = batch.rows.len();
        batch.append(message.len(), |rows| {
            reader.read(layout, message, rows).map_err(|it| report(*it))
        })?;
        batch.append(reader.added_bytes, |_| Ok(())).inspect_err(|_| batch.rows.truncate(row))?;
        Ok(1)
    }

    /// Marks the fault of a message's own bytes as one to drop, if the table asks for that.
    pub fn as_asked(&self, error: DecodeError) -> DecodeError {
        DecodeError { skippable: self.ignores_errors, ..error }
    }

    pub fn finish(&mut self) -> Decoded {
        let warnings = self.reader.warnings.take();
        Decoded { columns: self.batch.finish(), warnings, ..Decoded::default() }
    }
}

#[cold]
pub fn report(Fault { flaw, column }: Fault) -> DecodeError {
    let help = match flaw {
        Flaw::TooManyNulls => return too_many_absent_values(),
        Flaw::TooMuchText => "send smaller messages, or declare enums as INT",
        Flaw::OutOfRange(_) => "declare the column as INT",
        Flaw::NotUtf8 => "make it a `bytes` field in the schema, and declare it as BYTES",
        _ => "check that the schema is the producer's, and that nothing precedes the message",
    };
    let cause = format!("not a valid Protobuf message: {flaw}");
    DecodeError { column, cause, help: Some(help.into()), skippable: false }
}
