//! Nexmark's results as a table, with their summary.

use std::fmt;

use super::flink::Flinks;
use super::queries::Query;
use crate::slope::Slope;

const HEAD: &str = "| Query | Million events | Flink's CPU seconds | mqflow | Flink | Times better \
    | mqflow, MB | Flink, MB | Share of Flink's memory |\n|---|---|---|---|---|---|---|---|---|\n";

pub struct Line<'a> {
    pub query: &'a Query,
    pub ours: Slope,
    pub flinks: &'a Flinks,
}

impl Line<'_> {
    fn ratio(&self) -> f64 {
        self.ours.rate() / self.flinks.slope.rate()
    }

    fn memory_percent(&self) -> f64 {
        self.ours.peak_mb() / self.flinks.slope.peak_mb() * 100.0
    }
}

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Query { name, title, .. }, ours, flinks) = (self.query, self.ours, self.flinks.slope);
        write!(
            f,
            "| {name}: {title} | {:.1} | {:.0} | {:.0} | {:.0} | {:.1} | {:.0} | {:.0} | {:.0}% |",
            flinks.sizes[1] as f64 / 1e6,
            flinks.costs[1].cpu_seconds,
            ours.rate(),
            flinks.rate(),
            self.ratio(),
            ours.peak_mb(),
            flinks.peak_mb(),
            self.memory_percent()
        )
    }
}

pub fn of(mut lines: Vec<Line<'_>>) -> String {
    lines.sort_by_key(|it| (it.query.name.len(), it.query.name));
    let slowest = lines.iter().min_by(|a, b| a.ratio().total_cmp(&b.ratio()));
    let largest = lines.iter().max_by(|a, b| a.memory_percent().total_cmp(&b.memory_percent()));
    let Some((slowest, largest)) = slowest.zip(largest) else {
        return String::new();
    };
    let mean = |figure: &dyn Fn(&Line<'_>) -> f64| {
        (lines.iter().map(|it| figure(it).ln()).sum::<f64>() / lines.len() as f64).exp()
    };
    format!(
        "{HEAD}{}\nOver these {} queries, the geometric mean is {:.1} times Flink, and the lowest is {:.1} ({}).\n\
         The geometric mean of the memory is {:.0}% of Flink's, and the most is {:.0}% ({}).\n",
        String::from_iter(lines.iter().map(|line| format!("{line}\n"))),
        lines.len(),
        mean(&|it| it.ratio()),
        slowest.ratio(),
        slowest.query.name,
        mean(&|it| it.memory_percent()),
        largest.memory_percent(),
        largest.query.name,
    )
}
