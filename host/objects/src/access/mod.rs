//! Which server to call, and as whom.

mod keys;
#[cfg(test)]
mod tests;

use std::time::Duration;

use mqflow_connector_api::{Error, Result};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{ClientOptions, RetryConfig};
use reqwest::Url;

use self::keys::Keys;
use crate::settings::{self, Given, Setting, Value};

/// For a request to be sent and answered, and for each piece of a reply.
const SILENCE: Duration = Duration::from_secs(60);
const DEFAULT_REGION: &str = "us-east-1";

pub struct Access {
    keys: Keys,
    endpoint: Url,
    region: String,
    is_path_style: bool,
}

impl Access {
    /// Settings win over variables. Makes no request.
    pub fn new(
        settings: impl IntoIterator<Item = (String, String)>,
        environment: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self> {
        let given = Given::new(settings, environment);
        let scheme = if given.switch(Setting::Tls)? == Some(false) { "http" } else { "https" };
        let set = given.setting(Setting::Endpoint);
        let inherited =
            given.variable("AWS_ENDPOINT_URL_S3").or(given.variable("AWS_ENDPOINT_URL"));
        let endpoint = set.or(inherited).map(|value| parse_endpoint(value, scheme)).transpose()?;
        let region = region(&given, endpoint.as_ref())?;
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let of_region = || Url::parse(&format!("{scheme}://s3.{region}.{domain}"));
        Ok(Self {
            keys: Keys::choose(&given)?,
            endpoint: endpoint.map_or_else(of_region, Ok).map_err(|cause| {
                Error::configuration(format_args!("S3 has no region {region}: {cause}"))
            })?,
            // Flink's clients put the bucket in the host's name, and AWS's tools do not.
            is_path_style: (given.switch(Setting::PathStyle)?)
                .unwrap_or(set.is_none() && inherited.is_some()),
            region,
        })
    }

    pub(crate) fn of_the_job() -> Result<Self> {
        let environment = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self::new(settings::of_the_job(), environment)
    }

    pub(crate) fn client(&self, bucket: &str) -> Result<AmazonS3> {
        self.builder(bucket).build().map_err(|cause| {
            Error::configuration(format_args!("cannot set up a client for S3: {cause}"))
        })
    }

    fn builder(&self, bucket: &str) -> AmazonS3Builder {
        let options = ClientOptions::new()
            .with_allow_http(self.endpoint.scheme() == "http")
            .with_timeout_disabled()
            .with_read_timeout(SILENCE);
        let builder = AmazonS3Builder::new()
            .with_client_options(options)
            // `calls` tries again, as the library would log each try.
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            // Not every server has it.
            .with_disable_bulk_delete(true)
            .with_bucket_name(bucket)
            .with_region(&self.region)
            // This makes the library take the bucket's URL as it is.
            .with_virtual_hosted_style_request(true)
            .with_endpoint(self.url_of(bucket));
        self.keys.give_to(builder)
    }

    fn url_of(&self, bucket: &str) -> String {
        let base = self.endpoint.as_str().trim_end_matches('/');
        let has_subdomains = self.endpoint.domain().is_some_and(|host| host != "localhost");
        // A dot would not match the server's certificate.
        let is_label = bucket.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        match !self.is_path_style && has_subdomains && is_label {
            true => base.replacen("://", &format!("://{bucket}."), 1),
            false => format!("{base}/{bucket}"),
        }
    }
}

fn parse_endpoint(value: &Value, scheme: &str) -> Result<Url> {
    let text = value.word()?;
    let text = if text.contains("://") { text } else { format!("{scheme}://{text}") };
    let is_plain = |url: &Url| {
        let is_name = |host: &str| host.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
        matches!(url.scheme(), "http" | "https")
            && url.domain().is_none_or(is_name)
            && !text.contains(['@', '?', '#'])
    };
    Url::parse(&text).ok().filter(is_plain).ok_or_else(|| {
        value.fault("is not a server's address").with_help("write https://HOST or http://HOST:PORT")
    })
}

fn region(given: &Given, endpoint: Option<&Url>) -> Result<String> {
    let in_endpoint = endpoint.and_then(Url::domain).and_then(|host| {
        let name = host.trim_end_matches(".cn").strip_suffix(".amazonaws.com")?;
        Some(name.rsplit('.').next()?.trim_start_matches("s3-")).filter(|it| it.contains('-'))
    });
    let inherited = given.variable("AWS_REGION").or(given.variable("AWS_DEFAULT_REGION"));
    match given.setting(Setting::Region).or(inherited.filter(|_| in_endpoint.is_none())) {
        None => Ok(in_endpoint.unwrap_or(DEFAULT_REGION).into()),
        Some(value) if value.text().chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) => {
            value.word()
        }
        Some(value) => Err(value.fault("is not a region's name, such as eu-west-1")),
    }
}
