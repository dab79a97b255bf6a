//! What a keyed thread or a sink knows of those that send to it, and the watermark that follows from that.

use crate::flow::outlet::Mark;

pub struct Senders {
    senders: Vec<Sender>,
    /// Never the end of input, so that it can be saved.
    watermark: i64,
    status: Status,
    barriers: usize,
}

#[derive(Clone, Copy)]
struct Sender {
    watermark: i64,
    status: Status,
}

/// The operator's is the first that any of its senders has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Active,
    Idle,
    Ended,
}

impl Senders {
    pub fn new(count: usize, saved: Option<i64>) -> Self {
        let status = Status::Active;
        Self {
            senders: vec![Sender { watermark: i64::MIN, status }; count],
            watermark: saved.unwrap_or(i64::MIN),
            status,
            barriers: 0,
        }
    }

    /// Before any is heard. Gives its number.
    pub fn add(&mut self) -> usize {
        self.senders.push(Sender { watermark: i64::MIN, status: Status::Active });
        self.senders.len() - 1
    }

    /// Tells whether this was the last barrier of a checkpoint.
    pub fn hear(&mut self, sender: usize, mark: Mark) -> bool {
        let sender = &mut self.senders[sender];
        match mark {
            Mark::Barrier => {
                self.barriers = (self.barriers + 1) % self.senders.len();
                return self.barriers == 0;
            }
            _ if sender.status == Status::Ended => return false,
            Mark::Watermark(i64::MAX) => sender.status = Status::Ended,
            Mark::Watermark(time) => sender.watermark = sender.watermark.max(time),
            Mark::Idle => sender.status = Status::Idle,
            Mark::Active => sender.status = Status::Active,
        }
        self.combine();
        false
    }

    /// One that has ended is left out as an idle one is. Its infinity would make every later row
    /// of the others late.
    fn combine(&mut self) {
        let senders = || self.senders.iter();
        let lowest =
            senders().filter(|it| it.status == Status::Active).map(|it| it.watermark).min();
        let joint = lowest.or_else(|| senders().map(|it| it.watermark).max());
        self.watermark = self.watermark.max(joint.unwrap_or(i64::MIN));
        self.status = senders().map(|it| it.status).min().unwrap_or(Status::Ended);
    }

    pub fn watermark(&self) -> i64 {
        if self.status == Status::Ended { i64::MAX } else { self.watermark }
    }

    /// Input that had ended may have grown by the next start, and must not all be late then.
    pub fn watermark_to_save(&self) -> Option<i64> {
        Some(self.watermark).filter(|it| *it > i64::MIN)
    }

    pub fn are_idle(&self) -> bool {
        self.status == Status::Idle
    }
}

#[cfg(test)]
mod tests {
    use super::Mark::{Active, Barrier, Idle, Watermark};
    use super::*;

    fn after(senders: &mut Senders, marks: &[(usize, Mark)]) -> (i64, bool) {
        for (sender, mark) in marks {
            senders.hear(*sender, *mark);
        }
        (senders.watermark(), senders.are_idle())
    }

    #[test]
    fn the_watermark_is_the_lowest_and_never_below_the_saved_one() {
        let senders = &mut Senders::new(2, Some(20));
        assert_eq!(after(senders, &[(0, Watermark(50))]), (20, false));
        assert_eq!(after(senders, &[(1, Watermark(10))]), (20, false));
        assert_eq!(after(senders, &[(1, Watermark(30))]), (30, false));
    }

    #[test]
    fn senders_that_go_idle_in_either_order_leave_the_highest_watermark() {
        for [first, second] in [[0, 1], [1, 0]] {
            let marks = [(0, Watermark(50)), (1, Watermark(30)), (first, Idle), (second, Idle)];
            assert_eq!(after(&mut Senders::new(2, None), &marks), (50, true));
        }
    }

    #[test]
    fn a_sender_that_is_active_again_holds_the_watermark_however_far_behind() {
        let senders = &mut Senders::new(2, None);
        let marks = [(0, Watermark(10)), (0, Idle), (1, Watermark(50))];
        assert_eq!(after(senders, &marks), (50, false));
        assert_eq!(after(senders, &[(0, Active), (1, Watermark(90))]), (50, false));
        assert_eq!(after(senders, &[(0, Watermark(60))]), (60, false));
    }

    #[test]
    fn input_ends_only_when_every_sender_has_ended_and_the_end_is_not_saved() {
        let senders = &mut Senders::new(2, None);
        let marks = [(0, Watermark(10)), (0, Watermark(i64::MAX)), (1, Watermark(30)), (1, Idle)];
        assert_eq!(after(senders, &marks), (30, true));
        assert_eq!(after(senders, &[(1, Watermark(i64::MAX))]), (i64::MAX, false));
        assert_eq!(senders.watermark_to_save(), Some(30));
    }

    #[test]
    fn each_checkpoint_waits_for_a_barrier_from_everyone() {
        let mut senders = Senders::new(2, None);
        assert_eq!([0, 1, 1, 0].map(|it| senders.hear(it, Barrier)), [false, true, false, true]);
    }
}
