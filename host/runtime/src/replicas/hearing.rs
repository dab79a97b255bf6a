//! One partition's watermark, from the last word of every split that sends to it.

use std::collections::BTreeMap;

use mqflow_state::{Heard, OperatorState};

use super::message::Times;

/// Until a split has spoken, it holds the watermark back.
pub const SILENT: Heard = Heard { watermark: i64::MIN, is_idle: false };

pub struct Sender<'a> {
    pub name: String,
    /// They count only if the saved state does not know the sender.
    pub splits: &'a [String],
    pub is_operator: bool,
}

pub struct Hearing {
    heard: BTreeMap<String, BTreeMap<String, Heard>>,
    /// The senders that are operators.
    operators: Vec<String>,
    /// It never falls.
    watermark: i64,
    is_idle: bool,
}

impl Hearing {
    pub fn restore(saved: &OperatorState, senders: &[Sender<'_>]) -> Self {
        let heard = senders.iter().map(|Sender { name, splits, .. }| {
            let silent = || splits.iter().map(|id| (id.clone(), SILENT)).collect();
            (name.clone(), saved.heard.get(name).cloned().unwrap_or_else(silent))
        });
        let operators =
            senders.iter().filter(|it| it.is_operator).map(|it| it.name.clone()).collect();
        let watermark = saved.watermark.unwrap_or(i64::MIN);
        let mut hearing = Self { heard: heard.collect(), operators, watermark, is_idle: false };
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

    /// The rule of [`crate::keyed::Senders`], with the partitions of an operator as one sender.
    fn combine(&mut self) {
        let mut all = Vec::new();
        for (sender, splits) in &self.heard {
            let splits = splits.values().copied();
            match self.operators.contains(sender) {
                // They all wake at one word, and one that still seems idle has rows on the way.
                true => all.extend(splits.reduce(|a, b| Heard {
                    watermark: a.watermark.min(b.watermark),
                    is_idle: a.is_idle && b.is_idle,
                })),
                false => all.extend(splits),
            }
        }
        let all = || all.iter();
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

    fn restored(saved: &OperatorState, is_operator: bool) -> Hearing {
        Hearing::restore(
            saved,
            &[Sender { name: "t".into(), splits: &["a".into(), "b".into()], is_operator }],
        )
    }

    fn tell(hearing: &mut Hearing, id: &str, watermark: i64, is_idle: bool) -> (i64, bool) {
        let by_split = [(id.into(), Heard { watermark, is_idle })].into();
        hearing.hear(Times { sender: "t".into(), all_splits: None, by_split });
        (hearing.watermark(), hearing.is_idle())
    }

    #[test]
    fn a_slow_split_holds_the_watermark_also_through_takeovers_on_either_side() {
        let hearing = &mut restored(&OperatorState::default(), false);
        assert_eq!(tell(hearing, "a", 50, false), (i64::MIN, false));
        assert_eq!(tell(hearing, "b", 20, false), (20, false));
        let mut saved = OperatorState::default();
        hearing.save(&mut saved);
        let hearing = &mut restored(&saved, false);
        assert_eq!(tell(hearing, "a", i64::MIN, false), (20, false));
        assert_eq!(tell(hearing, "b", 90, false), (50, false));
    }

    #[test]
    fn idle_splits_hold_nothing_back_until_they_are_active_again() {
        let hearing = &mut restored(&OperatorState::default(), false);
        tell(hearing, "a", 10, true);
        assert_eq!(tell(hearing, "b", 30, false), (30, false));
        assert_eq!(tell(hearing, "b", 40, true), (40, true));
        tell(hearing, "a", 20, false);
        assert_eq!(tell(hearing, "b", 90, false), (40, false));
    }

    #[test]
    fn the_first_partition_of_an_operator_to_wake_waits_for_the_others() {
        let hearing = &mut restored(&OperatorState::default(), true);
        tell(hearing, "a", 10, true);
        assert_eq!(tell(hearing, "b", 10, true), (10, true));
        assert_eq!(tell(hearing, "a", 90, false), (10, false));
        assert_eq!(tell(hearing, "a", 90, true), (10, true));
        assert_eq!(tell(hearing, "b", 90, false), (90, false));
    }

    #[test]
    fn a_new_split_counts_at_once_and_one_that_is_gone_no_longer() {
        let hearing = &mut restored(&OperatorState::default(), false);
        tell(hearing, "a", 50, false);
        let all_splits = Some(vec!["a".into(), "c".into()]);
        hearing.hear(Times { sender: "t".into(), all_splits, ..Times::default() });
        assert_eq!(hearing.watermark(), i64::MIN);
        assert_eq!(tell(hearing, "c", 70, false), (50, false));
    }
}
