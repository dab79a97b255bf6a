//! The terminal, while a query has it.

use std::collections::VecDeque;

use console::{Term, strip_ansi_codes};
use mqflow_runtime::failure::Outcome;
use unicode_width::UnicodeWidthStr;

use super::super::logs::{Logs, MOST_LINES};
use super::table::cut;
use crate::commands::write_stdout;

const HIDE_CURSOR: &str = "\x1b[?25l";
const SHOW_CURSOR: &str = "\x1b[?25h";
const ERASE_LINE_END: &str = "\x1b[K";
const ERASE_BELOW: &str = "\r\x1b[J";
const HOME: &str = "\x1b[H";
/// The alternate screen, on which no line wraps.
const ENTER_PAGE: &str = "\x1b[?1049h\x1b[?7l";
const LEAVE_PAGE: &str = "\x1b[?7h\x1b[?1049l";

const SAID_IN_THE_FOOTER: &str = "the watermark is stuck";

pub struct Screen {
    logs: Logs,
    /// Log lines that wait for the page to be left.
    held: VecDeque<String>,
    is_on_page: bool,
    /// The size, and the footer or the page.
    drawn: ((usize, usize), Vec<String>),
}

impl Screen {
    pub fn take() -> Self {
        let (held, drawn) = Default::default();
        Self { logs: Logs::catch(), held, is_on_page: false, drawn }
    }

    /// Lines and columns. The last column stays free, as terminals differ on a full line.
    pub fn size() -> (usize, usize) {
        let (height, width) = Term::stdout().size();
        (height.into(), usize::from(width).saturating_sub(1))
    }

    /// Adds the log and `lines` for good, and a footer that the next call replaces. The cursor waits
    /// at the footer's start, where it stays even if a resize wraps the footer anew.
    pub fn scroll(&mut self, lines: Vec<String>, mut footer: Vec<String>) -> Outcome<()> {
        let size = Self::size();
        footer.truncate(size.0.saturating_sub(1));
        self.hold_log();
        let lines = Vec::from_iter(self.held.drain(..).chain(lines));
        if lines.is_empty() && (size, &footer) == (self.drawn.0, &self.drawn.1) {
            return Ok(());
        }
        let leave = if std::mem::take(&mut self.is_on_page) { LEAVE_PAGE } else { "" };
        let mut text = format!("{leave}{HIDE_CURSOR}\r{ERASE_LINE_END}");
        // Some terminals save the whole screen if it is erased from its first cell.
        text += " \x1b[J\r";
        text.extend(lines.iter().map(|line| format!("{line}\n")));
        text += &footer.join("\n");
        text += &"\x1b[A".repeat(footer.len().saturating_sub(1));
        self.drawn = (size, footer);
        write_stdout((text + "\r").as_bytes())
    }

    /// Fills the alternate screen, so that no frame is left behind whatever the size becomes.
    pub fn page(&mut self, mut lines: Vec<String>) -> Outcome<()> {
        let size = Self::size();
        lines.truncate(size.0);
        if (size, &lines) == (self.drawn.0, &self.drawn.1) {
            return Ok(());
        }
        let enter = if std::mem::replace(&mut self.is_on_page, true) { "" } else { ENTER_PAGE };
        let body = lines.join(&format!("{ERASE_LINE_END}\n"));
        self.drawn = (size, lines);
        write_stdout(format!("{enter}{HIDE_CURSOR}{HOME}{body}\x1b[J").as_bytes())
    }

    fn hold_log(&mut self) {
        self.held.extend(self.logs.take().filter(|line| !line.contains(SAID_IN_THE_FOOTER)));
        self.held.drain(..self.held.len().saturating_sub(MOST_LINES));
    }

    /// As one line of a page. The whole log is printed once the page is left.
    pub fn last_warning(&mut self) -> Option<String> {
        self.hold_log();
        let line = strip_ansi_codes(self.held.iter().rfind(|line| line.contains("WARN"))?);
        let after_time = line.split_once(' ').map_or(&*line, |(_, rest)| rest.trim_start());
        Some(cut(after_time, Self::size().1))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let leave = if self.is_on_page { LEAVE_PAGE } else { "" };
        // A terminal that is gone needs no tidying.
        let _ = write_stdout(format!("{leave}{ERASE_BELOW}{SHOW_CURSOR}").as_bytes());
    }
}

/// Breaks `text` between words. One that is too long stays whole.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in text.split(' ') {
        match lines.last_mut().filter(|line| line.width() + word.width() < width) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.into()),
        }
    }
    lines
}
