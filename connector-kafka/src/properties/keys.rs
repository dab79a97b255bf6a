//! What each property's name means to librdkafka.

use super::Role;

const INT: i64 = i32::MAX as i64;

/// Java's name, librdkafka's name, and the range that librdkafka takes.
const NUMBERS: [(&str, &str, i64, i64); 14] = [
    ("max.request.size", "message.max.bytes", 1000, 1_000_000_000),
    ("buffer.memory", "queue.buffering.max.kbytes", 1, INT),
    ("delivery.timeout.ms", "message.timeout.ms", 1, INT),
    ("fetch.max.wait.ms", "fetch.wait.max.ms", 0, 300_000),
    ("send.buffer.bytes", "socket.send.buffer.bytes", 0, 100_000_000),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes", 0, 100_000_000),
    ("metadata.max.age.ms", "topic.metadata.refresh.interval.ms", 100, 3_600_000),
    ("request.timeout.ms", "request.timeout.ms", 10, 900_000),
    ("batch.size", "batch.size", 1, INT),
    ("fetch.max.bytes", "fetch.max.bytes", 1000, 2_147_483_135),
    ("max.partition.fetch.bytes", "max.partition.fetch.bytes", 1, 1_000_000_000),
    ("connections.max.idle.ms", "connections.max.idle.ms", 0, INT),
    ("retry.backoff.ms", "retry.backoff.ms", 1, 300_000),
    ("socket.connection.setup.timeout.ms", "socket.connection.setup.timeout.ms", 1000, INT),
];

