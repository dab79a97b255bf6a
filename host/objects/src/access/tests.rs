//! None of these makes a client, let alone a request.

use object_store::aws::AmazonS3ConfigKey as Key;

use super::*;

const KEYS: &str = "AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=hunter2 AWS_SESSION_TOKEN=token";

fn access(settings: &str, variables: &str) -> Result<Access> {
    let pairs = |text: &str| {
        let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
        Vec::from_iter(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())))
    };
    Access::new(pairs(settings), pairs(variables))
}

fn value(settings: &str, variables: &str, key: Key) -> Option<String> {
    access(settings, variables).unwrap().builder("lake").get_config_value(&key)
}

#[test]
fn with_no_keys_or_half_a_role_the_refusal_names_the_ways_to_give_them() {
    for (settings, variables) in [
        ("", ""),
        ("s3.use-instance-credentials=false", "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY="),
        ("", "AWS_ROLE_ARN=role AWS_ROLE_SESSION_NAME=job"),
        ("", "AWS_CONTAINER_CREDENTIALS_FULL_URI=http://127.0.0.1:1"),
    ] {
        let help = access(settings, variables).err().unwrap().help.unwrap();
        for way in ["AWS_ACCESS_KEY_ID", "s3.access-key", "s3.use-instance-credentials"] {
            assert!(help.contains(way), "{help}");
        }
    }
}

#[test]
fn a_role_is_used_only_when_it_is_asked_for() {
    let asked = access("s3.use-instance-credentials=TRUE", KEYS).unwrap();
    assert!(matches!(asked.keys, Keys::OfTheInstance));
    for role in ROLES_AS_VARIABLES {
        let Keys::Given(given) = access("", role).unwrap().keys else { panic!("{role}") };
        assert_eq!(given.len(), role.split(' ').count());
        assert_eq!(value("", &format!("{role} {KEYS}"), given[0].0), None);
    }
}

const ROLES_AS_VARIABLES: [&str; 3] = [
    "AWS_WEB_IDENTITY_TOKEN_FILE=file AWS_ROLE_ARN=role AWS_ROLE_SESSION_NAME=job",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=/role",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI=http://127.0.0.1:1 AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=f",
];

#[test]
fn the_keys_of_settings_win_and_take_no_token_from_the_environment() {
    assert_eq!(value("", KEYS, Key::Token).unwrap(), "token");
    let set = "s3.access-key=early fs.s3a.access.key=late presto.s3.secret-key=s";
    assert_eq!(value(set, KEYS, Key::AccessKeyId).unwrap(), "late");
    assert_eq!(value(set, KEYS, Key::Token), None);
    assert_eq!(value(&format!("{set} s3.session-token=t"), KEYS, Key::Token).unwrap(), "t");
}

#[test]
fn the_bucket_goes_in_the_host_or_in_the_path() {
    for (settings, variable, expected) in [
        ("", "AWS_REGION=eu-west-1", "https://lake.s3.eu-west-1.amazonaws.com"),
        ("s3.region=cn-north-1", "AWS_REGION=a", "https://lake.s3.cn-north-1.amazonaws.com.cn"),
        ("s3.endpoint=store.test", "AWS_ENDPOINT_URL=other.test", "https://lake.store.test"),
        ("s3.endpoint=store.test s3.path.style.access=true", "", "https://store.test/lake"),
        (
            "s3.endpoint=store.test fs.s3a.connection.ssl.enabled=false",
            "",
            "http://lake.store.test",
        ),
        ("s3.endpoint=http://127.0.0.1:9000/", "", "http://127.0.0.1:9000/lake"),
        ("", "AWS_ENDPOINT_URL=http://store.test:9000", "http://store.test:9000/lake"),
        ("s3.path-style-access=false", "AWS_ENDPOINT_URL_S3=store.test", "https://lake.store.test"),
    ] {
        let found = value(settings, &format!("{KEYS} {variable}"), Key::Endpoint);
        assert_eq!(found.unwrap(), expected);
    }
    let dotted = access("s3.endpoint=store.test", KEYS).unwrap().url_of("my.lake");
    assert_eq!(dotted, "https://store.test/my.lake");
}

#[test]
fn the_region_is_the_settings_or_the_endpoints_or_the_environments() {
    let variables = format!("{KEYS} AWS_DEFAULT_REGION=inherited");
    for (settings, expected) in [
        ("", "inherited"),
        ("s3.endpoint=s3.amazonaws.com", "inherited"),
        ("s3.endpoint=s3.eu-west-1.amazonaws.com", "eu-west-1"),
        ("s3.endpoint=s3-eu-west-1.amazonaws.com fs.s3a.endpoint.region=set", "set"),
    ] {
        assert_eq!(value(settings, &variables, Key::Region).unwrap(), expected);
    }
}

#[test]
fn a_bad_value_is_named_and_never_quoted() {
    for setting in [
        "s3.endpoint=http://ann:hunter2@store.test",
        "s3.endpoint=ftp://hunter2",
        "s3.endpoint=http://hunter2{}",
        "s3.region=hunter2/",
        "s3.path.style.access=hunter2",
        "s3.access-key=hunter2",
        "s3.secret-key=hunter2",
        "s3.access-key=hunter2\n2 s3.secret-key=s",
    ] {
        let message = access(setting, KEYS).err().expect(setting).message;
        let key = setting.split('=').next().unwrap();
        assert!(message.contains(key) && !message.contains("hunter2"), "{message}");
    }
}
