//! Jobs on files, which are read whole.

use mqflow_testkit::Job;

use super::{compare, reports};

const ORDERS: &str = "CREATE TABLE orders (id INT, shop STRING, amount DOUBLE, noted AS NOW())
    WITH ('connector' = 'filesystem', 'path' = 'orders.csv', 'format' = 'csv');";

fn with_orders(statements: &str) -> Job {
    let job = Job::new(&format!("{ORDERS}{statements}"));
    job.write("orders.csv", "1,a,1.5\n2,b,2.5\n3,a,3.5\n4,c,4.5\n");
    job
}

fn copying(format: &str, select: &str) -> String {
    format!(
        "CREATE TABLE copies (id INT, amount DOUBLE, shop STRING) PARTITIONED BY (shop)
           WITH ('connector' = 'filesystem', 'path' = 'copies', 'format' = '{format}');
         INSERT INTO copies {select};"
    )
}

#[test]
fn a_folder_is_read_back_through_its_format() {
    for format in ["json", "csv", "parquet", "avro"] {
        let job = with_orders(&copying(format, "SELECT id, amount, shop FROM orders"));
        job.run().success();
        let whole = "`orders` was read whole";
        reports(compare(&job, &[]), 0, &["4 rows the same, none different", whole, "They agree"]);

        let altered = "SELECT id, IF(id = 4, 0, amount), shop FROM orders WHERE id > 1";
        job.write(Job::SCRIPT, format!("{ORDERS}{}", copying(format, altered)));
        let texts =
            ["1 row changed, in `amount`", "» 4.5", "1 row only in the sink", "They differ"];
        reports(compare(&job, &[]), 1, &texts);
    }
}

#[test]
fn values_are_compared_as_the_format_stores_them() {
    let job = with_orders(
        "CREATE TABLE copies (id INT, note STRING, wakes TIME(3)) WITH ('connector' = 'filesystem',
           'path' = 'copies', 'format' = 'csv', 'csv.null-literal' = 'b');
         INSERT INTO copies SELECT id, shop, TIME '01:02:03.456' FROM orders;",
    );
    job.run().success();
    reports(compare(&job, &[]), 0, &["4 rows the same"]);
}

#[test]
fn two_scripts_are_held_against_each_other() {
    let job =
        with_orders("SELECT shop, SUM(amount) AS total, COUNT(*) AS n FROM orders GROUP BY shop;");
    let against = |select: &str| {
        job.write("other.sql", format!("{ORDERS}{select} FROM orders GROUP BY shop;"));
        compare(&job, &["other.sql"])
    };
    let reordered = "SELECT CAST(COUNT(id) AS INT) AS n, shop, SUM(amount) AS total";
    reports(against(reordered), 0, &["3 rows the same"]);
    let highest = "SELECT shop, MAX(amount) AS total, COUNT(*) AS n";
    reports(against(highest), 1, &["1 row changed, in `total`", "| other.sql | a    | » 3.5"]);
    let narrower = "SELECT shop, SUM(amount) AS total";
    reports(against(narrower), 1, &["only job.sql has the column `n`"]);
    let broken = against("SELECT shop, nothing").exit_code(2);
    broken.stderr_has("--> other.sql:");
}

#[test]
fn what_depends_on_chance_is_left_out_by_name() {
    let job = with_orders(
        "CREATE VIEW tagged AS SELECT *, CONCAT(shop, UUID()) AS tag FROM orders;
         SELECT id, MAX(tag) AS tag, MAX(DATE_FORMAT(noted, 'ss.SSS')) AS moment,
           MAX(JSON_OBJECT('shop' VALUE shop)) AS body
         FROM tagged WHERE RAND() < 2 GROUP BY id;",
    );
    let texts = [
        "4 rows the same",
        "column `tag`, which depends on UUID",
        "column `moment`, which depends on NOW",
        "warning: a filter depends on RAND",
    ];
    let report = reports(compare(&job, &[Job::SCRIPT]), 0, &texts);
    assert!(!report.contains("body"), "{report}");
}

#[test]
fn comparing_nothing_is_no_agreement() {
    for select in ["SELECT id FROM orders WHERE id > 9;", "SELECT UUID() AS tag FROM orders;"] {
        reports(compare(&with_orders(select), &[Job::SCRIPT]), 1, &["Nothing was compared"]);
    }
}

#[test]
fn a_value_cannot_give_the_terminal_orders() {
    let job = with_orders("SELECT id, CONCAT(shop, CHR(27), '[2J') AS shop FROM orders;");
    job.write("other.sql", format!("{ORDERS}SELECT id, shop FROM orders;"));
    let report = reports(compare(&job, &["other.sql"]), 1, &["4 rows changed"]);
    assert!(!report.contains('\x1b'), "{report:?}");
}
