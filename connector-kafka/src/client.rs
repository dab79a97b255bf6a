//! What consumers and producers share: callbacks, and the meaning of librdkafka's errors.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mqflow_connector_api::{Error, Host, Result};
use parking_lot::Mutex;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientConfig, ClientContext, Message, TopicPartitionList};

use crate::kerberos;
use crate::native::tokens::{Enrolled, HasClient};
use crate::oauth::{self, Tokens};
use crate::rebalance::{Request, Requests};
use crate::sink::Oversize;

pub type Consumer = Enrolled<BaseConsumer<Callbacks>>;

pub struct Callbacks {
    pub host: Host,
    pub servers: String,
    pub rebalances: Requests,
    /// The earliest time at which a replica's transaction can time out. That fences it too, and it
    /// then starts over, as others have done its work.
    pub replica_times_out_at: Mutex<Option<Instant>>,
    pub oversize: Mutex<Option<Oversize>>,
    tokens: Option<Arc<Tokens>>,
    /// The last failure to connect. A request that times out does not say why.
    connection_fault: Mutex<Option<(Code, String)>>,
    /// The first message that the broker did not take.
    failed_delivery: Mutex<Option<Error>>,
}

pub fn create<T: FromClientConfigAndContext<Callbacks> + HasClient>(
    config: &mut ClientConfig,
    host: &Host,
) -> Result<Enrolled<T>> {
    let tokens = config.get(oauth::PROPERTY).map(|it| Tokens::of(it, host)).transpose()?;
    let callbacks = Callbacks {
        host: host.clone(),
        servers: config.get("bootstrap.servers").unwrap_or_default().into(),
        rebalances: Requests::new(),
        replica_times_out_at: Mutex::default(),
        oversize: Mutex::default(),
        tokens: tokens.clone(),
        connection_fault: Mutex::default(),
        failed_delivery: Mutex::default(),
    };
    let created = config.set_log_level(RDKafkaLogLevel::Warning).create_with_context(callbacks);
    let client = created.map_err(|cause| {
        // The error's own text repeats the value, which may be a secret.
        let cause = match cause {
            KafkaError::ClientConfig(_, description, ..) => description,
            other => other.to_string(),
        };
        Error::configuration(format_args!("cannot create a Kafka client: {cause}"))
            .with_help("check the table's 'properties.*'")
    })?;
    match tokens {
        Some(tokens) => tokens.enrol(client),
        None => Ok(Enrolled::new(client, None)),
    }
}

/// Runs the callbacks of a consumer that reads nothing, whose log lines would otherwise pile up.
pub fn serve_events(consumer: &Consumer) {
    while consumer.poll(Duration::ZERO).is_some() {}
}

