//! Writes and deletes many rows to a statement.

use mqflow_connector_api::Value;
use mysql_async::Value as Wire;
use mysql_async::prelude::Queryable;

use super::clock::Clock;
use super::connection::{Connection, HEADER_BYTES, bytes_of};
use super::encode::{encode, encode_key};
use super::real_table::{Column, RealTable};
use super::{list, quoted};
use crate::database::{Changes, Failure, Outcome, SinkSession, check_late_writes};

const MAX_ROWS: usize = 1024;

pub struct Sink {
    connection: Connection,
    table: RealTable,
    write: Shape,
    delete: Shape,
}

/// A statement for any number of rows.
struct Shape {
    head: String,
    row: String,
    between_rows: &'static str,
    tail: String,
    /// Those of the declared columns that a row's parameters come from.
    columns: Vec<usize>,
    encode: fn(&Value<'_>, &Column, &Clock) -> Result<Wire, String>,
}

impl Shape {
    fn deleting(table: &RealTable, key: &[usize]) -> Self {
        let head = format!("DELETE FROM {} WHERE ", table.name);
        let parts = key.iter().map(|it| &table.columns[*it]);
        let parts = Vec::from_iter(parts.map(|it| (quoted(&it.real.name), it.key_slot())));
        let (head, row, between_rows, tail) = if let [(name, slot)] = &parts[..] {
            (format!("{head}{name} IN ("), slot.clone(), ", ", ")")
        } else {
            // MariaDB would read the whole table for `(a, b) IN ((?, ?))`.
            let equal = Vec::from_iter(parts.iter().map(|(name, slot)| format!("{name} = {slot}")));
            (head, equal.join(" AND "), " OR ", "")
        };
        Self {
            head,
            row,
            between_rows,
            tail: tail.into(),
            columns: key.to_vec(),
            encode: encode_key,
        }
    }

    fn text(&self, rows: usize) -> String {
        format!(
            "{}{}{}",
            self.head,
            vec![self.row.as_str(); rows].join(self.between_rows),
            self.tail
        )
    }
}

impl Sink {
    pub async fn open(
        mut connection: Connection,
        table: RealTable,
        key: &[usize],
    ) -> Outcome<Self> {
        let name = &table.name;
        let mut write = Shape {
            head: format!("INSERT INTO {name} ({}) VALUES ", table.column_list("")),
            row: format!("({})", list(table.columns.iter().map(|it| it.write_slot()))),
            between_rows: ", ",
            tail: String::new(),
            columns: (0..table.columns.len()).collect(),
            encode,
        };
        if !key.is_empty() {
            let names = table.columns.iter().map(|it| quoted(&it.real.name));
            let updates = list(names.map(|name| format!("{name} = VALUES({name})")));
            write.tail = format!(" ON DUPLICATE KEY UPDATE {updates}");
        }
        let delete = Shape::deleting(&table, key);
        connection.prepare(&write.text(1)).await?;
        Ok(Self { connection, table, write, delete })
    }

    /// The statements for `rows`, each with its parameters.
    fn statements(
        &self,
        shape: &Shape,
        rows: &[Vec<Value<'_>>],
    ) -> Outcome<Vec<(String, Vec<Wire>)>> {
        let (width, limit) = (shape.columns.len(), self.connection.max_packet_bytes);
        let mut values = Vec::with_capacity(rows.len() * width);
        for row in rows {
            for &column in &shape.columns {
                let value = (shape.encode)(
                    &row[column],
                    &self.table.columns[column],
                    &self.connection.clock,
                );
                values.push(value.map_err(Failure::Refused)?);
            }
            // The server would close the connection on it, at every retry.
            let size = bytes_of(&values[values.len() - width..]) + HEADER_BYTES;
            if size > limit {
                return Err(Failure::Refused(format!(
                    "the row takes {size} bytes, and the server's max_allowed_packet is {limit}"
                )));
            }
        }
        let (mut values, mut statements) = (values.into_iter(), Vec::new());
        while values.len() > 0 {
            let count = self.connection.rows_that_fit(values.as_slice(), width, MAX_ROWS);
            statements.push((shape.text(count), values.by_ref().take(count * width).collect()));
        }
        Ok(statements)
    }

    /// The table's rows that have the keys of these.
    async fn count(&mut self, rows: &[Vec<Value<'_>>]) -> Outcome<i64> {
        let mut total = 0;
        for (delete, values) in self.statements(&self.delete, rows)? {
            let query = delete.replacen("DELETE", "SELECT COUNT(*)", 1);
            let Connection { client, link, .. } = &mut self.connection;
            total += link.call(client.exec_first(query, values)).await?.unwrap_or(0);
        }
        Ok(total)
    }

    async fn execute(&mut self, statements: Vec<(String, Vec<Wire>)>) -> Outcome<()> {
        let Connection { client, link, .. } = &mut self.connection;
        for (text, values) in statements {
            link.call(client.exec_drop(text, values)).await?;
        }
        Ok(())
    }
}

impl SinkSession for Sink {
    async fn apply(&mut self, changes: &Changes<'_>) -> Outcome<()> {
        let writes = self.statements(&self.write, &changes.writes)?;
        let deletes = self.statements(&self.delete, &changes.deletes)?;
        // Even one statement needs this: were it to commit itself, one that we had given up on
        // could still do so after the newer changes of the next session.
        self.connection.run("START TRANSACTION").await?;
        let applying = async {
            self.execute(writes).await?;
            let before = self.count(changes.late_writes()).await?;
            self.execute(deletes).await?;
            check_late_writes(before, self.count(changes.late_writes()).await?)
        };
        let outcome = applying.await;
        match outcome {
            Ok(()) => self.connection.run("COMMIT").await?,
            Err(Failure::Lost(_)) => {}
            Err(_) => self.connection.run("ROLLBACK").await?,
        }
        outcome
    }
}
