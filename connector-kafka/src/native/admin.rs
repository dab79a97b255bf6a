//! Asks about topics and groups, and makes and trims topics, over the connections of a consumer or a producer.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};

use super::{Owned, millis, text};
use crate::client::Callbacks;

const TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct Topic {
    /// New each time a topic of this name is made. Brokers before 2.8 have none.
    pub id: Option<String>,
    /// 0 if it does not exist.
    pub partitions: i32,
}

pub type TopicConfig = BTreeMap<String, String>;

pub struct Admin<'a> {
    pub client: &'a Client<Callbacks>,
    /// Each try may go to another broker.
    pub tries: usize,
}

impl Admin<'_> {
    /// `names` must differ. Topics that the broker says nothing about are left out.
    pub fn topics(&self, names: &[&str]) -> KafkaResult<BTreeMap<String, Topic>> {
        let c_names = c_strings(names);
        let mut pointers = Vec::from_iter(c_names.iter().map(|name| name.as_ptr()));
        // SAFETY: librdkafka copies what it is given, and all that is read belongs to `reply`.
        unsafe {
            let asked =
                c::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
            let asked = Owned(asked, c::rd_kafka_TopicCollection_destroy);
            let reply = self.ask(names, |client, options, queue| {
                c::rd_kafka_DescribeTopics(client, asked.0, options, queue);
            })?;
            let result = c::rd_kafka_event_DescribeTopics_result(reply.0);
            let found = items(|count| c::rd_kafka_DescribeTopics_result_topics(result, count));
            let read = |topic| {
                let name = text(c::rd_kafka_TopicDescription_name(topic));
                match c::rd_kafka_error_code(c::rd_kafka_TopicDescription_error(topic)).into() {
                    Code::NoError => {}
                    Code::UnknownTopicOrPartition => return Some((name, Topic::default())),
                    _ => return None,
                }
                let id = c::rd_kafka_TopicDescription_topic_id(topic);
                let high = c::rd_kafka_Uuid_most_significant_bits(id);
                let low = c::rd_kafka_Uuid_least_significant_bits(id);
                let id = ((high, low) != (0, 0)).then(|| format!("{high:016x}{low:016x}"));
                let partitions = items(|n| c::rd_kafka_TopicDescription_partitions(topic, n));
                Some((name, Topic { id, partitions: partitions.len() as i32 }))
            };
            Ok(found.into_iter().filter_map(read).collect())
        }
    }

    /// A topic whose settings this user may not read has none.
    pub fn settings(&self, names: &[&str]) -> KafkaResult<BTreeMap<String, TopicConfig>> {
        let kind = c::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
        // SAFETY: librdkafka copies what it is given, and all that is read belongs to `reply`.
        unsafe {
            let resource = |name: &CString| {
                let resource = c::rd_kafka_ConfigResource_new(kind, name.as_ptr());
                Owned::new(resource, c::rd_kafka_ConfigResource_destroy)
            };
            let asked = Vec::from_iter(c_strings(names).iter().filter_map(resource));
            let mut pointers = Vec::from_iter(asked.iter().map(|resource| resource.0));
            let reply = self.ask(names, |client, options, queue| {
                let (first, count) = (pointers.as_mut_ptr(), pointers.len());
                c::rd_kafka_DescribeConfigs(client, first, count, options, queue);
            })?;
            let result = c::rd_kafka_event_DescribeConfigs_result(reply.0);
            let found = items(|count| c::rd_kafka_DescribeConfigs_result_resources(result, count));
            let setting = |entry| {
                (
                    text(c::rd_kafka_ConfigEntry_name(entry)),
                    text(c::rd_kafka_ConfigEntry_value(entry)),
                )
            };
            let read = |topic| {
                let entries = items(|count| c::rd_kafka_ConfigResource_configs(topic, count));
                let settings = entries.into_iter().map(setting).collect();
                (text(c::rd_kafka_ConfigResource_name(topic)), settings)
            };
            Ok(found.into_iter().map(read).collect())
        }
    }

    /// With as many replicas as the brokers give by default.
    pub fn create_topic(
        &self,
        name: &str,
        partitions: usize,
        settings: &[(&str, &str)],
    ) -> KafkaResult<()> {
        let (c_name, mut unused) = (CString::new(name)?, [0; 128]);
        // SAFETY: librdkafka copies what it is given, and all that is read belongs to `reply`.
        unsafe {
            let (cause, room) = (unused.as_mut_ptr(), unused.len());
            let topic =
                c::rd_kafka_NewTopic_new(c_name.as_ptr(), partitions as i32, -1, cause, room);
            let mut topic = Owned::new(topic, c::rd_kafka_NewTopic_destroy)
                .ok_or(KafkaError::AdminOp(Code::InvalidArgument))?;
            for (key, value) in settings {
                let (key, value) = (CString::new(*key)?, CString::new(*value)?);
                c::rd_kafka_NewTopic_set_config(topic.0, key.as_ptr(), value.as_ptr());
            }
            let reply = self.ask(&[], |client, options, queue| {
                c::rd_kafka_CreateTopics(client, &raw mut topic.0, 1, options, queue);
            })?;
            let result = c::rd_kafka_event_CreateTopics_result(reply.0);
            let found = items(|count| c::rd_kafka_CreateTopics_result_topics(result, count));
            found
                .into_iter()
                .try_for_each(|it| succeeded(c::rd_kafka_topic_result_error(it).into()))
        }
    }

    /// Deletes the records before these offsets.
    pub fn delete_before(&self, offsets: &TopicPartitionList) -> KafkaResult<()> {
        // SAFETY: librdkafka copies what it is given, and all that is read belongs to `reply`.
        unsafe {
            let asked = c::rd_kafka_DeleteRecords_new(offsets.ptr());
            let mut asked = Owned(asked, c::rd_kafka_DeleteRecords_destroy);
            let reply = self.ask(&[], |client, options, queue| {
                c::rd_kafka_DeleteRecords(client, &raw mut asked.0, 1, options, queue);
            })?;
            let result = c::rd_kafka_event_DeleteRecords_result(reply.0);
            let Some(list) = c::rd_kafka_DeleteRecords_result_offsets(result).as_ref() else {
                return Ok(());
            };
            (0..list.cnt as usize).try_for_each(|at| succeeded((*list.elems.add(at)).err.into()))
        }
    }

    pub fn has_members(&self, group: &str) -> KafkaResult<bool> {
        let name = CString::new(group)?;
        let mut pointer = name.as_ptr();
        // SAFETY: librdkafka copies what it is given, and all that is read belongs to `reply`.
        unsafe {
            let reply = self.ask(&[], |client, options, queue| {
                c::rd_kafka_DescribeConsumerGroups(client, &raw mut pointer, 1, options, queue);
            })?;
            let result = c::rd_kafka_event_DescribeConsumerGroups_result(reply.0);
            let found = items(|n| c::rd_kafka_DescribeConsumerGroups_result_groups(result, n));
            found.into_iter().try_fold(false, |has_any, group| {
                let error = c::rd_kafka_ConsumerGroupDescription_error(group);
                match c::rd_kafka_error_code(error).into() {
                    Code::GroupIdNotFound => {}
                    code => succeeded(code)?,
                }
                Ok(has_any || c::rd_kafka_ConsumerGroupDescription_member_count(group) > 0)
            })
        }
    }

    fn ask(
        &self,
        names: &[&str],
        mut send: impl FnMut(
            *mut c::rd_kafka_t,
            *const c::rd_kafka_AdminOptions_t,
            *mut c::rd_kafka_queue_t,
        ),
    ) -> KafkaResult<Owned<c::rd_kafka_event_t>> {
        let client = self.client.native_ptr();
        let mut code = Code::OperationTimedOut;
        for tried in 0..self.tries {
            if tried > 0 {
                // The broker that takes such requests may be gone, and any metadata names another.
                let _ = self.client.fetch_metadata(names.first().copied(), TIMEOUT);
            }
            // SAFETY: the client outlives this call, and each object is freed once, by its `Owned`.
            unsafe {
                let any = c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY;
                let options = c::rd_kafka_AdminOptions_new(client, any);
                let options = Owned(options, c::rd_kafka_AdminOptions_destroy);
                let mut unused = [0; 128];
                let (cause, room) = (unused.as_mut_ptr(), unused.len());
                c::rd_kafka_AdminOptions_set_request_timeout(
                    options.0,
                    millis(TIMEOUT),
                    cause,
                    room,
                );
                let queue = Owned(c::rd_kafka_queue_new(client), c::rd_kafka_queue_destroy);
                send(client, options.0, queue.0);
                let reply = c::rd_kafka_queue_poll(queue.0, millis(2 * TIMEOUT));
                let Some(reply) = Owned::new(reply, c::rd_kafka_event_destroy) else { continue };
                code = c::rd_kafka_event_error(reply.0).into();
                if code == Code::NoError {
                    return Ok(reply);
                }
            }
        }
        Err(KafkaError::AdminOp(code))
    }
}

fn succeeded(code: Code) -> KafkaResult<()> {
    if code == Code::NoError { Ok(()) } else { Err(KafkaError::AdminOp(code)) }
}

fn c_strings(names: &[&str]) -> Vec<CString> {
    names.iter().filter_map(|name| CString::new(*name).ok()).collect()
}

/// # Safety
/// `list` returns an array, and stores its length.
unsafe fn items<T>(list: impl FnOnce(*mut usize) -> *mut *const T) -> Vec<*const T> {
    let mut count = 0;
    let first = list(&raw mut count);
    // SAFETY: the caller's promise.
    (0..count).map(|index| unsafe { *first.add(index) }).collect()
}
