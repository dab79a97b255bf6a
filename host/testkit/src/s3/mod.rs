//! A real S3 server, and a client that shares no code with the product's.

mod request;

use std::fs;
use std::path::Path;

use mqflow_brokers::Lifetime;
use mqflow_brokers::s3::{ACCESS_KEY, BUCKET, SECRET_KEY, SeaweedFs};
use mqflow_brokers::shared::Broker;

use self::request::{send, texts_of};
use crate::{Job, Private, or_fail, unique_name};

/// The server that all tests share.
pub struct S3;

impl S3 {
    #[track_caller]
    pub fn bucket() -> Bucket {
        Bucket::new(or_fail(Broker::S3.address()))
    }
}

pub type PrivateS3 = Private<SeaweedFs, ()>;

impl PrivateS3 {
    #[track_caller]
    pub fn start() -> Self {
        Self::in_new_folder(|folder| (or_fail(SeaweedFs::start(folder, Lifetime::Attached)), ()))
    }

    pub fn bucket(&self) -> Bucket {
        Bucket::new(self.broker.address())
    }
}

/// A place of one test's own in a bucket. All names are relative to it.
#[derive(Clone)]
pub struct Bucket {
    address: String,
    prefix: String,
}

impl Bucket {
    fn new(address: String) -> Self {
        Self { address, prefix: unique_name("test") }
    }

    /// The server's `host:port`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The same place, reached at another loopback address, such as a [`Relay`](crate::Relay)'s.
    #[must_use]
    pub fn at(&self, address: &str) -> Self {
        Self { address: address.into(), ..self.clone() }
    }

    pub fn url(&self, name: &str) -> String {
        format!("s3://{BUCKET}/{}", self.key(name))
    }

    /// The endpoint and the keys, for a job's environment.
    pub fn variables(&self) -> Vec<(String, String)> {
        self.access_as(["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
    }

    /// The job with [`Self::variables`] in its environment.
    pub fn given_to(&self, job: Job) -> Job {
        self.variables().iter().fold(job, |job, (name, value)| job.env(name, value))
    }

    /// The endpoint and the keys, as Flink's settings.
    pub fn settings(&self) -> Vec<(String, String)> {
        self.access_as(["s3.endpoint", "s3.access-key", "s3.secret-key"])
    }

    pub fn set_statements(&self) -> String {
        self.settings().iter().map(|(key, value)| format!("SET '{key}' = '{value}';\n")).collect()
    }

    #[track_caller]
    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        send(&self.address, "PUT", &self.key(name), &[], bytes.as_ref()).expect("no such bucket");
    }

    #[track_caller]
    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        send(&self.address, "GET", &self.key(name), &[], &[])
    }

    #[track_caller]
    pub fn delete(&self, name: &str) {
        send(&self.address, "DELETE", &self.key(name), &[], &[]);
    }

    /// The objects at any depth below `under`, relative to it and sorted.
    #[track_caller]
    pub fn names(&self, under: &str) -> Vec<String> {
        let prefix = format!("{}/", self.key(under).trim_end_matches('/'));
        let (mut keys, mut token) = (Vec::new(), None::<String>);
        loop {
            let mut query = Vec::from_iter(token.as_deref().map(|it| ("continuation-token", it)));
            query.extend([("list-type", "2"), ("prefix", prefix.as_str())]);
            let page = send(&self.address, "GET", "", &query, &[]).expect("no such bucket");
            keys.extend(texts_of("Key", &page));
            token = texts_of("NextContinuationToken", &page).pop().filter(|it| !it.is_empty());
            if token.is_none() {
                return names_below(&prefix, &keys);
            }
        }
    }

    /// Of the objects below `under`, of which there must be at most a thousand.
    #[track_caller]
    pub fn bytes(&self, under: &str) -> u64 {
        let query = [("list-type", "2"), ("prefix", &*format!("{}/", self.key(under)))];
        let page = send(&self.address, "GET", "", &query, &[]).expect("no such bucket");
        assert_eq!(texts_of("IsTruncated", &page), ["false"]);
        texts_of("Size", &page).iter().map(|size| or_fail(size.parse::<u64>())).sum()
    }

    /// The names of the uploads that were begun, and neither completed nor aborted.
    #[track_caller]
    pub fn open_uploads(&self) -> Vec<String> {
        let prefix = self.key("");
        let page = send(&self.address, "GET", "", &[("prefix", &prefix), ("uploads", "")], &[]);
        names_below(&prefix, &texts_of("Key", &page.unwrap_or_default()))
    }

    /// As a lifecycle rule does.
    #[track_caller]
    pub fn abort_uploads(&self) {
        let query = [("prefix", &*self.key("")), ("uploads", "")];
        let page = send(&self.address, "GET", "", &query, &[]).unwrap_or_default();
        for (key, id) in texts_of("Key", &page).iter().zip(texts_of("UploadId", &page)) {
            send(&self.address, "DELETE", key, &[("uploadId", &id)], &[]);
        }
    }

    /// Copies all below `under` into a local folder.
    #[track_caller]
    pub fn download(&self, under: &str, folder: &Path) {
        for name in self.names(under) {
            let Some(bytes) = self.get(&below(under, &name)) else { continue };
            let path = folder.join(name);
            or_fail(fs::create_dir_all(path.parent().unwrap_or(folder)));
            or_fail(fs::write(path, bytes));
        }
    }

    /// Copies all in a local folder to below `under`.
    #[track_caller]
    pub fn upload(&self, folder: &Path, under: &str) {
        for entry in or_fail(fs::read_dir(folder)).map(or_fail) {
            let name = below(under, &entry.file_name().to_string_lossy());
            match entry.path().is_dir() {
                true => self.upload(&entry.path(), &name),
                false => self.put(&name, or_fail(fs::read(entry.path()))),
            }
        }
    }

    fn key(&self, name: &str) -> String {
        below(&self.prefix, name)
    }

    fn access_as(&self, names: [&str; 3]) -> Vec<(String, String)> {
        let values = [format!("http://{}", self.address), ACCESS_KEY.into(), SECRET_KEY.into()];
        names.map(str::to_owned).into_iter().zip(values).collect()
    }
}

fn below(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{}/{name}", folder.trim_end_matches('/')) }
}

fn names_below(prefix: &str, keys: &[String]) -> Vec<String> {
    let names = keys.iter().filter_map(|key| key.strip_prefix(prefix));
    let mut names = Vec::from_iter(names.filter(|it| !it.ends_with('/')).map(str::to_owned));
    names.sort();
    names
}
