//! A partition against a model of a broker's checks of sequences.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rdkafka::ClientConfig;

use super::*;

const BATCHES: usize = 30;
const IN_FLIGHT: usize = 5;

#[derive(Clone, Copy, Debug)]
enum Event {
    Send,
    Answer,
    /// Each of these befalls the next batch that is sent.
    Refuse,
    LoseAnswer,
    /// As retention makes an old broker do, while nothing is in doubt.
    Forget,
}

#[derive(Default)]
struct Broker {
    log: Vec<usize>,
    /// The producer's last batches.
    stamps: Vec<Stamp>,
    has_forgotten: bool,
}

impl Broker {
    fn append(&mut self, stamp: Stamp, id: usize) -> Option<Code> {
        if self.stamps.iter().rev().take(IN_FLIGHT).any(|it| *it == stamp) {
            return None;
        }
        match self.stamps.last() {
            None if self.has_forgotten && stamp.sequence > 0 => Some(Code::UnknownProducerId),
            Some(last) if (last.epoch, last.sequence + 1) != (stamp.epoch, stamp.sequence) => {
                Some(Code::OutOfOrderSequenceNumber)
            }
            _ => {
                self.stamps.push(stamp);
                self.log.push(id);
                None
            }
        }
    }
}

fn parcel(id: usize) -> Parcel {
    let (body, created) = (Body::Sealed(Bytes::new(), Stamp::NONE), Instant::now());
    Parcel { body, stamp: None, created, failures: 0, count: 1, size: id, memory: 0, first: (0, 0) }
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let event = prop_oneof![
        8 => Just(Event::Send),
        6 => Just(Event::Answer),
        1 => Just(Event::Refuse),
        1 => Just(Event::LoseAnswer),
        1 => Just(Event::Forget),
    ];
    proptest::collection::vec(event, 0..200)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_batch_reaches_the_log_once_and_in_order(events in events()) {
        let limits = Limits::of(ClientConfig::new().set("enable.idempotence", "true"));
        let waiting = (0..BATCHES).map(parcel).collect();
        let mut partition = Partition { leader: Some(0), waiting, ..Partition::default() };
        let (mut broker, mut answers) = (Broker::default(), VecDeque::new());
        let (mut mishap, mut confirmed) = (None, 0);
        let calm = [Event::Send, Event::Answer].repeat(2 * BATCHES);
        for event in events.into_iter().chain(calm) {
            match event {
                Event::Send if answers.len() < IN_FLIGHT && partition.next_for(0, &limits).is_some() => {
                    let parcel = partition.take(Some((1, 0))).unwrap();
                    let mut append = || broker.append(parcel.stamp.unwrap(), parcel.size);
                    let error = match mishap.take() {
                        Some(Event::Refuse) => Some(Code::NotLeaderForPartition),
                        Some(_) => append().or(Some(Code::RequestTimedOut)),
                        None => append(),
                    };
                    answers.push_back((parcel, error));
                }
                Event::Answer if !answers.is_empty() => {
                    let (parcel, error) = answers.pop_front().unwrap();
                    let verdict = partition.judge(&parcel, error, false);
                    prop_assert!(!matches!(verdict, Verdict::Failed(_)), "{:?}", verdict);
                    confirmed += usize::from(verdict == Verdict::Confirmed);
                    partition.settle((verdict == Verdict::Retry).then_some(parcel));
                }
                Event::Refuse | Event::LoseAnswer => mishap = Some(event),
                Event::Forget if confirmed == broker.log.len() => {
                    (broker.stamps, broker.has_forgotten) = (Vec::new(), true);
                }
                _ => {}
            }
        }
        prop_assert_eq!((broker.log, confirmed), (Vec::from_iter(0..BATCHES), BATCHES));
    }
}

#[test]
fn a_gap_that_no_failure_explains_ends_the_producer() {
    let gap = Code::OutOfOrderSequenceNumber;
    assert_eq!(Partition::default().judge(&parcel(0), Some(gap), false), Verdict::Failed(gap));
}
