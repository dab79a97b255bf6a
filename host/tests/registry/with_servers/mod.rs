//! With the real registry, Kafka, Flink or OpenSSL's program.

mod evolution;
mod flink;
mod tls;
