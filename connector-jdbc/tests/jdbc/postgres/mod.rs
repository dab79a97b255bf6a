//! What is particular to PostgreSQL.

mod keys;
mod names;
mod parameters;
mod tls;
mod types;

use mqflow_testkit::database::{Database, Vendor};

fn database(sql: &str) -> Database {
    let db = Database::fresh(Vendor::Postgres);
    db.execute(sql);
    db
}
