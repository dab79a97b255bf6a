//! Keyed state on S3.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use mqflow_objects::{Access, Folder, Location};
use mqflow_state::{Result, Store};

fn open(url: &str, settings: Vec<(String, String)>) -> Result<Store> {
    let folder = Folder::open_with(&Location::parse(url)?, &Access::new(settings, [])?)?;
    Store::open_on_s3(folder, Duration::from_secs(600), false)
}

/// A server that holds nothing, and gives every write this status.
fn server_that_answers_writes_with(status: u16) -> Vec<(String, String)> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut request = BufReader::new(&stream);
            let lines = request.by_ref().lines().map_while(|line| line.ok());
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
            request.read_exact(&mut vec![0; length.map_or(0, |it| it.parse().unwrap())]).unwrap();
            let status = if head[0].starts_with("PUT") { status } else { 404 };
            let headers = "etag: \"1\"\r\ncontent-length: 0\r\nconnection: close";
            write!(&stream, "HTTP/1.1 {status} Status\r\n{headers}\r\n\r\n").unwrap();
        }
    });
    let settings = [("s3.endpoint", &*endpoint), ("s3.access-key", "a"), ("s3.secret-key", "s")];
    settings.map(|(key, value)| (key.into(), value.into())).into()
}

#[test]
fn a_server_that_ignores_or_lacks_conditional_writes_is_refused() {
    for (status, expected) in [(200, "ignores the conditions"), (501, "conditional writes")] {
        let error = open("s3://lake/state", server_that_answers_writes_with(status)).err().unwrap();
        assert!(error.is_refusal && format!("{error:?}").contains(expected), "{error:?}");
    }
}

mod with_servers {
    use std::collections::BTreeSet;

    use mqflow_testkit::Relay;
    use mqflow_testkit::s3::{Bucket, S3};

    use crate::job::{AMPLE, Job, key, noise};

    const ORPHAN: &str = "mqflow-keys-0123456789abcdef.parquet";

    fn job_in(bucket: &Bucket, memory_bytes: usize) -> Job {
        Job::on(super::open(&bucket.url("state"), bucket.settings()).unwrap(), 2, memory_bytes)
            .unwrap()
    }

    fn files_of_keys(bucket: &Bucket) -> BTreeSet<String> {
        bucket.names("state").into_iter().filter(|name| name.ends_with(".parquet")).collect()
    }

    #[test]
    fn merged_files_and_orphans_are_deleted_and_the_users_files_stay() {
        let bucket = S3::bucket();
        bucket.put(&format!("state/{ORPHAN}"), "left by a kill");
        bucket.put("state/notes", "the user's");
        let (mut job, mut rounds) = (job_in(&bucket, AMPLE), 0);
        while job.files().len() == rounds {
            job.put(&key(rounds), noise(rounds, 10)).unwrap();
            job.checkpoint().unwrap();
            rounds += 1;
        }
        let listed = BTreeSet::from_iter(job.files().iter().map(|file| file.name.clone()));
        drop(job);
        assert_eq!(files_of_keys(&bucket), listed);

        let mut job = job_in(&bucket, AMPLE);
        (0..rounds).for_each(|it| assert_eq!(job.get(&key(it)), Some(noise(it, 10))));
        job.into_store().clear().unwrap();
        assert_eq!(bucket.names("state"), ["checkpoint", "mqflow-owner", "notes"]);
        assert_eq!(job_in(&bucket, AMPLE).store.resumed_from(), None);
    }

    #[test]
    fn a_file_of_several_parts_comes_back_whole_and_spills_locally() {
        let (bucket, value) = (S3::bucket(), noise(0, 9 << 20));
        let mut job = job_in(&bucket, AMPLE);
        job.put(b"large", value.clone()).unwrap();
        job.checkpoint().unwrap();
        assert!(job.files()[0].bytes > 8 << 20);
        drop(job);
        let mut job = job_in(&bucket, 1 << 20);
        job.upkeep(0);
        assert!(job.get(b"large") == Some(value));
        assert_eq!((bucket.names("state").len(), bucket.open_uploads().len()), (3, 0));
    }

    #[test]
    fn a_former_owner_that_trusts_its_lease_neither_writes_nor_deletes() {
        let bucket = S3::bucket();
        let mut former = job_in(&bucket, AMPLE);
        former.put(b"key", "first".into()).unwrap();
        former.checkpoint().unwrap();
        bucket.delete("state/mqflow-owner");
        let mut successor = job_in(&bucket, AMPLE);

        let before = (bucket.get("state/checkpoint"), files_of_keys(&bucket));
        let error = former.store.update(|state| state.completed.operators.clear()).unwrap_err();
        assert!(error.message.contains("has taken over"), "{error:?}");
        assert!(former.store.confirm_owned().is_err() && former.into_store().clear().is_err());
        assert_eq!((bucket.get("state/checkpoint"), files_of_keys(&bucket)), before);
        assert_eq!(successor.get(b"key").unwrap(), "first");
        successor.checkpoint().unwrap();
    }

    #[test]
    fn a_write_whose_reply_is_lost_does_not_look_like_a_rivals() {
        let bucket = S3::bucket();
        let relay = Relay::to(bucket.address());
        let mut job = job_in(&bucket.at(relay.address()), AMPLE);
        relay.cut_after_replies(3);
        while relay.lost_replies() < 5 {
            job.store.update(|state| state.last_number += 1).unwrap();
        }
        let stored = String::from_utf8(bucket.get("state/checkpoint").unwrap()).unwrap();
        assert!(stored.contains(&format!("\"last_number\":{},", job.store.state().last_number)));
    }
}
