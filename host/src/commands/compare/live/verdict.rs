//! Sets the rows that nothing explains side by side, and says what was left out.

use std::collections::{HashMap, HashSet};

use mqflow_connector_api::Moment;
use mqflow_runtime::failure::Outcome;
use mqflow_types::Row;

use super::super::ledger::{Counts, Entry};
use super::super::output::Print;
use super::super::report::Finding;
use super::pairs::Pairs;
use super::past::Past;
use super::present::Present;
use super::{Evidence, Trial};
use crate::results::{Difference, counted};

impl Trial<'_> {
    pub fn judge<'a>(
        &self,
        evidence: &'a Evidence,
        mut pairs: Pairs<'a>,
        has_warmed_up: bool,
    ) -> Outcome<Finding> {
        let mut finding = self.preface(evidence, has_warmed_up);
        finding.has_rows = pairs.of_period.total() > 0;
        if self.compared().is_empty() {
            return Ok(finding);
        }
        let mut present = self.explain_present(evidence, &mut pairs)?;
        let mut past = self.explain_past(evidence, &mut pairs)?;
        let mut difference = self.difference(&mut present, &mut past);

        let (mut lost, mut late) = (0, 0);
        if past.is_lost && self.output.lineage.endless.is_some() && !difference.is_empty() {
            lost = self.excuse_lost_past(evidence, &mut difference)?;
        }
        if self.output.lineage.waits && !difference.is_empty() {
            late = self.excuse_late_rows(evidence, &mut difference)?;
        }

        let earlier = past.earlier.len().saturating_sub(past.undated);
        finding
            .leave_out_rows(earlier, "of the sink from input before the period, in whole or part");
        finding.leave_out_rows(past.undated, "of the sink with no time, perhaps from unread input");
        let uncertain = [
            (present.open.len(), "of windows that the live job has not closed yet"),
            (present.unwritten.len(), "from the last --lag of input, not written yet"),
            (present.stale, "of the sink that the live job is about to replace"),
            (lost, "whose state began with input that is gone or was not read"),
            (late, "that late input changes, which the live job may have dropped"),
        ];
        uncertain.iter().for_each(|(count, which)| finding.leave_out_rows(*count, which));
        if pairs.same > 0 && uncertain.iter().map(|it| it.0).sum::<usize>() > pairs.same {
            finding.note("warning", "most of the period's rows were left out");
        }
        if past.duplicates > 0 {
            let rows = counted(past.duplicates, "duplicate row");
            finding.note("note", format!("the sink has {rows}, as at-least-once delivery allows"));
        }
        self.advise(&mut finding, &difference);
        finding.same = pairs.same;
        finding.show(&difference, &self.output.shape, ["the sink", "the replay"])?;
        Ok(finding)
    }

    fn compared(&self) -> Vec<usize> {
        (0..self.output.shape.fields.len()).filter(|it| self.output.is_compared(*it)).collect()
    }

    fn printer(&self) -> impl Fn(&Row) -> Print {
        let compared = self.compared();
        move |row| self.output.print(row, &compared)
    }

    fn preface(&self, evidence: &Evidence, has_warmed_up: bool) -> Finding {
        let output = &self.output;
        let mut finding = Finding::new(&output.title);
        self.subject.notes_on_input(output).for_each(|note| finding.note("note", note));
        let is_whole = !evidence.has_unread_past;
        if self.is_timed && is_whole && !has_warmed_up {
            finding.note("note", "the period covers all the input that there is");
        } else if self.is_timed && is_whole && output.lineage.has_state {
            finding.note("note", "its state was warmed up with all earlier input");
        }
        output.lineage.warnings.iter().for_each(|warning| finding.note("warning", warning));
        for (column, cause) in &output.left_out {
            finding.leave_out_column(&output.shape.fields[*column].name, cause);
        }
        finding
    }

    /// A row that was explained is drawn in again if it is the twin of one that was not.
    fn difference<'a>(&self, present: &mut Present<'a>, past: &mut Past<'a>) -> Difference {
        let (shape, print) = (&self.output.shape, self.printer());
        let mut theirs = [&present.outdated[..], &past.extra].concat();
        if !shape.key.is_empty() {
            let key_of = |entry: &Entry| self.output.print(&entry.row, &shape.key);
            let keys: HashSet<_> = present.missing.iter().map(|entry| key_of(entry)).collect();
            theirs.extend(past.earlier.extract_if(.., |entry| keys.contains(&key_of(entry))));
        }
        let to_come = || present.open.iter().chain(&present.unwritten);
        let ours = present.missing.iter().chain(to_come()).map(|entry| &entry.row);
        let left_out = Vec::from_iter(self.output.left_out.iter().map(|(column, _)| *column));
        let mut difference =
            Difference::between(theirs.iter().map(|entry| &entry.row), ours, shape, &left_out);

        let mut to_come: Counts = to_come().map(|entry| entry.print).collect();
        difference.extra.retain(|row| !to_come.take(print(row)));
        // Splits that are read in another order lead to a final value by other steps.
        if present.is_racing && self.output.is_updating {
            let moving = difference.changed.extract_if(.., |(_, row)| to_come.take(print(row)));
            present.stale += moving.count();
        }
        present.open.retain(|entry| !to_come.take(entry.print));
        present.unwritten.retain(|entry| !to_come.take(entry.print));
        difference
    }

    /// Drops the rows that depend on input before the period, and tells how many they were.
    fn excuse_lost_past(&self, evidence: &Evidence, difference: &mut Difference) -> Outcome<usize> {
        let (print, (cold, _)) =
            (self.printer(), self.counts_of(Moment::Time(self.start), evidence.end)?);
        let born: HashMap<_, _> =
            evidence.sink.ledger.entries().map(|it| (it.print, it.born)).collect();
        let is_old = |row: &Row| {
            !self.output.shape.key.is_empty() && born[&print(row)].is_some_and(|it| it < self.start)
        };
        let changed = difference.changed.extract_if(.., |(a, b)| is_old(a) || !cold.has(print(b)));
        Ok(changed.count() + difference.extra.extract_if(.., |it| !cold.has(print(it))).count())
    }

    /// Whether a row is late depends on when the watermark came. Drops the rows that depend on it.
    fn excuse_late_rows(&self, evidence: &Evidence, difference: &mut Difference) -> Outcome<usize> {
        let eager = self.subject.replay_eagerly(&self.output, evidence.replayed)?.ledger.counts();
        let patient = evidence.replay.ledger.counts();
        let (mut added, mut dropped) = (eager.clone().without(&patient), patient.without(&eager));
        let print = self.printer();
        Ok(difference.changed.extract_if(.., |(_, row)| dropped.take(print(row))).count()
            + difference.extra.extract_if(.., |row| dropped.take(print(row))).count()
            + difference.missing.extract_if(.., |row| added.take(print(row))).count())
    }

    fn advise(&self, finding: &mut Finding, difference: &Difference) {
        if !self.is_timed || difference.is_empty() {
            return;
        }
        if !difference.extra.is_empty() || self.output.is_updating {
            let hint = "if the live job is far behind, raise --lag; if it is new, shorten --last";
            finding.note("hint", hint);
        }
        if let Some(kind) = self.output.lineage.endless.filter(|_| !self.is_limited) {
            let hint = format!(
                "the {kind} depends on all input; if the live job began later than its source, say \
                 with --warm-up how long before the period"
            );
            finding.note("hint", hint);
        }
    }
}
