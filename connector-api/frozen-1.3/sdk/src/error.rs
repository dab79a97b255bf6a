//! The one error type of connectors.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The result of anything that a connector does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Tells the host what to do about an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The job is wrong and the user must change it. Exit status 2 if nothing ran yet.
    Configuration,
    /// Waiting may help. The host logs it, backs off and calls a reader or finder again; after an
    /// error of a writer or of `snapshot` it goes back to the last checkpoint. At first start it
    /// fails the job.
    Retryable,
    /// The job cannot go on. Exit status 1.
    #[serde(other)]
    Fatal,
}

/// What went wrong and how to mend it. The host adds the table's name. Never include a secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Error {
    /// What the host should do.
    pub kind: ErrorKind,
    /// The place and the cause.
    pub message: String,
    /// The key of the option at fault, which the host marks in the script.
    pub option: Option<String>,
    /// The fix.
    pub help: Option<String>,
}

impl Error {
    fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), option: None, help: None }
    }

    /// A fault in the table as a whole.
    pub fn configuration(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Configuration, message)
    }

    /// A fault in one option. `message` continues the sentence "option 'key' …".
    pub fn option(key: impl Into<String>, message: impl fmt::Display) -> Self {
        let key = key.into();
        let error = Self::configuration(format_args!("option '{key}' {message}"));
        Self { option: Some(key), ..error }
    }

    /// The checkpoint being restored was taken against something else than the table now names.
    pub fn foreign_state(message: impl fmt::Display) -> Self {
        Self::configuration(message).with_help(
            "undo the edit, or give this job a state folder of its own with --state-dir; \
             only if the saved positions are of no more use, discard them with --fresh",
        )
    }

    /// A fault that may pass, such as a broker outage.
    pub fn retryable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Retryable, message)
    }

    /// What a reader returns from [`crate::Reader::snapshot`] to send the job back to its last
    /// checkpoint, as when the broker has given its splits to another. The checkpoint under way is
    /// abandoned, and all readers and writers are dropped and opened again.
    ///
    /// From `poll` it would only be retried. So a reader that finds the cause there keeps it, adds
    /// no more messages, and returns [`crate::Polled::NeedsCheckpoint`] until `snapshot` is called.
    pub fn start_over(cause: impl fmt::Display) -> Self {
        Self::retryable(cause)
    }

    /// A fault that ends the job.
    pub fn fatal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Fatal, message)
    }

    /// Adds the fix.
    #[must_use]
    pub fn with_help(mut self, help: impl fmt::Display) -> Self {
        self.help = Some(help.to_string());
        self
    }

    /// Puts the place in front of the message.
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    /// Whether waiting may help.
    pub fn is_retryable(&self) -> bool {
        self.kind == ErrorKind::Retryable
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
