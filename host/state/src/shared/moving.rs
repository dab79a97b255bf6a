//! Copies an operator's keys from one process's checkpoint to the partitions, and back.

use std::ops::Range;
use std::sync::Arc;

use super::partition::write_list;
use super::{Partition, PartitionId, Partitions};
use crate::buckets::buckets_of;
use crate::files::{KeyFolder, RunWriter, read_newest};
use crate::{BUCKETS, OperatorState, Result, StateFile, Store};

impl Partitions {
    /// Gives the name of the list that has this partition's share of `whole`, which is in `store`.
    pub fn spread(
        &self,
        store: &Store,
        whole: &OperatorState,
        id: PartitionId<'_>,
    ) -> Result<String> {
        let copies = self.copies_of(id)?;
        let mut writer = RunWriter::new(&Arc::new(KeyFolder::shelved(copies.clone())));
        copy_live(&store.keys, &whole.files, buckets_of(id.number, id.count), &mut writer)?;
        let state = OperatorState { files: one_run(writer)?, ..whole.clone() };
        write_list(&copies, &self.list_of(id.operator, state))
    }
}

impl Store {
    /// Copies all partitions of one operator, which come in order. Stores no checkpoint.
    pub fn gather(
        &self,
        partitions: impl Iterator<Item = Result<Partition>>,
    ) -> Result<Vec<StateFile>> {
        let mut writer = RunWriter::new(&self.keys);
        for partition in partitions {
            let partition = partition?;
            copy_live(&partition.keys, &partition.state().files, 0..BUCKETS as u16, &mut writer)?;
        }
        let files = one_run(writer)?;
        self.keys.sync().map(|()| files)
    }
}

fn copy_live(
    folder: &KeyFolder,
    files: &[StateFile],
    buckets: Range<u16>,
    writer: &mut RunWriter,
) -> Result<()> {
    read_newest(folder, files, buckets, |record| match record.value {
        Some(_) => writer.push(record),
        None => Ok(()),
    })
}

fn one_run(writer: RunWriter) -> Result<Vec<StateFile>> {
    Ok(writer.finish()?.into_iter().map(|draft| draft.keep(0)).collect())
}
