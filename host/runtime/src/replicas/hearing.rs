//! One partition's watermark, from the last word of every split that sends to it.

use std::collections::BTreeMap;

use mqflow_state::{Heard, OperatorState};

use super::message::Times;

/// Until a split has spoken, it holds the watermark back.
pub const SILENT: Heard = Heard { watermark: i64::MIN, is_idle: false };

pub struct Hearing {
    heard: BTreeMap<String, BTreeMap<String, Heard>>,
    /// It never falls.
    watermark: i64,
    is_idle: bool,
}

impl Hearing {
    /// `senders` have their splits, which count only for one that `saved` does not know.
    pub fn restore<'a>(
        saved: &OperatorState,
        senders: impl IntoIterator<Item = (String, &'a [String])>,
    ) -> Self {
        let heard = senders.into_iter().map(|(sender, splits)| {
            let silent = || splits.iter().map(|id| (id.clone(), SILENT)).collect();
            let heard = saved.heard.get(&sender).cloned().unwrap_or_else(silent);
            (sender, heard)
        });
        let watermark = saved.watermark.unwrap_or(i64::MIN);
        let mut hearing = Self { heard: heard.collect(), watermark, is_idle: false };
        hearing.combine();
        hearing
    }

    pub fn save(&self, state: &mut OperatorState) {
        state.watermark = Some(self.watermark).filter(|it| *it > i64::MIN);
        state.heard.clone_from(&self.heard);
    }

    pub fn hear(&mut self, Times { sender, all_splits, by_split }: Times) {
        let Some(heard) = self.heard.get_mut(&sender) else { return };
        if let Some(all) = all_splits {
            let known = |id| (heard.get(&id).copied().unwrap_or(SILENT), id);
            *heard = all.into_iter().map(known).map(|(heard, id)| (id, heard)).collect();
        }
        for (id, Heard { watermark, is_idle }) in by_split {
            // A split's new reader begins with no watermark.
            let last = heard.entry(id).or_insert(SILENT);
            *last = Heard { watermark: watermark.max(last.watermark), is_idle };
        }
        self.combine();
    }

    /// The rule of [`crate::keyed::Senders`].
    fn combine(&mut self) {
        let all = || self.heard.values().flat_map(BTreeMap::values);
        let lowest = all().filter(|it| !it.is_idle).map(|it| it.watermark).min();
        let joint = lowest.or_else(|| all().map(|it| it.watermark).max());
        (self.watermark, self.is_idle) =
            (self.watermark.max(joint.unwrap_or(i64::MIN)), lowest.is_none());
    }

    pub fn watermark(&self) -> i64 {
        self.watermark
    }

    pub fn is_idle(&self) -> bool {
        self.is_idle
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn restored(saved: &OperatorState) -> Hearing {
        Hearing::restore(saved, [("t".into(), &["a".to_owned(), "b".to_owned()][..])])
    }

    fn tell(hearing: &mut Hearing, id: &str, watermark: i64, is_idle: bool) -> (i64, bool) {
        let by_split = [(id.into(), Heard { watermark, is_idle })].into();
        hearing.hear(Times { sender: "t".into(), all_splits: None, by_split });
        (hearing.watermark(), hearing.is_idle())
    }

    #[test]
    fn a_slow_split_holds_the_watermark_also_through_takeovers_on_either_side() {
        let hearing = &mut restored(&OperatorState::default());
        assert_eq!(tell(hearing, "a", 50, false), (i64::MIN, false));
        assert_eq!(tell(hearing, "b", 20, false), (20, false));
        let mut saved = OperatorState::default();
        hearing.save(&mut saved);
        let hearing = &mut restored(&saved);
        assert_eq!(tell(hearing, "a", i64::MIN, false), (20, false));
        assert_eq!(tell(hearing, "b", 90, false), (50, false));
    }

    #[test]
    fn idle_splits_hold_nothing_back_until_they_are_active_again() {
        let hearing = &mut restored(&OperatorState::default());
        tell(hearing, "a", 10, true);
        assert_eq!(tell(hearing, "b", 30, false), (30, false));
        assert_eq!(tell(hearing, "b", 40, true), (40, true));
        tell(hearing, "a", 20, false);
        assert_eq!(tell(hearing, "b", 90, false), (40, false));
    }

    #[test]
    fn a_new_split_counts_at_once_and_one_that_is_gone_no_longer() {
        let hearing = &mut restored(&OperatorState::default());
        tell(hearing, "a", 50, false);
        let all_splits = Some(vec!["a".into(), "c".into()]);
        hearing.hear(Times { sender: "t".into(), all_splits, ..Times::default() });
        assert_eq!(hearing.watermark(), i64::MIN);
        assert_eq!(tell(hearing, "c", 70, false), (50, false));
    }
}
