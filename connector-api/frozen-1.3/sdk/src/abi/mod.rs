//! The plugin boundary. Nothing outside this module knows abi_stable.
//!
//! Batches cross as plain buffers (`layout`). Everything else is a JSON call and reply (`calls`),
//! so that a field can be added without touching a memory layout.
//!
//! Compiled plugins must keep loading, so within version 1:
//! - `Batch` and `Column` are frozen, and so are the bytes of values (`cells`) and the numbers of
//!   `requests`.
//! - The module and the two traits of `layout` grow at their ends only; `last_prefix_field` never moves.
//! - A new field of a call or reply has a default, and no name changes.
//! - An older plugin answers a new call with [`calls::Reply::Unsupported`], which the proxy must
//!   treat as the trait's default body.

mod calls;
pub(crate) mod cells;
pub(crate) mod export;
pub(crate) mod export_functions;
mod guard;
// Only a host calls the accessors that abi_stable makes for the module's fields.
#[cfg_attr(not(feature = "host"), allow(dead_code))]
pub(crate) mod layout;
#[cfg(feature = "host")]
pub(crate) mod load;
#[cfg(feature = "host")]
mod proxy;
#[cfg(feature = "host")]
mod proxy_functions;
pub(crate) mod requests;
