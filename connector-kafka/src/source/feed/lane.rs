//! Fetches from one leader, whenever the queue has room.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{FetchRequest, OffsetForLeaderEpochRequest};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::Fetched;
use super::requests::{Ask, Round};
use super::state::{Shared, Slot, State};
use crate::wire::{Connection, Fault, FetchedLog, code_of};

/// The first version of Fetch that names topics by their ids.
const BY_ID: i16 = 13;
/// A leader that is this late may have been replaced.
const SUSPICIOUS_DELAY: Duration = Duration::from_secs(3);

struct Lane<'a> {
    shared: &'a Shared,
    round: &'a Round,
}

/// Ends when the broker leads none of the partitions.
pub fn run(shared: &Shared, broker: i32) {
    let (first_pause, longest_pause) = shared.settings.reconnect_pauses;
    let first_pause = first_pause.max(Duration::from_millis(1));
    let (mut kept, mut pause) = (None::<Connection>, first_pause);
    while let Some(round) = await_round(shared, broker) {
        let usable = kept.take().filter(|it| it.address == round.address && !it.is_stale());
        let open = || Connection::open(&shared.settings, &round.address, &shared.cancel());
        let served = usable.map_or_else(open, Ok).and_then(|mut connection| {
            let lane = Lane { shared, round: &round };
            match round.asks.iter().any(|ask| ask.needs_check) {
                true => lane.check(&mut connection)?,
                false => lane.fetch(&mut connection)?,
            }
            Ok(connection)
        });
        match served {
            Ok(connection) => (kept, pause) = (Some(connection), first_pause),
            Err(fault) => {
                shared.state.lock().report(fault);
                shared.ask_for_metadata(&mut shared.state.lock());
                shared.back_off(&mut pause, longest_pause.max(first_pause));
            }
        }
    }
}

fn await_round(shared: &Shared, broker: i32) -> Option<Round> {
    let mut state = shared.state.lock();
    while state.slots.values().any(|slot| slot.is_led_by(broker)) {
        let now = Instant::now();
        let is_ready = |slot: &Slot| !slot.is_halted && slot.retry_at.is_none_or(|at| at <= now);
        if state.has_room(&shared.limits)
            && let Some(round) = Round::begin(&mut state, broker, &shared.limits, is_ready)
        {
            return Some(round);
        }
        match state.slots.values().filter_map(|slot| slot.retry_at).filter(|at| *at > now).min() {
            Some(at) => drop(shared.for_threads.wait_until(&mut state, at)),
            None => shared.for_threads.wait(&mut state),
        }
    }
    state.lanes.remove(&broker);
    None
}