/// The group's offsets. Its coordinator may be moving, or only now be made, which must not fail a
/// job's first start.
pub fn committed_offsets(
    consumer: &Consumer,
    asked: &TopicPartitionList,
    timeout: Duration,
) -> KafkaResult<TopicPartitionList> {
    let moving =
        [Code::NotCoordinator, Code::CoordinatorNotAvailable, Code::CoordinatorLoadInProgress];
    let started = Instant::now();
    loop {
        let answer = consumer.committed_offsets(asked.clone(), timeout);
        let code = answer.as_ref().err().and_then(code_of);
        if !code.is_some_and(|code| moving.contains(&code)) || started.elapsed() > timeout {
            return answer;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Sets a property unless the user did.
pub fn set_default(config: &mut ClientConfig, key: &str, value: impl ToString) {
    if config.get(key).is_none() {
        config.set(key, value.to_string());
    }
}

impl Callbacks {
    pub fn take_connection_fault(&self) -> Option<(Code, String)> {
        self.connection_fault.lock().take()
    }

    /// Whether a login that failed for this reason may work later.
    pub fn login_may_recover(&self, reason: &str) -> bool {
        reason.contains("transport")
            || reason.contains(kerberos::WAITING)
            || self.tokens.as_ref().is_some_and(|tokens| tokens.may_have_lapsed())
    }

    /// Makes `error` the one that every later check gives.
    pub fn fail_deliveries(&self, error: Error) {
        *self.failed_delivery.lock() = Some(error);
    }

    pub fn check_deliveries(&self) -> Result<()> {
        self.failed_delivery.lock().clone().map_or(Ok(()), Err)
    }

    /// The error for a request that failed. `action` follows "cannot".
    pub fn explain(&self, action: impl Display, error: &KafkaError) -> Error {
        let code = code_of(error);
        let cause = match (error, code) {
            (KafkaError::Transaction(error), _) => error.to_string(),
            (_, Some(code)) => code.to_string(),
            (_, None) => error.to_string(),
        };
        let aborts = matches!(error, KafkaError::Transaction(error) if error.is_retriable() || error.txn_requires_abort());
        self.judge(action, cause, code, aborts)
    }

    /// The same, from its parts. `aborts` says that the next transaction may fare better.
    pub fn judge(
        &self,
        action: impl Display,
        cause: impl Display,
        code: impl Into<Option<Code>>,
        aborts: bool,
    ) -> Error {
        let (message, code) =
            (format!("cannot {action} at {}: {cause}", self.servers), code.into());
        let times_out_at = *self.replica_times_out_at.lock();
        if code.is_some_and(is_fencing) && times_out_at.is_some_and(|at| Instant::now() < at) {
            return Error::fatal(format_args!("another replica has this one's name: {message}"))
                .with_help(
                    "give each replica a --replica name of its own; starting again loses nothing",
                );
        }
        let error = match code {
            Some(code) if may_pass(code) => Error::retryable(message),
            Some(code) if ends_transaction(code) && times_out_at.is_some() => {
                Error::retryable(message)
            }
            // The next producer makes smaller batches, or refuses the row.
            Some(code) if is_too_large(&KafkaError::Global(code)) => Error::retryable(message),
            _ if aborts && code.and_then(help).is_none() => Error::retryable(message),
            _ => Error::fatal(message),
        };
        match code.and_then(help) {
            Some(help) => error.with_help(help),
            None => error,
        }
    }
}

fn code_of(error: &KafkaError) -> Option<Code> {
    match error {
        KafkaError::Transaction(error) => Some(error.code()),
        KafkaError::AdminOp(code) => Some(*code),
        other => other.rdkafka_error_code(),
    }
}

/// Whether waiting may help.
pub fn may_pass(code: Code) -> bool {
    matches!(
        code,
        Code::BrokerTransportFailure
            | Code::AllBrokersDown
            | Code::Resolve
            | Code::BrokerDestroy
            | Code::MessageTimedOut
            | Code::OperationTimedOut
            | Code::TimedOutQueue
            | Code::RequestTimedOut
            | Code::NetworkException
            | Code::BrokerNotAvailable
            | Code::LeaderNotAvailable
            | Code::NotLeaderForPartition
            | Code::ReplicaNotAvailable
            | Code::OffsetNotAvailable
            | Code::FencedLeaderEpoch
            | Code::UnknownLeaderEpoch
            | Code::KafkaStorageError
            | Code::NotEnoughReplicas
            | Code::NotEnoughReplicasAfterAppend
            | Code::WaitingForCoordinator
            | Code::CoordinatorLoadInProgress
            | Code::CoordinatorNotAvailable
            | Code::NotCoordinator
            | Code::ConcurrentTransactions
            | Code::UnstableOffsetCommit
            | Code::UnknownTopicOrPartition
            | Code::UnknownPartition
            | Code::OutOfOrderSequenceNumber
            | Code::UnknownProducerId
            | Code::PurgeQueue
            | Code::PurgeInflight
            | Code::State
    )
}

fn is_fencing(code: Code) -> bool {
    matches!(code, Code::Fenced | Code::ProducerFenced | Code::InvalidProducerEpoch)
}

fn ends_transaction(code: Code) -> bool {
    is_fencing(code)
        || matches!(code, Code::InvalidTransactionalState | Code::InvalidProducerIdMapping)
}

pub fn is_too_large(error: &KafkaError) -> bool {
    matches!(code_of(error), Some(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge))
}

fn help(code: Code) -> Option<&'static str> {
    Some(match code {
        Code::InvalidRecord | Code::InvalidTimestamp => {
            "a compacted topic needs a key, and a topic may limit timestamps; to have such rows \
             named or set aside, grant this user DescribeConfigs on the topic"
        }
        code if is_fencing(code) => {
            "another job uses the same 'sink.transactional-id-prefix', or a transaction outlived \
             'properties.transaction.timeout.ms'; starting again loses nothing"
        }
        Code::InvalidTransactionTimeout => {
            "set 'properties.transaction.timeout.ms' below the broker's transaction.max.timeout.ms, \
             or with no exactly-once sink the setting 'mqflow.replicas.transaction-timeout'"
        }
        Code::TopicAuthorizationFailed
        | Code::GroupAuthorizationFailed
        | Code::ClusterAuthorizationFailed
        | Code::TransactionalIdAuthorizationFailed => {
            "grant this user access in the cluster's ACLs"
        }
        _ => return None,
    })
}

/// Tables have the Java client's properties, and librdkafka's advice names its own.
fn in_java_terms(reason: &str) -> String {
    match reason.split_once("verify that ssl.ca.location") {
        Some((cause, _)) => format!(
            "{cause}check that 'properties.ssl.truststore.location' holds the certificate of its \
             issuer, and that it is for this host's name"
        ),
        None => reason.into(),
    }
}

impl ClientContext for Callbacks {
    fn log(&self, _level: RDKafkaLogLevel, facility: &str, message: &str) {
        // These reach `error` too, or are about a property of the other role.
        if matches!(facility, "FAIL" | "ERROR" | "CONFWARN") {
            self.host.debug(message);
        } else {
            self.host.warn(in_java_terms(message));
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            None | Some(Code::AllBrokersDown | Code::PartitionEOF | Code::AutoOffsetReset) => {}
            Some(code) => {
                // Without librdkafka's timings, so that the host knows a repeat.
                let reason = reason.split(" (after ").next().unwrap_or(reason);
                let reason = in_java_terms(reason);
                self.host.warn(&reason);
                *self.connection_fault.lock() = Some((code, reason));
            }
        }
    }
}

impl ConsumerContext for Callbacks {
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        kind: RDKafkaRespErr,
        list: &mut TopicPartitionList,
    ) {
        let request = match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => Request::Take(list.clone()),
            _ => Request::GiveUp(list.clone()),
        };
        self.rebalances.add(request, consumer);
    }
}

impl ProducerContext for Callbacks {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, message)) = result {
            if is_too_large(error) {
                Oversize::note(&mut self.oversize.lock(), message);
            }
            self.failed_delivery.lock().get_or_insert_with(|| {
                let topic = message.topic();
                match message.partition() {
                    ..0 => self.explain(format_args!("write to topic {topic}"), error),
                    number => self
                        .explain(format_args!("write to topic {topic}, partition {number}"), error),
                }
            });
        }
    }
}
