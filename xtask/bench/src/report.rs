//! The results as a table and as a chart.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::slope::Slope;

const RATE_UNIT: &str = "thousand a CPU second";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Samples {
    least: f64,
    pub median: f64,
    most: f64,
}

impl Samples {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Self { least: values[0], median: values[values.len() / 2], most: values[values.len() - 1] }
    }

    pub fn rates(messages: usize, cpu_seconds: impl IntoIterator<Item = f64>) -> Self {
        Self::of(cpu_seconds.into_iter().map(|seconds| messages as f64 / seconds / 1e3))
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { least, median, most } = self;
        let digits = usize::from(*median < 100.0);
        write!(f, "{median:.digits$}")?;
        if least < most { write!(f, " ({least:.digits$}–{most:.digits$})") } else { Ok(()) }
    }
}

pub struct Row {
    name: &'static str,
    unit: &'static str,
    ours: Samples,
    rival: &'static str,
    theirs: Samples,
    /// How many times better we are.
    ratio: f64,
    /// What the rate of Flink comes from.
    slope: Option<Slope>,
}

impl Row {
    /// More is better.
    pub fn rates(name: &'static str, ours: Samples, rival: &'static str, theirs: Samples) -> Self {
        Self {
            name,
            unit: RATE_UNIT,
            ours,
            rival,
            theirs,
            ratio: ours.median / theirs.median,
            slope: None,
        }
    }

    pub fn against_flink(name: &'static str, ours: Samples, flinks: &Slope) -> Self {
        Self { slope: Some(*flinks), ..Self::rates(name, ours, "Flink", Slope::rates(&[*flinks])) }
    }

    /// For rates whose seconds are the clock's. The chart leaves them out.
    pub fn by_the_clock(self) -> Self {
        Self { unit: "thousand a second", ..self }
    }

    /// Less is better.
    pub fn costs(
        name: &'static str,
        unit: &'static str,
        ours: Samples,
        rival: &'static str,
        theirs: Samples,
    ) -> Self {
        Self { name, unit, ours, rival, theirs, ratio: theirs.median / ours.median, slope: None }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, unit, ours, rival, theirs, ratio, .. } = self;
        write!(f, "| {name} | {unit} | {ours} | {rival}: {theirs} | {ratio:.2} |")
    }
}

pub fn table(rows: &[Row]) -> String {
    let head = "| Job | Unit | mqflow | Against | Times better |\n|---|---|---|---|---|\n";
    let lines = String::from_iter(rows.iter().map(|row| format!("{row}\n")));
    let note = |row: &Row| Some(format!("- {}: Flink took {}.\n", row.name, row.slope?));
    format!("{head}{lines}\n{}", String::from_iter(rows.iter().filter_map(note)))
}

/// A pair of bars for each rate that Flink was measured on.
pub fn chart(rows: &[Row]) -> String {
    let rows: Vec<&Row> =
        rows.iter().filter(|it| it.unit == RATE_UNIT && it.rival == "Flink").collect();
    let longest = rows.iter().map(|it| it.ours.median.max(it.theirs.median)).fold(1.0, f64::max);
    let mut shapes = String::new();
    for (index, row) in rows.iter().enumerate() {
        let top = 40 + index * 48;
        shapes += &format!("<text x=\"10\" y=\"{}\">{}</text>\n", top + 22, row.name);
        let bars = [(top, "mqflow", row.ours, "#0b6e99"), (top + 19, "Flink", row.theirs, "#999")];
        for (y, engine, Samples { median, .. }, colour) in bars {
            let width = median / longest * 380.0;
            shapes += &format!(
                "<rect x=\"280\" y=\"{y}\" width=\"{width:.0}\" height=\"17\" fill=\"{colour}\"/>\
                 <text x=\"{:.0}\" y=\"{}\">{engine} {median:.0}</text>\n",
                286.0 + width,
                y + 13
            );
        }
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"780\" height=\"{}\" \
         font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n\
         <text x=\"10\" y=\"22\" font-weight=\"bold\">Thousands of messages per CPU second</text>\n\
         {shapes}</svg>\n",
        44 + rows.len() * 48
    )
}
