//! The rows of the keys that were used last.

use std::time::Duration;

use hashlink::LinkedHashMap;
use mqflow_operators::Matches;
use parking_lot::Mutex;

use crate::tables::PartialCache;

pub struct Cache<'a> {
    rules: &'a PartialCache,
    /// The least recently used come first.
    entries: Mutex<LinkedHashMap<Box<[u8]>, Entry>>,
}

struct Entry {
    matches: Matches,
    written: Duration,
    used: Duration,
}

impl<'a> Cache<'a> {
    pub fn new(rules: &'a PartialCache) -> Self {
        Self { rules, entries: Mutex::default() }
    }

    fn has_expired(&self, entry: &Entry, now: Duration) -> bool {
        let is_past =
            |since, life: Option<_>| life.is_some_and(|it| now.saturating_sub(since) >= it);
        is_past(entry.written, self.rules.after_write)
            || is_past(entry.used, self.rules.after_access)
    }

    /// A function that gives a key's rows. Other threads wait until it is dropped.
    pub fn reader(&self, now: Duration) -> impl FnMut(&[u8]) -> Option<Matches> {
        let mut entries = self.entries.lock();
        move |key| {
            let entry = entries.to_back(key)?;
            if self.has_expired(entry, now) {
                entries.remove(key);
                return None;
            }
            entry.used = now;
            Some(entry.matches.clone())
        }
    }

    /// `asked` is a time before the table gave these answers.
    pub fn add<'k, 'm>(
        &self,
        answers: impl Iterator<Item = (&'k [u8], &'m Matches)>,
        asked: Duration,
    ) {
        let mut entries = self.entries.lock();
        for (key, matches) in answers.filter(|(_, it)| self.rules.keeps_misses || !it.is_empty()) {
            entries.insert(
                key.into(),
                Entry { matches: matches.clone(), written: asked, used: asked },
            );
        }
        // What expires behind a live entry was used after that, so time alone bounds the size too.
        while entries.len() > self.rules.max_keys.unwrap_or(usize::MAX)
            || entries.front().is_some_and(|(_, entry)| self.has_expired(entry, asked))
        {
            entries.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expired_keys_leave_without_being_asked_for() {
        let after_write = Some(Duration::from_secs(10));
        let rules =
            PartialCache { max_keys: None, after_write, after_access: None, keeps_misses: true };
        let (cache, none) = (Cache::new(&rules), Matches::default());
        for second in 0..1000_u64 {
            let key = second.to_le_bytes();
            cache.add([(&key[..], &none)].into_iter(), Duration::from_secs(second));
        }
        assert_eq!(cache.entries.lock().len(), 10);
    }
}
