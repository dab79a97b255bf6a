//! What is particular to MySQL and MariaDB.

/// Makes a test for both servers of each function that takes a fresh database.
macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        on_each_server!(mysql, MySql: $($test),+);
        on_each_server!(mariadb, MariaDb: $($test),+);
    };
}

mod hosts;
mod keys;
mod parameters;
mod tls;
mod values;

use mqflow_testkit::{Job, Outcome};

use crate::support::table_at;

fn run(url: &str, parameters: &str, columns: &str, statement: &str) -> Outcome {
    Job::new(&(table_at(&format!("{url}?{parameters}"), columns, "") + statement))
        .env("TZ", "UTC")
        .run()
}

fn read(url: &str, parameters: &str, columns: &str) -> Outcome {
    run(url, parameters, columns, "SELECT * FROM t")
}
