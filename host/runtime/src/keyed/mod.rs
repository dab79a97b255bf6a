//! Runs the operators that keep state, each on threads of its own.
//!
//! An `exchange` splits a thread's rows by key among the `inbox`es of an operator's threads. Each
//! has a `worker`, whose `output` goes on to sinks and to other exchanges. The coordinator reaches
//! them all through the `crew`.

mod crew;
mod exchange;
mod inbox;
mod output;
mod senders;
mod wiring;
mod worker;

pub use crew::{Crew, Share};
pub use output::Output;
pub use senders::Senders;
pub use wiring::Wiring;
pub use worker::TICK;
