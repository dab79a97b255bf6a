//! The commands that explore, test and show a job, driven as a user would.

mod compare;
mod infer;
mod init;
mod page;
mod progress;
mod replay;
mod shell;
mod state;
mod test;
