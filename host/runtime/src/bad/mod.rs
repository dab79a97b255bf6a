//! Messages that fail on their way: finding them, and making dead letters of them.

mod dead_letters;
mod fault;
mod letter;
mod messages;
mod refusals;

pub use dead_letters::DeadLetters;
pub use fault::Fault;
pub use messages::BadMessages;
pub use refusals::Refusals;
