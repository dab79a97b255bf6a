//! Replicas that share a job with keyed state. One process is their judge.

mod faults;
mod moving;
mod offsets;
mod operators;
mod planning;
mod shop;
mod time;
