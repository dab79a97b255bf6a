//! One partition in the hands of owners that succeed each other. The test stands in for the broker.

use std::path::PathBuf;
use std::sync::Arc;

use mqflow_state::*;
use tempfile::TempDir;

use crate::job::{AMPLE, OPERATOR, key, names_in, noise};

const ID: PartitionId<'_> =
    PartitionId { operator: OPERATOR, folder: "window", number: 0, count: 1 };

struct Folder {
    root: TempDir,
    partitions: Partitions,
}

struct Holder {
    table: Table<String>,
    files: Partition,
}

impl Folder {
    /// With the name of its first list, which is empty.
    fn new() -> (Self, String) {
        let root = TempDir::new().unwrap();
        let owner = Owner { script: "job.sql".into(), fingerprint: 0 };
        let shared = SharedState::new(Onlooker::Disk(root.path().into()), owner, false);
        let partitions = Partitions::new(&shared, "job", "a", AMPLE).unwrap();
        let list = partitions.spread(&Store::in_memory(), &OperatorState::default(), ID).unwrap();
        (Self { root, partitions }, list)
    }

    fn path(&self) -> PathBuf {
        self.root.path().join("replicas/window/0")
    }

    fn take(&self, list: &str) -> Holder {
        let files = self.partitions.open(ID, list, Arc::default()).unwrap();
        Holder { table: Table::open(files.shard(ID)).unwrap(), files }
    }
}

impl Holder {
    fn put(&mut self, number: usize, value: String) {
        *self.table.entry(&key(number)).unwrap() = value;
    }

    fn upload(&mut self) {
        self.files.store(self.table.save().unwrap(), |_| {}).unwrap();
    }

    fn commit(&mut self) -> String {
        self.upload();
        self.files.confirm();
        self.files.list_name().into()
    }
}

#[test]
fn a_stale_owner_deletes_nothing_and_what_it_leaves_goes_later() {
    let (folder, list) = Folder::new();
    let mut stale = folder.take(&list);
    stale.put(1, "first".into());
    let list = stale.commit();
    let mut heir = folder.take(&list);
    heir.put(2, noise(2, 10));
    let list = heir.commit();

    // It sees the heir's files, but no commit of its own ever follows.
    let needed = names_in(&folder.path());
    for round in 0..20 {
        stale.put(1, noise(round, 10));
        stale.upload();
    }
    drop(stale);
    // Neither does one prove anything that began before the partition was opened.
    folder.take(&list).files.confirm();
    assert!(names_in(&folder.path()).is_superset(&needed) && names_in(&folder.path()).len() > 40);

    let list = (0..10).map(|_| heir.commit()).last().unwrap();
    assert!(names_in(&folder.path()).len() <= 4, "{:?}", names_in(&folder.path()));
    let table = &mut folder.take(&list).table;
    assert_eq!((table.size().keys, table.get(&key(1)).unwrap().unwrap().as_str()), (2, "first"));
}

#[test]
fn the_files_shrink_with_the_keys() {
    let (folder, list) = Folder::new();
    let mut owner = folder.take(&list);
    (0..1000).for_each(|number| owner.put(number, noise(number, 100)));
    owner.commit();
    (400..1000).for_each(|number| owner.table.entry(&key(number)).unwrap().remove());
    let size = |name| folder.path().join(name).metadata().map_or(0, |it| it.len());
    mqflow_testkit::wait_until("a merge has ended", || {
        owner.commit();
        names_in(&folder.path()).into_iter().map(size).sum::<u64>() < 2 * 400 * 100
    });
    assert_eq!(folder.take(owner.files.list_name()).table.size().keys, 400);
}
