//! Stops a plugin's panic before the boundary, where it would end the process.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};

use crate::{Error, Result};

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
    static REPORT: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Sends a guarded panic's text through the host, which removes secrets, and not straight to stderr.
/// A plugin has its own copy of the standard library, so the host's hook is untouched.
pub fn capture_panic_reports() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if GUARDED.get() {
            REPORT.set(info.to_string().replace('\n', " "));
        } else {
            print(info);
        }
    }));
}

pub fn guard<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    GUARDED.set(outer);
    outcome.unwrap_or_else(|payload| {
        // Dropping the payload could panic again.
        std::mem::forget(payload);
        let report = Some(REPORT.take()).filter(|report| !report.is_empty());
        Err(Error::fatal(format_args!("the plugin {}", report.as_deref().unwrap_or("panicked")))
            .with_help("this is a fault in the plugin: report it to its authors"))
    })
}
