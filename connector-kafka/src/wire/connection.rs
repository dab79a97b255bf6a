//! Requests to one broker. Several may be under way, and the answers come in their order.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::mem;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::socket::Socket;
use super::{Cancel, Fault, Settings, code_of};

const SIZE_BYTES: usize = 4;
const LARGE_BYTES: usize = 64 << 10;
const MOST_LENT: usize = 4;

/// After any [`Fault`], drop it.
pub struct Connection {
    pub address: String,
    settings: Arc<Settings>,
    socket: Socket,
    versions: Vec<ApiVersion>,
    last_id: i32,
    /// For each request whose answer is yet to be read, when that is overdue.
    deadlines: VecDeque<Instant>,
    /// Answers that were read and not yet taken.
    answers: VecDeque<Bytes>,
    /// The part of the next answer that has come, with its size.
    incoming: Vec<u8>,
    /// Large answers that were handed out. Their memory is used again, which spares page faults.
    lent: VecDeque<Bytes>,
    outgoing: Vec<u8>,
    quiet_until: Option<Instant>,
    sign_in_at: Option<Instant>,
    used_at: Instant,
}

/// A request that awaits its answer.
#[must_use]
pub struct Pending<R> {
    id: i32,
    version: i16,
    request: PhantomData<fn() -> R>,
}

impl Connection {
    /// Connects to `host:port`, learns the broker's versions and signs in.
    pub fn open(settings: &Arc<Settings>, address: &str, cancel: &Cancel) -> Result<Self, Fault> {
        let mut connection = Self {
            socket: Socket::open(settings, address, cancel.clone()).map_err(|it| it.at(address))?,
            address: address.into(),
            settings: settings.clone(),
            versions: Vec::new(),
            last_id: 0,
            deadlines: VecDeque::new(),
            answers: VecDeque::new(),
            incoming: Vec::new(),
            lent: VecDeque::new(),
            outgoing: Vec::new(),
            quiet_until: None,
            sign_in_at: None,
            used_at: Instant::now(),
        };
        // Every broker takes version 0, and later ones add nothing that is used here.
        let answer = connection.call(&ApiVersionsRequest::default(), 0)?;
        if let Some(code) = code_of(answer.error_code) {
            return Err(Fault::new(code, code).at(address));
        }
        connection.versions = answer.api_keys;
        connection.sign_in()?;
        Ok(connection)
    }

    /// The highest of `wanted` that the broker takes.
    pub fn version<R: Request>(&self, wanted: RangeInclusive<i16>) -> Result<i16, Fault> {
        let offered = self.versions.iter().find(|it| it.api_key == R::KEY);
        let best = offered.and_then(|it| {
            let best = it.max_version.min(*wanted.end()).min(R::VERSIONS.max);
            (best >= it.min_version.max(*wanted.start()).max(R::VERSIONS.min)).then_some(best)
        });
        best.ok_or_else(|| {
            let name = ApiKey::try_from(R::KEY).map_or(String::new(), |key| format!("{key:?}"));
            let reason = format!("the broker takes no {name} request of versions {wanted:?}");
            Fault::new(Code::UnsupportedVersion, reason).at(&self.address)
        })
    }

    pub fn call<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response, Fault> {
        let pending = self.send(request, version, Duration::ZERO)?;
        self.receive(pending)
    }

    /// `broker_wait` is how long the request lets the broker hold its answer back.
    pub fn send<R: Request>(
        &mut self,
        request: &R,
        version: i16,
        broker_wait: Duration,
    ) -> Result<Pending<R>, Fault> {
        self.send_unanswered(request, version)?;
        self.deadlines.push_back(self.used_at + broker_wait + self.settings.request_timeout);
        Ok(Pending { id: self.last_id, version, request: PhantomData })
    }

    /// For a Produce with no acknowledgement.
    pub fn send_unanswered<R: Request>(&mut self, request: &R, version: i16) -> Result<(), Fault> {
        self.wait_out_throttle().map_err(|it| it.at(&self.address))?;
        if self.sign_in_at.take_if(|at| *at <= Instant::now()).is_some() {
            self.sign_in()?;
        }
        self.write(request, version).map_err(|it| it.at(&self.address))
    }

    /// Whether [`Self::receive`] would return at once. Waits for about `wait`, or 100 ms at most.
    pub fn has_answer(&mut self, wait: Duration) -> Result<bool, Fault> {
        if self.answers.is_empty() && !self.deadlines.is_empty() {
            self.read(wait).map_err(|it| it.at(&self.address))?;
        }
        Ok(!self.answers.is_empty())
    }

