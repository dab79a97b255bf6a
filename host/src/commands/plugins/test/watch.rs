//! Names the call that the plugin is in, so that an error or a hang has a place.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mqflow_connector_api::{Error, Result};
use parking_lot::{Mutex, MutexGuard};

type Call = Option<(&'static str, Instant)>;

#[derive(Clone)]
pub struct Watch {
    pub timeout: Duration,
    current: Arc<Mutex<Call>>,
}

impl Watch {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, current: Arc::default() }
    }

    pub fn call<T>(&self, name: &'static str, call: impl FnOnce() -> Result<T>) -> Result<T> {
        self.time(name, call).map_err(|mut error| {
            error.help.get_or_insert_with(|| {
                format!("check the options and that the server is up; if so, mend `{name}`")
            });
            error.at(format_args!("`{name}` failed"))
        })
    }

    /// Only watches for a hang.
    pub fn time<T>(&self, name: &'static str, call: impl FnOnce() -> T) -> T {
        *self.current() = Some((name, Instant::now()));
        let result = call();
        *self.current() = None;
        result
    }

    pub fn check_not_hung(&self) -> Result<()> {
        let timeout = self.timeout;
        let hung = self.current().filter(|(_, since)| since.elapsed() > timeout);
        let Some((name, _)) = hung else { return Ok(()) };
        Err(Error::fatal(format_args!("`{name}` did not return within {timeout:?}")).with_help(
            "check that any server is up; if so, give each wait or loop in that call an end. \
             `poll` must return after its `timeout` even with no message",
        ))
    }

    fn current(&self) -> MutexGuard<'_, Call> {
        self.current.lock()
    }
}
