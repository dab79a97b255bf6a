//! Holds a member's share of the queues: their locks, and the group's offsets in them.
//!
//! Each member works out its share from the broker's list of members. Where two see different
//! lists, the locks keep them apart.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use mqflow_connector_api::Stall;
use mqflow_rocketmq_remoting::{self as remoting, Membership, Queue, Route};
use tokio::sync::mpsc::UnboundedReceiver;

use super::Position;
use super::puller::Puller;
use super::share::share_of;
use super::start::{exact_offset, locate};
use crate::Start;
use crate::errors::translate;

/// Locks are renewed, and a change of members is noticed, this often.
const ROUND: Duration = Duration::from_secs(1);
const JOINING_TIME: Duration = Duration::from_secs(5);

/// What the reader must do with the queue in a slot.
pub enum Change {
    Take(usize, Position),
    /// Stop reading, and report the last offset with a checkpoint.
    GiveUp(usize),
    Lost(usize),
}

/// How far a checkpoint covers the queue in a slot.
pub struct Covered {
    pub slot: usize,
    pub offset: u64,
    pub is_last: bool,
}

pub struct Steward {
    puller: Arc<Puller>,
    client_id: String,
    discovery_interval: Duration,
    changes: mpsc::Sender<Change>,
    checkpoints: UnboundedReceiver<Vec<Covered>>,
    held: BTreeMap<Queue, Tenure>,
    slots: usize,
    discovered_at: Instant,
    stored_at: Instant,
}

struct Tenure {
    slot: usize,
    /// A completed checkpoint's offset that the broker has yet to get.
    unstored: Option<u64>,
    covered: u64,
    /// The broker sent the reader back, so the stored offset must follow.
    is_rewound: bool,
    stage: Stage,
}

#[derive(PartialEq)]
enum Stage {
    Reading,
    Leaving,
    Finished,
}

impl Steward {
    pub fn new(
        puller: Arc<Puller>,
        client_id: String,
        discovery_interval: Duration,
        changes: mpsc::Sender<Change>,
        checkpoints: UnboundedReceiver<Vec<Covered>>,
    ) -> Self {
        let (discovered_at, stored_at, held) = (Instant::now(), Instant::now(), BTreeMap::new());
        Self {
            puller,
            client_id,
            discovery_interval,
            changes,
            checkpoints,
            held,
            slots: 0,
            discovered_at,
            stored_at,
        }
    }

    /// Ends when no more checkpoints can come, or on an error that will not pass.
    pub async fn run(&mut self) {
        let mut stall = Stall::new(&self.puller.host);
        loop {
            match self.round().await {
                Ok(None) => stall.clear(),
                Ok(Some(queue)) => stall.report(format_args!("another member holds queue {queue}")),
                Err(error) if error.may_pass() => {
                    self.puller.host.warn(format_args!("{error}; trying again"));
                    stall.report(error);
                }
                Err(error) => return drop(self.puller.chunks.send(Err(translate(error)))),
            }
            match tokio::time::timeout(ROUND, self.checkpoints.recv()).await {
                Ok(Some(covered)) => self.record(covered),
                Ok(None) => return,
                Err(_) => {}
            }
            while let Ok(covered) = self.checkpoints.try_recv() {
                self.record(covered);
            }
        }
    }

    pub async fn leave(&mut self) -> remoting::Result<()> {
        self.held.values_mut().for_each(|tenure| tenure.stage = Stage::Finished);
        self.tend(&[], true).await
    }

    fn record(&mut self, checkpoint: Vec<Covered>) {
        for Covered { slot, offset, is_last } in checkpoint {
            let Some(tenure) = self.held.values_mut().find(|it| it.slot == slot) else { continue };
            tenure.is_rewound |= offset < tenure.covered;
            if std::mem::replace(&mut tenure.covered, offset) != offset {
                tenure.unstored = Some(offset);
            }
            if is_last {
                tenure.stage = Stage::Finished;
            }
        }
    }

    /// Returns a queue of our share whose lock we have yet to get.
    async fn round(&mut self) -> remoting::Result<Option<Queue>> {
        let share = self.share().await;
        let is_due = self.stored_at.elapsed() >= self.puller.config.offset_store_interval;
        if is_due {
            self.stored_at = Instant::now();
        }
        let kept = Vec::from_iter(self.held.keys().cloned());
        let tended = self.tend(share.as_ref().unwrap_or(&kept), is_due).await;
        let awaited = share?.into_iter().find(|queue| !self.held.contains_key(queue));
        tended.map(|()| awaited)
    }

    async fn share(&mut self) -> remoting::Result<Vec<Queue>> {
        let client = &self.puller.client;
        if self.discovered_at.elapsed() >= self.discovery_interval {
            self.discovered_at = Instant::now();
            client.fresh_route().await?;
            self.join().await;
        }
        let route = client.route().await?;
        let mut members = self.members(&route).await;
        if !members.as_ref().is_ok_and(|members| members.contains(&self.client_id)) {
            self.join().await;
            members = self.members(&route).await;
        }
        let members = members?;
        if members.iter().filter(|member| **member == self.client_id).count() > 1 {
            self.puller.host.warn("another replica has this name, so both read the same queues");
        }
        Ok(share_of(&self.client_id, members, route.readable()))
    }

