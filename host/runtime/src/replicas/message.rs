//! The messages of a repartition topic. They stay there while a job is stopped, so they are a stored
//! format: a version, a kind, the CRC-32 of the body, and the body.

use std::collections::BTreeMap;

use mqflow_state::Heard;
use mqflow_types::{Cells, RowKind, Rows, RowsBuilder, SqlType, Unpacking};

const VERSION: u8 = 1;
const ROWS: u8 = b'r';
const TIMES: u8 = b't';
const FENCE: u8 = b'f';
pub const HEADER_BYTES: usize = 6;
const KINDS: [RowKind; 4] =
    [RowKind::Insert, RowKind::UpdateBefore, RowKind::UpdateAfter, RowKind::Delete];

/// How far some of one sender's splits have come, after all their rows so far.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Times {
    /// See [`crate::tables::Stage::sender_name`].
    pub sender: String,
    /// A source tells once which splits it has.
    pub all_splits: Option<Vec<String>>,
    pub by_split: BTreeMap<String, Heard>,
}

#[derive(Debug, PartialEq)]
pub enum Message<'a> {
    /// Each is a byte for its input and kind, and then its cells.
    Rows(&'a [u8]),
    Times(Times),
    /// No row follows, says the attempt of this id that gathers the state.
    Fence(&'a [u8]),
}

impl<'a> Message<'a> {
    pub fn write(&self, out: &mut Vec<u8>) {
        let json;
        let (kind, body) = match self {
            Self::Rows(rows) => (ROWS, *rows),
            Self::Fence(id) => (FENCE, *id),
            Self::Times(Times { sender, all_splits, by_split }) => {
                json = serde_json::json!([sender, all_splits, by_split]).to_string();
                (TIMES, json.as_bytes())
            }
        };
        out.extend([VERSION, kind]);
        out.extend(crc32fast::hash(body).to_le_bytes());
        out.extend_from_slice(body);
    }

    pub fn read(bytes: &'a [u8]) -> Result<Self, &'static str> {
        const FOREIGN: &str = "it was not written by this job";
        let ([version, kind, sum @ ..], body) =
            bytes.split_first_chunk::<HEADER_BYTES>().ok_or(FOREIGN)?;
        match (*version, *kind) {
            _ if *sum != crc32fast::hash(body).to_le_bytes() => Err(FOREIGN),
            (VERSION, ROWS) => Ok(Self::Rows(body)),
            (VERSION, FENCE) => Ok(Self::Fence(body)),
            (VERSION, TIMES) => {
                let (sender, all_splits, by_split) =
                    serde_json::from_slice(body).or(Err(FOREIGN))?;
                Ok(Self::Times(Times { sender, all_splits, by_split }))
            }
            _ => Err("it was written by a newer mqflow"),
        }
    }
}

#[inline]
pub fn pack_row(input: usize, kind: RowKind, columns: &[Cells<'_>], row: usize, out: &mut Vec<u8>) {
    out.push((input as u8) << 2 | kind as u8);
    columns.iter().for_each(|column| column.pack(row, out));
}

#[inline]
pub fn kind_of(packed_row: &[u8]) -> RowKind {
    KINDS[usize::from(packed_row[0] & 3)]
}

/// One builder for each input of an operator.
pub struct RowReader(Vec<RowsBuilder>);

impl RowReader {
    pub fn new(inputs: &[Vec<SqlType>]) -> Self {
        Self(inputs.iter().map(|types| RowsBuilder::new(types)).collect())
    }

    /// Takes the first rows that are of one input, and tells which that is.
    pub fn take(&mut self, rest: &mut &[u8]) -> Result<Option<(usize, Rows)>, &'static str> {
        const UNFIT: &str = "its rows do not fit the operator";
        let Some(input) = rest.first().map(|first| first >> 2) else { return Ok(None) };
        let builder = self.0.get_mut(usize::from(input)).ok_or(UNFIT)?;
        while rest.first().is_some_and(|first| first >> 2 == input) {
            builder.begin(kind_of(rest));
            let mut cells = Unpacking::of(&rest[1..]);
            builder.take_cells(&mut cells);
            *rest = cells.bytes();
        }
        Ok(Some((input.into(), builder.finish().or(Err(UNFIT))?)))
    }
}

#[cfg(test)]
mod tests {
    use mqflow_types::{Field, Value};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn types() -> Vec<SqlType> {
        let pair = SqlType::Row(vec![Field::new("on", SqlType::Boolean)]);
        let list = SqlType::Array(SqlType::BigInt.into());
        vec![SqlType::BigInt, SqlType::Double, SqlType::STRING, SqlType::Timestamp(9), list, pair]
    }

    fn packed(input: usize, rows: &[(RowKind, Vec<Value>)]) -> Vec<u8> {
        let mut builder = RowsBuilder::new(&types());
        rows.iter().for_each(|(kind, values)| builder.push(*kind, values));
        let (rows, mut out) = (builder.finish().unwrap(), Vec::new());
        let cells = Cells::of_all(&rows.columns);
        (0..rows.messages.len())
            .for_each(|at| pack_row(input, rows.kind(at), &cells, at, &mut out));
        out
    }

    fn written(message: &Message<'_>) -> Vec<u8> {
        let mut out = Vec::new();
        message.write(&mut out);
        out
    }

    #[test]
    fn stored_bytes_never_change() {
        let values = vec![
            Value::Integer(1 << 32),
            Value::Float(-0.0),
            "é".into(),
            Value::Decimal(3),
            Value::List(vec![7.into(), Value::Null]),
            Value::Row(vec![true.into()]),
        ];
        let row: [&[u8]; 7] = [
            &[7],
            &[4, 0, 0, 0, 0, 1, 0, 0, 0],
            &[5, 0, 0, 0, 0, 0, 0, 0, 128],
            &[8, 2, 0xc3, 0xa9],
            &[6, 3, 0, 0, 0, 0, 0, 0, 0],
            &[10, 6, 3, 7, 0, 0, 0, 0],
            &[11, 1, 2],
        ];
        assert_eq!(packed(1, &[(RowKind::Delete, values)]), row.concat());
        assert_eq!(written(&Message::Rows(b"a")), b"\x01r\x43\xbe\xb7\xe8a");
        assert_eq!(written(&Message::Fence(b"a")), b"\x01f\x43\xbe\xb7\xe8a");

        let by_split = [("t-0".into(), Heard { watermark: -5, is_idle: true })].into();
        let times =
            Times { sender: "table t".into(), all_splits: Some(vec!["t-0".into()]), by_split };
        let body = br#"["table t",["t-0"],{"t-0":{"watermark":-5,"is_idle":true}}]"#;
        let stored = [&b"\x01t"[..], &crc32fast::hash(body).to_le_bytes(), body].concat();
        assert_eq!(Message::read(&stored), Ok(Message::Times(times.clone())));
        let message = Message::Times(times);
        assert_eq!(Message::read(&written(&message)), Ok(message));
    }

    fn any_row() -> impl Strategy<Value = (RowKind, Vec<Value>)> {
        let parts = any::<(Option<i64>, f64, String, i64, Vec<i64>, Option<bool>)>();
        (0..4_usize, parts).prop_map(|(kind, (number, float, text, time, list, flag))| {
            let values = vec![
                number.map_or(Value::Null, Value::Integer),
                Value::Float(float),
                Value::Text(text.repeat(9)),
                Value::Decimal(i128::from(time) * 9),
                Value::List(list.into_iter().map(Value::Integer).collect()),
                flag.map_or(Value::Null, |it| Value::Row(vec![it.into()])),
            ];
            (KINDS[kind], values)
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn rows_of_both_inputs_read_back_in_order(
            left in prop::collection::vec(any_row(), 1..4),
            right in prop::collection::vec(any_row(), 1..4),
        ) {
            let bytes = [packed(1, &right), packed(0, &left)].concat();
            let (mut reader, mut rest) = (RowReader::new(&[types(), types()]), &bytes[..]);
            for expected in [(1, right), (0, left)] {
                let (input, rows) = reader.take(&mut rest).unwrap().unwrap();
                let found = (0..rows.messages.len()).map(|at| (rows.kind(at), rows.row(at)));
                prop_assert_eq!((input, Vec::from_iter(found)), expected);
            }
            prop_assert!(reader.take(&mut rest).unwrap().is_none());
        }

        #[test]
        fn a_changed_body_is_refused_and_no_rows_cause_a_panic(
            row in any_row(), at: prop::sample::Index, change in 1..=255_u8,
        ) {
            let mut bytes = written(&Message::Rows(&packed(0, &[row])));
            let at = HEADER_BYTES + at.index(bytes.len() - HEADER_BYTES);
            bytes[at] ^= change;
            prop_assert!(Message::read(&bytes).is_err());
            let (mut reader, mut rest) = (RowReader::new(&[types()]), &bytes[HEADER_BYTES..]);
            while let Ok(Some(_)) = reader.take(&mut rest) {}
        }
    }
}
