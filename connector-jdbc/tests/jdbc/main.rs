//! The `jdbc` connector on real servers, judged with their own clients.

/// Makes a test for each server of each function that takes a fresh database.
macro_rules! on_each_server {
    ($($test:ident),+ $(,)?) => {
        on_each_server!(postgres, Postgres: $($test),+);
        on_each_server!(mysql, MySql: $($test),+);
        on_each_server!(mariadb, MariaDb: $($test),+);
    };
    ($server:ident, $vendor:ident: $($test:ident),+) => {
        mod $server {
            use mqflow_testkit::database::{Database, Vendor};
            $(
                #[test]
                fn $test() {
                    super::$test(&Database::fresh(Vendor::$vendor));
                }
            )+
        }
    };
}

mod contract;
mod faults;
mod lookup;
mod mysql;
mod options;
mod postgres;
mod scan;
mod sink;
mod support;
