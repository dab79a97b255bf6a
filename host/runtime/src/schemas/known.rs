//! The registry's answers so far, within bounds.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hashlink::LruCache;
use mqflow_formats::registry::Schema;

const MAX_IDS: usize = 4096;
const MAX_BYTES: usize = 64 << 20;
/// An id may come to exist, as when schemas are being copied from another registry.
const UNKNOWN_FOR: Duration = Duration::from_secs(30);

pub struct Known {
    schemas: LruCache<u32, Arc<Schema>>,
    bytes: usize,
    /// When each was asked for. They are apart, so that noise pushes out no schema.
    unknown: LruCache<u32, Instant>,
}

impl Default for Known {
    fn default() -> Self {
        Self { schemas: LruCache::new_unbounded(), bytes: 0, unknown: LruCache::new(MAX_IDS) }
    }
}

impl Known {
    /// `Some(None)` for an id that the registry lacked a moment ago.
    pub fn get(&mut self, id: u32, now: Instant) -> Option<Option<Arc<Schema>>> {
        if let Some(schema) = self.schemas.get(&id) {
            return Some(Some(schema.clone()));
        }
        self.unknown.get(&id).filter(|asked| now < **asked + UNKNOWN_FOR).map(|_| None)
    }

    pub fn insert(&mut self, id: u32, schema: Option<Arc<Schema>>, now: Instant) {
        let Some(schema) = schema else {
            self.unknown.insert(id, now);
            return;
        };
        self.bytes += size(&schema);
        self.bytes -= self.schemas.insert(id, schema).map_or(0, |replaced| size(&replaced));
        while (self.bytes > MAX_BYTES || self.schemas.len() > MAX_IDS)
            && let Some((_, oldest)) = self.schemas.remove_lru()
        {
            self.bytes -= size(&oldest);
        }
    }
}

fn size(schema: &Schema) -> usize {
    schema.text.len() + schema.references.iter().map(|it| it.text.len()).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(bytes: usize) -> Option<Arc<Schema>> {
        Some(Arc::new(Schema { language: "".into(), text: " ".repeat(bytes), references: vec![] }))
    }

    #[test]
    fn an_unknown_id_is_asked_for_again_after_a_while() {
        let (mut known, now) = (Known::default(), Instant::now());
        known.insert(7, None, now);
        assert_eq!(known.get(7, now + UNKNOWN_FOR / 2), Some(None));
        assert_eq!(known.get(7, now + UNKNOWN_FOR), None);
    }

    #[test]
    fn the_least_used_make_way_by_count_and_by_size() {
        let (mut known, now) = (Known::default(), Instant::now());
        for id in 0..3 * MAX_IDS as u32 {
            known.insert(id, schema(1).filter(|_| id % 2 == 0), now);
        }
        assert_eq!((known.schemas.len(), known.unknown.len()), (MAX_IDS, MAX_IDS));
        known.insert(1, schema(MAX_BYTES - 1), now);
        assert_eq!((known.schemas.len(), known.bytes), (2, MAX_BYTES));
    }
}