    /// A broker that is down must not keep us from joining at the others.
    async fn join(&self) {
        let membership = Membership::Consumer(&self.puller.config.tags);
        let heartbeat = self.puller.client.heartbeat(&self.client_id, &membership);
        let _ = tokio::time::timeout(JOINING_TIME, heartbeat).await;
    }

    /// From the first broker that answers, so that all members ask the same one.
    async fn members(&self, route: &Route) -> remoting::Result<Vec<String>> {
        let mut brokers = Vec::from_iter(route.brokers());
        brokers.sort_unstable_by_key(|broker| (self.puller.client.is_silent(broker), *broker));
        let mut answer = Ok(Vec::new());
        for broker in brokers {
            answer = self.puller.client.members(broker).await;
            if answer.is_ok() {
                break;
            }
        }
        answer
    }

    /// One broker's failure leaves the others' queues served.
    async fn tend(&mut self, share: &[Queue], stores: bool) -> remoting::Result<()> {
        let mut queues = Vec::from_iter(self.held.keys().chain(share).cloned());
        queues.sort();
        queues.dedup();
        let mut outcome = Ok(());
        for of_broker in Queue::by_broker(&queues) {
            // Waiting for it again would let the locks at the others lapse.
            if self.puller.client.is_silent(&of_broker[0].broker) {
                outcome = outcome.and(Err(remoting::Error::NoBroker(of_broker[0].broker.clone())));
                continue;
            }
            outcome = outcome.and(self.tend_at_broker(of_broker, share, stores).await);
        }
        outcome
    }

    async fn tend_at_broker(
        &mut self,
        queues: &[Queue],
        share: &[Queue],
        stores: bool,
    ) -> remoting::Result<()> {
        let Puller { client, host, .. } = &*self.puller.clone();
        let locked = client.lock(&self.client_id, queues).await?;
        for queue in queues {
            let Some(tenure) = self.held.get_mut(queue) else {
                if locked.contains(queue) {
                    self.take(queue).await?;
                }
                continue;
            };
            let slot = tenure.slot;
            if !locked.contains(queue) {
                host.info(format_args!(
                    "queue {queue} has passed to another member, which repeats what was uncommitted"
                ));
                self.held.remove(queue);
                let _ = self.changes.send(Change::Lost(slot));
                continue;
            }
            if let Some(offset) =
                tenure.unstored.filter(|_| stores || tenure.stage == Stage::Finished)
            {
                // The route can change during the requests, so it is asked before and after.
                let had_master = client.route().await?.has_master(&queue.broker);
                // Our lock may have lapsed, and another member have gone further and left.
                if tenure.is_rewound || client.group_offset(queue).await? < Some(offset) {
                    client.store_group_offset(queue, offset).await?;
                }
                // A master that comes back knows nothing of what its slave was told.
                if had_master && client.route().await?.has_master(&queue.broker) {
                    (tenure.unstored, tenure.is_rewound) = (None, false);
                }
            }
            if tenure.stage == Stage::Finished {
                client.unlock(&self.client_id, std::slice::from_ref(queue)).await?;
                self.held.remove(queue);
                host.info(format_args!("handed over {queue}"));
            } else if tenure.stage == Stage::Reading && !share.contains(queue) {
                tenure.stage = Stage::Leaving;
                let _ = self.changes.send(Change::GiveUp(slot));
            }
        }
        Ok(())
    }

    /// The group was seeded, so a queue without an offset is new, or its broker was away then.
    /// Of the start modes, only a given time means the same to every member.
    async fn first_offset(&self, queue: &Queue) -> remoting::Result<u64> {
        let Puller { client, config, .. } = &*self.puller;
        let is_by_time = matches!(config.start, Start::Timestamp(_));
        match client.group_offset(queue).await? {
            // Version 4 says 0 for none.
            Some(0)
                if is_by_time && !client.has_group_offsets(&queue.broker).await.unwrap_or(true) => {
            }
            Some(stored) => return Ok(stored),
            None => {}
        }
        let start = if is_by_time { config.start } else { Start::Earliest };
        exact_offset(client, locate(client, queue.clone(), start).await?).await
    }

    async fn take(&mut self, queue: &Queue) -> remoting::Result<()> {
        let offset = self.first_offset(queue).await?;
        let slot = self.slots;
        self.slots += 1;
        self.held.insert(
            queue.clone(),
            Tenure {
                slot,
                unstored: None,
                covered: offset,
                is_rewound: false,
                stage: Stage::Reading,
            },
        );
        self.puller.host.info(format_args!("now reading {queue}"));
        let _ = self.changes.send(Change::Take(slot, Position::new(queue.clone(), offset)));
        Ok(())
    }
}
