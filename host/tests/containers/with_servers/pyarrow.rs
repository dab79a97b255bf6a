use mqflow_testkit::{Job, pyarrow};
use serde_json::json;

use crate::{JSON, json_rows, set_copy, table};

#[test]
fn pyarrow_reads_our_partitions() {
    let columns = "(id INT, price DECIMAL(9, 2), seen TIMESTAMP(6), tags ARRAY<STRING>, \
        counts MAP<STRING, INT>, point ROW<x DOUBLE>, city STRING)";
    let job = Job::new(
        &(table("src", columns, "input", JSON)
            + &table("dst", &format!("{columns} PARTITIONED BY (city)"), "out", "'parquet'")
            + "INSERT INTO dst SELECT * FROM src;"),
    );
    let mut full = json!({"id": 1, "price": "-12.35", "seen": "1969-12-31 23:59:58.123456",
        "tags": ["a", null], "counts": {"k": 1}, "point": {"x": 0.5}, "city": "a/b=c"});
    let empty = json!({"id": 2, "price": null, "seen": null, "tags": [], "counts": null,
        "point": null, "city": "北京"});
    job.write("input", format!("{full}\n{empty}"));
    job.clone().env("TZ", "UTC").run().success();

    full["counts"] = json!([["k", 1]]);
    assert_eq!(pyarrow::read(&job.dir().join("out")), [full, empty]);
}

#[test]
fn we_read_pyarrows_units_encodings_and_codecs() {
    let job = Job::new("").env("TZ", "Asia/Shanghai");
    pyarrow::write_samples(job.dir());
    let columns = "(name STRING, small SMALLINT, price DECIMAL(5, 1), `raw` BYTES, clock TIME(3), \
        moment TIMESTAMP_LTZ(3), tags ARRAY<STRING>, counts MAP<STRING, BIGINT>, \
        point ROW<x DOUBLE, z INT>, absent INT)";
    let format = "'parquet', 'parquet.utc-timezone' = 'true'";
    set_copy(&job, columns, ("readable", format), ("out", JSON));
    job.run().success();

    let full = json!({"name": "naïve", "small": 200, "price": -12.4, "raw": "YWI=",
        "clock": "01:02:03.004", "moment": "1969-12-31 23:59:58.123Z", "tags": ["a", null],
        "counts": {"k": 1}, "point": {"x": 0.5, "z": null}, "absent": null});
    let rows = json_rows(&job, "out");
    let mut filled =
        rows.iter().filter(|row| row.as_object().unwrap().values().any(|it| !it.is_null()));
    assert_eq!((rows.len(), filled.clone().count()), (36_000, 18_000));
    assert_eq!(filled.find(|row| **row != full), None);

    set_copy(&job, columns, ("brotli", format), ("out", JSON));
    job.run().exit_code(1).stderr_has("Brotli");
}
