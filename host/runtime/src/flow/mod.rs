//! A batch's one way from a reader to the writers: decode, transform, hand on, encode, write.

pub mod decode;
pub mod encode;
pub mod metadata;
pub mod outlet;
pub mod pipeline;
pub mod repeats;
pub mod routes;
mod timed;
mod upserts;
