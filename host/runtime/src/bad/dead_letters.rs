//! The way of a source's bad messages into its dead-letter table.

use mqflow_connector_api::{Context, Host};
use mqflow_types::Rows;

use super::{BadMessages, letter};
use crate::failure::{Failure, Outcome};
use crate::flow::outlet::{Outlet, Place};
use crate::job::writers::Writers;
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
        let columns = route.columns.iter().map(|it| it.cast.apply(&letter::values(it, bad)));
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
