//! The calls of librdkafka that its Rust binding lacks, and those of Kerberos.
#![allow(unsafe_code)]

pub mod admin;
pub mod epochs;
pub mod events;
pub mod gss;
pub mod membership;
mod sasl;
pub mod tokens;

use std::ffi::{CStr, c_char, c_int};
use std::time::Duration;

/// One of librdkafka's objects, with the function that frees it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Owned<T> {
    /// # Safety
    /// `pointer` is null, or the caller's to free with `free`.
    unsafe fn new(pointer: *mut T, free: unsafe extern "C" fn(*mut T)) -> Option<Self> {
        (!pointer.is_null()).then(|| Self(pointer, free))
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `new` was promised that this frees it.
        unsafe { self.1(self.0) }
    }
}

/// # Safety
/// `pointer` is null or a C string.
unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

fn millis(duration: Duration) -> c_int {
    duration.as_millis().try_into().unwrap_or(c_int::MAX)
}
