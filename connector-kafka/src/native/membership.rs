//! Who a consumer is in its group. The binding does not let this be read.

use rdkafka::bindings as c;
use rdkafka::consumer::Consumer as _;

use super::{Owned, text};
use crate::client::Consumer;

pub struct Membership {
    pub group: String,
    /// -1 and empty for a consumer that has not joined.
    pub generation: i32,
    pub member: String,
}

pub fn of(consumer: &Consumer) -> Option<Membership> {
    // SAFETY: the client outlives this call. The texts belong to `found`, and are copied before
    // that is freed.
    unsafe {
        let found = c::rd_kafka_consumer_group_metadata(consumer.client().native_ptr());
        let found = Owned::new(found, c::rd_kafka_consumer_group_metadata_destroy)?;
        Some(Membership {
            group: text(c::rd_kafka_consumer_group_metadata_group_id(found.0)),
            generation: c::rd_kafka_consumer_group_metadata_generation_id(found.0),
            member: text(c::rd_kafka_consumer_group_metadata_member_id(found.0)),
        })
    }
}
