//! Compressed files, Parquet files and Avro containers.

use std::io::Read;
use std::process::Command;

use mqflow_testkit::{Job, Signal};

use super::{
    CSV, MANY, assert_resumes_after_a_kill, container, copying, lines, looking_up, printing,
};

const EXTENSIONS: [&str; 6] = ["gz", "GZIP", "deflate", "bz2", "xz", "zst"];

pub fn packed(extension: &str, text: &str) -> Vec<u8> {
    let program = match extension {
        "zst" => return zstd::encode_all(text.as_bytes(), 1).unwrap(),
        "deflate" => {
            let mut bytes = Vec::new();
            let mut encoder = flate2::read::ZlibEncoder::new(text.as_bytes(), Default::default());
            return encoder.read_to_end(&mut bytes).map(|_| bytes).unwrap();
        }
        "bz2" => "bzip2",
        "xz" => "xz",
        _ => "gzip",
    };
    let folder = Job::new("");
    Command::new(program).arg("-1c").arg(folder.write("text", text)).output().unwrap().stdout
}

#[test]
fn each_compression_resumes_after_a_kill() {
    for extension in EXTENSIONS {
        let job = copying("in", "csv");
        job.write(&format!("in/p=7/part.csv.{extension}"), packed(extension, &lines(MANY)));
        assert_resumes_after_a_kill(&job);
    }
}

#[test]
fn joined_streams_are_all_read_and_an_empty_file_has_no_rows() {
    let job = printing("(a INT)", &format!("{CSV}, 'source.skip-header' = 'true'"));
    for extension in ["gz", "bz2", "xz", "zst"] {
        let parts = ["Title\na\n1\n", "2\n"].map(|text| packed(extension, text));
        job.write(&format!("in/joined.{extension}"), parts.concat());
        job.write(&format!("in/empty.{extension}"), "");
    }
    assert_eq!(job.run().success().lines(), ["+I[1]", "+I[2]"].repeat(4));
}

#[test]
fn a_compressed_file_that_is_cut_short_or_is_none_fails_the_job() {
    for extension in EXTENSIONS {
        let whole = packed(extension, &lines(0..1000));
        for bytes in
            [&whole[..whole.len() / 2], &whole[..whole.len() - 2], b"1\n2\n3\n4\n5\n6\n7\n8\n"]
        {
            let job = printing("(a INT)", &format!("{CSV}, 'csv.ignore-parse-errors' = 'true'"));
            job.write(&format!("in/part.{extension}"), bytes);
            job.run().exit_code(1).stderr_has(&format!("cannot read in/part.{extension}"));
        }
    }
}

#[test]
fn containers_resume_after_a_kill_and_are_looked_up() {
    for format in ["parquet", "avro"] {
        let bytes = container(format, MANY);
        let job = copying("in", format);
        job.write("in/p=7/part", &bytes);
        job.write("in/p=7/empty", "");
        assert_resumes_after_a_kill(&job);

        let job = looking_up("in", format);
        job.write("in/p=x/part", container(format, 2..3));
        assert_eq!(job.run().success().lines(), ["+I[1, null]", "+I[2, x]"]);
        job.write("in/p=x/part", &bytes[..bytes.len() / 2]);
        job.run().exit_code(1).stderr_has("in/p=x/part");
    }
}

#[test]
fn a_container_is_read_again_only_if_its_content_is_new() {
    let options = "'format' = 'parquet', 'source.monitor-interval' = '20ms'";
    let job = printing("(a INT, `file.name` STRING METADATA)", options);
    let [first, second] = [1..2, 2..3].map(|numbers| container("parquet", numbers));
    for (files, expected) in [
        (vec![("a", &first), ("b", &first)], ["+I[1, a]", "+I[1, b]"]),
        (vec![("a", &first), ("b", &second), ("c", &second)], ["+I[2, b]", "+I[2, c]"]),
    ] {
        files.iter().for_each(|(name, bytes)| _ = job.write(&format!("in/{name}"), bytes));
        let running = job.spawn();
        expected.iter().for_each(|row| _ = running.wait_for_stdout(row));
        assert_eq!(running.stop(Signal::TERM).success().lines(), expected);
    }
}
