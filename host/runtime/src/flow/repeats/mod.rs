//! Drops the rows of a source whose primary key was seen a short time ago.
//!
//! The keys are saved while all subtasks stand at a barrier, and each attempt starts from the saved
//! ones. So a remembered key is always that of a row which the same checkpoint covers.

mod key_hash;
mod recent_keys;

use std::collections::HashSet;

use arrow::array::Array;
use mqflow_state::{KeyHash, SeenKeys};
use mqflow_types::Rows;
use parking_lot::{Mutex, MutexGuard};

use self::recent_keys::RecentKeys;
use crate::failure::Outcome;
use crate::tables::RepeatRule;

/// Shared by all subtasks of a source.
pub struct RepeatFilter<'a> {
    rule: &'a RepeatRule,
    keys: Mutex<RecentKeys>,
}

impl<'a> RepeatFilter<'a> {
    /// `saved` must be of the rule's columns.
    pub fn new(rule: &'a RepeatRule, saved: Option<&SeenKeys>) -> Self {
        let groups = saved.map(|saved| saved.groups.clone()).unwrap_or_default();
        Self { rule, keys: Mutex::new(RecentKeys::new(rule.lifetime, groups)) }
    }

    pub fn take_turn(&self) -> Turn<'_> {
        Turn { rule: self.rule, keys: self.current_keys(), new: HashSet::new() }
    }

    pub fn snapshot(&self) -> SeenKeys {
        SeenKeys { columns: self.rule.columns(), groups: self.current_keys().groups() }
    }

    fn current_keys(&self) -> MutexGuard<'_, RecentKeys> {
        let mut keys = self.keys.lock();
        keys.advance_to(mqflow_expr::surroundings::now_millis().max(0) as u64);
        keys
    }
}

/// One batch's hold on the keys. Other subtasks wait until it ends, so that none drops a row as the
/// repeat of one that then turns out to be bad.
pub struct Turn<'a> {
    rule: &'a RepeatRule,
    keys: MutexGuard<'a, RecentKeys>,
    new: HashSet<KeyHash>,
}

pub struct Sifted {
    pub fresh: Rows,
    pub repeats: Rows,
}

impl Turn<'_> {
    pub fn sift(&mut self, rows: Rows) -> Outcome<Sifted> {
        let hashes = self.hashes(&rows)?;
        let mut is_new = |hash| !self.keys.contains(&hash) && self.new.insert(hash);
        let is_fresh: Vec<bool> = hashes.into_iter().map(|it| it.is_none_or(&mut is_new)).collect();
        if !is_fresh.contains(&false) {
            return Ok(Sifted { fresh: rows, repeats: Rows::default() });
        }
        let is_repeat: Vec<bool> = is_fresh.iter().map(|is_fresh| !is_fresh).collect();
        Ok(Sifted { fresh: rows.select(&is_fresh)?, repeats: rows.select(&is_repeat)? })
    }

    /// Takes back the keys of fresh rows that were set aside. The batch's repeats must then be
    /// sifted again, as one of them may now be the first with its key.
    pub fn forget(&mut self, rows: &Rows) -> Outcome<()> {
        for hash in self.hashes(rows)?.iter().flatten() {
            self.new.remove(hash);
        }
        Ok(())
    }

    /// Remembers the fresh rows' keys, once those rows are with the writers.
    pub fn finish(mut self) {
        self.keys.add(self.new.into_iter().collect());
    }

    fn hashes(&self, rows: &Rows) -> Outcome<Vec<Option<KeyHash>>> {
        if rows.messages.is_empty() {
            return Ok(Vec::new());
        }
        let key: Vec<&dyn Array> =
            self.rule.key.iter().map(|(index, _)| rows.columns[*index].as_ref()).collect();
        key_hash::hash_keys(&key, rows.messages.len())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use arrow::array::Int32Array;
    use mqflow_types::{Field, SqlType};

    use super::*;

    fn rule() -> RepeatRule {
        let key = vec![(0, Field::new("id", SqlType::Int))];
        RepeatRule { key, lifetime: Duration::from_secs(3600) }
    }

    fn rows<T: Into<Option<i32>>>(ids: impl IntoIterator<Item = T>) -> Rows {
        let ids: Int32Array = ids.into_iter().map(Into::<Option<i32>>::into).collect();
        let messages = (0..ids.len() as u32).collect();
        Rows { columns: vec![Arc::new(ids)], kinds: Vec::new(), messages }
    }

    /// The messages of the rows that get through.
    fn pass(filter: &RepeatFilter<'_>, rows: Rows) -> Vec<u32> {
        let mut turn = filter.take_turn();
        let fresh = turn.sift(rows).unwrap().fresh;
        turn.finish();
        assert_eq!(fresh.columns[0].len(), fresh.messages.len());
        fresh.messages
    }

    #[test]
    fn keeps_the_first_row_of_each_key_and_all_with_null() {
        let rule = rule();
        let filter = RepeatFilter::new(&rule, None);
        assert_eq!(pass(&filter, rows([Some(1), None, Some(1), None, Some(2)])), [0, 1, 3, 4]);
        assert_eq!(pass(&filter, rows([Some(2), None, Some(3)])), [1, 2]);
    }

    #[test]
    fn a_snapshot_knows_only_the_keys_before_it() {
        let rule = rule();
        let filter = RepeatFilter::new(&rule, None);
        pass(&filter, rows([1]));
        let saved = filter.snapshot();
        pass(&filter, rows([2]));
        assert_eq!(pass(&RepeatFilter::new(&rule, Some(&saved)), rows([1, 2])), [1]);
    }

    #[test]
    fn a_forgotten_key_lets_its_next_row_through() {
        let rule = rule();
        let filter = RepeatFilter::new(&rule, None);
        let mut turn = filter.take_turn();
        let repeats = turn.sift(rows([1, 2, 3, 1, 1, 3])).unwrap().repeats;
        turn.forget(&rows([1, 2])).unwrap();
        assert_eq!(turn.sift(repeats).unwrap().fresh.messages, [3]);
        turn.finish();
        assert_eq!(pass(&filter, rows([1, 2, 3])), [1]);
    }

    #[test]
    fn a_batch_that_failed_leaves_no_keys() {
        let rule = rule();
        let filter = RepeatFilter::new(&rule, None);
        filter.take_turn().sift(rows([1])).unwrap();
        assert_eq!(pass(&filter, rows([1])), [0]);
    }

    #[test]
    fn one_of_several_subtasks_gets_each_key() {
        let rule = rule();
        let filter = RepeatFilter::new(&rule, None);
        let subtask = || (0..200).map(|id| pass(&filter, rows([id])).len()).sum::<usize>();
        let passed = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(subtask)).map(|thread| thread.join().unwrap())
        });
        assert_eq!(passed.iter().sum::<usize>(), 200);
    }
}
