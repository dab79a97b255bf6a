//! A source that counts up to `count` in each split, and a sink that prints what is committed.

use std::collections::VecDeque;
use std::time::Duration;

use mqflow_connector_api::{
    Barrier, Batch, Connector, Context, Descriptor, Discovery, Guarantee, Host, MetadataSpec,
    MetadataType, OptionSpec, Payload, Polled, Reader, Refusal, Result, SinkPlan, Snapshot,
    SourcePlan, Split, SplitFinder, SplitNews, State, Table, Writer, export_connectors,
};

struct Frozen;

export_connectors!(Frozen);

impl Connector for Frozen {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("frozen", "Built on the 1.2 interface");
        descriptor.options = vec![
            OptionSpec::text("format", "The message's format.").required(),
            OptionSpec::integer("count", 0..=1000, "The last number.").default("3").source(),
            OptionSpec::integer("splits", 1..=9, "How often to count.").default("1").source(),
            OptionSpec::text("refuse", "Rows that hold this text are refused.").sink(),
        ];
        descriptor.metadata =
            vec![MetadataSpec::new("tag", MetadataType::String, "A label.").writable()];
        descriptor.source = Some(Guarantee::AtLeastOnce);
        descriptor.sink = Some(Guarantee::AtLeastOnce);
        descriptor
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let mut plan = SourcePlan::new(Payload::from_option(table, "format")?);
        plan.bounded = table.replica.is_none();
        plan.shared_as = vec!["the count".into()];
        plan.max_parallelism = Some(1);
        Ok(plan)
    }

    fn open_finder(&self, table: &Table, _: &Context) -> Result<Box<dyn SplitFinder>> {
        Ok(Box::new(Splits(table.options.number("splits")?)))
    }

    fn open_reader(&self, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        let last = table.options.number("count")?;
        context
            .host
            .info(format_args!("replica {:?}, from group {}", table.replica, table.from_group));
        let ends = table.replica.is_none();
        Ok(Box::new(Counter { last, ends, host: context.host.clone(), ..Counter::default() }))
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        let mut plan = SinkPlan::new(Payload::from_option(table, "format")?);
        if !table.primary_key.is_empty() {
            let mut key = plan.value.clone();
            key.columns = table.upsert_key()?;
            plan.key = Some(key);
            plan.has_upserts = true;
        }
        Ok(plan)
    }

    fn open_writer(&self, table: &Table, context: &Context) -> Result<Box<dyn Writer>> {
        let refused = table.options.text("refuse").ok().map(str::to_owned);
        Ok(Box::new(Printer { refused, context: context.clone(), ..Printer::default() }))
    }
}

struct Splits(usize);

impl SplitFinder for Splits {
    fn find(&mut self, discovery: &Discovery) -> Result<Vec<Split>> {
        let ids = (0..self.0).map(|index| format!("numbers-{index}"));
        ids.filter(|id| !discovery.knows(id)).map(|id| Split::new(id, &1)).collect()
    }
}

/// Reads its splits one after another, and one at a poll.
#[derive(Default)]
struct Counter {
    /// Each with its next number.
    unread: VecDeque<(String, u64)>,
    read: Vec<(String, u64)>,
    news: SplitNews,
    last: u64,
    ends: bool,
    host: Host,
}

impl Reader for Counter {
    fn assign(&mut self, splits: Vec<Split>) -> Result<()> {
        for split in splits {
            self.news.take(&split.id);
            self.unread.push_back((split.id, split.position.get()?));
        }
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, timeout: Duration) -> Result<Polled> {
        let Some((split, next)) = self.unread.front_mut() else {
            self.host.sleep(timeout)?;
            return Ok(if self.ends { Polled::Finished } else { Polled::More });
        };
        batch.set_origin("number");
        while *next <= self.last && !batch.is_full() {
            self.news.begin_run(batch, split);
            batch.push(Some(next.to_string().as_bytes()), Some(*next));
            for column in batch.metadata_mut() {
                column.push_text(Some(&format!("tag-{next}")));
            }
            *next += 1;
        }
        if *next > self.last {
            self.news.ended.push(split.clone());
            self.read.extend(self.unread.pop_front());
        }
        Ok(Polled::More)
    }

    fn split_news(&mut self) -> Result<Option<SplitNews>> {
        self.news.unread = self.unread.iter().map(|(split, _)| split.clone()).collect();
        Ok(Some(std::mem::take(&mut self.news)))
    }

    fn snapshot(&mut self, _: u64) -> Result<Snapshot> {
        let splits = self.read.iter().chain(&self.unread).map(|(id, next)| Split::new(id, next));
        Ok(Snapshot::new(splits.collect::<Result<_>>()?))
    }

    fn close(&mut self) -> Result<()> {
        self.host.info(format_args!("counted to {}", self.last));
        Ok(())
    }
}

#[derive(Default)]
struct Printer {
    refused: Option<String>,
    context: Context,
    written: Vec<String>,
    prepared: Vec<String>,
}

impl Writer for Printer {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        for index in 0..batch.len() {
            let columns = batch.metadata().iter().chain([batch.keys(), batch.values()]);
            let texts: Vec<&str> = columns.filter_map(|column| column.text(index)).collect();
            let line = texts.join(" ");
            match &self.refused {
                Some(text) if line.contains(text) => {
                    self.context.refuse(Refusal::of(batch, index, "it is frozen out"))?;
                }
                _ => self.written.push(line),
            }
        }
        Ok(())
    }

    fn prepare(&mut self, _: &Barrier) -> Result<State> {
        self.prepared.append(&mut self.written);
        State::new(&self.prepared)
    }

    fn commit(&mut self, _: u64) -> Result<()> {
        self.prepared.drain(..).for_each(|line| println!("{line}"));
        Ok(())
    }
}
