mod kafka;
mod rocketmq;
mod s3;

use std::time::Duration;

use mqflow_connector_api::{Batch, Context, Discovery, Options, Period, Plugin, Polled, Table};
use mqflow_testkit::{plugins_dir, wait_until};

/// The sorted values that a plugin's first connector with these options reads for a period that ends.
fn read_period(library: &str, options: &[(&str, &str)], period: Period) -> Vec<String> {
    let plugin = Plugin::load(&plugins_dir().join(library)).unwrap();
    let knows_options = |descriptor: mqflow_connector_api::Descriptor| {
        options.iter().all(|(key, _)| descriptor.options.iter().any(|spec| spec.key == *key))
    };
    let connector = plugin.connectors.iter().find(|it| knows_options(it.describe())).unwrap();
    let (mut table, mut context, mut discovery) = <(Table, Context, Discovery)>::default();
    table.options =
        Options::new(options.iter().copied()).with_defaults(&connector.describe().options);
    (table.period, context.follows_splits, discovery.first_start) = (Some(period), true, true);
    let plan = connector.plan_source(&table).unwrap();
    assert!(plan.follows_period && plan.bounded);

    let splits = connector.open_finder(&table, &context).unwrap().find(&discovery).unwrap();
    let mut reader = connector.open_reader(&table, &context).unwrap();
    let mut open = Vec::from_iter(splits.iter().map(|split| split.id.clone()));
    reader.assign(splits).unwrap();
    let mut values = Vec::new();
    wait_until("the period is read", || {
        let mut batch = Batch::new(0, 2, 1024);
        let polled = reader.poll(&mut batch, Duration::from_millis(10)).unwrap();
        values.extend((0..batch.len()).map(|at| batch.values().text(at).unwrap().to_owned()));
        let ended = reader.split_news().unwrap().unwrap().ended;
        open.retain(|id| !ended.contains(id));
        polled == Polled::Finished
    });
    assert!(open.is_empty(), "{open:?} never ended");
    values.sort();
    values
}

fn rows(ids: impl IntoIterator<Item = i64>) -> Vec<String> {
    ids.into_iter().map(|id| format!("+I[{id}]")).collect()
}