    /// The answer to the oldest request.
    pub fn receive<R: Request>(&mut self, pending: Pending<R>) -> Result<R::Response, Fault> {
        while !self.deadlines.is_empty() && !self.has_answer(Duration::MAX)? {}
        let mut answer = self.answers.pop_front().unwrap_or_default();
        let header =
            ResponseHeader::decode(&mut answer, R::Response::header_version(pending.version));
        let decoded = match header {
            Ok(header) if header.correlation_id == pending.id => {
                R::Response::decode(&mut answer, pending.version).ok()
            }
            _ => None,
        };
        decoded.ok_or_else(|| Fault::transport("its answer is not Kafka's").at(&self.address))
    }

    /// Takes a response's `throttle_time_ms`. The next request waits that long.
    pub fn throttle(&mut self, millis: i32) {
        if millis > 0 {
            self.quiet_until = Some(Instant::now() + Duration::from_millis(millis as u64));
        }
    }

    /// How long a request would now wait for the throttle.
    pub fn throttled_for(&self) -> Duration {
        self.quiet_until.map_or(Duration::ZERO, |at| at.saturating_duration_since(Instant::now()))
    }

    /// Whether the broker may have closed it for lack of use.
    pub fn is_stale(&self) -> bool {
        self.deadlines.is_empty()
            && self.settings.max_idle.is_some_and(|idle| self.used_at.elapsed() > idle)
    }

    /// Whether the broker has closed it. Only for one that awaits no answer.
    pub fn has_ended(&mut self) -> bool {
        self.read(Duration::ZERO).is_err()
    }

    fn wait_out_throttle(&mut self) -> Result<(), Fault> {
        while !self.throttled_for().is_zero() {
            self.socket.may_wait(Instant::now() + self.settings.request_timeout)?;
            std::thread::sleep(self.throttled_for().min(Duration::from_millis(100)));
        }
        self.quiet_until = None;
        Ok(())
    }

    /// The answers that are under way come first, and are kept for their askers.
    fn sign_in(&mut self) -> Result<(), Fault> {
        let settings = self.settings.clone();
        let Some(login) = &settings.login else { return Ok(()) };
        while !self.deadlines.is_empty() {
            self.read(Duration::MAX).map_err(|it| it.at(&self.address))?;
        }
        let (kept, started) = (mem::take(&mut self.answers), Instant::now());
        let lifetime = login.sign_in(self)?;
        self.sign_in_at = lifetime.and_then(|it| started.checked_add(it / 5 * 4));
        self.answers = kept;
        Ok(())
    }

    fn write<R: Request>(&mut self, request: &R, version: i16) -> Result<(), Fault> {
        self.last_id = self.last_id.wrapping_add(1) & i32::MAX;
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(self.last_id)
            .with_client_id(Some(StrBytes::from_string(self.settings.client_id.clone())));
        let frame = &mut self.outgoing;
        frame.clear();
        frame.extend([0; SIZE_BYTES]);
        (header.encode(frame, R::header_version(version)))
            .and_then(|()| request.encode(frame, version))
            .map_err(|cause| Fault::new(Code::InvalidRequest, cause))?;
        let size = (frame.len() - SIZE_BYTES) as u32;
        frame[..SIZE_BYTES].copy_from_slice(&size.to_be_bytes());
        self.used_at = Instant::now();
        self.socket.write_all(frame, self.used_at + self.settings.request_timeout)
    }

    /// Reads on at the next answer.
    fn read(&mut self, wait: Duration) -> Result<(), Fault> {
        if self.incoming.len() < SIZE_BYTES
            && self.socket.fill(&mut self.incoming, SIZE_BYTES, wait)?
        {
            self.reclaim(self.incoming_size()?);
        }
        if self.incoming.len() >= SIZE_BYTES
            && let length = SIZE_BYTES + self.incoming_size()?
            && self.socket.fill(&mut self.incoming, length, wait)?
        {
            let answer = Bytes::from(mem::take(&mut self.incoming));
            if length >= LARGE_BYTES && self.lent.len() < MOST_LENT {
                self.lent.push_back(answer.clone());
            }
            self.answers.push_back(answer.slice(SIZE_BYTES..));
            self.deadlines.pop_front();
            return Ok(());
        }
        self.deadlines.front().map_or(Ok(()), |deadline| self.socket.may_wait(*deadline))
    }

    /// Takes back an answer that nobody uses any more: for the next if that is large, or to free it.
    fn reclaim(&mut self, size: usize) {
        let unused = self.lent.iter().position(Bytes::is_unique);
        if let Some(answer) = unused.and_then(|at| self.lent.remove(at))
            && size >= LARGE_BYTES
        {
            let mut memory = Vec::from(answer);
            memory.clear();
            memory.append(&mut self.incoming);
            self.incoming = memory;
        }
    }

    fn incoming_size(&self) -> Result<usize, Fault> {
        let size = self.incoming.first_chunk().map_or(0, |it| u32::from_be_bytes(*it)) as usize;
        let most = self.settings.max_response_bytes;
        if size > most {
            return Err(Fault::transport(format_args!(
                "Invalid response size {size} (0..{most}): increase receive.message.max.bytes"
            )));
        }
        Ok(size)
    }
}
