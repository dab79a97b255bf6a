//! Does what each statement asks, and shows why one fails.

use std::cell::RefCell;
use std::path::Path;

use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::shown;
use mqflow_runtime::tables::JobPlan;
use tracing::warn;

use super::history;
use super::query::{self, Style};
use super::session::{Planned, Session};
use super::signals::Signals;
use super::statements::Statement;
use crate::cli::JobFlags;
use crate::commands::{print, report, report_in};
use crate::logging::LogFormat;

const DEFINING_VERBS: [&str; 6] = ["CREATE", "DROP", "ALTER", "SET", "RESET", "USE"];

const HELP: &str = "\
A statement ends with `;`, and may take several lines.

  CREATE, ALTER, DROP, USE, SET, RESET   Hold until the shell ends
  SHOW TABLES, DESCRIBE t, EXPLAIN …     Look at tables and plans
  SELECT …                               Shows rows; moves no offset
  INSERT INTO …                          Writes rows and commits offsets; saves no state
  HELP, QUIT, EXIT

  Tab                Completes keywords, functions, tables, columns and options
  Up, Down, Ctrl-R   Go through the history
  Ctrl-C             Ends the query, or clears the line
  Ctrl-D             Ends the shell
";

/// Why the next statement is not to run.
pub enum Halt {
    Quit,
    Interrupted,
    /// With this exit status. The failure has been shown.
    Failed(i32),
}

pub struct Shell<'a> {
    pub session: RefCell<Session<'a>>,
    pub registry: &'a Registry,
    pub signals: Signals,
    format: LogFormat,
    has_prompt: bool,
}

impl<'a> Shell<'a> {
    pub fn open(
        flags: &'a JobFlags,
        registry: &'a Registry,
        format: LogFormat,
        has_prompt: bool,
    ) -> Result<Self, Halt> {
        let fail = |failure| Halt::Failed(report(&failure, None, format));
        let signals = Signals::watch(has_prompt).map_err(fail)?;
        let session = RefCell::new(Session::new(flags, registry).map_err(fail)?);
        let shell = Self { session, registry, signals, format, has_prompt };
        let planned = shell.session.borrow().plan("");
        let planned = planned.map_err(|failure| shell.fail_in("", &failure))?;
        planned.warnings.iter().for_each(|warning| warn!("{warning}"));
        shell.session.borrow_mut().keep("", planned);
        Ok(shell)
    }

    pub fn begin(&self, input: &Path) {
        self.session.borrow_mut().begin(input);
    }

    /// Stops at the first that fails.
    pub fn execute(&self, input: &str, statements: &[Statement]) -> Result<(), Halt> {
        let mut groups = statements.chunk_by(|a, b| a.verb == "CREATE" && b.verb == "CREATE");
        groups.try_for_each(|group| self.execute_together(input, group))
    }

    /// Each plan reads all earlier definitions, so those of a long script share one if they can.
    fn execute_together(&self, input: &str, group: &[Statement]) -> Result<(), Halt> {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let text = &input[first.span.start..last.span.end];
        self.signals.check()?;
        match first.verb.as_str() {
            "QUIT" | "EXIT" if first.is_one_word => return Err(Halt::Quit),
            "HELP" if first.is_one_word => {
                self.session.borrow_mut().pass_over(text);
                return print(HELP).map_err(|failure| self.fail(&failure));
            }
            _ => {}
        }
        let planned = self.session.borrow().plan(text);
        if group.len() > 1 && !planned.as_ref().is_ok_and(|it| it.plan.stages.is_empty()) {
            let mut halves = group.chunks(group.len().div_ceil(2));
            return halves.try_for_each(|half| self.execute_together(input, half));
        }
        let done = planned.and_then(|planned| self.carry_out(text, &first.verb, planned));
        done.map_err(|failure| self.fail_in(text, &failure))?;
        self.signals.check()
    }

    fn carry_out(&self, text: &str, verb: &str, planned: Planned) -> Outcome<()> {
        planned.warnings.iter().for_each(|warning| warn!("{warning}"));
        let JobPlan { answers, stages, .. } = &planned.plan;
        let is_silent = answers.is_empty() && stages.is_empty();
        match verb {
            _ if self.has_prompt && is_silent => print("OK\n"),
            "EXPLAIN" if self.has_prompt => print(&query::fit_plan(&shown::lines(answers, ""))),
            _ => print(answers),
        }?;
        let mut session = self.session.borrow_mut();
        if is_silent && DEFINING_VERBS.contains(&verb) {
            session.keep(text, planned);
            return Ok(());
        }
        if !stages.is_empty() {
            query::run(planned.plan, self.style(text), &self.signals)?;
        }
        session.pass_over(text);
        planned.declaration.iter().for_each(|declaration| session.declare(declaration));
        Ok(())
    }

    fn style(&self, text: &str) -> Style {
        if !self.has_prompt || std::env::var("TERM").is_ok_and(|name| name == "dumb") {
            return Style::Plain;
        }
        let shown = history::without_secrets(text, self.registry);
        Style::Screen { title: Vec::from_iter(shown.split_whitespace()).join(" ") }
    }

    pub fn fail(&self, failure: &Failure) -> Halt {
        Halt::Failed(report(failure, None, self.format))
    }

    fn fail_in(&self, text: &str, failure: &Failure) -> Halt {
        let script = self.session.borrow().script_for(text);
        Halt::Failed(report_in(Some(&script), failure, self.registry, self.format))
    }
}
