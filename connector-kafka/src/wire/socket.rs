//! A stream to a broker, on which every wait has a deadline and can be cancelled.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use openssl::ssl::{ErrorCode, SslStream};
use openssl::x509::X509VerifyResult;
use rdkafka::error::RDKafkaErrorCode as Code;
use socket2::{Domain, Type};

use super::tls::Tls;
use super::{Fault, Settings};

/// How soon a wait sees that it is cancelled.
const SLICE: Duration = Duration::from_millis(100);

/// Whether to stop waiting.
pub type Cancel = Arc<dyn Fn() -> bool + Send + Sync>;

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub struct Socket {
    stream: Box<dyn Stream>,
    /// The same socket, below TLS.
    tcp: TcpStream,
    read_timeout: Duration,
    cancel: Cancel,
}

impl Socket {
    pub fn open(settings: &Settings, address: &str, cancel: Cancel) -> Result<Self, Fault> {
        let deadline = Instant::now() + settings.connect_timeout;
        let resolved = address.to_socket_addrs().map_err(|cause| {
            Fault::new(Code::Resolve, format_args!("Failed to resolve '{address}': {cause}"))
        })?;
        let mut tcp = Err(Fault::new(Code::Resolve, "the name has no address"));
        for ip in resolved {
            let deadline = Instant::now() + settings.connect_timeout;
            tcp = tcp.or_else(|_| connect(settings, ip, deadline, &cancel));
        }
        let tcp = tcp?;
        let plain = tcp.try_clone().map_err(Fault::transport)?;
        let stream: Box<dyn Stream> = match &settings.tls {
            Some(tls) => Box::new(shake_hands(tls, address, plain, deadline, &cancel)?),
            None => Box::new(plain),
        };
        Ok(Self { stream, tcp, read_timeout: SLICE, cancel })
    }

    pub fn write_all(&mut self, mut bytes: &[u8], deadline: Instant) -> Result<(), Fault> {
        while !bytes.is_empty() {
            match self.stream.write(bytes) {
                Ok(0) => return Err(disconnected()),
                Ok(count) => bytes = &bytes[count..],
                Err(cause) if is_wait(&cause) => self.may_wait(deadline)?,
                Err(cause) => return Err(Fault::transport(format_args!("Send failed: {cause}"))),
            }
        }
        Ok(())
    }

    /// Appends until `into` has `length` bytes, and says whether it has. It waits `wait` at most
    /// for each piece, and not at all for zero.
    pub fn fill(
        &mut self,
        into: &mut Vec<u8>,
        length: usize,
        wait: Duration,
    ) -> Result<bool, Fault> {
        self.set_wait(wait.min(SLICE)).map_err(Fault::transport)?;
        let missing = length.saturating_sub(into.len());
        into.reserve_exact(missing);
        let read = (&mut self.stream).take(missing as u64).read_to_end(into);
        if wait.is_zero() {
            self.tcp.set_nonblocking(false).map_err(Fault::transport)?;
        }
        match read {
            Ok(_) if into.len() < length => Err(disconnected()),
            Ok(_) => Ok(true),
            Err(cause) if is_wait(&cause) => Ok(false),
            Err(cause) => Err(Fault::transport(format_args!("Receive failed: {cause}"))),
        }
    }

    pub fn may_wait(&self, deadline: Instant) -> Result<(), Fault> {
        may_wait(deadline, &self.cancel)
    }

    fn set_wait(&mut self, wait: Duration) -> io::Result<()> {
        if wait.is_zero() {
            return self.tcp.set_nonblocking(true);
        }
        if wait != self.read_timeout {
            self.tcp.set_read_timeout(Some(wait))?;
            self.read_timeout = wait;
        }
        Ok(())
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = self.tcp.shutdown(Shutdown::Both);
    }
}

fn connect(
    settings: &Settings,
    ip: SocketAddr,
    deadline: Instant,
    cancel: &Cancel,
) -> Result<TcpStream, Fault> {
    let failed = |cause| Fault::transport(format_args!("Connect to {ip} failed: {cause}"));
    let socket = new_socket(settings, ip).map_err(failed)?;
    let mut outcome = socket.connect_timeout(&ip.into(), SLICE);
    // The attempt goes on in the kernel, and a blocking call waits for it as long as a write would.
    while outcome.as_ref().is_err_and(is_under_way) && socket.peer_addr().is_err() {
        may_wait(deadline, cancel)?;
        outcome = socket.connect(&ip.into());
    }
    if socket.peer_addr().is_err() {
        outcome.map_err(failed)?;
    }
    Ok(socket.into())
}

fn new_socket(settings: &Settings, ip: SocketAddr) -> io::Result<socket2::Socket> {
    let socket = socket2::Socket::new(Domain::for_address(ip), Type::STREAM, None)?;
    socket.set_tcp_nodelay(true)?;
    socket.set_keepalive(settings.keeps_alive)?;
    socket.set_read_timeout(Some(SLICE))?;
    socket.set_write_timeout(Some(SLICE))?;
    if settings.send_buffer_bytes > 0 {
        socket.set_send_buffer_size(settings.send_buffer_bytes)?;
    }
    if settings.receive_buffer_bytes > 0 {
        socket.set_recv_buffer_size(settings.receive_buffer_bytes)?;
    }
    Ok(socket)
}

fn shake_hands(
    tls: &Tls,
    address: &str,
    tcp: TcpStream,
    deadline: Instant,
    cancel: &Cancel,
) -> Result<SslStream<TcpStream>, Fault> {
    let failed = |cause| Fault::new(Code::SSL, format_args!("SSL handshake failed: {cause}"));
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
    let stream = tls.session(host).and_then(|session| SslStream::new(session, tcp));
    let mut stream = stream.map_err(|cause| failed(cause.to_string()))?;
    while let Err(cause) = stream.connect() {
        match (cause.code(), stream.ssl().verify_result()) {
            (ErrorCode::WANT_READ | ErrorCode::WANT_WRITE, _) => may_wait(deadline, cancel)?,
            (ErrorCode::SYSCALL | ErrorCode::ZERO_RETURN, _) => return Err(disconnected()),
            (_, X509VerifyResult::OK) => return Err(failed(cause.to_string())),
            (_, verdict) => {
                return Err(failed(format!(
                    "certificate verify failed: {verdict}: check that \
                     'properties.ssl.truststore.location' holds the certificate of its issuer, and \
                     that it is for this host's name"
                )));
            }
        }
    }
    Ok(stream)
}

fn may_wait(deadline: Instant, cancel: &Cancel) -> Result<(), Fault> {
    if cancel() {
        Err(Fault::new(Code::BrokerDestroy, "the job is stopping"))
    } else if Instant::now() >= deadline {
        Err(Fault::new(Code::OperationTimedOut, "it does not answer"))
    } else {
        Ok(())
    }
}

fn is_wait(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

fn is_under_way(cause: &io::Error) -> bool {
    let is_own_timeout = cause.kind() == ErrorKind::TimedOut && cause.raw_os_error().is_none();
    is_own_timeout
        || is_wait(cause)
        || matches!(cause.raw_os_error(), Some(libc::EALREADY | libc::EINPROGRESS))
}

fn disconnected() -> Fault {
    Fault::transport("Disconnected")
}
