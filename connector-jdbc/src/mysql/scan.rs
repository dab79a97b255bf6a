//! Streams a table in the order of its key, so that a scan can resume.

use mqflow_connector_api::DataType;
use mysql_async::Value as Wire;
use mysql_async::prelude::Queryable;

use super::connection::Connection;
use super::decode::{Decoder, Reading};
use super::encode::hex;
use super::real_table::{RealColumn, RealTable};
use super::types::Kind;
use super::{list, quoted};
use crate::database::{Outcome, ScanSession};
use crate::scan::{ScanRange, ScannedRows};
use crate::target::Target;

pub struct Scan {
    connection: Connection,
    decoder: Decoder,
    /// Gives the declared columns, and then those of `order`.
    select: String,
    partition: Option<String>,
    order: Vec<RealColumn>,
}

impl Scan {
    pub async fn open(
        mut connection: Connection,
        table: RealTable,
        target: &Target,
        reading: Reading,
    ) -> Outcome<Self> {
        let partition = target.partition_column.as_ref().map(|name| table.find(name, target));
        let partition = partition.transpose()?.map(|column| quoted(&column.name));
        let order = order_of(&mut connection, &table, target).await?;
        let selected =
            [table.column_list("")].into_iter().chain(order.iter().map(|it| sorted_by(it).0));
        let select = format!("SELECT {} FROM {}", list(selected), table.name);
        connection.prepare(&select).await?;
        let decoder = Decoder { columns: table.columns, reading, clock: connection.clock };
        Ok(Self { connection, decoder, select, partition, order })
    }

    fn query(&self, range: &ScanRange) -> (String, Vec<Wire>) {
        let (mut conditions, mut values) = (Vec::new(), Vec::new());
        if let Some((column, (least, greatest))) = self.partition.as_ref().zip(range.between) {
            conditions.push(format!("{column} BETWEEN ? AND ?"));
            values.extend([Wire::Int(least), Wire::Int(greatest)]);
        }
        // MySQL uses no index for `(a, b) > (?, ?)`.
        let mut cases = Vec::new();
        for last in 0..range.after.len().min(self.order.len()) {
            let mut parts = Vec::new();
            for (at, (column, text)) in
                self.order.iter().zip(&range.after).enumerate().take(last + 1)
            {
                let ((sorted, slot), sign) =
                    (sorted_by(column), if at == last { '>' } else { '=' });
                parts.push(format!("{sorted} {sign} {slot}"));
                values.push(text.into());
            }
            cases.push(parts.join(" AND "));
        }
        if !cases.is_empty() {
            conditions.push(format!("({})", cases.join(" OR ")));
        }
        let mut query = self.select.clone();
        if !conditions.is_empty() {
            query += &format!(" WHERE {}", conditions.join(" AND "));
        }
        if !self.order.is_empty() {
            query += &format!(" ORDER BY {}", list(self.order.iter().map(|it| quoted(&it.name))));
        }
        (query, values)
    }
}

impl ScanSession for Scan {
    fn order(&self) -> Vec<String> {
        self.order.iter().map(|column| column.name.clone()).collect()
    }

    async fn scan(&mut self, range: &ScanRange, rows: &mut ScannedRows) -> Outcome<()> {
        let (query, values) = self.query(range);
        let Connection { client, link, .. } = &mut self.connection;
        let mut result = link.call(client.exec_iter(query, values)).await?;
        while let Some(row) = link.call(result.next()).await? {
            let row = row.unwrap();
            if rows.push(&self.decoder.row(&row)?) {
                let key = row[self.decoder.columns.len()..].iter().zip(&self.order);
                rows.send(key.map(|(value, column)| key_text(value, column)).collect()).await?;
            }
        }
        Ok(())
    }
}

async fn order_of(
    connection: &mut Connection,
    table: &RealTable,
    target: &Target,
) -> Outcome<Vec<RealColumn>> {
    let whole = |index: Vec<Option<&RealColumn>>| {
        index.into_iter().map(|part| part.filter(|it| !it.is_nullable).cloned()).collect()
    };
    let declared = || target.key.iter().map(|it| table.columns[*it].real.clone()).collect();
    Ok(table.unique_indexes(connection).await?.into_iter().find_map(whole).unwrap_or_else(declared))
}

/// An expression that rises as the column sorts, and whose text is exact; and a placeholder for
/// that text.
fn sorted_by(column: &RealColumn) -> (String, String) {
    // MySQL would cap a parameter that is cast to UNSIGNED at the greatest signed value.
    let (name, unsigned) = (quoted(&column.name), "CAST(? AS DECIMAL(20, 0))".into());
    match column.kind {
        Kind::Choice | Kind::Bit { .. } => (format!("CAST({name} AS UNSIGNED)"), unsigned),
        Kind::Integer { is_unsigned: true, .. } => (name, unsigned),
        // Where clocks go back, two instants have one local time.
        Kind::Timestamp => (format!("UNIX_TIMESTAMP({name})"), "CAST(? AS DECIMAL(20, 6))".into()),
        kind if kind.is_integer() => (name, column.slot(&DataType::BigInt)),
        _ => (name, column.slot(&DataType::String)),
    }
}

fn key_text(value: &Wire, column: &RealColumn) -> String {
    match value {
        Wire::Bytes(bytes) if column.kind == Kind::Binary => hex(bytes),
        Wire::Bytes(bytes) => String::from_utf8_lossy(bytes).into(),
        Wire::Float(number) => f64::from(*number).to_string(),
        _ => value.as_sql(true).trim_matches('\'').into(),
    }
}
