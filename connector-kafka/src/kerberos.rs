//! The client's side of SASL's GSSAPI mechanism (RFC 4752). No `kinit` runs: the Kerberos library
//! gets tickets with the keytab, and renews them as they age.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use mqflow_connector_api::{Error, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::native::gss::{self, Fault, Kind, Session};

/// The property in which a [`Login`] travels through librdkafka to [`Exchange::new`], as JSON.
pub const PROPERTY: &str = "sasl.kerberos.service.name";
/// Starts the cause of a failure that waiting may mend.
pub const WAITING: &str = "waiting for a Kerberos ticket";
/// Kafka protects no message with Kerberos, so the largest protected one has no bytes.
const NO_SECURITY_LAYER: [u8; 4] = [1, 0, 0, 0];

/// How many caches of tickets each login has used up. The lock also keeps a connection from reading
/// a cache while another renews it.
static CACHES: Mutex<BTreeMap<Login, u64>> = Mutex::new(BTreeMap::new());

/// What is not given is left to the library, and so to `KRB5CCNAME` and `KRB5_CLIENT_KTNAME`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Login {
    pub service: String,
    pub principal: Option<String>,
    pub keytab: Option<String>,
    pub cache: Option<String>,
}

impl Login {
    /// Names what this machine lacks, which would otherwise show only as a failed connection.
    pub fn check(&self) -> Result<()> {
        gss::library().map_err(|cause| {
            Error::configuration(format_args!("Kerberos needs MIT's library: {cause}"))
                .with_help("install libgssapi-krb5-2 on Debian, or krb5-libs on Red Hat")
        })?;
        let Some(path) = &self.keytab else { return Ok(()) };
        std::fs::File::open(path).map(drop).map_err(|cause| {
            Error::configuration(format_args!("cannot read the keytab {path}: {cause}"))
                .with_help("give the keytab's path on this machine")
        })
    }

    /// A keytab's tickets stay in memory, and out of the user's own cache.
    fn store(&self, used_up: u64) -> Vec<(&'static CStr, CString)> {
        let settings = match &self.keytab {
            Some(path) => {
                let name = BuildHasherDefault::<DefaultHasher>::default().hash_one((self, used_up));
                vec![
                    (c"client_keytab", format!("FILE:{path}")),
                    (c"ccache", format!("MEMORY:{name}")),
                ]
            }
            None => Vec::from_iter(self.cache.clone().map(|cache| (c"ccache", cache))),
        };
        settings.into_iter().map(|(key, it)| (key, CString::new(it).unwrap_or_default())).collect()
    }
}

pub enum Step {
    More(Vec<u8>),
    Last(Vec<u8>),
}

/// One login to one broker.
pub struct Exchange {
    login: Login,
    host: String,
    session: Option<Session>,
    is_established: bool,
}

impl Exchange {
    pub fn new(login: &str, host: String) -> Option<Self> {
        Some(Self {
            login: serde_json::from_str(login).ok()?,
            host,
            session: None,
            is_established: false,
        })
    }

    /// The first `challenge` is empty.
    pub fn answer(&mut self, challenge: &[u8]) -> Result<Step, String> {
        let step = match self.session {
            Some(_) => self.next_step(challenge),
            None => self.first_step(),
        };
        step.map_err(|Fault { cause, kind }| match kind {
            Kind::Lasting => format!("Kerberos: {cause}"),
            Kind::Outage | Kind::Expired => format!("{WAITING}: {cause}"),
        })
    }

    fn first_step(&mut self) -> Result<Step, Fault> {
        let mut caches = CACHES.lock();
        let used_up = caches.entry(self.login.clone()).or_default();
        let (login, service) = (&self.login, format!("{}@{}", self.login.service, self.host));
        let session = Session::new(login.principal.as_deref(), &service, &login.store(*used_up));
        let step = session.and_then(|session| {
            self.session = Some(session);
            self.next_step(&[])
        });
        // The library tries to renew an expired ticket only twice a minute, but fills a new cache at once.
        step.inspect_err(|fault| *used_up += u64::from(fault.kind == Kind::Expired))
    }

    fn next_step(&mut self, challenge: &[u8]) -> Result<Step, Fault> {
        let session = self.session.as_mut().ok_or("the login has not begun")?;
        if !self.is_established {
            let answer;
            (answer, self.is_established) = session.step(challenge)?;
            return Ok(Step::More(answer));
        }
        match session.verify(challenge)?[..] {
            [offered, _, _, _] if offered & NO_SECURITY_LAYER[0] != 0 => {
                session.sign(&NO_SECURITY_LAYER).map(Step::Last)
            }
            _ => Err("the broker asks for a security layer, which Kafka does not have".into()),
        }
    }
}
