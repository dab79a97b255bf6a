//! Shows a query whose rows change: as a table that refreshes in place, and is printed at the end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use console::style;
use mqflow_runtime::failure::Outcome;
use mqflow_runtime::tables::{JobPlan, RESULT_TABLE};

use super::super::signals::Signals;
use super::Query;
use super::outline::Outline;
use super::screen::Screen;
use super::status::{self, Status};
use super::table::{Table, cut};
use crate::results::{Collected, Collector, escape};

const REFRESH_INTERVAL: Duration = Duration::from_millis(200);
const MEMORY_MB: usize = 256;
const MOST_FINAL_ROWS: usize = 1000;
/// The title, and the heading with its rule.
const LINES_ABOVE_ROWS: usize = 3;

pub fn show(plan: JobPlan, outline: &Outline, title: &str, signals: &Signals) -> Outcome<()> {
    let collector = Arc::new(Collector::new(&plan, MEMORY_MB));
    // The others take dead letters.
    let place = plan.stages[0].sinks.iter().position(|it| it.endpoint.table.name == RESULT_TABLE);
    let result = &collector.sinks[place.unwrap_or(0)];
    let query = Query::new(plan, Some(collector.clone()), signals);
    let (screen, status) = (Screen::take(), Status::new(&query.job));
    let table = Table::new(&outline.shape.fields);
    let mut view = View { result, outline, title: escape(title), screen, status, table };
    let mut next_refresh = Instant::now();
    let ending = query.run(|| {
        if view.status.is_due() && Instant::now() >= next_refresh {
            view.refresh()?;
            next_refresh = Instant::now() + REFRESH_INTERVAL;
        }
        Ok(true)
    });

    let ((rows, count), width) = (view.first_rows(MOST_FINAL_ROWS)?, Screen::size().1);
    let (amount, mut lines) = (amount(rows.len(), count), Vec::new());
    if count > 0 {
        lines = Table::new(&outline.shape.fields).print(rows, width);
    }
    if ending.is_ok() || count > 0 {
        lines.extend(view.status.last_words(&amount, &ending, width));
    }
    view.screen.scroll(lines, Vec::new()).and(ending).map(drop)
}

struct View<'a> {
    result: &'a Collected,
    outline: &'a Outline,
    title: String,
    screen: Screen,
    status: Status<'a>,
    table: Table,
}

impl View<'_> {
    /// Their cells, and how many rows there are in all.
    fn first_rows(&self, wanted: usize) -> Outcome<(Vec<Vec<String>>, usize)> {
        let (table, shape) = (self.result.table.lock(), &self.outline.shape);
        let (rows, count) = (self.outline.first(table.rows(), wanted), table.rows().count());
        drop(table);
        Ok((shape.cells(&shape.columns(&rows)?)?, count))
    }

    fn refresh(&mut self) -> Outcome<()> {
        let (height, width) = Screen::size();
        let (rows, count) = self.first_rows(height)?;
        let mut shown = rows.len();
        let (mut lines, columns) = self.table.frame(rows, width);
        let hidden = self.outline.shape.fields.len() - columns;
        let hidden =
            if hidden > 0 { format!(", and {hidden} more columns") } else { String::new() };
        let log = self.screen.last_warning().map(|line| style(line).dim().to_string());
        // The footer tells how many rows fit, and its own length decides that.
        let footer = loop {
            let amount = if count == 0 { "No rows so far".into() } else { amount(shown, count) };
            let mut footer = self.status.footer(&(amount + &hidden), width);
            footer.extend(log.clone());
            let room = height.saturating_sub(LINES_ABOVE_ROWS + footer.len()).max(1);
            if shown <= room {
                break footer;
            }
            shown = room;
        };
        lines.insert(0, style(cut(&self.title, width)).dim().to_string());
        lines.truncate(LINES_ABOVE_ROWS + shown);
        self.screen.page([lines, footer].concat())
    }
}

fn amount(shown: usize, count: usize) -> String {
    let all = status::rows(count);
    if shown < count {
        format!("First {} of {all}", indicatif::HumanCount(shown as u64))
    } else {
        all
    }
}
