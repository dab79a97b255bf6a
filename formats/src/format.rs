//! What the host asks of a format.

use std::io;
use std::path::Path;

use arrow::array::ArrayRef;
use mqflow_connector_api::{Column, OptionSpec, Options, Result};
use mqflow_types::{Field, RowKind, SessionZone};

use crate::registry;

pub type ReadFile<'a> = &'a dyn Fn(&Path) -> io::Result<Vec<u8>>;

pub trait Format: Sync {
    /// The value of the `format` option.
    fn name(&self) -> &'static str;

    /// Its options, without the format's prefix. The host validates against them and fills in defaults.
    fn options(&self) -> Vec<OptionSpec>;

    /// `options` with the content of the files that they name, for its decoders and encoders.
    fn with_files(&self, options: Options, _read: ReadFile<'_>) -> Result<Options> {
        Ok(options)
    }

    /// Metadata that it can read, without the `value.` prefix.
    fn metadata(&self) -> Vec<Field> {
        Vec::new()
    }

    /// Whether it reads and writes updates and deletes as well as inserts.
    fn is_changelog(&self) -> bool {
        false
    }

    /// The most messages for one batch, where their size says nothing of their rows'.
    fn batch_limit(&self, _fields: &[Field], _options: &Options) -> usize {
        usize::MAX
    }

    /// Whether its messages name their schemas in a registry. It then has [`registry::options`].
    fn uses_registry(&self, _options: &Options) -> bool {
        false
    }

    fn decoder(&self, request: &DecodeRequest<'_>) -> Result<Box<dyn Decoder>>;

    fn encoder(&self, request: &EncodeRequest<'_>) -> Result<Box<dyn Encoder>>;
}

pub struct DecodeRequest<'a> {
    pub fields: &'a [Field],
    /// Per field, whether the job reads it. An unused one must fail on the same input, but may
    /// come out as NULLs.
    pub used: &'a [bool],
    /// The wanted keys of [`Format::metadata`].
    pub metadata: &'a [String],
    pub options: &'a Options,
    pub zone: SessionZone,
    /// Report every fault, whatever `ignore-parse-errors` says: the host keeps bad messages.
    pub strict: bool,
}

pub struct EncodeRequest<'a> {
    pub fields: &'a [Field],
    pub options: &'a Options,
    pub zone: SessionZone,
}

pub trait Decoder: Send {
    /// Appends the rows of one message and returns how many there were. `None` is a null message,
    /// such as Kafka's tombstone. After an error the message has left no trace.
    fn decode(&mut self, message: Option<&[u8]>) -> std::result::Result<usize, DecodeError>;

    /// Appends the messages from index `from` on, for as long as it has a quicker way to what
    /// [`Self::decode`] would give, and that is one row. Returns how many it took.
    fn decode_run(&mut self, _messages: &Column, _from: usize) -> usize {
        0
    }

    /// Before any message: the job does not read this field of a ROW column. It must fail on the
    /// same input, but may come out as NULLs.
    fn leave_out(&mut self, _column: usize, _field: usize) {}

    /// Takes the rows appended since the last call.
    fn finish(&mut self) -> Decoded;

    /// The warnings that were waiting for more messages, when none will come.
    fn last_warnings(&mut self) -> Vec<String> {
        Vec::new()
    }

    /// After an error: the id of the registry's schema for want of which it failed.
    fn lacking_schema(&mut self) -> Option<u32> {
        None
    }

    /// The host has fetched that schema, and will decode the message again.
    fn learn_schema(&mut self, _id: u32, _schema: &registry::Schema) {}
}

#[derive(Debug, Default)]
pub struct Decoded {
    /// The fields, then the requested metadata.
    pub columns: Vec<ArrayRef>,
    /// One per row, or empty when all are inserts.
    pub kinds: Vec<RowKind>,
    /// What the user should hear about these rows. A decoder raises each warning once.
    pub warnings: Vec<String>,
    /// The messages that were accepted without some or all of their rows, in order.
    pub dropped: Vec<Dropped>,
    /// How many events were passed over because they carry no row, such as a change of schema.
    pub rowless: u64,
}

/// The rows of one message that the table's options asked to leave out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dropped {
    /// The message's index among the calls of [`Decoder::decode`] since the last `finish`.
    pub message: usize,
    pub rows: u64,
    /// What was wrong with the first of them.
    pub error: DecodeError,
    pub logging: DropLogging,
}

/// How often the user wants to hear of dropped rows. All are counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DropLogging {
    Always,
    OnceAMinute,
    Never,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DecodeError {
    /// The path of the column at fault, such as `address.zip`.
    pub column: Option<String>,
    /// The cause, quoting the offending text in short.
    pub cause: String,
    /// The fix, naming the option that would help as the user would write it.
    pub help: Option<String>,
    /// The table's options ask to drop such a message rather than fail the job.
    pub skippable: bool,
}

pub trait Encoder: Send {
    /// Calls `emit` with one message per row, in order. `kinds` has an entry per row, or is empty
    /// when all are inserts. `None` is a null message.
    fn encode(
        &mut self,
        columns: &[ArrayRef],
        kinds: &[RowKind],
        emit: &mut dyn FnMut(Option<&[u8]>),
    ) -> std::result::Result<(), EncodeError>;

    /// What the host must register before the first message is encoded.
    fn schema(&self) -> Option<registry::Schema> {
        None
    }

    /// The id that the registry gave to that schema.
    fn set_schema_id(&mut self, _id: u32) {}
}

/// The rows before `row` were emitted, and none after.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EncodeError {
    pub row: usize,
    pub column: Option<String>,
    pub cause: String,
}
