//! Reads the partitions that the host assigns.

use std::time::Duration;

use mqflow_connector_api::{
    Batch, Context, Polled, Reader, Result, Snapshot, Split, SplitNews, Table,
};

use super::config::SourceConfig;
use super::fetcher::{Doubt, Fetcher};
use super::group;
use super::partition::Position;

pub struct PartitionReader {
    config: SourceConfig,
    fetcher: Fetcher,
    /// The group's offsets at the checkpoint under way, and at the last complete one.
    snapshot: Vec<Position>,
    completed: Vec<Position>,
}

impl PartitionReader {
    pub fn open(table: &Table, context: &Context) -> Result<Self> {
        let config = SourceConfig::parse(table)?;
        Ok(Self {
            fetcher: Fetcher::new(table, &config, context)?,
            snapshot: Vec::new(),
            completed: Vec::new(),
            config,
        })
    }
}

impl Reader for PartitionReader {
    fn assign(&mut self, splits: Vec<Split>) -> Result<()> {
        let mut added: Vec<Position> =
            splits.iter().map(|split| split.position.get()).collect::<Result<_>>()?;
        if self.config.end.is_none() {
            added.iter_mut().for_each(|position| position.end = None);
        }
        self.fetcher.start_fetching(added)
    }

    fn poll(&mut self, batch: &mut Batch, timeout: Duration) -> Result<Polled> {
        if let Some(Doubt::Offset | Doubt::Remade) = self.fetcher.doubt {
            self.fetcher.restore_positions(&self.config)?;
            self.fetcher.replace_consumer(&self.config)?;
        }
        self.fetcher.fall_back()?;
        self.fetcher.fill(batch, timeout)?;
        if self.config.end.is_none() {
            return Ok(Polled::More);
        }
        if batch.is_empty() {
            self.fetcher.pass_over_hidden_messages()?;
        }
        let is_finished = self.fetcher.positions.iter().all(Position::is_finished);
        Ok(if is_finished { Polled::Finished } else { Polled::More })
    }

    fn split_news(&mut self) -> Result<Option<SplitNews>> {
        self.fetcher.take_news()
    }

    fn pause(&mut self, splits: &[String]) -> Result<()> {
        self.fetcher.pause(splits)
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Snapshot> {
        self.fetcher.settle()?;
        if self.config.group.is_some() {
            self.snapshot = self.fetcher.to_commit(&[]);
        }
        let splits = self.fetcher.positions.iter().map(Position::to_split);
        splits.collect::<Result<_>>().map(Snapshot::new)
    }

    fn checkpoint_completed(&mut self, _checkpoint: u64) -> Result<()> {
        self.completed = std::mem::take(&mut self.snapshot);
        group::start_commit(&self.fetcher.consumer, &self.completed)
    }

    fn close(&mut self) -> Result<()> {
        group::commit_in_time(&self.fetcher.consumer, &self.completed)
    }
}

#[cfg(test)]
mod with_servers {
    use std::sync::mpsc;

    use mqflow_connector_api::{Event, Host, HostServices, Options};
    use mqflow_testkit::kafka::{self, Record};
    use mqflow_testkit::wait_until;

    use super::super::partition::Partition;
    use super::*;

    struct Events(mpsc::Sender<Event>);

    impl HostServices for Events {
        fn notify(&self, event: Event) {
            let _ = self.0.send(event);
        }

        fn is_cancelled(&self) -> bool {
            false
        }
    }

    #[test]
    fn a_snapshot_reports_what_is_left_to_read() {
        let kafka = kafka::shared();
        let topic = kafka.new_topic("lag", 1);
        kafka.produce(&topic, (0..20_000).map(|_| Record::new("x")));
        let mut table = Table::default();
        table.options = Options::new([
            ("topic", topic.as_str()),
            ("properties.bootstrap.servers", kafka.address()),
            ("scan.startup.mode", "earliest-offset"),
        ])
        .with_defaults(&crate::descriptor::describe().options);
        let (sender, events) = mpsc::channel();
        let mut context = Context::default();
        context.host = Host::new(Events(sender));
        let mut reader = PartitionReader::open(&table, &context).unwrap();
        let partition = Partition { topic, number: 0 };
        let split = Position::new(partition, 0).to_split().unwrap();
        reader.assign(vec![split.clone()]).unwrap();

        let (mut left, mut lag) = (20_000, None);
        wait_until("the lag is known", || {
            let mut batch = Batch::new(0, 1, 1024);
            reader.poll(&mut batch, Duration::from_millis(10)).unwrap();
            left -= batch.len() as u64;
            reader.snapshot(1).unwrap();
            lag = events.try_iter().filter(|event| matches!(event, Event::Lag(..))).last();
            lag.is_some()
        });
        assert!(left > 0);
        assert_eq!(lag, Some(Event::Lag(split.id, left)));
    }
}
