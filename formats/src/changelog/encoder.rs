//! Rows into envelopes. As in Flink, an update is written as a delete and an insert.

use arrow::array::ArrayRef;
use mqflow_connector_api::Result;
use mqflow_types::RowKind;

use crate::json::Json;
use crate::{EncodeError, EncodeRequest, Encoder, Format};

/// The text before a row, and the text after it.
pub type Wrapping<'a> = [&'a str; 2];

pub struct ChangelogEncoder {
    json: Box<dyn Encoder>,
    insert: [String; 2],
    delete: [String; 2],
    out: Vec<u8>,
}

impl ChangelogEncoder {
    pub fn new(
        request: &EncodeRequest<'_>,
        insert: Wrapping<'_>,
        delete: Wrapping<'_>,
    ) -> Result<Self> {
        let [insert, delete] = [insert, delete].map(|texts| texts.map(str::to_owned));
        Ok(Self { json: Json.encoder(request)?, insert, delete, out: Vec::new() })
    }

    /// The row is "after" or "before". The members that name an insert and a delete follow it.
    pub fn before_and_after(
        request: &EncodeRequest<'_>,
        [insert, delete]: [&str; 2],
    ) -> Result<Self> {
        let options = request.options.clone().with_defaults(&Json.options());
        let (no_before, no_after) = match options.boolean("encode.ignore-null-fields")? {
            true => ("", ""),
            false => (r#""before":null,"#, r#""after":null,"#),
        };
        Self::new(
            request,
            [&format!(r#"{{{no_before}"after":"#), &format!(",{insert}}}")],
            [r#"{"before":"#, &format!(",{no_after}{delete}}}")],
        )
    }
}

impl Encoder for ChangelogEncoder {
    fn encode(
        &mut self,
        columns: &[ArrayRef],
        kinds: &[RowKind],
        emit: &mut dyn FnMut(Option<&[u8]>),
    ) -> Result<(), EncodeError> {
        let Self { json, insert, delete, out } = self;
        let mut kinds = kinds.iter();
        json.encode(columns, &[], &mut |row| {
            let [head, tail] = match kinds.next() {
                Some(RowKind::UpdateBefore | RowKind::Delete) => &*delete,
                Some(RowKind::Insert | RowKind::UpdateAfter) | None => &*insert,
            };
            out.clear();
            out.extend_from_slice(head.as_bytes());
            out.extend_from_slice(row.unwrap_or_default());
            out.extend_from_slice(tail.as_bytes());
            emit(Some(out));
        })
    }
}
