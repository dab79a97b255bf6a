//! Flink's slopes and final tables, which are kept until a script changes.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::events::{EVENTS_A_SECOND, Events, SMALL};
use super::queries::Query;
use crate::digest::Digest;
use crate::engines::Engines;
use crate::jvm::Jvm;
use crate::kept;
use crate::slope::Slope;

/// See [`Slope::of_flink`].
const GAIN: f64 = 1.05;

#[derive(Serialize, Deserialize)]
pub struct Flinks {
    /// On the smaller input.
    pub table: Digest,
    pub slope: Slope,
}

pub struct Flink<'a> {
    engines: &'a Engines,
    /// For the queries whose state does not grow.
    shared: Option<Jvm<'a>>,
}

impl<'a> Flink<'a> {
    pub fn new(engines: &'a Engines) -> Self {
        Self { engines, shared: None }
    }

    /// `settings` are `SET` statements.
    pub fn result(&mut self, query: &Query, settings: &str, events: &mut Events) -> Result<Flinks> {
        let script = query.flink_script(Path::new(""), None);
        let job = (script, settings, SMALL, EVENTS_A_SECOND);
        kept::or_measured(query.name, job, || self.run(query, settings, events))
    }

    fn run(&mut self, query: &Query, settings: &str, events: &mut Events) -> Result<Flinks> {
        // A JVM does not give back what a large state took, so the next peak would count it.
        let shared = self.shared.take().filter(|_| !query.grows());
        let mut jvm = shared.map_or_else(|| Jvm::start(self.engines), Ok)?;
        let mut run = |size, output: Option<&Path>| {
            let script = query.flink_script(&events.input(query, size)?, output);
            let cost = jvm.run(&format!("{settings}{script}"));
            events.discard_output().and(cost)
        };

        // This run also warms the JVM.
        let output = self.engines.new_path();
        fs::create_dir(&output)?;
        run(SMALL, Some(&output))?;
        let table = query.digest(&output)?;
        fs::remove_dir_all(output)?;

        let slope =
            Slope::of_flink(SMALL, GAIN, |size| Events::fit(query, size), |size| run(size, None))?;
        self.shared = (!query.grows()).then_some(jvm);
        Ok(Flinks { table, slope })
    }
}
