//! Columns that come from the names of folders.

use mqflow_testkit::Signal;

use super::{CSV, looking_up, printing};

#[test]
fn folders_give_typed_values_and_markers_are_left_out() {
    let job = printing(
        "(s STRING, a INT, _n TINYINT, b BOOLEAN, f FLOAT, d DATE, t TIMESTAMP(3), z STRING)
         PARTITIONED BY (t, s, _n, b, f, d)",
        &format!("{CSV}, 'source.skip-header' = 'true'"),
    );
    let first = "in/t=2024-01-31T10%3A00/s=a%2Fb %25上/_n=-3/b=TRUE/f=1.5E-5/d=1969-12-31";
    let nulls = ["t", "s", "_n", "b", "f", "d"].map(|name| format!("{name}=__DEFAULT_PARTITION__"));
    job.write(&format!("{first}/deeper/part"), "a,z\n1,x\n");
    job.write(&format!("in/{}/part", nulls.join("/")), "a,z\n2,y\n");
    for hidden in [&format!("{first}/_SUCCESS"), &format!("{first}/.part"), "in/_temporary/part"] {
        job.write(hidden, "not\nrows");
    }
    let outcome = job.run().success();
    assert!(!outcome.stderr.contains("header"), "{}", outcome.stderr);
    let expected = [
        "+I[a/b %上, 1, -3, true, 1.5E-5, 1969-12-31, 2024-01-31T10:00, x]",
        "+I[null, 2, null, null, null, null, null, y]",
    ];
    assert_eq!(outcome.lines(), expected);
}

#[test]
fn the_folder_wins_over_the_file_and_the_default_name_can_be_chosen() {
    let options = "'format' = 'json', 'partition.default-name' = 'none'";
    let job = printing("(a INT, p STRING) PARTITIONED BY (p)", options);
    job.write("in/p=__DEFAULT_PARTITION__/part", r#"[{"a":1,"p":"own"},{"a":2}]"#);
    job.write("in/p=none/part", r#"{"a":3}"#);
    let expected = ["+I[1, __DEFAULT_PARTITION__]", "+I[2, __DEFAULT_PARTITION__]", "+I[3, null]"];
    assert_eq!(job.run().success().lines(), expected);
}

#[test]
fn a_folder_that_does_not_fit_is_named_and_can_be_moved_away() {
    for (file, expected) in [
        ("p=x/part", "its folder `p=x` does not name a TINYINT"),
        ("p=300/part", "its folder `p=300` does not name a TINYINT"),
        ("q=1/part", "its folder `q=1` is not named `p=…`"),
        ("p=2", "it is in no folder for `p`"),
        ("p=__DEFAULT_PARTITION__/part", "`p` is NOT NULL"),
    ] {
        let job = printing("(a INT, p TINYINT NOT NULL) PARTITIONED BY (p)", CSV);
        job.write("in/p=1/part", "1");
        let misfit = job.write(&format!("in/{file}"), "2");
        job.run().exit_code(1).stderr_has(&format!("in/{file}")).stderr_has(expected);
        std::fs::remove_file(misfit).unwrap();
        assert_eq!(job.run().success().lines(), ["+I[1, 1]"]);
    }
    let job = printing("(a INT, p DECIMAL(5, 2)) PARTITIONED BY (p)", CSV);
    job.check().exit_code(2).stderr_has("cannot be read from a folder's name");
}

#[test]
fn a_date_may_be_the_number_of_days_that_flink_writes() {
    let job = printing("(a INT, d DATE) PARTITIONED BY (d)", CSV);
    job.write("in/d=19753/part", "1");
    assert_eq!(job.run().success().lines(), ["+I[1, 2024-01-31]"]);
    job.write("in/d=20240131/part", "2");
    job.run().exit_code(1).stderr_has("`d=20240131` does not name a DATE");
}

#[test]
fn a_monitored_table_finds_new_partitions() {
    let options = format!("{CSV}, 'source.monitor-interval' = '20ms'");
    let job = printing("(a INT, p INT) PARTITIONED BY (p)", &options);
    job.write("in/p=1/part", "1");
    let running = job.spawn();
    running.wait_for_stdout("+I[1, 1]");
    job.write("next/part", "2");
    std::fs::rename(job.dir().join("next"), job.dir().join("in/p=2")).unwrap();
    running.wait_for_stdout("+I[2, 2]");
    assert_eq!(running.stop(Signal::TERM).success().lines().len(), 2);
}

#[test]
fn a_partitioned_table_of_packed_files_is_looked_up() {
    let job = looking_up("in", "csv");
    job.write("in/p=x/part.gz", super::packed::packed("gz", "2\n"));
    assert_eq!(job.run().success().lines(), ["+I[1, null]", "+I[2, x]"]);
}
