//! The real table behind a declared one.
//!
//! Flink sends names unquoted, so PostgreSQL lowers them. Here a name is looked up that way first,
//! then as it is written, and what is found is always quoted.

use mqflow_connector_api::{Error, TableColumn};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::connection::Connection;
use super::types::Kind;
use crate::database::Outcome;
use crate::options::TABLE_NAME;
use crate::target::{NamePart, Target, name_parts};

/// The rows of tables that inherit from it are outside its primary key.
const TABLE: &str = "SELECT c.oid, format('%I.%I', n.nspname, c.relname), \
        c.relkind = 'r' AND c.relhassubclass, \
        c.relkind NOT IN ('r', 'p') OR c.relhasrules OR EXISTS (SELECT FROM pg_trigger g \
            WHERE g.tgrelid = c.oid AND g.tgtype & 7 = 7) \
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
    WHERE c.oid = coalesce(to_regclass($1), to_regclass($2))";

/// Follows domains and arrays down to a plain type.
const COLUMNS: &str = "WITH RECURSIVE layers (attnum, type, is_array, depth) AS ( \
        SELECT attnum, atttypid, false, 0 FROM pg_attribute \
        WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped \
        UNION ALL \
        SELECT l.attnum, CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.typelem END, \
            l.is_array OR t.typtype <> 'd', l.depth + 1 \
        FROM layers l JOIN pg_type t ON t.oid = l.type \
        WHERE t.typtype = 'd' OR (t.typcategory = 'A' AND t.typelem <> 0)) \
    SELECT DISTINCT ON (a.attnum) a.attname::text, format_type(a.atttypid, a.atttypmod), t.oid, \
        t.typcategory = 'S', format('%I.%I', n.nspname, t.typname), l.is_array, \
        a.attnotnull AND NOT a.atthasdef AND a.attidentity = '' AND d.typdefault IS NULL, \
        (SELECT array_position(k.conkey, a.attnum) FROM pg_constraint k \
            WHERE k.conrelid = $1 AND k.contype = 'p'), \
        has_column_privilege($1, a.attnum, 'SELECT') \
    FROM layers l JOIN pg_attribute a ON a.attrelid = $1 AND a.attnum = l.attnum \
        JOIN pg_type d ON d.oid = a.atttypid JOIN pg_type t ON t.oid = l.type \
        JOIN pg_namespace n ON n.oid = t.typnamespace \
    ORDER BY a.attnum, l.depth DESC";

pub struct RealColumn {
    pub name: String,
    pub quoted: String,
    /// For messages.
    pub shown_type: String,
    /// Of its elements, if it is an array.
    pub kind: Kind,
    pub is_array: bool,
    /// Its type without a length, to which a cast would cut a value where an assignment fails.
    pub cast: String,
    /// Whether it has neither NULL nor a default.
    pub is_required: bool,
    key_position: Option<i32>,
    is_readable: bool,
}

impl RealColumn {
    fn of(row: &Row) -> Result<Self, tokio_postgres::Error> {
        let (name, is_array): (String, bool) = (row.try_get(0)?, row.try_get(5)?);
        Ok(Self {
            quoted: quote(&name),
            name,
            shown_type: row.try_get(1)?,
            kind: Kind::of(row.try_get(2)?, row.try_get(3)?),
            is_array,
            cast: row.try_get::<_, String>(4)? + if is_array { "[]" } else { "" },
            is_required: row.try_get(6)?,
            key_position: row.try_get(7)?,
            is_readable: row.try_get(8)?,
        })
    }
}

pub struct RealTable<'a> {
    pub target: &'a Target,
    /// With its schema, and quoted.
    pub name: String,
    pub columns: Vec<RealColumn>,
    /// Whether a trigger, a rule or a view may fill in columns.
    pub rewrites_rows: bool,
    has_children: bool,
}

impl<'a> RealTable<'a> {
    pub async fn find(connection: &Connection, target: &'a Target) -> Outcome<Self> {
        let spelt = |spell: fn(&NamePart) -> String| {
            target.name.iter().map(|part| quote(&spell(part))).collect::<Vec<_>>().join(".")
        };
        let (as_flink, as_written) = (spelt(lowered), spelt(|part| part.text.clone()));
        let found =
            connection.all(TABLE, &[(&as_flink, Type::TEXT), (&as_written, Type::TEXT)]).await?;
        let Some(table) = found.first() else {
            let cause = format!("names {}, which the database does not have", target.shown_name());
            let help = "create the table, or name its schema, as in 'SCHEMA.TABLE'";
            return Err(Error::option(TABLE_NAME, cause).with_help(help).into());
        };
        let columns = connection.all(COLUMNS, &[(&table.try_get::<_, u32>(0)?, Type::OID)]).await?;
        Ok(Self {
            target,
            name: table.try_get(1)?,
            columns: columns.iter().map(RealColumn::of).collect::<Result<_, _>>()?,
            has_children: table.try_get(2)?,
            rewrites_rows: table.try_get(3)?,
        })
    }

    pub fn column(&self, declared: &str) -> Outcome<&RealColumn> {
        let as_flink = match name_parts(declared).as_deref() {
            Some([part]) => lowered(part),
            _ => declared.into(),
        };
        // A script that declares both `userId` and `userid` means two columns.
        let is_taken = self.target.columns.iter().any(|it| it.name == as_flink);
        let names = if is_taken { [declared, &as_flink] } else { [&as_flink, declared] };
        let found = names.iter().find_map(|name| self.columns.iter().find(|it| it.name == *name));
        found.ok_or_else(|| {
            let real: Vec<&str> = self.columns.iter().map(|it| it.name.as_str()).collect();
            self.target.missing_column(declared, &real).into()
        })
    }

    /// The declared column at `index`, and its real one.
    pub fn pair(&self, index: usize) -> Outcome<(&'a TableColumn, &RealColumn)> {
        let declared = &self.target.columns[index];
        Ok((declared, self.column(&declared.name)?))
    }

    /// Empty unless it tells all rows apart, and the user may read it.
    pub fn primary_key(&self) -> Vec<&RealColumn> {
        let mut key: Vec<_> = self.columns.iter().filter(|it| it.key_position.is_some()).collect();
        key.sort_by_key(|column| column.key_position);
        if self.has_children || key.iter().any(|column| !column.is_readable) {
            Vec::new()
        } else {
            key
        }
    }
}

fn lowered(part: &NamePart) -> String {
    if part.is_quoted { part.text.clone() } else { part.text.to_ascii_lowercase() }
}

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
