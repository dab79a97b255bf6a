//! In a real terminal.

mod kafka;
mod prompt;
mod results;

use mqflow_testkit::{Job, Terminal};

const PROMPT: &str = "mqflow>";

/// A shell that has read the job's script.
fn open(job: &Job, size: (usize, usize)) -> Terminal {
    let terminal = Terminal::open(job, &["sql", "--init", Job::SCRIPT], size);
    terminal.wait_for(PROMPT);
    terminal
}

/// Waits for `text` and a new prompt after it, and returns the screen.
#[track_caller]
fn answered(terminal: &Terminal, text: &str) -> String {
    terminal.wait_until(text, |screen| screen.contains(text) && screen.ends_with(PROMPT))
}

/// Keeps what is above from passing for the next answer.
#[track_caller]
fn clear(terminal: &Terminal) {
    terminal.press("C-l");
    terminal.wait_until("an empty screen", |screen| screen == PROMPT);
}
