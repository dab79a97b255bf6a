//! The way of a source's bad messages into its dead-letter table.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::SystemTime;

use arrow::array::{ArrayRef, BinaryArray, Decimal128Array, StringArray};
use mqflow_connector_api::{Context, Host, Row};
use mqflow_types::{Rows, SqlType};

use super::BadMessages;
use crate::failure::{Failure, Outcome};
use crate::flow::outlet::{Outlet, Place};
use crate::job::writers::Writers;
use crate::shown;
use crate::tables::Source;
use crate::throttle::Throttle;

pub struct DeadLetters<'a> {
    source: &'a Source,
    /// `None` where there is no such table, and in a preview.
    outlet: Option<Box<dyn Outlet + 'a>>,
    host: Host,
    warning: Throttle,
}

impl<'a> DeadLetters<'a> {
    pub fn new(
        (number, source): (usize, &'a Source),
        writers: &'a Writers<'a>,
        reader: &Context,
    ) -> Outcome<Self> {
        let route = source.dead_letters.as_ref().filter(|_| !reader.is_preview);
        let place = Place { index: reader.index, parallelism: reader.parallelism };
        let outlet =
            route.map(|route| writers.outlet(Some(number), route.sink, place)).transpose()?;
        Ok(Self { source, outlet, host: reader.host.clone(), warning: Throttle::default() })
    }

    pub fn send(&mut self, bad: &BadMessages<'_>) -> Outcome<()> {
        let (Some(route), Some((first, fault))) =
            (&self.source.dead_letters, bad.faults.first_key_value())
        else {
            return Ok(());
        };
        let example = fault.at(Some(&bad.position(*first)));
        let Some(outlet) = &mut self.outlet else {
            self.host.warn(format_args!("this would be a dead letter: {example}"));
            return Ok(());
        };
        let fields = fields(self.source, bad);
        let columns = route.columns.iter().map(|(field, cast)| cast.apply(&fields[*field]));
        let columns = columns.collect::<Result<_, _>>().map_err(|error| Failure::fatal(error.0))?;
        let messages = bad.faults.keys().copied().collect();
        outlet
            .hold(&Rows { columns, kinds: Vec::new(), messages }, bad.batch())
            .map_err(|cause| Failure::fatal(format_args!("a dead letter is stuck: {cause}")))?;
        outlet.write()?;
        self.host.count("dead_letters", bad.count() as u64);
        if self.warning.is_due() {
            self.host.warn(format_args!(
                "sending bad messages to the dead-letter table, such as {example}"
            ));
        }
        Ok(())
    }
}

fn fields(source: &Source, bad: &BadMessages<'_>) -> [ArrayRef; 5] {
    let messages = || bad.faults.keys().copied();
    let payloads = messages().map(|message| {
        let bytes = bad.batch().values().get(message as usize)?;
        // A refused row is JSON already, and does not read as a row.
        let row = source.value.is_rows().then(|| Row::read(bytes).ok()).flatten();
        Some(row.map_or(Cow::Borrowed(bytes), |row| {
            row.to_json(&source.endpoint.request.columns).into()
        }))
    });
    let causes = bad.faults.values().map(|fault| shown::line(&fault.at(None)));
    let positions = messages().map(|message| shown::line(&bad.position(message)));
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i128;
    let times = Decimal128Array::from_value(now * 1_000_000, bad.count());
    [
        Arc::new(payloads.collect::<BinaryArray>()),
        Arc::new(StringArray::from_iter_values(causes)),
        Arc::new(StringArray::from_iter_values(messages().map(|_| &source.endpoint.table.name))),
        Arc::new(StringArray::from_iter_values(positions)),
        Arc::new(times.with_data_type(SqlType::TimestampLtz(3).to_arrow())),
    ]
}
