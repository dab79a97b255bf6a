//! Memory, files and bytes written stay within their bounds.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use get_size2::{GetSize, GetSizeTracker};
use mqflow_state::*;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::job::*;

const BUDGET: usize = 1 << 20;

fn bytes_of(files: &[StateFile]) -> u64 {
    files.iter().map(|file| file.bytes).sum()
}

#[test]
fn memory_stays_in_budget_while_keys_come_are_restored_and_fire() {
    const KEYS: usize = 30_000;
    let check = |job: &Job| assert!(job.total(|size| size.memory_bytes) <= BUDGET as u64);
    let folder = TempDir::new().unwrap();
    let mut job = Job::open(folder.path(), 2, BUDGET).unwrap();
    for number in 0..KEYS {
        let mut entry = job.table(&key(number)).entry(&key(number)).unwrap();
        *entry = noise(number, 100);
        entry.set_timer(Some(number as i64 % 3));
        check(&job);
    }
    job.checkpoint().unwrap();
    let mut job = Job::on(job.into_store(), 3, BUDGET).unwrap();
    let mut fired = BTreeSet::new();
    for thread in 0..3 {
        let mut last = 0;
        while let Some((time, key)) = job.tables[thread].pop_timer(2).unwrap() {
            let number: usize = str::from_utf8(&key[4..]).unwrap().parse().unwrap();
            assert!(time >= last && time == number as i64 % 3 && fired.insert(number));
            last = time;
            let entry = job.tables[thread].entry(&key).unwrap();
            assert_eq!(*entry, noise(number, 100));
            entry.remove();
            job.upkeep(0);
            check(&job);
        }
    }
    assert_eq!(fired.len(), KEYS);
    // The deletions bring about a merge that leaves nothing.
    while !job.files().is_empty() {
        job.checkpoint().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert_eq!(job.total(|size| size.keys + size.disk_bytes), 0);
    drop(job);
    assert_eq!(names_in(folder.path()), ["checkpoint".into()].into());
}

#[test]
fn a_table_gives_memory_back_when_another_needs_it() {
    let state = Store::in_memory().keyed(BUDGET).unwrap();
    let [mut first, mut second] =
        ["a", "b"].map(|name| Table::<String>::open(state.shard(name, 0, 1)).unwrap());
    (0..3200).for_each(|it| *first.entry(&key(it)).unwrap() = noise(it, 100));
    assert!(first.size().memory_bytes > BUDGET as u64 / 2 && first.size().disk_bytes == 0);
    (0..1600).for_each(|it| *second.entry(&key(it)).unwrap() = noise(it, 100));
    first.upkeep(0).unwrap();
    assert!(first.size().memory_bytes < BUDGET as u64 / 2 && second.size().disk_bytes == 0);
    assert_eq!(first.get(&key(0)).unwrap(), Some(&noise(0, 100)));
}

#[test]
fn a_key_larger_than_the_budget_is_neither_walked_nor_moved_for_each_row() {
    static WALKED: AtomicUsize = AtomicUsize::new(0);

    #[derive(Default, Serialize, Deserialize)]
    struct Set(Vec<u64>);

    impl GetSize for Set {
        fn get_heap_size_with_tracker<T: GetSizeTracker>(&self, tracker: T) -> (usize, T) {
            WALKED.fetch_add(self.0.len(), Ordering::Relaxed);
            (self.0.len() * 8, tracker)
        }
    }

    const ROWS: usize = 100_000;
    let state = Store::in_memory().keyed(BUDGET / 4).unwrap();
    let mut table = Table::<Set>::open(state.shard("sets", 0, 1)).unwrap();
    for row in 0..ROWS {
        table.entry(b"large").unwrap().0.push(row as u64);
        table.entry(&key(row / 10)).unwrap();
    }
    assert_eq!(table.get(b"large").unwrap().unwrap().0.len(), ROWS);
    assert!(WALKED.load(Ordering::Relaxed) < ROWS * 30, "{WALKED:?}");
    assert!(table.size().memory_bytes > ROWS as u64 * 4);
}

#[test]
fn expiry_keeps_memory_and_disk_flat_under_ever_new_keys() {
    const A_ROUND: usize = 250;
    const LIFE: usize = 8;
    let folder = TempDir::new().unwrap();
    let mut job = Job::open(folder.path(), 1, BUDGET / 4).unwrap();
    for round in 0..10 * LIFE {
        job.upkeep(round as i64);
        for number in round * A_ROUND..(round + 1) * A_ROUND {
            let mut entry = job.tables[0].entry(&key(number)).unwrap();
            *entry = noise(number, 300);
            entry.set_expiry(Some((round + LIFE) as i64));
        }
        job.checkpoint().unwrap();
        assert!(job.total(|size| size.keys) <= (LIFE * A_ROUND) as u64);
        assert!(job.total(|size| size.memory_bytes) <= BUDGET as u64 / 4);
    }
    let live_bytes = (LIFE * A_ROUND * 330) as u64;
    assert!(job.total(|size| size.disk_bytes) - bytes_of(job.files()) < 4 * live_bytes);
    while bytes_of(job.files()) > 3 * live_bytes {
        job.checkpoint().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

#[test]
fn a_checkpoint_writes_only_what_changed() {
    let folder = TempDir::new().unwrap();
    let mut job = Job::open(folder.path(), 4, AMPLE).unwrap();
    (0..10_000).for_each(|it| job.put(&key(it), noise(it, 100)).unwrap());
    job.checkpoint().unwrap();
    let (whole, names) = (job.working.clone(), names_in(folder.path()));
    assert!(!names.iter().any(|name| name.contains("scratch")));

    assert!(job.get(&key(1)).is_some());
    job.table(b"brief").entry(b"brief").unwrap().remove();
    job.checkpoint().unwrap();
    assert_eq!((&job.working, names_in(folder.path())), (&whole, names));

    (0..100).for_each(|it| job.put(&key(it), noise(it + 1, 100)).unwrap());
    job.checkpoint().unwrap();
    let before = &whole.operators[OPERATOR].files;
    let [added] = &job.files()[before.len()..] else { panic!("{:?}", job.files()) };
    assert!(added.rows == 100 && added.bytes * 50 < bytes_of(before), "{added:?}");
}

#[test]
fn files_stay_few_however_fast_checkpoints_come() {
    let mut job = Job::on(Store::in_memory(), 3, AMPLE).unwrap();
    for number in 0..400 {
        job.put(&key(number), noise(number, 10)).unwrap();
        job.checkpoint().unwrap();
        assert!(job.files().len() <= 64);
        // An attempt this short never sees a merge finish by itself.
        if (100..200).contains(&number) {
            job = Job::on(job.into_store(), 1, AMPLE).unwrap();
        }
    }
    let mut job = Job::on(job.into_store(), 5, AMPLE).unwrap();
    (0..400).for_each(|it| assert_eq!(job.get(&key(it)), Some(noise(it, 10))));
}

#[test]
fn a_restore_reports_each_threads_share_of_the_bytes() {
    let folder = TempDir::new().unwrap();
    let mut job = Job::open(folder.path(), 1, AMPLE).unwrap();
    (0..100).for_each(|number| job.put(&key(number), noise(number, 50)).unwrap());
    job.checkpoint().unwrap();
    let bytes: u64 = job.files().iter().map(|file| file.bytes).sum();

    let state = job.into_store().keyed(AMPLE).unwrap();
    for thread in 0..4 {
        assert_eq!(state.restoring.bytes_done(), bytes * thread as u64 / 4);
        Table::<String>::open(state.shard(OPERATOR, thread, 4)).unwrap();
    }
    assert_eq!((state.restoring.bytes_done(), state.restoring.bytes), (bytes, bytes));
}