/// librdkafka applies two names of one property in no fixed order, so only one may reach it.
const ALIASES: [(&str, &str); 9] = [
    ("metadata.broker.list", "bootstrap.servers"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("message.send.max.retries", "retries"),
    ("compression.codec", "compression.type"),
    ("request.required.acks", "acks"),
    ("client.id.prefix", "client.id"),
];

const PRODUCER_ONLY: &str = "acks batch.num.messages batch.size compression.level compression.type \
    compression.gzip.level compression.lz4.level compression.zstd.level enable.gapless.guarantee \
    enable.idempotence linger.ms message.max.bytes message.timeout.ms partitioner retries \
    queue.buffering.backpressure.threshold queue.buffering.max.kbytes queue.buffering.max.messages \
    queuing.strategy sticky.partitioning.linger.ms transaction.timeout.ms";

const CONSUMER_ONLY: &str = "check.crcs client.rack coordinator.query.interval.ms \
    fetch.error.backoff.ms fetch.max.bytes fetch.min.bytes fetch.queue.backoff.ms fetch.wait.max.ms \
    isolation.level max.partition.fetch.bytes queued.max.messages.kbytes queued.min.messages";

const MEMBER_ONLY: &str = "heartbeat.interval.ms max.poll.interval.ms session.timeout.ms";

const COMMON: &str = "allow.auto.create.topics auto.offset.reset client.dns.lookup group.id \
    reconnect.backoff.max.ms reconnect.backoff.ms retry.backoff.max.ms sasl.jaas.config \
    sasl.password sasl.username security.protocol ssl.ca.location ssl.cipher.suites \
    ssl.endpoint.identification.algorithm ssl.key.password";

/// Names, and why they have no effect. A name that ends in a dot stands for all that start with it.
const WITHOUT_EFFECT: [(&str, &str); 15] = [
    (
        "enable.auto.commit auto.commit.enable auto.commit.interval.ms enable.auto.offset.store \
         offset.store. commit.offsets.on.checkpoint",
        "offsets go to the group after each checkpoint",
    ),
    ("transactional.id", "the id comes from 'sink.transactional-id-prefix'"),
    ("delivery.report.only.error enable.partition.eof log.queue", "the connector sets it itself"),
    (
        "key.serializer value.serializer key.deserializer value.deserializer",
        "the table's formats read and write the bytes",
    ),
    (
        "group.instance.id group.protocol group.protocol.type group.remote.assignor \
         partition.assignment.strategy",
        "one process never joins the group, and replicas join it with cooperative rebalancing",
    ),
    (
        "partition.discovery.interval.ms flink.partition-discovery.interval-millis",
        "use 'scan.topic-partition-discovery.interval'",
    ),
    ("partitioner.", "use 'sink.partitioner'"),
    ("max.poll.records max.block.ms", "the job's memory limit sizes its batches and holds it back"),
    (
        "sasl.kerberos.kinit.cmd sasl.kerberos.min.time.before.relogin sasl.kerberos.ticket.",
        "the Kerberos library gets and renews tickets, and no command is run",
    ),
    (
        "sasl.login.refresh. sasl.login.retry.",
        "the connector times its renewals and retries itself",
    ),
    (
        "sasl.kerberos. sasl.oauthbearer. enable.sasl.oauthbearer.unsecure.jwt",
        "the table's login does not use it",
    ),
    (
        "interceptor.classes metric.reporters security.providers config.providers config.providers. \
         ssl.engine.factory.class ssl.provider ssl.keymanager.algorithm ssl.trustmanager.algorithm \
         ssl.secure.random.implementation sasl.login. sasl.client.callback.handler.class \
         plugin.library.paths",
        "the connector loads no Java classes or client plugins",
    ),
    ("metrics. auto.include.jmx.reporter register.consumer.metrics", "there are no JMX metrics"),
    ("ssl.protocol ssl.enabled.protocols", "OpenSSL agrees on the TLS version with the broker"),
    (
        "default.api.timeout.ms exclude.internal.topics metadata.max.idle.ms \
         socket.connection.setup.timeout.max.ms",
        "this client has nothing like it",
    ),
];

/// The one name that the connector uses for a property.
pub fn canonical(key: &str, role: Role) -> &str {
    if key == "request.timeout.ms" && role != Role::Producer {
        return "socket.timeout.ms";
    }
    let renamed = NUMBERS.iter().map(|&(java, native, ..)| (java, native));
    renamed.chain(ALIASES).find(|(name, _)| *name == key).map_or(key, |(_, name)| name)
}

/// Lowest for Java's name, which is the one that Flink obeys when a property is given twice.
pub fn precedence(key: &str) -> u8 {
    let is_java = NUMBERS.iter().any(|(java, ..)| *java == key);
    u8::from(!is_java) + u8::from(ALIASES.iter().any(|(alias, _)| *alias == key))
}

/// A number in librdkafka's unit, moved to the nearest that it takes. Java's -1 becomes its 0.
pub fn native_number(key: &str, value: &str, role: Role) -> Option<i64> {
    let &(.., least, most) = NUMBERS.iter().find(|(java, ..)| *java == key)?;
    let lowest_in_java = if least == 0 { -1 } else { 0 };
    let number = value.parse::<i64>().ok().filter(|number| *number >= lowest_in_java)?;
    let number = match canonical(key, role) {
        "queue.buffering.max.kbytes" => number.saturating_add(1023) / 1024,
        "socket.timeout.ms" => number.min(300_000),
        _ => number,
    };
    Some(number.clamp(least, most))
}

pub fn why_without_effect(name: &str, role: Role) -> Option<&'static str> {
    let other_role = match role {
        Role::Consumer | Role::Member => {
            (PRODUCER_ONLY, "it is for writing, and the table is read here")
        }
        Role::Producer => (CONSUMER_ONLY, "it is for reading, and the table is written here"),
    };
    let covers = |entry: &str| entry == name || (entry.ends_with('.') && name.starts_with(entry));
    let no_member = (role != Role::Member).then_some((MEMBER_ONLY, "only replicas join the group"));
    let mut reasons = WITHOUT_EFFECT.into_iter().chain([other_role]).chain(no_member);
    reasons.find(|(names, _)| names.split_whitespace().any(covers)).map(|(_, reason)| reason)
}

/// The known name that `key` may be a slip for.
pub fn nearest(key: &str) -> Option<&'static str> {
    let lists = [PRODUCER_ONLY, CONSUMER_ONLY, MEMBER_ONLY, COMMON].into_iter();
    let known = (lists.chain(WITHOUT_EFFECT.map(|(names, _)| names)))
        .flat_map(str::split_whitespace)
        .chain(NUMBERS.map(|(java, ..)| java))
        .chain(ALIASES.map(|(_, name)| name))
        .chain(super::stores::KEYS);
    let key = key.to_lowercase().replace(['_', '-'], ".");
    let (distance, name) = known.map(|name| (strsim::osa_distance(&key, name), name)).min()?;
    (distance <= 1 + name.len() / 8).then_some(name)
}
