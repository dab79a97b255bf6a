//! A format opened on a schema, as a table would open it.

use std::io;
use std::path::Path;

use arrow::array::ArrayRef;
use mqflow_connector_api::{Options, Result};
use mqflow_formats::{
    DecodeError, DecodeRequest, Decoded, Decoder, EncodeError, EncodeRequest, Encoder, Format,
    formats, internal_formats, java_text, read_batch,
};
use mqflow_types::{Field, RowKind, SessionZone, SqlType};

pub type Message = Option<Vec<u8>>;

#[derive(Clone)]
pub struct Codec {
    format: &'static dyn Format,
    options: Options,
    pub fields: Vec<Field>,
    pub used: Vec<bool>,
    pub strict: bool,
    pub zone: SessionZone,
}

impl Codec {
    pub fn new(format: &str, fields: &[Field]) -> Self {
        let mut all = formats().iter().chain(internal_formats());
        Self::of(*all.find(|it| it.name() == format).expect("a known format"), fields)
    }

    pub fn of(format: &'static dyn Format, fields: &[Field]) -> Self {
        Self {
            format,
            options: Options::new::<&str, &str>([]),
            fields: fields.to_vec(),
            used: vec![true; fields.len()],
            strict: false,
            zone: SessionZone::UTC,
        }
    }

    /// A table whose one column is `v`.
    pub fn single(format: &str, sql_type: SqlType) -> Self {
        Self::new(format, &[Field::new("v", sql_type)])
    }

    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.options = self.options.with(key, value.to_string());
        self
    }

    /// Lets the format read the files that its options name, among these paths and contents.
    pub fn with_files(mut self, files: &[(&str, &[u8])]) -> Result<Self> {
        let read = |path: &Path| {
            let file = files.iter().find(|(name, _)| Path::new(name) == path);
            file.map(|(_, content)| content.to_vec()).ok_or(io::ErrorKind::NotFound.into())
        };
        self.options = self.format.with_files(self.options, &read)?;
        Ok(self)
    }

    pub fn decoder(&self) -> Result<Box<dyn Decoder>> {
        self.format.decoder(&DecodeRequest {
            fields: &self.fields,
            used: &self.used,
            metadata: &[],
            options: &self.options,
            zone: self.zone,
            strict: self.strict,
        })
    }

    pub fn encoder(&self) -> Result<Box<dyn Encoder>> {
        let (fields, options) = (&self.fields, &self.options);
        self.format.encoder(&EncodeRequest { fields, options, zone: SessionZone::UTC })
    }

    /// Why the table cannot be read.
    pub fn refusal(&self) -> String {
        self.decoder().err().expect("the table is refused").to_string()
    }

    pub fn read(&self, messages: &[impl AsRef<[u8]>]) -> Decoded {
        let mut decoder = self.decoder().unwrap();
        for message in messages {
            decoder.decode(Some(message.as_ref())).unwrap();
        }
        decoder.finish()
    }

    /// The rows of `messages`, as `print` shows them.
    pub fn show(&self, messages: &[impl AsRef<[u8]>]) -> Vec<String> {
        printed(&self.fields, &self.read(messages).columns, &[])
    }

    pub fn fault(&self, message: impl AsRef<[u8]>) -> DecodeError {
        self.decoder().unwrap().decode(Some(message.as_ref())).expect_err("the message is bad")
    }

    /// What was emitted, and the error that ended it.
    pub fn try_write(
        &self,
        columns: &[ArrayRef],
        kinds: &[RowKind],
    ) -> (Vec<Message>, Option<EncodeError>) {
        let mut messages = Vec::new();
        let mut emit = |message: Option<&[u8]>| messages.push(message.map(<[u8]>::to_vec));
        let error = self.encoder().unwrap().encode(columns, kinds, &mut emit).err();
        (messages, error)
    }

    pub fn write(&self, columns: &[ArrayRef]) -> Vec<Message> {
        let (messages, error) = self.try_write(columns, &[]);
        assert_eq!(error, None);
        messages
    }

    pub fn write_text(&self, columns: &[ArrayRef]) -> Vec<String> {
        let text = |message: Message| String::from_utf8(message.unwrap()).unwrap();
        self.write(columns).into_iter().map(text).collect()
    }
}

/// `kinds` is empty when all rows are inserts.
pub fn printed(fields: &[Field], columns: &[ArrayRef], kinds: &[RowKind]) -> Vec<String> {
    let (readers, rows) = read_batch(fields, columns).unwrap();
    let line = |row| {
        let mut line = Vec::new();
        java_text::write_row(&mut line, *kinds.get(row).unwrap_or(&RowKind::Insert), &readers, row);
        String::from_utf8(line).unwrap()
    };
    (0..rows).map(line).collect()
}

pub fn decimal(precision: u8, scale: u8) -> SqlType {
    SqlType::Decimal { precision, scale }
}

pub fn array(element: SqlType) -> SqlType {
    SqlType::Array(element.into())
}

pub fn map(key: SqlType, value: SqlType) -> SqlType {
    SqlType::Map(key.into(), value.into())
}

pub fn fields<const N: usize>(fields: [(&str, SqlType); N]) -> Vec<Field> {
    fields.map(|(name, sql_type)| Field::new(name, sql_type)).into()
}

#[track_caller]
pub fn assert_mentions(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} does not mention {part:?}");
}
