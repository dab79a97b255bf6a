//! Reads statements at a terminal, with a line editor.

use std::borrow::Cow;
use std::path::Path;

use mqflow_runtime::failure::Failure;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Context, Editor, Helper};

use super::completion::complete;
use super::history::{self, SavedHistory};
use super::logs::Logs;
use super::shell::{Halt, Shell};
use super::statements::split;
use super::vocabulary::Vocabulary;
use crate::commands::print;

const PROMPT: &str = "mqflow> ";
const GREETING: &str = "End a statement with `;`. HELP says more, and Ctrl-D ends the shell.\n";

pub fn run(shell: &Shell) -> Result<(), Halt> {
    let broken =
        |cause| shell.fail(&Failure::fatal(format_args!("cannot use the terminal: {cause}")));
    let config = Config::builder().completion_type(CompletionType::List);
    let config = config.max_history_size(history::ENTRIES).map_err(broken)?.build();
    let mut saved = SavedHistory::new(config.clone());
    let mut editor = Editor::with_history(config, saved.load()).map_err(broken)?;
    editor.set_helper(Some(Assistant(shell)));
    print(GREETING).map_err(|failure| shell.fail(&failure))?;
    loop {
        // The threads of a query that was ended may still complain of its broker.
        let unheard = Logs::catch();
        let entry = editor.readline(PROMPT);
        drop(unheard);
        let entry = match entry {
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Io(cause)) if cause.kind() == std::io::ErrorKind::InvalidData => {
                shell.fail(&Failure::invalid("the terminal sent text that is not UTF-8"));
                continue;
            }
            Err(ReadlineError::Eof) => return Ok(()),
            Err(cause) => return Err(broken(cause)),
        };
        shell.signals.forget_interrupts();
        if editor.add_history_entry(entry.trim()).map_err(broken)? {
            saved.add(&history::without_secrets(entry.trim(), shell.registry));
        }
        shell.begin(Path::new("<input>"));
        let done = shell.execute(&entry, &split(&entry).finished);
        if let (Err(Halt::Quit), _) | (_, Err(Halt::Quit)) = (done, shell.signals.check()) {
            return Ok(());
        }
    }
}

struct Assistant<'a, 'b>(&'a Shell<'b>);

impl Helper for Assistant<'_, '_> {}

impl Validator for Assistant<'_, '_> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(match split(context.input()).unfinished {
            Some(_) => ValidationResult::Incomplete,
            None => ValidationResult::Valid(None),
        })
    }
}

impl Completer for Assistant<'_, '_> {
    type Candidate = String;

    fn complete(
        &self,
        text: &str,
        at: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let Shell { session, registry, .. } = self.0;
        Ok(complete(text, at, &Vocabulary { session: &session.borrow(), registry }))
    }
}

/// Says on an empty line why Enter ran nothing.
struct Unfinished;

impl Hint for Unfinished {
    fn display(&self) -> &str {
        "  (goes on until `;`)"
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Assistant<'_, '_> {
    type Hint = Unfinished;

    fn hint(&self, text: &str, at: usize, _: &Context) -> Option<Unfinished> {
        let is_on_new_line = at == text.len() && text.ends_with('\n');
        (is_on_new_line && split(text).unfinished.is_some()).then_some(Unfinished)
    }
}

impl Highlighter for Assistant<'_, '_> {
    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        console::style(hint).dim().to_string().into()
    }
}
