//! Where the keys come from.

use mqflow_connector_api::{Error, Result};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};

use crate::settings::{Given, Setting, Value};

type Variable = (&'static str, Key);

/// What a platform sets to give a pod or a task its role: each needs all of its variables.
const ROLES: [&[Variable]; 3] = [
    &[("AWS_WEB_IDENTITY_TOKEN_FILE", Key::WebIdentityTokenFile), ("AWS_ROLE_ARN", Key::RoleArn)],
    &[("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", Key::ContainerCredentialsRelativeUri)],
    &[
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", Key::ContainerCredentialsFullUri),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", Key::ContainerAuthorizationTokenFile),
    ],
];
const ROLE_DETAILS: [Variable; 2] =
    [("AWS_ROLE_SESSION_NAME", Key::RoleSessionName), ("AWS_ENDPOINT_URL_STS", Key::StsEndpoint)];

pub enum Keys {
    /// Keys, or a role's variables. Never empty.
    Given(Vec<(Key, String)>),
    /// Given nothing, the library asks the cloud's metadata address. Only a setting may choose that.
    OfTheInstance,
}

impl Keys {
    pub fn choose(given: &Given) -> Result<Self> {
        let set = [Setting::AccessKey, Setting::SecretKey, Setting::SessionToken];
        if let Some(keys) = Self::fixed(set.map(|setting| given.setting(setting)))? {
            return Ok(keys);
        }
        if given.switch(Setting::InstanceRole)? == Some(true) {
            return Ok(Self::OfTheInstance);
        }
        let inherited = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
        let keys = Self::fixed(inherited.map(|name| given.variable(name)))?;
        keys.or_else(|| Self::role(given)).ok_or_else(|| {
            Error::configuration("there are no keys for S3").with_help(
                "set the variables AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the settings \
                 's3.access-key' and 's3.secret-key'; give the pod or task a role; or, for the \
                 role of an EC2 instance, set 's3.use-instance-credentials' to 'true'",
            )
        })
    }

    fn fixed([access, secret, token]: [Option<&Value>; 3]) -> Result<Option<Self>> {
        match (access, secret, token) {
            (Some(access), Some(secret), _) => {
                let mut keys = vec![
                    (Key::AccessKeyId, access.word()?),
                    (Key::SecretAccessKey, secret.text().into()),
                ];
                keys.extend(token.map(Value::word).transpose()?.map(|token| (Key::Token, token)));
                Ok(Some(Self::Given(keys)))
            }
            (Some(access), None, _) => Err(access.fault("is given without its secret key")),
            (None, Some(other), _) | (None, None, Some(other)) => {
                Err(other.fault("is given without its access key"))
            }
            (None, None, None) => Ok(None),
        }
    }

    fn role(given: &Given) -> Option<Self> {
        let read = |(name, key): &Variable| Some((*key, given.variable(name)?.text().to_owned()));
        let mut keys: Vec<_> = ROLES.iter().find_map(|role| role.iter().map(read).collect())?;
        keys.extend(ROLE_DETAILS.iter().filter_map(read));
        Some(Self::Given(keys))
    }

    pub fn give_to(&self, builder: AmazonS3Builder) -> AmazonS3Builder {
        let Self::Given(keys) = self else { return builder };
        keys.iter().fold(builder, |builder, (key, value)| builder.with_config(*key, value))
    }
}
