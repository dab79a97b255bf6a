//! The values that a DISTINCT has met.

use std::borrow::Cow;
use std::hash::Hash;

use get_size2::{GetSize, GetSizeTracker};
use hashbrown::HashMap;
use mqflow_types::Value;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Checkpoints store it as one map, in the order of the values.
#[derive(Debug, Clone, Default)]
pub(super) struct SeenValues {
    /// Apart, as they take half the room so.
    integers: HashMap<i64, Seen>,
    others: HashMap<Value, Seen>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Seen {
    pub count: i64,
    /// Lets a merge pass on the values in the order in which they came.
    pub arrival: u64,
}

impl SeenValues {
    /// Gives the new count.
    #[inline]
    pub fn count(&mut self, value: &Value, more: i64, arrivals: &mut u64) -> i64 {
        match value {
            Value::Integer(integer) => count(&mut self.integers, integer, more, arrivals),
            other => count(&mut self.others, other, more, arrivals),
        }
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (Cow<'_, Value>, Seen)> {
        let integers = self.integers.iter().map(|(it, seen)| (Cow::Owned((*it).into()), *seen));
        integers.chain(self.others.iter().map(|(it, seen)| (Cow::Borrowed(it), *seen)))
    }
}

#[inline]
fn count<K: Hash + Eq + Clone>(
    known: &mut HashMap<K, Seen>,
    key: &K,
    more: i64,
    arrivals: &mut u64,
) -> i64 {
    let count = if let Some(seen) = known.get_mut(key) {
        seen.count += more;
        seen.count
    } else {
        known.insert(key.clone(), Seen { count: more, arrival: *arrivals });
        *arrivals += 1;
        more
    };
    if count == 0 {
        known.remove(key);
        if known.len() < known.capacity() / 8 {
            known.shrink_to(known.len() * 2);
        }
    }
    count
}

impl GetSize for SeenValues {
    fn get_heap_size_with_tracker<T: GetSizeTracker>(&self, tracker: T) -> (usize, T) {
        let contents: usize = self.others.keys().map(Value::get_heap_size).sum();
        (self.integers.allocation_size() + self.others.allocation_size() + contents, tracker)
    }
}

impl Serialize for SeenValues {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut all = Vec::from_iter(self.iter());
        all.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        serializer.collect_map(all)
    }
}

impl<'de> Deserialize<'de> for SeenValues {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut all = Self::default();
        // Postcard stores a map as a list of its pairs.
        let pairs = Vec::<(Value, Seen)>::deserialize(deserializer)?;
        all.integers.reserve(pairs.iter().filter(|it| it.0.as_integer().is_some()).count());
        for (value, seen) in pairs {
            match value {
                Value::Integer(integer) => all.integers.insert(integer, seen),
                other => all.others.insert(other, seen),
            };
        }
        Ok(all)
    }
}
