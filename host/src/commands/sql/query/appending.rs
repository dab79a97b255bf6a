//! Shows a query whose rows are final: each is printed once.

use std::sync::Arc;

use mqflow_runtime::failure::Outcome;
use mqflow_runtime::tables::JobPlan;

use super::super::signals::Signals;
use super::Query;
use super::outline::Outline;
use super::screen::Screen;
use super::status::{self, Status};
use super::stream::Stream;
use super::table::Table;

/// Between two looks at the signals. It is more than the queue holds.
const MOST_ROWS_AT_ONCE: usize = 2000;

pub fn show(plan: JobPlan, outline: &Outline, signals: &Signals) -> Outcome<()> {
    // Where each message is a row on the screen, reading is not what takes the time.
    let has_state = plan.stages.iter().any(|stage| !stage.operators.is_empty());
    let (stream, queue) = Stream::to_queue(outline, has_state);
    let stream = Arc::new(stream);
    let query = Query::new(plan, Some(stream.clone()), signals);
    let (mut screen, mut status) = (Screen::take(), Status::new(&query.job));
    let (mut table, mut rows) = (Table::new(&outline.shape.fields), Vec::new());
    let ending = query.run(|| {
        rows.extend(queue.try_iter().take(MOST_ROWS_AT_ONCE));
        // The first rows gather, so that they are aligned together.
        if status.is_due() {
            let (rows, width) = (std::mem::take(&mut rows), Screen::size().1);
            let lines = if rows.is_empty() { Vec::new() } else { table.print(rows, width) };
            let count = status::rows(table.rows_printed) + " so far";
            screen.scroll(lines, status.footer(&count, width))?;
        }
        Ok(!stream.is_done())
    });
    rows.extend(queue.try_iter().take(MOST_ROWS_AT_ONCE));
    let width = Screen::size().1;
    let mut lines = if rows.is_empty() { Vec::new() } else { table.print(rows, width) };
    if ending.is_ok() || table.rows_printed > 0 {
        lines.extend(status.last_words(&status::rows(table.rows_printed), &ending, width));
    }
    screen.scroll(lines, Vec::new()).and(ending).map(drop)
}
