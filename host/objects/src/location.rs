//! A bucket, and a key or prefix in it.

use std::fmt;

use mqflow_connector_api::{Error, Result};
use object_store::path::Path;

/// Flink picks one of its clients by the scheme. They all name the same objects.
const SCHEMES: [&str; 3] = ["s3", "s3a", "s3p"];
const LONGEST_KEY: usize = 1024;

pub fn is_url(text: &str) -> bool {
    after_scheme(text).is_some()
}

fn after_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_once("://")?;
    SCHEMES.iter().any(|known| known.eq_ignore_ascii_case(scheme)).then_some(rest)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub(crate) bucket: String,
    /// With no slash at either end.
    prefix: String,
}

impl Location {
    /// As in Hadoop's paths, `%` and `?` are plain text, and several slashes count as one.
    pub fn parse(url: &str) -> Result<Self> {
        let mut segments = after_scheme(url).unwrap_or_default().split('/');
        let bucket = segments.next().unwrap_or_default();
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        // The text is not quoted, as some put their keys before the bucket.
        if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !bucket.chars().all(is_allowed)
            || bucket.len() > 255
        {
            return Err(Error::configuration("the S3 URL does not begin with a bucket's name")
                .with_help(
                    "write s3://BUCKET/FOLDER; the server goes in the setting 's3.endpoint', and \
                     keys in 's3.access-key' and 's3.secret-key'",
                ));
        }
        let prefix = Vec::from_iter(segments.filter(|it| !it.is_empty())).join("/");
        let location = Self { bucket: bucket.into(), prefix };
        location.key("")?;
        Ok(location)
    }

    pub(crate) fn below(&self, name: &str) -> Self {
        Self { bucket: self.bucket.clone(), prefix: join(&self.prefix, name) }
    }

    pub(crate) fn url(&self, name: &str) -> String {
        join(&format!("s3://{}", self.bucket), &join(&self.prefix, name))
    }

    /// `Path::from` would escape the text, and so name another object.
    pub(crate) fn key(&self, name: &str) -> Result<Path> {
        let key = join(&self.prefix, name);
        let parsed = Path::parse(&key).ok().filter(|path| path.as_ref() == key);
        parsed.filter(|_| key.len() <= LONGEST_KEY).ok_or_else(|| {
            Error::configuration(format_args!("{} cannot name an object", self.url(name)))
                .with_help(format_args!(
                    "a key has at most {LONGEST_KEY} bytes, no control character, and no part \
                     that is empty, `.` or `..`"
                ))
        })
    }

    /// The name of a key that is below this location.
    pub(crate) fn name_of<'a>(&self, key: &'a Path) -> Option<&'a str> {
        let rest = key.as_ref().strip_prefix(&self.prefix)?;
        if self.prefix.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
    }
}

fn join(first: &str, second: &str) -> String {
    let slash = if first.is_empty() || second.is_empty() { "" } else { "/" };
    [first, slash, second].concat()
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url(""))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn every_spelling_of_a_place_is_shown_alike() {
        for url in ["s3://lake/a=x%2Fy/b", "s3a://lake/a=x%2Fy/b/", "S3P://lake//a=x%2Fy//b"] {
            assert_eq!(Location::parse(url).unwrap().to_string(), "s3://lake/a=x%2Fy/b");
        }
        assert_eq!(Location::parse("s3://lake/").unwrap().url("a"), "s3://lake/a");
    }

    #[test]
    fn a_url_with_no_bucket_is_refused_and_not_quoted() {
        for url in ["s3://", "s3:///a", "s3://../a", "s3://ann:hunter/2@lake/a", "s3://host:1/a"] {
            let error = Location::parse(url).unwrap_err();
            assert_eq!(error.message, "the S3 URL does not begin with a bucket's name");
        }
    }

    #[test]
    fn a_name_cannot_leave_its_folder() {
        let location = Location::parse("s3://lake/out").unwrap();
        for name in ["../a", "a//b", "/a", "a/", ".", "a\nb", &"a".repeat(LONGEST_KEY)] {
            assert!(location.key(name).is_err(), "{name}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_place_reads_back_from_its_url_and_keeps_the_text_of_names(
            url in "s3a?://[ab]{0,3}[/a.%2F ?#é\n]{0,12}",
            name in "[a%2F ?#+é]{1,8}",
        ) {
            if let Ok(location) = Location::parse(&url) {
                prop_assert_eq!(&Location::parse(&location.to_string()).unwrap(), &location);
                let key = location.key(&name).unwrap();
                prop_assert_eq!(location.name_of(&key), Some(name.as_str()));
            }
        }
    }
}
