//! Joins many keys to the table, so that the server says which key each row answers.

use mqflow_connector_api::{Batch, Value};

use super::catalog::RealTable;
use super::connection::Connection;
use super::decode::Outputs;
use super::encode::{Inputs, parameters};
use crate::database::{Failure, LookupSession, Outcome};

pub struct Lookup {
    connection: Connection,
    join: String,
    /// Converts the keys, and reads no table.
    probe: String,
    inputs: Inputs,
    outputs: Outputs,
}

impl Lookup {
    pub async fn open(
        connection: Connection,
        table: &RealTable<'_>,
        key: &[usize],
    ) -> Outcome<Self> {
        let (mut inputs, outputs) = (Inputs::default(), Outputs::of(table)?);
        let (mut conditions, mut converted) = (Vec::new(), Vec::new());
        for (index, column) in key.iter().enumerate() {
            let (declared, real) = table.pair(*column)?;
            let value = inputs.add(index, &declared.data_type, real);
            conditions.push(format!("t.{} = {value}", real.quoted));
            converted.push(format!("count({value})"));
        }
        let (keys, condition) = (inputs.unnest(), conditions.join(" AND "));
        let join = format!(
            "SELECT {}, u.n FROM {keys} JOIN {} t ON {condition}",
            outputs.select_list, table.name
        );
        let probe = format!("SELECT {} FROM {keys}", converted.join(", "));
        let lookup = Self { connection, join, probe, inputs, outputs };
        lookup.join(&[], &mut Batch::default()).await?;
        Ok(lookup)
    }

    async fn join(&self, keys: &[Vec<Value<'_>>], found: &mut Batch) -> Outcome<()> {
        let mut rows =
            self.connection.query(&self.join, &parameters(&self.inputs.arrays(keys))).await?;
        while let Some(row) = self.connection.next(&mut rows).await? {
            let number: i64 = row.try_get(self.outputs.count())?;
            found.push_found(number as usize - 1, &self.outputs.values(&row)?);
        }
        Ok(())
    }

    /// A key that the column cannot hold, such as text that is no uuid, becomes NULL: it has no row.
    async fn without_impossible<'a>(
        &self,
        keys: &[Vec<Value<'a>>],
    ) -> Outcome<Vec<Vec<Value<'a>>>> {
        let mut keys = keys.to_vec();
        let mut ranges = vec![(0, keys.len())];
        while let Some((start, end)) = ranges.pop() {
            let arrays = self.inputs.arrays(&keys[start..end]);
            let probed = self.connection.execute(&self.probe, &parameters(&arrays)).await;
            match probed {
                Err(Failure::Refused(_)) if end - start == 1 => keys[start].fill(Value::Null),
                Err(Failure::Refused(_)) if end > start => {
                    ranges.extend([(start, start.midpoint(end)), (start.midpoint(end), end)]);
                }
                probed => probed?,
            }
        }
        Ok(keys)
    }
}

impl LookupSession for Lookup {
    async fn find(&mut self, keys: &[Vec<Value<'_>>], found: &mut Batch) -> Outcome<()> {
        match self.join(keys, found).await {
            Err(Failure::Refused(_)) => {
                found.clear();
                self.join(&self.without_impossible(keys).await?, found).await
            }
            joined => joined,
        }
    }
}
