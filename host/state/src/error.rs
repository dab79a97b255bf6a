//! Why state cannot be read or stored.

use std::fmt;

use mqflow_connector_api::{self as api, ErrorKind};

#[derive(Debug, Clone)]
pub struct Error {
    /// Whether the user must change something, where otherwise the disk or the server has failed.
    pub is_refusal: bool,
    /// Whether another process owns the state.
    pub(crate) is_in_use: bool,
    pub message: String,
    pub help: Option<String>,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn refusal(message: impl fmt::Display) -> Self {
        Self { is_refusal: true, ..Self::fatal(message) }
    }

    pub(crate) fn fatal(message: impl fmt::Display) -> Self {
        Self { is_refusal: false, is_in_use: false, message: message.to_string(), help: None }
    }

    pub fn is_in_use(&self) -> bool {
        self.is_in_use
    }

    pub(crate) fn in_use(folder: impl fmt::Display) -> Self {
        let message = format!("another mqflow process is using the state folder {folder}");
        Self { is_in_use: true, ..Self::refusal(message) }
            .with_help("stop that one, or give this job its own folder with --state-dir")
    }

    pub(crate) fn with_help(self, help: impl fmt::Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }
}

impl From<api::Error> for Error {
    fn from(error: api::Error) -> Self {
        let is_refusal = error.kind == ErrorKind::Configuration;
        Self { is_refusal, is_in_use: false, message: error.message, help: error.help }
    }
}
