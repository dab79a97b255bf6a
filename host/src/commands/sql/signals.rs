//! Ctrl-C and SIGTERM, in a process that runs one query after another.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mqflow_runtime::failure::{Failure, Outcome};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::shell::Halt;

#[derive(Default)]
pub struct Signals {
    is_new: Arc<AtomicBool>,
    /// Whether the rest of the input is to be dropped.
    is_interrupted: Arc<AtomicBool>,
    is_ending: Arc<AtomicBool>,
    /// With no query to wind down, a signal that ends the shell does so at once.
    is_idle: Arc<AtomicBool>,
}

impl Signals {
    /// Only a shell with a prompt outlives Ctrl-C.
    pub fn watch(has_prompt: bool) -> Outcome<Self> {
        let signals = Self { is_idle: Arc::new(true.into()), ..Self::default() };
        let register = |(signal, ends_the_shell)| {
            if ends_the_shell {
                flag::register_conditional_default(signal, signals.is_idle.clone())?;
                flag::register(signal, signals.is_ending.clone())?;
            }
            flag::register(signal, signals.is_interrupted.clone())?;
            flag::register(signal, signals.is_new.clone()).map(drop)
        };
        let registered =
            [(SIGINT, !has_prompt), (SIGTERM, true)].into_iter().try_for_each(register);
        registered
            .map_err(|cause| Failure::fatal(format_args!("cannot handle signals: {cause}")))?;
        Ok(signals)
    }

    pub fn during<T>(&self, query: impl FnOnce() -> T) -> T {
        self.is_idle.store(false, Relaxed);
        let outcome = query();
        self.is_idle.store(true, Relaxed);
        outcome
    }

    /// Whether one has come since the last call.
    pub fn take(&self) -> bool {
        self.is_new.swap(false, Relaxed)
    }

    pub fn end_shell(&self) {
        self.is_ending.store(true, Relaxed);
    }

    pub fn forget_interrupts(&self) {
        self.take();
        self.is_interrupted.store(false, Relaxed);
    }

    pub fn check(&self) -> Result<(), Halt> {
        match (self.is_ending.load(Relaxed), self.is_interrupted.load(Relaxed)) {
            (true, _) => Err(Halt::Quit),
            (_, true) => Err(Halt::Interrupted),
            _ => Ok(()),
        }
    }
}