impl Lane<'_> {
    /// Finds out whether a new leader's log was cut below the places that were reached.
    fn check(&self, connection: &mut Connection) -> Result<(), Fault> {
        // An older broker tells only other brokers.
        let version = connection.version::<OffsetForLeaderEpochRequest>(3..=4).ok();
        let answer = version.map(|it| connection.call(&self.round.check(), it)).transpose()?;
        let mut ends = HashMap::new();
        if let Some(answer) = &answer {
            connection.throttle(answer.throttle_time_ms);
            for topic in &answer.topics {
                ends.extend(
                    topic.partitions.iter().map(|it| ((topic.topic.as_str(), it.partition), it)),
                );
            }
        }
        let mut state = self.shared.state.lock();
        for ask in self.round.asks.iter().filter(|ask| ask.needs_check) {
            let Some(slot) = self.round.slot(&mut state, &ask.partition) else { continue };
            let end = ends.get(&(ask.partition.topic.as_str(), ask.partition.number));
            let unanswered = answer.as_ref().map(|_| Code::LeaderNotAvailable);
            match end.map_or(unanswered, |end| code_of(end.error_code)) {
                Some(code) => self.retry_later(&mut state, ask, code),
                None => {
                    slot.checked_at = Some(ask.route);
                    slot.is_cut = end.is_some_and(|end| end.end_offset < slot.place.next);
                }
            }
        }
        Ok(())
    }

    fn fetch(&self, connection: &mut Connection) -> Result<(), Fault> {
        let Self { shared, round } = self;
        let has_ids = round.asks.iter().all(|ask| ask.route.topic_id.is_some());
        let version = connection.version::<FetchRequest>(4..=BY_ID - i16::from(!has_ids))?;
        let pending = connection.send(&round.fetch(&shared.limits), version, round.broker_wait)?;
        let mut due = Instant::now() + round.broker_wait + SUSPICIOUS_DELAY;
        while !connection.has_answer(Duration::MAX)? {
            if Instant::now() > due {
                shared.ask_for_metadata(&mut shared.state.lock());
                due = Instant::now() + SUSPICIOUS_DELAY;
            }
        }
        let answer = connection.receive(pending)?;
        connection.throttle(answer.throttle_time_ms);
        if let Some(code) = code_of(answer.error_code) {
            return Err(Fault::new(code, format_args!("{}: {code}", round.address)));
        }

        let is_by_id = version >= BY_ID;
        let asks = HashMap::<_, _>::from_iter(round.asks.iter().map(|ask| {
            let (id, name) = (ask.route.topic_id.unwrap_or_default(), ask.partition.topic.as_str());
            let topic = if is_by_id { (id, "") } else { (Default::default(), name) };
            ((topic, ask.partition.number), ask)
        }));
        let (mut state, mut is_first) = (shared.state.lock(), true);
        for topic in answer.responses {
            for data in topic.partitions {
                let key = ((topic.topic_id, topic.topic.as_str()), data.partition_index);
                let has_records = data.records.as_ref().is_some_and(|it| !it.is_empty());
                if let Some(ask) = asks.get(&key) {
                    self.take(&mut state, ask, data, is_by_id, is_first && has_records);
                }
                is_first &= !has_records;
            }
        }
        let has_news = !state.queue.is_empty();
        drop(state);
        if has_news {
            shared.for_reader.notify_one();
        }
        Ok(())
    }

    /// Only the first partition with records is sure to get a whole batch.
    fn take(
        &self,
        state: &mut State,
        ask: &Ask,
        data: PartitionData,
        is_by_id: bool,
        is_first: bool,
    ) {
        let Some(slot) = self.round.slot(state, &ask.partition) else { return };
        let is_reached = (1..=data.high_watermark).contains(&slot.place.next);
        let log = match code_of(data.error_code) {
            Some(Code::OffsetOutOfRange) => None,
            Some(code) => return self.retry_later(state, ask, code),
            // A cut in what has since been deleted makes no difference.
            None if slot.is_cut && data.log_start_offset < slot.place.next => None,
            None => Some(FetchedLog::new(data, self.shared.limits.checks_crcs)),
        };
        match log.as_ref().map(FetchedLog::extent).filter(|extent| !extent.is_foreign) {
            None => slot.is_halted = true,
            Some(extent) => match extent.end.filter(|end| end.next > slot.place.next) {
                Some(end) => {
                    (slot.place, slot.last_batch_bytes) = (end, extent.last_batch_bytes);
                    (slot.checked_at, slot.is_cut) = (Some(ask.route), false);
                    slot.served_in = self.round.number;
                }
                None if is_first => return self.retry_later(state, ask, Code::OffsetNotAvailable),
                None => {
                    // Where no batch has told the epoch, the leader's tells of any later cut as well.
                    let leaders = ask.route.leader.epoch.filter(|_| is_reached);
                    slot.place.epoch = slot.place.epoch.or(leaders);
                    return;
                }
            },
        }
        let (partition, topic_id) = (ask.partition.clone(), ask.route.topic_id);
        state.push(Fetched { partition, log, topic_id, is_by_id });
    }

    fn retry_later(&self, state: &mut State, ask: &Ask, code: Code) {
        if let Some(slot) = self.round.slot(state, &ask.partition)
            && slot.route == Some(ask.route)
        {
            slot.retry_at = Some(Instant::now() + self.shared.limits.pause_after_error);
        }
        let reason = format_args!("{}: {}: {code}", self.round.address, ask.partition);
        state.report(Fault::new(code, reason));
        self.shared.ask_for_metadata(state);
    }
}
