//! Streams a table. The server waits whenever the reader does.

use mqflow_connector_api::Error;
use tokio_postgres::types::Type;

use super::catalog::RealTable;
use super::connection::{Connection, Parameter};
use super::decode::Outputs;
use crate::database::{Outcome, ScanSession};
use crate::options::PARTITION_COLUMN;
use crate::scan::{ScanRange, ScannedRows};

pub struct Scan {
    connection: Connection,
    outputs: Outputs,
    order: Vec<String>,
    /// Up to and with its condition on the partition.
    select: String,
    /// The condition of a scan that resumes.
    after: String,
    order_by: String,
}

impl Scan {
    pub async fn open(connection: Connection, table: &RealTable<'_>) -> Outcome<Self> {
        let (target, outputs) = (table.target, Outputs::of(table)?);
        let mut key = table.primary_key();
        if key.is_empty() {
            key = target.key.iter().map(|it| Ok(table.pair(*it)?.1)).collect::<Outcome<_>>()?;
        }
        let (partition, first_parameter) = match &target.partition_column {
            Some(name) => {
                let column = table.column(name)?;
                if column.is_array || !column.kind.is_number() {
                    let cause =
                        format!("names a column of type {}, not of numbers", column.shown_type);
                    return Err(Error::option(PARTITION_COLUMN, cause).into());
                }
                (format!("t.{} BETWEEN $1 AND $2", column.quoted), 3)
            }
            None => ("true".into(), 1),
        };
        let names: Vec<String> = key.iter().map(|it| format!("t.{}", it.quoted)).collect();
        let texts: String = names.iter().map(|name| format!(", {name}::text")).collect();
        let saved =
            key.iter().zip(first_parameter..).map(|(it, number)| format!("${number}::{}", it.cast));
        let (names, saved) = (names.join(", "), saved.collect::<Vec<_>>().join(", "));
        let scan = Self {
            select: format!(
                "SELECT {}{texts} FROM {} t WHERE {partition}",
                outputs.select_list, table.name
            ),
            after: format!(" AND ({names}) > ({saved})"),
            order_by: if key.is_empty() { String::new() } else { format!(" ORDER BY {names}") },
            order: key.iter().map(|it| it.name.clone()).collect(),
            connection,
            outputs,
        };
        let range = ScanRange {
            between: target.partition_column.as_ref().map(|_| (0, 0)),
            after: Vec::new(),
        };
        scan.connection.execute(&(scan.sql(&range) + " LIMIT 0"), &parameters(&range)).await?;
        Ok(scan)
    }

    fn sql(&self, range: &ScanRange) -> String {
        let after = if range.after.is_empty() { "" } else { &self.after };
        format!("{}{after}{}", self.select, self.order_by)
    }
}

fn parameters(range: &ScanRange) -> Vec<Parameter<'_>> {
    let bounds = range.between.iter().flat_map(|(lower, upper)| [lower, upper]);
    let bounds = bounds.map(|bound| (bound as _, Type::INT8));
    bounds.chain(range.after.iter().map(|text| (text as _, Type::TEXT))).collect()
}

impl ScanSession for Scan {
    fn order(&self) -> Vec<String> {
        self.order.clone()
    }

    async fn scan(&mut self, range: &ScanRange, rows: &mut ScannedRows) -> Outcome<()> {
        let mut stream = self.connection.query(&self.sql(range), &parameters(range)).await?;
        while let Some(row) = self.connection.next(&mut stream).await? {
            if rows.push(&self.outputs.values(&row)?) {
                let key = (self.outputs.count()..row.len()).map(|index| row.try_get(index).ok());
                let key = key.collect::<Option<_>>();
                rows.send(key.ok_or_else(|| Error::fatal("a column of the PRIMARY KEY is NULL"))?)
                    .await?;
            }
        }
        Ok(())
    }
}
