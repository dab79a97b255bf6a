//! Signs in with a password.

use std::time::Duration;

use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use kafka_protocol::protocol::StrBytes;
use openssl::hash::MessageDigest;
use rdkafka::ClientConfig;

use super::scram::Scram;
use super::{Connection, Fault, code_of};

pub struct Login {
    mechanism: String,
    user: String,
    password: String,
}

impl Login {
    pub fn of(config: &ClientConfig) -> Self {
        let text = |key| config.get(key).unwrap_or_default().to_string();
        Self {
            mechanism: text("sasl.mechanism"),
            user: text("sasl.username"),
            password: text("sasl.password"),
        }
    }

    /// Returns the lifetime of the session, if the broker limits it.
    pub fn sign_in(&self, connection: &mut Connection) -> Result<Option<Duration>, Fault> {
        let address = connection.address.clone();
        let refuse = |reason: String| Fault::login(reason).at(&address);
        let mechanism = StrBytes::from_string(self.mechanism.clone());
        let handshake = SaslHandshakeRequest::default().with_mechanism(mechanism);
        let answer =
            connection.call(&handshake, connection.version::<SaslHandshakeRequest>(1..=1)?)?;
        if let Some(code) = code_of(answer.error_code) {
            let offered = Vec::from_iter(answer.mechanisms.iter().map(StrBytes::as_str)).join(",");
            return Err(refuse(format!("{code}: broker's supported mechanisms: {offered}")));
        }
        let version = connection.version::<SaslAuthenticateRequest>(0..=2)?;
        let mut exchange = |message: String| {
            let request = SaslAuthenticateRequest::default().with_auth_bytes(message.into());
            let answer = connection.call(&request, version)?;
            match (code_of(answer.error_code), &answer.error_message) {
                (None, _) => Ok(answer),
                (Some(_), Some(message)) => Err(refuse(message.to_string())),
                (Some(code), None) => Err(refuse(code.to_string())),
            }
        };
        let last = match self.mechanism.as_str() {
            "PLAIN" => exchange(format!("\0{}\0{}", self.user, self.password))?,
            name => {
                let is_short = name == "SCRAM-SHA-256";
                let digest =
                    if is_short { MessageDigest::sha256() } else { MessageDigest::sha512() };
                let scram = Scram::start(digest, &self.user).map_err(refuse)?;
                let challenge = exchange(scram.first_message())?.auth_bytes;
                let proof = scram.prove(&self.password, &challenge).map_err(refuse)?;
                let last = exchange(proof.message.clone())?;
                proof.check_server(&last.auth_bytes).map_err(refuse)?;
                last
            }
        };
        let millis = u64::try_from(last.session_lifetime_ms).ok().filter(|millis| *millis > 0);
        Ok(millis.map(Duration::from_millis))
    }
}
