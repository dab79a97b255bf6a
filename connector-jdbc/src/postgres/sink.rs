//! Appends, upserts and deletes.

use mqflow_connector_api::{Error, Value};

use super::catalog::RealTable;
use super::connection::Connection;
use super::encode::{Inputs, parameters};
use super::types::check_written;
use crate::database::{Changes, Failure, Outcome, SinkSession, check_late_writes};

struct Statement {
    sql: String,
    inputs: Inputs,
}

pub struct Sink {
    connection: Connection,
    write: Statement,
    delete: Statement,
    count: Statement,
}

impl Sink {
    pub async fn open(
        connection: Connection,
        table: &RealTable<'_>,
        parses_strings: bool,
    ) -> Outcome<Self> {
        check_columns(table, parses_strings)?;
        let write = write_statement(table)?;
        let delete = by_keys(table, "DELETE", "USING")?;
        let count = by_keys(table, "SELECT count(*)", "CROSS JOIN")?;
        // Planning checks the key, the grants and generated columns, and fires no trigger.
        let (plan, arrays) = (format!("EXPLAIN {}", write.sql), write.inputs.arrays(&[]));
        match connection.execute(&plan, &parameters(&arrays)).await {
            Err(Failure::Final(error)) if error.message.ends_with("(SQLSTATE 42P10)") => {
                Err(table.target.unmatched_key().into())
            }
            Err(Failure::Passing(cause)) if cause.ends_with("(SQLSTATE 55000)") => {
                Err(Error::configuration(cause).into())
            }
            planned => planned.map(|()| Self { connection, write, delete, count }),
        }
    }

    async fn run(&self, statement: &Statement, rows: &[Vec<Value<'_>>]) -> Outcome<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.connection.execute(&statement.sql, &parameters(&statement.inputs.arrays(rows))).await
    }

    /// The table's rows that have the keys of these.
    async fn count(&self, rows: &[Vec<Value<'_>>]) -> Outcome<i64> {
        if rows.is_empty() {
            return Ok(0);
        }
        let Statement { sql, inputs } = &self.count;
        let counted = self.connection.all(sql, &parameters(&inputs.arrays(rows))).await?;
        Ok(counted.first().map_or(Ok(0), |row| row.try_get(0))?)
    }
}

impl SinkSession for Sink {
    /// Even one statement waits for its own COMMIT. One that hangs on a connection which was given
    /// up could otherwise commit later, over newer rows.
    async fn apply(&mut self, changes: &Changes<'_>) -> Outcome<()> {
        self.connection.execute("BEGIN", &[]).await?;
        let applying = async {
            self.run(&self.write, &changes.writes).await?;
            let before = self.count(changes.late_writes()).await?;
            self.run(&self.delete, &changes.deletes).await?;
            check_late_writes(before, self.count(changes.late_writes()).await?)
        };
        match applying.await {
            Ok(()) => self.connection.execute("COMMIT", &[]).await,
            Err(failure @ (Failure::Refused(_) | Failure::Objected(_))) => {
                self.connection.execute("ROLLBACK", &[]).await.and(Err(failure))
            }
            Err(failure) => Err(failure),
        }
    }
}

fn check_columns(table: &RealTable<'_>, parses_strings: bool) -> Outcome<()> {
    let mut written = Vec::new();
    for index in 0..table.target.columns.len() {
        let (declared, real) = table.pair(index)?;
        check_written(table.target, declared, real, parses_strings)?;
        written.push(&real.name);
    }
    match table.columns.iter().find(|it| it.is_required && !written.contains(&&it.name)) {
        Some(column) if !table.rewrites_rows => {
            Err(table.target.undeclared_column(&column.name).into())
        }
        _ => Ok(()),
    }
}

fn write_statement(table: &RealTable<'_>) -> Outcome<Statement> {
    let mut inputs = Inputs::default();
    let (mut names, mut values, mut key, mut updates) = (vec![], vec![], vec![], vec![]);
    for index in 0..table.target.columns.len() {
        let (declared, real) = table.pair(index)?;
        let name = real.quoted.as_str();
        names.push(name);
        values.push(inputs.add(index, &declared.data_type, real));
        if table.target.key.contains(&index) {
            key.push(name);
        } else {
            updates.push(format!("{name} = EXCLUDED.{name}"));
        }
    }
    let conflict = match (key.join(", "), updates.join(", ")) {
        (key, _) if key.is_empty() => String::new(),
        (key, updates) if updates.is_empty() => format!(" ON CONFLICT ({key}) DO NOTHING"),
        (key, updates) => format!(" ON CONFLICT ({key}) DO UPDATE SET {updates}"),
    };
    let (names, values, rows) = (names.join(", "), values.join(", "), inputs.unnest());
    let sql =
        format!("INSERT INTO {} AS t ({names}) SELECT {values} FROM {rows}{conflict}", table.name);
    Ok(Statement { sql, inputs })
}

fn by_keys(table: &RealTable<'_>, verb: &str, joiner: &str) -> Outcome<Statement> {
    let (mut inputs, mut conditions) = (Inputs::default(), Vec::new());
    for index in &table.target.key {
        let (declared, real) = table.pair(*index)?;
        // The key must be converted as it was when it was written, such as a TIMESTAMP to a date.
        let value = inputs.add(*index, &declared.data_type, real);
        conditions.push(format!("t.{} = {value}::{}", real.quoted, real.cast));
    }
    let (rows, condition) = (inputs.unnest(), conditions.join(" AND "));
    Ok(Statement {
        sql: format!("{verb} FROM {} t {joiner} {rows} WHERE {condition}", table.name),
        inputs,
    })
}
