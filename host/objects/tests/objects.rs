//! Folders on a real server, judged by a client of the tests' own.

use std::io::{ErrorKind, Read, Seek, SeekFrom};

use mqflow_connector_api::ErrorKind::Configuration;
use mqflow_objects::{Access, Folder, Location, SMALLEST_PART, error_in};
use mqflow_testkit::s3::{Bucket, S3};
use mqflow_testkit::{ClosedPort, Relay};

fn open(url: &str, settings: Vec<(String, String)>) -> Folder {
    let access = Access::new(settings, []).unwrap();
    Folder::open_with(&Location::parse(url).unwrap(), &access).unwrap()
}

fn folder_in(bucket: &Bucket) -> Folder {
    open(&bucket.url("in"), bucket.settings())
}

fn numbered(bytes: usize) -> Vec<u8> {
    (0..bytes).map(|it| (it % 251) as u8).collect()
}

#[test]
fn names_keep_their_text_and_a_listing_stays_in_its_folder() {
    let bucket = S3::bucket();
    let folder = folder_in(&bucket);
    let names = ["a b+c&d#e?f", "a=x%2Fy/part-0", "a=x/y/part-0", "城市=<北京>/~[0]"];
    for name in names {
        folder.put(name, name).unwrap();
        assert_eq!(bucket.get(&format!("in/{name}")).unwrap(), name.as_bytes());
    }
    bucket.put("input/other", "x");
    assert_eq!(bucket.names("in"), names);
    let listed = folder.list("").unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(|it| it.name.as_str())), names);
    for object in &listed {
        let bytes = folder.read_range(object, 1..1000).unwrap().unwrap();
        assert_eq!(bytes, object.name.as_bytes()[1..]);
        assert_eq!(folder.head(&object.name).unwrap().unwrap().version, object.version);
    }
    assert_eq!(folder.list("a=x%2Fy").unwrap(), listed[1..2]);
    assert!(folder.copy(names[1], "b=%25/copy").unwrap());
    folder.delete_all(names).unwrap();
    assert_eq!(bucket.names("in"), ["b=%25/copy"]);
    assert_eq!(bucket.get("in/b=%25/copy").unwrap(), names[1].as_bytes());
}

#[test]
fn an_absent_object_is_no_error() {
    let folder = folder_in(&S3::bucket());
    assert_eq!(folder.list("").unwrap(), []);
    assert_eq!((folder.head("a").unwrap(), folder.get("a").unwrap()), (None, None));
    assert!(!folder.copy("a", "b").unwrap());
    folder.delete("a").unwrap();
    folder.put("a", "x").unwrap();
    assert_eq!(folder.head("").unwrap(), None);
}

#[test]
fn a_download_seeks_outlives_its_connection_and_notices_another_version() {
    let (bucket, content) = (S3::bucket(), numbered(3 << 20));
    bucket.put("in/a", &content);
    let relay = Relay::to(bucket.address());
    let folder = folder_in(&bucket.at(relay.address()));
    let object = folder.head("a").unwrap().unwrap();
    let (mut download, mut read) = (folder.read_from(&object, 7), vec![0; 100]);
    download.read_exact(&mut read).unwrap();
    relay.cut();
    download.read_to_end(&mut read).unwrap();
    assert!(read == content[7..]);
    download.seek(SeekFrom::End(-100)).unwrap();
    download.read_exact(&mut read[..100]).unwrap();
    assert_eq!(read[..100], content[content.len() - 100..]);

    bucket.put("in/a", &content[1..]);
    download.rewind().unwrap();
    assert_eq!(download.read(&mut read).unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(folder.read_range(&object, 0..1).unwrap(), None);
    drop(relay);
    assert!(error_in(&download.read(&mut read).unwrap_err()).unwrap().is_retryable());
}

#[test]
fn a_conditional_write_loses_to_a_rival_but_not_to_its_own_lost_reply() {
    let bucket = S3::bucket();
    let folder = folder_in(&bucket);
    let first = folder.put_if("a", "first", None).unwrap().unwrap();
    assert_eq!(folder.put_if("a", "rival", None).unwrap(), None);

    let relay = Relay::to(bucket.address());
    relay.cut_after_replies(0);
    let unheard = folder_in(&bucket.at(relay.address())).put_if("a", "second", Some(&first));
    assert!(unheard.unwrap_err().is_retryable());
    assert_eq!(bucket.get("in/a").unwrap(), b"second");
    let second = folder.put_if("a", "second", Some(&first)).unwrap().unwrap();

    assert_eq!(folder.put_if("a", "rival", Some(&first)).unwrap(), None);
    assert!(folder.put_if("a", "third", Some(&second)).unwrap().is_some());
    assert_eq!(folder.put_if("b", "none", Some(&second)).unwrap(), None);
}

#[test]
fn an_upload_appears_at_once_and_finishing_it_is_safe_to_repeat() {
    let (bucket, content) = (S3::bucket(), numbered(SMALLEST_PART + 10));
    let (folder, name) = (folder_in(&bucket), "a=x%2Fy/part");
    let id = folder.begin_upload(name).unwrap();
    let parts = content.chunks(SMALLEST_PART).enumerate();
    let tags = parts.map(|(index, part)| folder.put_part(name, &id, index, part.to_vec()).unwrap());
    let tags = Vec::from_iter(tags);
    assert_eq!((bucket.names("").len(), bucket.open_uploads().len()), (0, 1));
    for _ in 0..2 {
        assert!(folder_in(&bucket).complete_upload(name, &id, &tags).unwrap());
    }
    assert!(bucket.get(&format!("in/{name}")).unwrap() == content);

    let id = folder.begin_upload("b").unwrap();
    let tag = folder.put_part("b", &id, 0, "x").unwrap();
    for _ in 0..2 {
        folder.abort_upload("b", &id).unwrap();
    }
    assert!(!folder.complete_upload("b", &id, &[tag]).unwrap());
    assert_eq!(bucket.open_uploads(), [""; 0]);
}

#[test]
fn wrong_keys_and_a_missing_bucket_are_refusals_and_a_closed_port_may_pass() {
    let bucket = S3::bucket();
    let mut settings = bucket.settings();
    settings.push(("s3.secret-key".into(), "hunter2".into()));
    let denied = open(&bucket.url("in"), settings).get("a").unwrap_err();
    let expected = "the server answered 403 SignatureDoesNotMatch";
    assert_eq!(denied.message, format!("cannot read {}: {expected}", bucket.url("in/a")));
    let missing = open("s3://no-such-bucket/in", bucket.settings()).get("a").unwrap_err();
    assert_eq!([denied.kind, missing.kind], [Configuration; 2]);
    let closed = ClosedPort::reserve();
    let away = folder_in(&bucket.at(&closed.address().to_string())).put("a", "x").unwrap_err();
    assert!(away.is_retryable() && away.message.contains("refused"), "{away}");
}
