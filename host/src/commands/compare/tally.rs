//! Which messages a run has read.

use std::collections::{BTreeMap, BTreeSet};

use mqflow_connector_api::Batch;

#[derive(Clone, PartialEq)]
struct Stretch {
    first: Option<u64>,
    messages: usize,
    /// Whether its broker drops old messages, and their rows with them.
    can_expire: bool,
}

/// By the number of the source, and the connector's name for a split.
#[derive(Clone, Default, PartialEq)]
pub struct Tally(BTreeMap<((usize, usize), Vec<u8>), Stretch>);

impl Tally {
    pub fn add(&mut self, source: (usize, usize), batch: &Batch, can_expire: bool) {
        let mut index = 0;
        while index < batch.len() {
            let (origin, first) = (batch.origin(index), batch.offset(index));
            let messages =
                (index..batch.len()).take_while(|it| batch.origin(*it) == origin).count();
            let stretch = self.0.entry((source, origin.unwrap_or_default().into()));
            stretch.or_insert(Stretch { first, messages: 0, can_expire }).messages += messages;
            index += messages;
        }
    }

    pub fn messages(&self) -> usize {
        self.0.values().map(|stretch| stretch.messages).sum()
    }

    /// Whether some split had messages before those that were read.
    pub fn lacks_beginning(&self) -> bool {
        self.0.values().any(|it| it.can_expire && it.first.is_some_and(|offset| offset > 0))
    }

    /// Whether the two read the same messages, under whatever names and however often.
    pub fn has_input_of(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|tally| {
            let stretches = tally.0.iter().map(|((_, split), it)| (split, it.first, it.messages));
            BTreeSet::from_iter(stretches)
        });
        own == theirs
    }
}
