//! The figures of the last minutes, so that a page has its plots as soon as it is opened.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use mqflow_runtime::JobMetrics;
use serde::Serialize;

use super::meters::{Meters, Metrics, Reading};
use super::warnings;

pub const INTERVAL: Duration = Duration::from_secs(1);
const MOST_SAMPLES: usize = 600;
const FEWEST_SAMPLES: usize = 60;
/// In all samples together, so a very large job keeps a shorter history.
const MOST_READINGS: usize = 60_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sample {
    number: u64,
    /// Since the start, on a clock that never jumps.
    millis: u128,
    checkpoints: u64,
    checkpoint_millis: f64,
    warnings: u64,
    readings: Vec<Option<Reading>>,
}

pub struct History {
    /// In milliseconds since 1970.
    pub started: i64,
    pub capacity: usize,
    began: Instant,
    samples: VecDeque<Sample>,
}

impl History {
    pub fn new(meters: usize) -> Self {
        Self {
            started: chrono::Utc::now().timestamp_millis(),
            capacity: (MOST_READINGS / meters.max(1)).clamp(FEWEST_SAMPLES, MOST_SAMPLES),
            began: Instant::now(),
            samples: VecDeque::new(),
        }
    }

    pub fn sample(&mut self, meters: &Meters, metrics: &JobMetrics) {
        let checkpoints = metrics.checkpoints();
        let sample = Sample {
            number: self.samples.back().map_or(0, |last| last.number + 1),
            millis: self.began.elapsed().as_millis(),
            checkpoints: checkpoints.completed,
            checkpoint_millis: checkpoints.last_duration.as_secs_f64() * 1000.0,
            warnings: warnings::count(),
            readings: meters.map(metrics, Metrics::reading),
        };
        if self.samples.len() == self.capacity {
            self.samples.pop_front();
        }
        self.samples.push_back(sample);
    }

    pub fn from(&self, number: u64) -> Vec<&Sample> {
        self.samples.iter().skip_while(|sample| sample.number < number).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_samples_go_and_sooner_in_a_large_job() {
        for (meters, kept) in [(3, 600), (200, 300), (5000, 60)] {
            let mut history = History::new(meters);
            (0..1000).for_each(|_| history.sample(&Meters::default(), &JobMetrics::default()));
            let numbers = |from| Vec::from_iter(history.from(from).iter().map(|it| it.number));
            assert_eq!(numbers(0), Vec::from_iter(1000 - kept..1000));
            assert_eq!(numbers(998), [998, 999]);
            assert!(numbers(u64::MAX).is_empty());
        }
    }
}
