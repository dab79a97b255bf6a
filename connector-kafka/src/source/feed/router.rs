//! Finds each partition's leader, and gives each leader a thread.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::error::RDKafkaErrorCode as Code;

use super::lane;
use super::state::{Route, Shared, State};
use crate::wire::{Cluster, Fault, Metadata};

const SHORTEST_AGE: Duration = Duration::from_millis(100);

pub fn run(shared: &Arc<Shared>) {
    let mut cluster = Cluster::new(&shared.settings, &shared.cancel());
    let (first_pause, longest_pause) = shared.settings.retry_pauses;
    let mut pause = first_pause;
    while let Some((topics, has_waited)) = await_need(shared) {
        if has_waited > longest_pause {
            pause = first_pause;
        }
        let answer = cluster.metadata(topics.iter().map(String::as_str));
        let mut state = shared.state.lock();
        match answer {
            Ok(metadata) => {
                if pause >= longest_pause && metadata.brokers.len() > 1 {
                    cluster.move_on();
                }
                apply(metadata, &mut state);
                start_lanes(shared, &mut state);
            }
            Err(fault) => {
                state.report(fault);
                state.wants_metadata = true;
            }
        }
        drop(state);
        shared.for_threads.notify_all();
        shared.back_off(&mut pause, longest_pause);
    }
}

/// The topics to ask for, and how long there was no need to.
fn await_need(shared: &Shared) -> Option<(BTreeSet<String>, Duration)> {
    let (mut state, since) = (shared.state.lock(), Instant::now());
    let age = shared.settings.metadata_age.max(SHORTEST_AGE);
    while !shared.is_closed() {
        if state.wants_metadata && !state.slots.is_empty() {
            state.wants_metadata = false;
            return Some((
                state.slots.keys().map(|it| it.topic.clone()).collect(),
                since.elapsed(),
            ));
        }
        shared.for_threads.wait_for(&mut state, age);
        state.wants_metadata |= since.elapsed() >= age;
    }
    None
}

fn apply(metadata: Metadata, state: &mut State) {
    for (partition, slot) in &mut state.slots {
        let Some(topic) = metadata.topics.get(&partition.topic) else { continue };
        let leader = metadata.leader(&partition.topic, partition.number);
        let route = leader.map(|leader| Route { leader, topic_id: topic.id });
        let is_outdated = route.zip(slot.route).is_some_and(|(new, old)| {
            let epochs = new.leader.epoch.zip(old.leader.epoch);
            new.topic_id.is_some()
                && new.topic_id == old.topic_id
                && metadata.brokers.contains_key(&old.leader.broker)
                && epochs.is_some_and(|(new, old)| new < old)
        });
        if route != slot.route && !is_outdated {
            (slot.route, slot.retry_at) = (route, None);
        }
    }
    state.wants_metadata |= state.slots.values().any(|slot| slot.route.is_none());
    for (name, topic) in &metadata.topics {
        if let Some(code @ Code::TopicAuthorizationFailed) = topic.error {
            state.report(Fault::new(code, format_args!("topic {name}: {code}")));
        }
    }
    state.brokers = metadata.brokers;
}

fn start_lanes(shared: &Arc<Shared>, state: &mut State) {
    for Route { leader, .. } in state.slots.values().filter_map(|slot| slot.route) {
        if state.lanes.insert(leader.broker) {
            shared.spawn(move |shared| lane::run(shared, leader.broker));
        }
    }
}
