//! A source of made-up rows. Its messages are row numbers, which the `datagen` format turns into rows.

mod format;
mod generator;
mod plan;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use mqflow_connector_api::{
    Batch, Connector, Context, Descriptor, Discovery, Guarantee, Host, OptionSpec, Options,
    Payload, Period, Polled, Reader, Result, Snapshot, SourcePlan, Split, SplitFinder, SplitNews,
    Table,
};
use serde::{Deserialize, Serialize};

pub use self::format::Rows;

pub const ROWS_PER_SECOND: &str = "rows-per-second";
pub const NUMBER_OF_ROWS: &str = "number-of-rows";

pub struct Datagen;

impl Connector for Datagen {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("datagen", "Makes up rows");
        descriptor.source = Some(Guarantee::ExactlyOnce);
        descriptor.options = vec![
            OptionSpec::integer(ROWS_PER_SECOND, 1..=i64::MAX, "The rate.").default("10000"),
            OptionSpec::integer(NUMBER_OF_ROWS, 0..=i64::MAX, "Where to stop."),
            OptionSpec::text("fields.*", "How a column is filled."),
        ];
        descriptor
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let mut plan = SourcePlan::new(Payload::new(table, "datagen", field_options(table)));
        plan.guarantee = Guarantee::ExactlyOnce;
        plan.follows_period = table.period == Some(Period::FROM_EARLIEST);
        plan.bounded = row_limit(table)?.is_some();
        Ok(plan)
    }

    fn describe_splits(&self, saved: &[Split]) -> Result<Vec<String>> {
        let describe = |Stride { next, step }| format!("next row {next}, in steps of {step}");
        saved.iter().map(|split| split.position.get().map(describe)).collect()
    }

    fn open_finder(&self, _table: &Table, context: &Context) -> Result<Box<dyn SplitFinder>> {
        Ok(Box::new(Finder { splits: context.parallelism as u64 }))
    }

    fn open_reader(&self, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Generator {
            host: context.host.clone(),
            limit: row_limit(table)?.unwrap_or(u64::MAX),
            rows_per_second: table.options.number(ROWS_PER_SECOND)?,
            strides: Vec::new(),
            paused: Vec::new(),
            news: context.follows_splits.then(SplitNews::default),
            allowance: 1.0,
            refilled: Instant::now(),
        }))
    }
}

fn field_options(table: &Table) -> Options {
    Options::new(table.options.given().filter(|(key, _)| key.starts_with("fields.")))
}

fn row_limit(table: &Table) -> Result<Option<u64>> {
    let asked = table.options.optional(NUMBER_OF_ROWS, Options::number)?;
    Ok(asked.into_iter().chain(format::shortest_sequence(&field_options(table))?).min())
}

/// Every `step`-th row number, from `next` on.
#[derive(Serialize, Deserialize)]
struct Stride {
    next: u64,
    step: u64,
}

struct Finder {
    splits: u64,
}

impl SplitFinder for Finder {
    fn find(&mut self, discovery: &Discovery) -> Result<Vec<Split>> {
        // The strides of the first start cover all numbers, whatever the parallelism is later.
        let starts = 0..if discovery.first_start { self.splits } else { 0 };
        starts
            .map(|next| Split::new(next.to_string(), &Stride { next, step: self.splits }))
            .collect()
    }
}

struct Generator {
    host: Host,
    limit: u64,
    rows_per_second: f64,
    strides: Vec<(String, Stride)>,
    paused: Vec<String>,
    /// Only where the host asks for it.
    news: Option<SplitNews>,
    /// How many rows the rate allows now.
    allowance: f64,
    refilled: Instant,
}

impl Generator {
    fn report_rows_left(&self) {
        if self.limit < u64::MAX {
            for (id, stride) in &self.strides {
                self.host.lag(id, self.limit.saturating_sub(stride.next).div_ceil(stride.step));
            }
        }
    }
}

impl Reader for Generator {
    fn assign(&mut self, splits: Vec<Split>) -> Result<()> {
        for split in splits {
            self.news.iter_mut().for_each(|news| news.take(&split.id));
            self.strides.push((split.id, split.position.get()?));
        }
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, timeout: Duration) -> Result<Polled> {
        let share: f64 = self.strides.iter().map(|(_, stride)| 1.0 / stride.step as f64).sum();
        let rate = self.rows_per_second * share;
        let earned = std::mem::replace(&mut self.refilled, Instant::now()).elapsed().as_secs_f64();
        // At most a second's worth, so that a stall is not followed by a flood.
        self.allowance = (self.allowance + earned * rate).min(rate.max(1.0));
        batch.set_origin("row");
        while !batch.is_full() {
            let ready = (self.strides.iter_mut())
                .filter(|(id, stride)| stride.next < self.limit && !self.paused.contains(id));
            let lowest = ready.min_by_key(|(_, stride)| stride.next);
            let Some((id, stride)) = lowest.filter(|_| self.allowance >= 1.0) else { break };
            if let Some(news) = &mut self.news {
                news.begin_run(batch, id);
            }
            batch.push(Some(&stride.next.to_le_bytes()), Some(stride.next));
            stride.next = stride.next.saturating_add(stride.step);
            self.allowance -= 1.0;
        }
        self.report_rows_left();
        if self.strides.iter().all(|(_, stride)| stride.next >= self.limit) {
            return Ok(Polled::Finished);
        }
        if batch.is_empty() {
            let until_next = Duration::from_secs_f64((1.0 - self.allowance).max(0.0) / rate);
            std::thread::sleep(until_next.max(Duration::from_millis(1)).min(timeout));
        }
        Ok(Polled::More)
    }

    fn split_news(&mut self) -> Result<Option<SplitNews>> {
        let Some(news) = &mut self.news else { return Ok(None) };
        for (id, stride) in &self.strides {
            if stride.next >= self.limit {
                news.ended.push(id.clone());
            } else if self.allowance >= 1.0 {
                news.unread.push(id.clone());
            }
        }
        Ok(Some(std::mem::take(news)))
    }

    fn pause(&mut self, splits: &[String]) -> Result<()> {
        self.paused = splits.to_vec();
        Ok(())
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Snapshot> {
        let splits = self.strides.iter().map(|(id, stride)| Split::new(id, stride));
        splits.collect::<Result<_>>().map(Snapshot::new)
    }
}
