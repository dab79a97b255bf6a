//! Files in S3.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::SeqCst};

use mqflow_testkit::s3::{Bucket, S3};
use mqflow_testkit::{Job, Signal, wait_until};

use super::packed::packed;
use super::{
    CSV, MANY, assert_has_many, assert_resumes_after_a_kill, container, copying, lines, looking_up,
    table,
};

/// A format, a file's name, and its bytes.
fn files_of_many() -> [(&'static str, &'static str, Vec<u8>); 4] {
    [
        // A break can then fall between the lines of a row.
        ("csv", "part", String::from_iter(MANY.map(|a| format!("\"\n\n{a}\"\n"))).into()),
        ("csv", "part.gz", packed("gz", &lines(MANY))),
        ("parquet", "part", container("parquet", MANY)),
        ("avro", "part", container("avro", MANY)),
    ]
}

/// The bucket behind a link that breaks every connection while it has no bytes left for replies.
fn rationed(bucket: &Bucket, bytes: usize) -> (Bucket, Arc<AtomicIsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let behind = bucket.at(&listener.local_addr().unwrap().to_string());
    let (server, ration) =
        (bucket.address().to_owned(), Arc::new(AtomicIsize::new(bytes as isize)));
    let shared = ration.clone();
    std::thread::spawn(move || {
        for mut job in listener.incoming().flatten() {
            let (mut server, left) = (TcpStream::connect(&server).unwrap(), shared.clone());
            let (mut from, mut to) = (job.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::thread::spawn(move || {
                let mut piece = [0; 4096];
                while let Ok(length @ 1..) = server.read(&mut piece)
                    && left.fetch_sub(length as isize, SeqCst) > 0
                    && job.write_all(&piece[..length]).is_ok()
                {}
                job.shutdown(Shutdown::Both)
            });
        }
    });
    (behind, ration)
}

#[test]
fn each_kind_of_file_resumes_after_a_kill_and_after_an_outage() {
    for (format, name, bytes) in files_of_many() {
        let bucket = S3::bucket();
        bucket.put(&format!("in/p=7/{name}"), &bytes);
        assert_resumes_after_a_kill(&bucket.given_to(copying(&bucket.url("in"), format)));

        let (flaky, ration) = rationed(&bucket, bytes.len() * 3 / 4);
        let job = flaky.given_to(copying(&bucket.url("in"), format));
        let running = job.spawn();
        running.wait_for_stderr("trying again");
        ration.store(isize::MAX, SeqCst);
        running.wait().success();
        assert_has_many(&job);
    }
}

#[test]
fn a_monitored_folder_gives_new_and_replaced_objects_once_through_an_outage() {
    let bucket = S3::bucket();
    let (flaky, ration) = rationed(&bucket, 1 << 30);
    let options =
        format!("{CSV}, 'source.monitor-interval' = '50ms', 'source.forget-after' = '1ms'");
    let path = bucket.url("in").replace("s3:", "s3a:");
    let table = table("(a INT, p STRING) PARTITIONED BY (p)", &path, &options);
    let job = flaky.given_to(Job::new(&format!(
        "SET 'execution.checkpointing.interval' = '50ms'; {table} SELECT * FROM t;"
    )));
    let running = job.spawn();
    for hidden in ["in/p=x/_SUCCESS", "in/.staging/p=x/part", "inner/p=x/part"] {
        bucket.put(hidden, "0");
    }
    bucket.put("in/p=a%2Fb/part", "1");
    running.wait_for_stdout("+I[1, a/b]");
    ration.store(0, SeqCst);
    running.wait_for_stderr("will look again");
    bucket.put("in/p=a%2Fb/part", "2");
    ration.store(isize::MAX, SeqCst);
    running.wait_for_stdout("+I[2, a/b]");
    assert_eq!(running.stop(Signal::TERM).success().lines(), ["+I[1, a/b]", "+I[2, a/b]"]);

    bucket.put("in/p=c/part", "3");
    let running = job.spawn();
    running.wait_for_stdout("+I[3, c]");
    bucket.delete("in/p=a%2Fb/part");
    let state = || std::fs::read_to_string(job.dir().join(".mqflow/job/checkpoint")).unwrap();
    wait_until("the object is forgotten", || !state().contains("a%2Fb"));
    assert_eq!(running.stop(Signal::TERM).success().lines(), ["+I[3, c]"]);
}

#[test]
fn a_path_may_name_one_object_but_not_nothing() {
    let bucket = S3::bucket();
    bucket.put("in/a.csv", "1\n");
    bucket.put("in/b.txt", "2\n");
    let job = |name| {
        let columns = "(a INT, `file.path` STRING METADATA, `file.name` STRING METADATA, `file.size` BIGINT METADATA)";
        let options = format!("{CSV}, 'source.path.regex-pattern' = '/.*csv'");
        bucket
            .given_to(Job::new(&(table(columns, &bucket.url(name), &options) + "SELECT * FROM t;")))
    };
    let url = bucket.url("in/a.csv");
    let expected = format!("+I[1, /{}, a.csv, 2]", url.splitn(4, '/').last().unwrap());
    for name in ["in", "in/a.csv"] {
        assert_eq!(job(name).run().success().lines(), [&expected]);
    }
    job("i").run().exit_code(1).stderr_has("nothing is there");
}

#[test]
fn a_table_in_s3_is_looked_up() {
    let bucket = S3::bucket();
    bucket.put("in/p=x/part", container("parquet", 2..3));
    let job = bucket.given_to(looking_up(&bucket.url("in"), "parquet"));
    assert_eq!(job.run().success().lines(), ["+I[1, null]", "+I[2, x]"]);
}

#[test]
fn the_marks_of_empty_folders_are_no_files() {
    let bucket = S3::bucket();
    bucket.put("in/p=x/part", "1\n");
    for mark in ["in/p=y/", "in/p=z_$folder$"] {
        bucket.put(mark, "");
    }
    let table = table("(a INT, p STRING) PARTITIONED BY (p)", &bucket.url("in"), CSV);
    let job = bucket.given_to(Job::new(&(table + "SELECT * FROM t;")));
    assert_eq!(job.run().success().lines(), ["+I[1, x]"]);
}
