//! Why a request failed, in librdkafka's codes, so that both paths judge a failure alike.

use std::fmt::{self, Display};

use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::types::RDKafkaRespErr;

/// The connection that gave it is of no further use. It holds no secret.
#[derive(Debug, Clone)]
pub struct Fault {
    pub code: Code,
    pub reason: String,
}

impl Fault {
    pub fn new(code: Code, reason: impl Display) -> Self {
        Self { code, reason: reason.to_string() }
    }

    pub(super) fn transport(reason: impl Display) -> Self {
        Self::new(Code::BrokerTransportFailure, reason)
    }

    pub(super) fn login(reason: impl Display) -> Self {
        Self::new(Code::Authentication, format_args!("SASL authentication error: {reason}"))
    }

    pub(super) fn at(self, address: &str) -> Self {
        Self::new(self.code, format_args!("{address}: {}", self.reason))
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

/// The error that a response's `error_code` stands for.
pub fn code_of(error_code: i16) -> Option<Code> {
    let known = || RDKafkaRespErr::try_from(i32::from(error_code));
    (error_code != 0).then(|| known().map_or(Code::Unknown, Code::from))
}
