//! Turns Java's SASL properties into a login of the chosen mechanism.

use std::collections::BTreeMap;

use mqflow_connector_api::{Error, Options, Result};
use rdkafka::ClientConfig;

use super::{gssapi, jaas, oauthbearer};
use crate::kerberos;

pub const JAAS: &str = "sasl.jaas.config";
const MECHANISM: &str = "sasl.mechanism";
const MECHANISMS: [&str; 5] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI"];
const PASSWORD_MODULES: [&str; 2] = ["PlainLoginModule", "ScramLoginModule"];
const PASSWORD_FORM: &str = "org.apache.kafka.common.security.plain.PlainLoginModule required \
                             username=\"…\" password=\"…\";";

#[derive(Default, Hash)]
pub enum Login {
    /// None, or a password, which librdkafka sees to by itself.
    #[default]
    Native,
    Token(Box<oauthbearer::Settings>),
    Kerberos(kerberos::Login),
}

impl Login {
    pub fn parse(
        given: &Options,
        config: &mut ClientConfig,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mechanism = mechanism(given);
        config.set(MECHANISM, &mechanism);
        let (login, line) = match mechanism.as_str() {
            "OAUTHBEARER" => {
                let mut line = Line::parse(given, &["OAuthBearerLoginModule"], oauthbearer::FORM)?;
                (Self::Token(Box::new(oauthbearer::Settings::parse(given, &mut line)?)), line)
            }
            "GSSAPI" => {
                let mut line = Line::parse(given, &["Krb5LoginModule"], gssapi::FORM)?;
                (Self::Kerberos(gssapi::parse(given, &mut line)?), line)
            }
            known if MECHANISMS.contains(&known) => {
                let mut line = Line::parse(given, &PASSWORD_MODULES, PASSWORD_FORM)?;
                set_password(&mut line, config, warnings)?;
                (Self::Native, line)
            }
            _ => {
                return Err(given
                    .invalid(MECHANISM, format_args!("is {mechanism}, which is not supported"))
                    .with_help(format_args!("set it to one of {}", MECHANISMS.join(", "))));
            }
        };
        if !line.options.is_empty() {
            let known = line.asked.join("`, `");
            warnings.push(format!("in 'properties.{JAAS}', only `{known}` have an effect"));
        }
        Ok(login)
    }

    /// Reads the login's files.
    pub fn load_into(&self, config: &mut ClientConfig) -> Result<()> {
        match self {
            Self::Native => {}
            Self::Token(settings) => {
                config.set(crate::oauth::PROPERTY, json(&settings.load()?)?);
            }
            Self::Kerberos(login) => {
                login.check()?;
                config.set(kerberos::PROPERTY, json(login)?);
                // Or librdkafka would run kinit, through a shell.
                config.set("sasl.kerberos.min.time.before.relogin", "0");
            }
        }
        Ok(())
    }
}

/// Whether the mechanism's login takes this property, so that librdkafka must not.
pub fn reads(given: &Options, key: &str) -> bool {
    match mechanism(given).as_str() {
        "OAUTHBEARER" => oauthbearer::KEYS.contains(&key),
        "GSSAPI" => gssapi::KEYS.contains(&key),
        _ => false,
    }
}

fn named_mechanism(given: &Options) -> Option<&str> {
    given.get(MECHANISM).or(given.get("sasl.mechanisms"))
}

fn mechanism(given: &Options) -> String {
    named_mechanism(given).unwrap_or("GSSAPI").trim().to_uppercase()
}

fn json(login: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(login).map_err(Error::fatal)
}

/// The options of `sasl.jaas.config` that are yet to be taken.
pub struct Line<'a> {
    given: &'a Options,
    form: &'static str,
    options: BTreeMap<String, String>,
    asked: Vec<String>,
}

impl<'a> Line<'a> {
    fn parse(given: &'a Options, modules: &[&str], form: &'static str) -> Result<Self> {
        let mut line = Self { given, form, options: BTreeMap::new(), asked: Vec::new() };
        let Some(text) = given.get(JAAS) else { return Ok(line) };
        let entry = jaas::parse(text).map_err(|cause| line.refuse(cause))?;
        // Shading changes the package, so only the class counts.
        let (class, wanted) = (class_of(&entry.module), modules.join(" or "));
        if !class.ends_with("LoginModule") {
            // It may be a misplaced password.
            return Err(line.refuse(&format!("must start with {wanted}")));
        } else if !modules.contains(&class) {
            let state = if named_mechanism(given).is_some() { "is" } else { "defaults to" };
            let cause = format!(
                "names {class}, but 'properties.{MECHANISM}' {state} {}, which needs {wanted}",
                mechanism(given)
            );
            let help = format!("the mechanisms are {}", MECHANISMS.join(", "));
            return Err(line.refuse(&cause).with_help(help));
        } else if entry.options.values().any(|value| value.contains('\0')) {
            return Err(line.refuse("may not hold a NUL character"));
        }
        line.options = entry.options;
        Ok(line)
    }

    pub fn is_given(&self) -> bool {
        self.given.is_given(JAAS)
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.asked.push(name.into());
        self.options.remove(name)
    }

    pub fn take_switch(&mut self, name: &str) -> bool {
        self.take(name).is_some_and(|on| on.eq_ignore_ascii_case("true"))
    }

    /// The options whose names start with `prefix`, under their whole names.
    pub fn take_all(&mut self, prefix: &str) -> Vec<(String, String)> {
        self.asked.push(format!("{prefix}*"));
        self.options.extract_if(.., |name, _| name.starts_with(prefix)).collect()
    }

    /// Drops an option that changes nothing for a Java client either.
    pub fn pass_over(&mut self, name: &str) {
        self.options.remove(name);
    }

    pub fn refuse(&self, cause: &str) -> Error {
        self.given.invalid(JAAS, cause).with_help(format_args!("write it as: {}", self.form))
    }
}

pub fn class_of(name: &str) -> &str {
    name.trim().rsplit('.').next().unwrap_or(name)
}

fn set_password(
    line: &mut Line,
    config: &mut ClientConfig,
    warnings: &mut Vec<String>,
) -> Result<()> {
    if line.options.remove("tokenauth").is_some_and(|on| on.eq_ignore_ascii_case("true")) {
        return Err(line.refuse("has `tokenauth`, but delegation tokens are not supported"));
    }
    for name in ["username", "password"] {
        let key = format!("sasl.{name}");
        match (line.take(name), config.get(&key).is_some()) {
            (Some(value), is_set) => {
                warnings.extend(is_set.then(|| super::overridden(&key, JAAS)));
                config.set(key, value);
            }
            (None, _) if line.is_given() => {
                return Err(line.refuse(&format!("has no usable `{name}`")));
            }
            (None, false) => return Err(line.refuse("is required to sign in with SASL")),
            (None, true) => {}
        }
    }
    Ok(())
}
