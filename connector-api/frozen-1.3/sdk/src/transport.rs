//! For connectors that speak a protocol themselves: a socket, with or without TLS.

use std::error::Error as _;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use openssl::error::ErrorStack;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_native_tls::TlsConnector;

/// OpenSSL's `ERR_LIB_SSL`.
const SSL_LIBRARY: i32 = 20;
/// Its `SSL_R_*` codes for a certificate that we refuse, and for the server's alerts about ours.
const CERTIFICATE_REASONS: [i32; 13] =
    [134, 247, 383, 1041, 1042, 1043, 1044, 1045, 1046, 1111, 1113, 1114, 1116];

/// Whom a client trusts, and who it says that it is.
#[derive(Debug, Clone)]
pub struct Tls {
    /// A PEM file of certificates to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// The PEM files of the client's certificate and of its key.
    pub identity: Option<[PathBuf; 2]>,
    /// Whether the server must have a trusted certificate for its name.
    pub verifies: bool,
}

/// Why there is no connection.
#[derive(Debug, Clone)]
pub enum ConnectError {
    /// A certificate or its file is at fault, so waiting will not help.
    Tls(String),
    /// The server cannot be reached, or broke off the handshake.
    Network {
        /// As `host:port`.
        address: String,
        /// What the system or the TLS library said.
        cause: String,
    },
}

impl Display for ConnectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tls(cause) => write!(f, "TLS failed: {cause}"),
            Self::Network { address, cause } => write!(f, "no answer from {address}: {cause}"),
        }
    }
}

impl std::error::Error for ConnectError {}

/// An open connection.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Opens connections, on a tokio runtime such as [`crate::Background`].
pub struct Transport(Option<TlsConnector>);

impl Transport {
    /// Reads the files that `tls` names. With `None`, connections are plain TCP.
    pub fn new(tls: Option<&Tls>) -> Result<Self, ConnectError> {
        tls.map(connector).transpose().map(Self)
    }

    /// Connects to `host:port`. It sets no time limit.
    pub async fn open(&self, address: &str) -> Result<Box<dyn Stream>, ConnectError> {
        let network = |cause: String| ConnectError::Network { address: address.into(), cause };
        let unreachable = |cause: std::io::Error| network(cause.to_string());
        let socket = TcpStream::connect(address).await.map_err(unreachable)?;
        socket.set_nodelay(true).map_err(unreachable)?;
        let Some(tls) = &self.0 else { return Ok(Box::new(socket)) };
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
        match tls.connect(host.trim_matches(['[', ']']), socket).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(cause) if is_about_certificate(&cause) => {
                Err(ConnectError::Tls(format!("{address}: {cause}")))
            }
            Err(cause) => Err(network(format!("TLS handshake: {cause}"))),
        }
    }
}

fn is_about_certificate(error: &native_tls::Error) -> bool {
    let stack = error.source().and_then(|source| source.downcast_ref::<ErrorStack>());
    stack.into_iter().flat_map(ErrorStack::errors).any(|error| {
        error.library_code() == SSL_LIBRARY && CERTIFICATE_REASONS.contains(&error.reason_code())
    })
}

fn connector(tls: &Tls) -> Result<TlsConnector, ConnectError> {
    let unusable = |path: &Path, cause: &dyn Display| {
        ConnectError::Tls(format!("cannot use {}: {cause}", path.display()))
    };
    let read = |path: &Path| std::fs::read(path).map_err(|cause| unusable(path, &cause));
    let mut builder = native_tls::TlsConnector::builder();
    builder.danger_accept_invalid_certs(!tls.verifies);
    if let Some(path) = &tls.ca_file {
        let roots = native_tls::Certificate::stack_from_pem(&read(path)?);
        let roots = roots.map_err(|cause| unusable(path, &cause))?;
        if roots.is_empty() {
            return Err(unusable(path, &"it has no certificates in PEM form"));
        }
        for root in roots {
            builder.add_root_certificate(root);
        }
    }
    if let Some([certificate, key]) = &tls.identity {
        let identity = native_tls::Identity::from_pkcs8(&read(certificate)?, &read(key)?);
        builder.identity(identity.map_err(|cause| unusable(key, &cause))?);
    }
    builder.build().map(Into::into).map_err(|cause| ConnectError::Tls(cause.to_string()))
}
