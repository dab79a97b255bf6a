//! What a comparison has found, as text.

use mqflow_runtime::failure::Outcome;
use mqflow_runtime::show_time;

use crate::results::{Difference, Shape, counted, escape};

/// About one sink.
#[derive(Default)]
pub struct Finding {
    pub title: String,
    pub same: usize,
    pub differing: usize,
    /// Whether the job gave rows in the period, compared or not.
    pub has_rows: bool,
    /// Differences beside those of rows, such as a column that one side lacks.
    pub faults: Vec<String>,
    /// What was left out, and what else the reader must know.
    notes: Vec<String>,
    tables: String,
}

impl Finding {
    pub fn new(title: &str) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub fn note(&mut self, kind: &str, text: impl AsRef<str>) {
        let note = format!("{kind}: {}", text.as_ref());
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn leave_out_column(&mut self, name: &str, cause: &str) {
        self.note("left out", format!("column `{name}`, which {cause}"));
    }

    pub fn leave_out_rows(&mut self, count: usize, which: &str) {
        if count > 0 {
            self.note("left out", format!("{} {which}", counted(count, "row")));
        }
    }

    pub fn show(
        &mut self,
        difference: &Difference,
        shape: &Shape,
        sides: [&str; 2],
    ) -> Outcome<()> {
        self.differing =
            difference.changed.len() + difference.missing.len() + difference.extra.len();
        self.tables = difference.text(shape, sides)?;
        Ok(())
    }

    fn differs(&self) -> bool {
        self.differing > 0 || !self.faults.is_empty()
    }

    fn text(&self) -> String {
        let outcome = match (self.same, self.differing) {
            (0, 0) => "no row was compared".into(),
            (same, 0) => format!("{} the same, none different", counted(same, "row")),
            (same, differing) => {
                format!("{} the same, {differing} different", counted(same, "row"))
            }
        };
        let faults = self.faults.iter().map(|fault| format!("differs: {fault}"));
        let notes = faults.chain(self.notes.clone()).map(|note| format!("  {}\n", escape(&note)));
        format!("\n{}: {outcome}\n{}{}", escape(&self.title), String::from_iter(notes), self.tables)
    }
}

pub struct Report {
    /// `None` if no source has times.
    pub start: Option<i64>,
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn agrees(&self) -> bool {
        !self.findings.iter().any(Finding::differs) && self.unproven().is_empty()
    }

    /// A sink with no rows on either side is in order, if another was compared.
    fn unproven(&self) -> Vec<String> {
        let is_blind = self.findings.iter().all(|finding| finding.same == 0);
        let findings = self.findings.iter().filter(|it| it.same == 0 && (is_blind || it.has_rows));
        findings.map(|finding| format!("`{}`", escape(&finding.title))).collect()
    }

    pub fn text(&self) -> String {
        let period = match self.start {
            Some(start) => format!("Input since {} UTC", show_time(start.max(0) / 1000 * 1000)),
            None => "All input".into(),
        };
        let verdict = if self.findings.iter().any(Finding::differs) {
            "They differ.".into()
        } else if self.agrees() {
            "They agree.".into()
        } else {
            format!(
                "Nothing was compared for {}. What was left out says why.",
                self.unproven().join(", ")
            )
        };
        let findings = String::from_iter(self.findings.iter().map(Finding::text));
        format!("{period}\n{findings}\n{verdict}\n")
    }
}
