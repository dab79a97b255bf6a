//! What a topic will not take. A refusal by the broker fails a whole batch and its transaction, so
//! each row is checked before it is sent.

use std::collections::BTreeMap;

use super::record::Record;
use crate::native::admin::TopicConfig;

pub type RulesByTopic = BTreeMap<String, Rules>;

/// The default is for a topic whose settings cannot be read.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    pub largest_batch: Option<usize>,
    pub needs_key: bool,
    /// How many milliseconds a timestamp may lie before and after the broker's clock.
    before: Option<i64>,
    after: Option<i64>,
}

impl Rules {
    pub fn new(settings: &TopicConfig) -> Self {
        let has = |key, word| settings.get(key).is_some_and(|value: &String| value.contains(word));
        let number = |key: &str| settings.get(key)?.parse::<i64>().ok();
        let leeway = |key| {
            // The older setting counts only where its successor is unset.
            let limit = number(key).filter(|millis| *millis != i64::MAX);
            let limit = limit.or_else(|| number("message.timestamp.difference.max.ms"));
            limit.filter(|_| has("message.timestamp.type", "CreateTime"))
        };
        Self {
            largest_batch: number("max.message.bytes").map(|bytes| bytes as usize),
            needs_key: has("cleanup.policy", "compact"),
            before: leeway("message.timestamp.before.max.ms"),
            after: leeway("message.timestamp.after.max.ms"),
        }
    }

    /// Why the record would be refused at the time `now`. Only the broker can judge the size of
    /// one that is compressed.
    pub fn fault(&self, record: &Record<'_>, is_compressed: bool, now: i64) -> Option<String> {
        let topic = record.topic;
        if self.needs_key && record.key.is_none() {
            return Some(format!("its key is NULL, and topic {topic} is compacted"));
        }
        if let Some(millis) = record.timestamp {
            let (side, limit) =
                if millis < now { ("before", self.before) } else { ("after", self.after) };
            if let Some(limit) = limit.filter(|limit| millis.abs_diff(now) > *limit as u64) {
                return Some(format!(
                    "its timestamp is over {limit} ms {side} the present, which \
                     message.timestamp.{side}.max.ms of topic {topic} does not allow"
                ));
            }
        }
        let limit = self.largest_batch.filter(|_| !is_compressed)?;
        let size = record.size_alone();
        (size > limit).then(|| {
            format!("with {size} bytes it is too large for topic {topic}, whose max.message.bytes is {limit}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_older_timestamp_limit_yields_to_its_successors() {
        let settings = [
            ("message.timestamp.type", "CreateTime"),
            ("message.timestamp.difference.max.ms", "1000"),
            ("message.timestamp.before.max.ms", "5000"),
            ("message.timestamp.after.max.ms", "9223372036854775807"),
        ];
        let rules = Rules::new(&settings.map(|(key, value)| (key.into(), value.into())).into());
        assert_eq!((rules.before, rules.after), (Some(5000), Some(1000)));
    }
}
