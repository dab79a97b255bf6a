//! Looks up many keys in one query.

use std::collections::HashMap;
use std::iter::repeat_n;

use mqflow_connector_api::{Batch, DataType, Error, Value};
use mysql_async::prelude::Queryable;
use mysql_async::{Row, Value as Wire};

use super::connection::{Connection, HEADER_BYTES, bytes_of};
use super::decode::{Decoder, Reading};
use super::encode::encode_key;
use super::real_table::{Column, RealTable};
use super::{list, quoted};
use crate::database::{Failure, LookupSession, Outcome};

/// The server may cut a longer key when it puts it into the join's table of keys.
const MAX_JOINED_BYTES: usize = 512;

pub struct Lookup {
    connection: Connection,
    decoder: Decoder,
    key: Vec<Column>,
    /// The query before and after its keys.
    around: (String, String),
    matching: Matching,
    /// The query for one long key.
    single: String,
}

/// How a row is told from those of other keys.
#[derive(Clone, Copy, PartialEq)]
enum Matching {
    /// The key is the integer in this column, so the row itself tells. This is the fastest.
    ByValue(usize),
    /// Only the server knows which texts are equal. It joins the table with numbered keys.
    ByJoin,
}

impl Lookup {
    pub async fn open(
        connection: Connection,
        table: RealTable,
        key: &[usize],
        reading: Reading,
    ) -> Outcome<Self> {
        let columns = Vec::from_iter(key.iter().map(|it| table.columns[*it].clone()));
        let (name, selected) = (&table.name, table.column_list("t."));
        let (matching, around) = match columns.as_slice() {
            [
                Column {
                    real,
                    declared:
                        DataType::TinyInt | DataType::SmallInt | DataType::Int | DataType::BigInt,
                },
            ] if real.kind.is_integer() => {
                let head =
                    format!("SELECT {selected} FROM {name} t WHERE t.{} IN (", quoted(&real.name));
                (Matching::ByValue(key[0]), (head, ")".into()))
            }
            _ => {
                let conditions = Vec::from_iter(columns.iter().enumerate().map(condition));
                let tail = format!(") k JOIN {name} t ON {}", conditions.join(" AND "));
                (Matching::ByJoin, (format!("SELECT {selected}, k.n FROM ("), tail))
            }
        };
        let equal = |it: &Column| format!("t.{} = {}", quoted(&it.real.name), it.key_slot());
        let equal = Vec::from_iter(columns.iter().map(equal)).join(" AND ");
        let single = format!("SELECT {selected} FROM {name} t WHERE {equal}");
        let decoder = Decoder { columns: table.columns, reading, clock: connection.clock };
        let mut lookup = Self { connection, decoder, key: columns, around, matching, single };
        lookup.connection.prepare(&lookup.query(1)).await?;
        Ok(lookup)
    }

    fn query(&self, count: usize) -> String {
        let keys = match self.matching {
            Matching::ByValue(_) => list(repeat_n("?", count)),
            Matching::ByJoin => {
                let slots =
                    self.key.iter().enumerate().map(|(at, it)| format!("{} c{at}", it.key_slot()));
                let slots = list(slots);
                let rows = (0..count).map(|number| format!("SELECT {number} n, {slots}"));
                Vec::from_iter(rows).join(" UNION ALL ")
            }
        };
        format!("{}{keys}{}", self.around.0, self.around.1)
    }

    fn max_keys(&self) -> usize {
        if self.matching == Matching::ByJoin { 128 } else { 1024 }
    }

    async fn rows(&mut self, query: String, parameters: Vec<Wire>) -> Outcome<Vec<Row>> {
        let Connection { client, link, .. } = &mut self.connection;
        link.call(client.exec(query, parameters)).await
    }

    async fn find_long(&mut self, key: Vec<Wire>, place: usize, found: &mut Batch) -> Outcome<()> {
        let rows = match self.rows(self.single.clone(), key).await {
            // The column's character set lacks one of the key's characters.
            Err(Failure::Refused(_)) => Vec::new(),
            other => other?,
        };
        for row in rows {
            found.push_found(place, &self.decoder.row(&row.unwrap())?);
        }
        Ok(())
    }
}

impl LookupSession for Lookup {
    async fn find(&mut self, keys: &[Vec<Value<'_>>], found: &mut Batch) -> Outcome<()> {
        let (mut values, mut places) = (Vec::new(), Vec::new());
        for (place, key) in keys.iter().enumerate() {
            let encode = |(value, column)| encode_key(value, column, &self.connection.clock);
            // No row has a key that the server cannot take.
            let Ok(key) = key.iter().zip(&self.key).map(encode).collect::<Result<Vec<_>, _>>()
            else {
                continue;
            };
            if bytes_of(&key) <= MAX_JOINED_BYTES {
                values.extend(key);
                places.push(place);
            } else if bytes_of(&key) + HEADER_BYTES <= self.connection.max_packet_bytes {
                self.find_long(key, place, found).await?;
            }
        }
        let (mut values, mut places) = (values.into_iter(), places.as_slice());
        let by_value: HashMap<i64, usize> = match self.matching {
            Matching::ByValue(_) => keys
                .iter()
                .zip(0..)
                .filter_map(|(key, at)| Some((key[0].as_integer()?, at)))
                .collect(),
            Matching::ByJoin => HashMap::new(),
        };
        while !places.is_empty() {
            let count =
                self.connection.rows_that_fit(values.as_slice(), self.key.len(), self.max_keys());
            let parameters = Vec::from_iter(values.by_ref().take(count * self.key.len()));
            for row in self.rows(self.query(count), parameters).await? {
                let row = row.unwrap();
                let decoded = self.decoder.row(&row)?;
                let place = match (self.matching, row.last()) {
                    (Matching::ByValue(column), _) => {
                        decoded[column].as_integer().and_then(|it| by_value.get(&it))
                    }
                    (_, Some(Wire::Int(number))) => places.get(*number as usize),
                    _ => None,
                };
                let unasked = || Error::fatal("the database has answered with a row of no key");
                found.push_found(*place.ok_or_else(unasked)?, &decoded);
            }
            places = &places[count..];
        }
        Ok(())
    }
}

/// A text key takes the column's collation, as a literal would, and so can use its index.
fn condition((at, column): (usize, &Column)) -> String {
    let name = quoted(&column.real.name);
    let Some(collation) = &column.real.collation else { return format!("t.{name} = k.c{at}") };
    let charset = collation.split('_').next().unwrap_or_default();
    let key = format!("CONVERT(k.c{at} USING {})", quoted(charset));
    let equal = format!("t.{name} = {key} COLLATE {}", quoted(collation));
    if charset == "utf8mb4" {
        return equal;
    }
    // A character that the column's set lacks has become a question mark.
    format!("{equal} AND CONVERT({key} USING utf8mb4) COLLATE utf8mb4_bin = k.c{at}")
}
