//! The format of plugins that speak rows: each message is one row, as the SDK writes it.

mod types;
mod values;

use arrow::array::ArrayRef;
use mqflow_connector_api::{self as api, OptionSpec, Payload, Result, Row};
use mqflow_types::{Field, RowKind};

pub use self::types::{column_of, data_type_of, field_of, sql_type_of};
pub use self::values::{ValueBuilder, ValueReader};
use self::values::{fault, push, value_at};
use crate::{
    BatchBuilder, DecodeError, DecodeRequest, Decoded, Decoder, EncodeError, EncodeRequest,
    Encoder, Format, read_batch,
};

const KINDS: [(RowKind, api::RowKind); 4] = [
    (RowKind::Insert, api::RowKind::Insert),
    (RowKind::UpdateBefore, api::RowKind::UpdateBefore),
    (RowKind::UpdateAfter, api::RowKind::UpdateAfter),
    (RowKind::Delete, api::RowKind::Delete),
];

/// What kinds of rows it carries.
pub enum PluginRows {
    Inserts,
    /// An old half that is written is a delete.
    Upserts,
    Changes,
}

impl Format for PluginRows {
    fn name(&self) -> &'static str {
        Payload::ROWS
    }

    fn options(&self) -> Vec<OptionSpec> {
        Vec::new()
    }

    fn is_changelog(&self) -> bool {
        matches!(self, Self::Changes)
    }

    fn decoder(&self, request: &DecodeRequest<'_>) -> Result<Box<dyn Decoder>> {
        Ok(Box::new(RowsDecoder {
            fields: request.fields.to_vec(),
            builder: BatchBuilder::new(request.fields, request.used),
            kinds: Vec::new(),
            becomes: self.kinds(),
            spare: Vec::new(),
        }))
    }

    fn encoder(&self, request: &EncodeRequest<'_>) -> Result<Box<dyn Encoder>> {
        let becomes = self.kinds().map(|kind| kind.unwrap_or(RowKind::Insert));
        Ok(Box::new(RowsEncoder { fields: request.fields.to_vec(), becomes }))
    }
}

impl PluginRows {
    /// What each of [`KINDS`] becomes, either way.
    fn kinds(&self) -> [Option<RowKind>; 4] {
        use RowKind::{Delete, Insert, UpdateAfter};
        match self {
            Self::Inserts => [Some(Insert), None, None, None],
            Self::Upserts => [UpdateAfter, Delete, UpdateAfter, Delete].map(Some),
            Self::Changes => KINDS.map(|(kind, _)| Some(kind)),
        }
    }
}

struct RowsDecoder {
    fields: Vec<Field>,
    builder: BatchBuilder,
    kinds: Vec<RowKind>,
    becomes: [Option<RowKind>; 4],
    /// The memory of the last row's values.
    spare: Vec<api::Value<'static>>,
}

impl Decoder for RowsDecoder {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize, DecodeError> {
        let message = message.unwrap_or_default();
        let Row { kind, values } = Row::read_reusing(message, std::mem::take(&mut self.spare))
            .map_err(|error| DecodeError { help: error.help, ..fault(None, error.message) })?;
        let Some(kind) = self.becomes[kind as usize] else {
            let cause = format!("the plugin planned only inserts, but gave a row of kind {kind:?}");
            return Err(fault(None, cause));
        };
        if values.len() != self.fields.len() {
            let (given, wanted) = (values.len(), self.fields.len());
            return Err(fault(
                None,
                format!("the plugin gave {given} values for {wanted} columns"),
            ));
        }
        self.builder.append(message.len(), |rows| {
            for ((column, field), value) in rows.fields().iter_mut().zip(&self.fields).zip(&values)
            {
                push(column, &field.sql_type, value).map_err(|it| fault(Some(&field.name), it))?;
            }
            rows.close();
            Ok(())
        })?;
        self.kinds.push(kind);
        // Collecting in place keeps the memory, and lets go of the message.
        self.spare = values.into_iter().map_while(|_| None).collect();
        Ok(1)
    }

    fn finish(&mut self) -> Decoded {
        let mut kinds = std::mem::take(&mut self.kinds);
        if kinds.iter().all(|kind| *kind == RowKind::Insert) {
            kinds.clear();
        }
        Decoded { columns: self.builder.finish(), kinds, ..Decoded::default() }
    }
}

struct RowsEncoder {
    fields: Vec<Field>,
    becomes: [RowKind; 4],
}

impl Encoder for RowsEncoder {
    fn encode(
        &mut self,
        columns: &[ArrayRef],
        kinds: &[RowKind],
        emit: &mut dyn FnMut(Option<&[u8]>),
    ) -> Result<(), EncodeError> {
        let (readers, rows) = read_batch(&self.fields, columns)?;
        let (mut row, mut message) = (Row::default(), Vec::new());
        for index in 0..rows {
            let kind = kinds.get(index).copied().unwrap_or(RowKind::Insert);
            row.kind = KINDS[self.becomes[kind as usize] as usize].1;
            row.values.clear();
            row.values.extend(readers.iter().map(|reader| value_at(reader, index)));
            message.clear();
            row.write(&mut message);
            emit(Some(&message));
        }
        Ok(())
    }
}
