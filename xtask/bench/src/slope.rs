//! A job's cost as the slope between two input sizes, which leaves out whatever is paid once.

use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::report::Samples;

/// How long the larger input should keep Flink busy.
const FLINK_SECONDS: f64 = 60.0;
const OTHER_SECONDS: &str = "MQFLOW_BENCH_FLINK_SECONDS";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cost {
    pub cpu_seconds: f64,
    /// Of the whole process.
    pub peak_mb: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Slope {
    /// In messages, the smaller first.
    pub sizes: [usize; 2],
    pub costs: [Cost; 2],
}

impl Slope {
    pub fn between(sizes: [usize; 2], mut run: impl FnMut(usize) -> Result<Cost>) -> Result<Self> {
        Self::of(sizes, [run(sizes[0])?, run(sizes[1])?])
    }

    /// The run on `small` is also the probe for the larger size, which `fit` makes a possible one.
    /// A long run is up to `gain` times as fast as the probe, whose code was still being compiled.
    pub fn of_flink(
        small: usize,
        gain: f64,
        fit: impl Fn(usize) -> usize,
        mut run: impl FnMut(usize) -> Result<Cost>,
    ) -> Result<Self> {
        let seconds = env::var(OTHER_SECONDS).map_or(Ok(FLINK_SECONDS), |it| it.parse());
        let seconds = seconds.with_context(|| format!("{OTHER_SECONDS} must be a number"))?;
        let probe = run(small)?;
        let large = fit((small as f64 / probe.cpu_seconds * gain * seconds) as usize);
        let slope = Self::of([small, large], [probe, run(large)?])?;
        eprintln!("Flink: {slope}");
        Ok(slope)
    }

    fn of(sizes: [usize; 2], costs: [Cost; 2]) -> Result<Self> {
        let slope = Self { sizes, costs };
        ensure!(slope.rate() > 0.0, "the larger input must cost more: {slope}");
        Ok(slope)
    }

    /// Thousands of messages a CPU second.
    pub fn rate(&self) -> f64 {
        let messages = self.sizes[1] as f64 - self.sizes[0] as f64;
        messages / (self.costs[1].cpu_seconds - self.costs[0].cpu_seconds) / 1e3
    }

    pub fn rates(slopes: &[Self]) -> Samples {
        Samples::of(slopes.iter().map(Self::rate))
    }

    pub fn peak_mb(&self) -> f64 {
        self.costs[1].peak_mb
    }
}

impl fmt::Display for Slope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [small, large] = self.sizes.map(|it| it as f64 / 1e6);
        let [short, long] = self.costs.map(|it| it.cpu_seconds);
        write!(f, "{short:.1} CPU seconds for {small} million messages, {long:.1} for {large}")
    }
}
