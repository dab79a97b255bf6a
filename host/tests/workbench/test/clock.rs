//! The clock, the machine's zone and chance are fixed.

use super::*;

#[test]
fn every_function_reads_the_fixed_clock_in_utc_unless_the_script_has_a_zone() {
    let select = "SELECT NOW() AS a, CURRENT_TIMESTAMP AS b, PROCTIME() AS c, LOCALTIMESTAMP AS d,
                  CURRENT_DATE AS e, LOCALTIME AS f, UNIX_TIMESTAMP() AS g";
    let row = |instant: &str, local: &str, seconds: u64| {
        let (date, time) = local.split_once(' ').unwrap();
        [format!(
            r#"{{"a":"{instant}Z","b":"{instant}Z","c":"{instant}Z","d":"{local}","e":"{date}","f":"{time}","g":{seconds}}}"#
        )]
    };
    let (job, midnight) = (Job::new(select).env("TZ", "Asia/Tokyo"), "2025-01-01 00:00:00");
    assert_eq!(rows_with(&job, &[], FIRST_SELECT, &[]), row(midnight, midnight, 1_735_689_600));
    let flags = ["--now=1970-01-01T22:00:00+02:00", "--set=table.local-time-zone=Asia/Tokyo"];
    let rows = rows_with(&job, &[], FIRST_SELECT, &flags);
    assert_eq!(rows, row("1970-01-01 20:00:00", "1970-01-02 05:00:00", 72_000));
}

#[test]
fn processing_time_stands_still_and_so_no_state_expires() {
    let source = kafka("t", "n INT, seen AS PROCTIME()", "'format' = 'csv'")
        + "SET 'table.exec.state.ttl' = '1ms';";
    let lines: String = (1..=500).map(|n| format!("{n}\n")).collect();
    for (select, row) in [
        (
            "SELECT window_end, COUNT(*) AS n
             FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(seen), INTERVAL '0.001' SECOND))
             GROUP BY window_start, window_end",
            r#"{"window_end":"2025-01-01 00:00:00.001","n":500}"#,
        ),
        ("SELECT COUNT(*) AS n FROM t GROUP BY n > 0", r#"{"n":500}"#),
        (
            "SELECT n FROM (SELECT n, ROW_NUMBER() OVER (PARTITION BY n > 0 ORDER BY seen DESC) AS r
             FROM t) WHERE r = 1",
            r#"{"n":500}"#,
        ),
        (
            "SELECT COUNT(*) AS n FROM (SELECT n, COUNT(*) OVER (ORDER BY seen
             ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS c FROM t) WHERE n = c",
            r#"{"n":500}"#,
        ),
    ] {
        assert_eq!(selected(&(source.clone() + select), &[("t", &lines)]), [row], "{select}");
    }
}

#[test]
fn random_values_differ_by_row_and_by_call_but_not_by_run() {
    let options = "'connector' = 'datagen', 'number-of-rows' = '20'";
    let script = table("t", "s STRING, ts TIMESTAMP(3)", options)
        + "SELECT s, UUID() AS a, UUID() AS b, CAST(RAND() AS STRING) AS c, ts FROM t";
    let rows = selected(&script, &[]);
    let rows = rows.iter().map(|row| serde_json::from_str::<serde_json::Value>(row).unwrap());
    let values = rows.flat_map(|row| ["s", "a", "b", "c"].map(|name| row[name].to_string()));
    assert_eq!(values.collect::<std::collections::HashSet<_>>().len(), 80);
}
