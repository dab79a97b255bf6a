//! Joins the group, and takes and gives up partitions as it asks.

use std::collections::BTreeSet;
use std::thread;
use std::time::Instant;

use mqflow_connector_api::{Error, Result};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;

use super::{Leaving, Member, Outside};
use crate::client;
use crate::metadata_request::MetadataRequest;
use crate::native::membership;
use crate::rebalance::{EXPELLED, Request};
use crate::source::continuity::Continuity;
use crate::source::fetcher::Doubt;
use crate::source::offsets::OffsetLookup;
use crate::source::partition::Partition;
use crate::topics::Topics;

impl Member {
    fn explain(&self, action: &str, error: &KafkaError) -> Error {
        self.fetcher.consumer.context().explain(action, error)
    }

    /// We match a pattern ourselves, as librdkafka's expressions are not Java's.
    pub(super) fn subscribe(&mut self) -> Result<()> {
        let Outside { config, consumer, .. } = &*self.outside;
        let (topics, due) = match &config.topics {
            Topics::List(names) => (names.clone(), None),
            pattern => {
                let serve_events = || client::serve_events(consumer);
                let request =
                    MetadataRequest { client: consumer.client(), serve_events: &serve_events };
                let topics = request.partition_counts(pattern)?.into_keys().collect();
                (topics, config.discovery_interval.map(|interval| Instant::now() + interval))
            }
        };
        if topics != self.topics && !topics.is_empty() {
            let names: Vec<&str> = topics.iter().map(String::as_str).collect();
            let subscribed = self.fetcher.consumer.subscribe(&names);
            subscribed.map_err(|error| self.explain("join the group", &error))?;
            if self.topics.is_empty() {
                self.report_waiting();
            }
            self.topics = topics;
        }
        self.topics_due = due;
        Ok(())
    }

    fn report_waiting(&mut self) {
        let group = self.outside.config.group.as_deref().unwrap_or_default();
        self.stall.report(format_args!("waiting for group {group} to assign partitions"));
    }

    /// `polled_at` is a moment before which every request of the group had arrived.
    pub(super) fn follow_group(&mut self, polled_at: Instant) -> Result<()> {
        let consumer = self.fetcher.consumer.clone();
        if self.fetcher.doubt == Some(Doubt::Offset) {
            return Err(Error::start_over("a partition no longer has the offset that comes next"));
        }
        while self.leaving.is_none()
            && let Some(request) = consumer.context().rebalances.next()
        {
            self.is_rebalancing = true;
            match request {
                Request::Take(list) => self.take(&list)?,
                Request::GiveUp(list) => self.stop_reading(list),
            }
        }
        if !self.is_rebalancing {
            self.steady_at = polled_at;
        }
        self.check_place()
    }

    pub(super) fn check_place(&self) -> Result<()> {
        let holds_any = !self.fetcher.positions.is_empty() || !self.awaited.is_empty();
        if self.fetcher.consumer.assignment_lost() {
            Err(Error::start_over(EXPELLED))
        } else if self.is_rebalancing
            && (holds_any || self.leaving.is_some())
            && self.steady_at.elapsed() > self.patience
        {
            Err(Error::start_over(
                "a rebalance took so long that the group may have gone on without this replica",
            ))
        } else {
            Ok(())
        }
    }

    /// The group need not wait for the search: the partitions are assigned when it has ended.
    fn take(&mut self, list: &TopicPartitionList) -> Result<()> {
        self.answer(&Request::Take(TopicPartitionList::new()))?;
        if self.fetcher.positions.is_empty() && self.awaited.is_empty() {
            let place = membership::of(&self.fetcher.consumer);
            self.member_id = place.map(|it| it.member).unwrap_or_default();
        }
        self.is_rebalancing = false;
        self.stall.clear();
        self.awaited.extend(partitions_in(list));
        self.search = None;
        Ok(())
    }

    fn stop_reading(&mut self, list: TopicPartitionList) {
        let partitions = partitions_in(&list);
        self.awaited.retain(|partition| !partitions.contains(partition));
        self.search = None;
        self.report_waiting();
        // The cause may be that their topic is gone, and then they cannot be committed.
        self.fetcher.watch.refresh_ids();
        let positions = self.fetcher.release(|partition| partitions.contains(partition));
        self.leaving =
            Some(Leaving { request: Request::GiveUp(list), positions, is_in_checkpoint: false });
    }

    fn answer(&mut self, request: &Request) -> Result<()> {
        // A rebalance pauses every partition and discards what it had fetched. librdkafka would go
        // on after those messages, if it has yet to hand over any of that partition's.
        let sought = self.fetcher.seek_to_positions();
        let answered = request.answer(&self.fetcher.consumer);
        sought?;
        answered.map_err(|error| {
            Error::start_over(format_args!("cannot follow a rebalance: {error}"))
        })?;
        self.check_place()
    }

    /// The search may wait for a lost replica's transaction to time out, so it has a thread.
    pub(super) fn position_awaited(&mut self) -> Result<()> {
        if let Some(search) = self.search.take_if(|search| search.is_finished()) {
            let positions =
                search.join().map_err(|_| Error::fatal("a search for offsets panicked"))??;
            self.fetcher.start_fetching(positions)?;
            let started = std::mem::take(&mut self.awaited);
            let names: Vec<String> = started.iter().map(Partition::split_id).collect();
            self.host.info(format_args!("now reading {}", names.join(", ")));
        }
        if self.search.is_none() && !self.awaited.is_empty() {
            let (outside, awaited) = (self.outside.clone(), Vec::from_iter(self.awaited.clone()));
            let (probe, host) = (self.fetcher.watch.probe.clone(), self.host.clone());
            self.search = Some(thread::spawn(move || {
                let Outside { config, consumer, group } = &*outside;
                let mut positions =
                    group.positions(&OffsetLookup { consumer, config }, &awaited)?;
                Continuity { probe: &probe, config, host: &host }.restore(&mut positions)?;
                Ok(positions)
            }));
        }
        Ok(())
    }

    pub(super) fn give_up(&mut self, Leaving { request, positions, .. }: Leaving) -> Result<()> {
        self.completed.retain(|done| positions.iter().all(|at| at.partition != done.partition));
        self.answer(&request)?;
        let names: Vec<String> = positions.iter().map(|at| at.partition.split_id()).collect();
        if !names.is_empty() {
            self.host.info(format_args!("handed over {}", names.join(", ")));
        }
        Ok(())
    }
}

fn partitions_in(list: &TopicPartitionList) -> BTreeSet<Partition> {
    let entries = list.elements();
    entries
        .iter()
        .map(|it| Partition { topic: it.topic().into(), number: it.partition() })
        .collect()
}
