//! Finds, before the first row, a table that could take no row or would never be upserted.

use mysql_async::prelude::Queryable;

use super::connection::Connection;
use super::real_table::{RealColumn, RealTable};
use crate::database::Outcome;
use crate::target::Target;

const IS_VIEW: &str = "SELECT 1 FROM information_schema.TABLES WHERE TABLE_TYPE = 'VIEW' \
                       AND TABLE_NAME = ? AND TABLE_SCHEMA = COALESCE(?, DATABASE())";
/// A lax server or a trigger can give a column its value.
const FILLS_COLUMNS: &str = "SELECT 1 FROM DUAL WHERE @@sql_mode NOT LIKE '%STRICT%' OR EXISTS ( \
                             SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_TABLE = ? \
                             AND EVENT_OBJECT_SCHEMA = COALESCE(?, DATABASE()))";

pub async fn check(connection: &mut Connection, table: &RealTable, target: &Target) -> Outcome<()> {
    // A view shows neither indexes nor defaults.
    if !target.key.is_empty()
        && !has_index_for_key(connection, table, &target.key).await?
        && !holds(connection, IS_VIEW, target).await?
    {
        return Err(target.unmatched_key().into());
    }
    let is_declared = |real: &RealColumn| table.columns.iter().any(|it| it.real.name == real.name);
    if let Some(RealColumn { name, .. }) =
        table.all.iter().find(|it| it.is_needed && !is_declared(it))
        && !holds(connection, IS_VIEW, target).await?
        && !holds(connection, FILLS_COLUMNS, target).await?
    {
        return Err(target.undeclared_column(name).into());
    }
    Ok(())
}

/// MySQL upserts by any unique index. Without one that goes with the key, it would only append.
async fn has_index_for_key(
    connection: &mut Connection,
    table: &RealTable,
    key: &[usize],
) -> Outcome<bool> {
    let key = Vec::from_iter(key.iter().map(|it| &table.columns[*it].real.name));
    Ok(table.unique_indexes(connection).await?.iter().any(|index| {
        let names = Vec::from_iter(index.iter().flatten().map(|it| &it.name));
        names.iter().all(|it| key.contains(it)) || key.iter().all(|it| names.contains(it))
    }))
}

/// Whether a query for the table's name and its database's has a row.
async fn holds(connection: &mut Connection, query: &str, target: &Target) -> Outcome<bool> {
    let mut parts = target.name.iter().rev().map(|part| part.text.clone());
    let found = connection.client.exec_first::<u8, _, _>(query, (parts.next(), parts.next()));
    Ok(connection.link.call(found).await?.is_some())
}
