//! One thread's answers to a lookup: from this batch, from the cache, or else from the table.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use mqflow_expr::EvalError;
use mqflow_operators::{LookupKeys, LookupTable, Matches};
use mqflow_planner::graph::MissRetry;
use parking_lot::Mutex;

use super::{Cache, Fetcher, Patience};
use crate::failure::{Failure, Outcome};

/// Past this, no more keys are looked up until the rows so far have gone on.
const FETCHED_BYTES: usize = 16 << 20;
/// Past this, a batch's earlier answers are dropped.
const REMEMBERED_BYTES: usize = 64 << 20;
/// What a remembered key takes beside its bytes.
const KEY_OVERHEAD: usize = 64;

pub struct Finder<'a>(Mutex<Answers<'a>>);

struct Answers<'a> {
    fetcher: Box<dyn Fetcher + 'a>,
    cache: Option<Arc<Cache<'a>>>,
    miss_retry: Option<MissRetry>,
    patience: Patience<'a>,
    /// Of this batch, whose rows come again while its bad messages are sought.
    known: HashMap<Box<[u8]>, Matches>,
    known_bytes: usize,
    /// It ends the attempt.
    failure: Option<Failure>,
}

impl<'a> Finder<'a> {
    pub fn new(
        fetcher: Box<dyn Fetcher + 'a>,
        cache: Option<Arc<Cache<'a>>>,
        miss_retry: Option<MissRetry>,
        patience: Patience<'a>,
    ) -> Self {
        let (known, known_bytes, failure) = Default::default();
        Self(Mutex::new(Answers {
            fetcher,
            cache,
            miss_retry,
            patience,
            known,
            known_bytes,
            failure,
        }))
    }

    pub fn check(&self) -> Outcome<()> {
        self.0.lock().failure.clone().map_or(Ok(()), Err)
    }

    pub fn forget(&self) {
        self.0.lock().forget();
    }
}

impl LookupTable for Finder<'_> {
    fn find(&self, keys: &LookupKeys, wanted: &[usize]) -> Result<Vec<Matches>, EvalError> {
        let mut answers = self.0.lock();
        if answers.failure.is_none() {
            answers.failure = answers.learn(keys, wanted).err();
        }
        if let Some(failure) = &answers.failure {
            return Err(EvalError(failure.message.clone()));
        }
        Ok(wanted
            .iter()
            .map_while(|row| answers.known.get(keys.bytes.get(*row)).cloned())
            .collect())
    }
}

impl Answers<'_> {
    fn forget(&mut self) {
        self.known.clear();
        self.known_bytes = 0;
    }

    fn remember(&mut self, key: &[u8], matches: Matches) {
        self.known_bytes += key.len() + KEY_OVERHEAD;
        self.known.insert(key.into(), matches);
    }

    /// Comes to know the keys of the first of the `wanted` rows.
    fn learn(&mut self, keys: &LookupKeys, wanted: &[usize]) -> Outcome<()> {
        if self.known_bytes > REMEMBERED_BYTES {
            self.forget();
        }
        let (key_of, mut seen) = (|row: &usize| keys.bytes.get(*row), HashSet::new());
        let is_new =
            |row: &usize| !self.known.contains_key(key_of(row)) && seen.insert(key_of(row));
        let mut unknown: Vec<usize> = wanted.iter().copied().filter(is_new).collect();
        let (cache, now) = (self.cache.clone(), self.patience.now());
        if let Some(cache) = &cache {
            let (mut cached, before) = (cache.reader(now), unknown.len());
            unknown.retain(|row| {
                cached(key_of(row)).map(|it| self.remember(key_of(row), it)).is_none()
            });
            self.patience.host.count("cache_hits", (before - unknown.len()) as u64);
        }
        if unknown.is_empty() {
            return Ok(());
        }
        let mut found = self.fetch(keys, &unknown, FETCHED_BYTES)?;
        self.retry_misses(keys, &unknown, &mut found)?;
        let unmatched = found.iter().filter(|matches| matches.is_empty()).count();
        self.patience.host.count("lookup_hits", (found.len() - unmatched) as u64);
        self.patience.host.count("lookup_misses", unmatched as u64);
        if let Some(cache) = &cache {
            self.patience.host.count("cache_misses", found.len() as u64);
            cache.add(unknown.iter().map(key_of).zip(&found), now);
        }
        unknown.iter().zip(found).for_each(|(row, matches)| self.remember(key_of(row), matches));
        Ok(())
    }

    /// Stops once the matches take `room` bytes.
    fn fetch(&mut self, keys: &LookupKeys, rows: &[usize], room: usize) -> Outcome<Vec<Matches>> {
        let (mut found, mut bytes) = (Vec::with_capacity(rows.len()), 0);
        while found.len() < rows.len() && bytes < room {
            bytes += self.fetcher.fetch(keys, &rows[found.len()..], &mut found)?;
        }
        self.known_bytes += bytes;
        Ok(found)
    }

    /// All keys that have found nothing wait together.
    fn retry_misses(
        &mut self,
        keys: &LookupKeys,
        rows: &[usize],
        found: &mut [Matches],
    ) -> Outcome<()> {
        let Some(MissRetry { delay, attempts }) = self.miss_retry else { return Ok(()) };
        for later in (0..attempts).rev() {
            let missed = Vec::from_iter((0..found.len()).filter(|at| found[*at].is_empty()));
            if missed.is_empty() {
                break;
            }
            self.patience.wait(delay, delay.saturating_mul(later))?;
            let rows = Vec::from_iter(missed.iter().map(|at| rows[*at]));
            let again = self.fetch(keys, &rows, usize::MAX)?;
            missed.into_iter().zip(again).for_each(|(at, matches)| found[at] = matches);
        }
        Ok(())
    }
}
