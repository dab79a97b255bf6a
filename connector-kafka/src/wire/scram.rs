//! The client's side of SCRAM (RFC 5802).

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use openssl::error::ErrorStack;
use openssl::hash::{MessageDigest, hash};
use openssl::pkey::PKey;
use openssl::sign::Signer;

/// Kafka's least, and librdkafka's most. Fewer would make the proof easy to guess from.
const ITERATIONS: std::ops::RangeInclusive<usize> = 4096..=1_000_000;

pub struct Scram {
    digest: MessageDigest,
    user: String,
    nonce: String,
}

pub struct Proof {
    pub message: String,
    server_signature: Vec<u8>,
}

impl Scram {
    pub fn start(digest: MessageDigest, user: &str) -> Result<Self, String> {
        let mut random = [0; 24];
        openssl::rand::rand_bytes(&mut random).map_err(|cause| cause.to_string())?;
        let user = user.replace('=', "=3D").replace(',', "=2C");
        Ok(Self { digest, user, nonce: BASE64.encode(random) })
    }

    pub fn first_message(&self) -> String {
        format!("n,,n={},r={}", self.user, self.nonce)
    }

    pub fn prove(&self, password: &str, challenge: &[u8]) -> Result<Proof, String> {
        let challenge = str::from_utf8(challenge).unwrap_or_default();
        let nonce = attribute(challenge, "r=").filter(|it| it.starts_with(&self.nonce));
        let salt = attribute(challenge, "s=").and_then(|it| BASE64.decode(it).ok());
        let rounds = attribute(challenge, "i=").and_then(|it| it.parse().ok());
        let (Some(nonce), Some(salt), Some(rounds)) =
            (nonce, salt, rounds.filter(|it| ITERATIONS.contains(it)))
        else {
            return Err("the broker's SCRAM challenge is not valid".into());
        };
        let reply = format!("c=biws,r={nonce}");
        let signed = format!("n={},r={},{challenge},{reply}", self.user, self.nonce);
        let compute = || {
            let mut salted = vec![0; self.digest.size()];
            openssl::pkcs5::pbkdf2_hmac(
                password.as_bytes(),
                &salt,
                rounds,
                self.digest,
                &mut salted,
            )?;
            let key = self.hmac(&salted, "Client Key")?;
            let signature = self.hmac(&hash(self.digest, &key)?, &signed)?;
            let proof = Vec::from_iter(key.iter().zip(signature).map(|(a, b)| a ^ b));
            Ok(Proof {
                message: format!("{reply},p={}", BASE64.encode(proof)),
                server_signature: self.hmac(&self.hmac(&salted, "Server Key")?, &signed)?,
            })
        };
        compute().map_err(|cause: ErrorStack| cause.to_string())
    }

    fn hmac(&self, key: &[u8], text: &str) -> Result<Vec<u8>, ErrorStack> {
        let key = PKey::hmac(key)?;
        Signer::new(self.digest, &key)?.sign_oneshot_to_vec(text.as_bytes())
    }
}

impl Proof {
    pub fn check_server(&self, answer: &[u8]) -> Result<(), String> {
        let given = attribute(str::from_utf8(answer).unwrap_or_default(), "v=");
        let given = given.and_then(|it| BASE64.decode(it).ok()).unwrap_or_default();
        let expected = &self.server_signature;
        if given.len() == expected.len() && openssl::memcmp::eq(&given, expected) {
            return Ok(());
        }
        Err("the broker's SCRAM signature is wrong, so it does not know the password".into())
    }
}

fn attribute<'a>(message: &'a str, prefix: &str) -> Option<&'a str> {
    message.split(',').find_map(|part| part.strip_prefix(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exchange_of_rfc_7677_is_followed_and_a_false_server_is_refused() {
        let (user, nonce) = ("user".into(), "rOprNGfwEbeRWgbNEkqO".into());
        let scram = Scram { digest: MessageDigest::sha256(), user, nonce };
        let challenge = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,\
                         s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096";
        let proof = scram.prove("pencil", challenge.as_bytes()).unwrap();
        assert!(proof.message.ends_with(",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        assert!(proof.check_server(b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=").is_ok());
        assert!(proof.check_server(b"v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=").is_err());
        assert!(proof.check_server(b"").is_err());
        for (good, bad) in [("r=rO", "r=xO"), ("i=4096", "i=1"), ("i=4096", "i=4000000000")] {
            assert!(scram.prove("pencil", challenge.replace(good, bad).as_bytes()).is_err());
        }
    }
}
