//! Files as people save them.

use super::*;

#[test]
fn marks_line_ends_and_blank_lines_change_nothing() {
    let job = Job::new(&(kafka("t", "word STRING", "'format' = 'raw'") + "SELECT * FROM t"));
    let saved: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")).into(),
        |text| format!("\n{}\n  \n\n", text.replace('\n', "\n\n")).into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for save in saved {
        job.write("in", save("茶\nb"));
        job.write("want", save("{\"word\":\"b\"}\n{\"word\":\"茶\"}"));
        test(&job, &[], &["--input", "t=in", "--expect", "SELECT 1=want"]).success();
    }
}

#[test]
fn a_table_of_files_keeps_its_header_and_its_rows_of_several_lines() {
    let options = "'connector' = 'filesystem', 'path' = 'absent', 'format' = 'csv', 'source.skip-header' = 'true'";
    let job = Job::new(&(table("t", "n INT, note STRING", options) + "SELECT * FROM t"));
    job.write("more", "n,note\n2,c");
    assert_eq!(
        rows_with(&job, &[("t", "n,note\n1,\"a\n\nb\"\n")], FIRST_SELECT, &["--input=t=more"]),
        [r#"{"n":1,"note":"a\n\nb"}"#, r#"{"n":2,"note":"c"}"#]
    );
}

#[test]
fn the_columns_of_partitions_are_a_key() {
    let script = "CREATE TABLE t (n INT, dt STRING) PARTITIONED BY (dt)
                  WITH ('connector' = 'filesystem', 'path' = 'absent', 'format' = 'csv');
                  SELECT * FROM t";
    let lines = "1\n{\"$key\":{\"dt\":\"a\"},\"$value\":\"2\"}\n{\"$row\":{\"n\":3,\"dt\":\"b\"}}";
    assert_eq!(
        selected(script, &[("t", lines)]),
        [r#"{"n":1,"dt":null}"#, r#"{"n":2,"dt":"a"}"#, r#"{"n":3,"dt":"b"}"#]
    );
}
