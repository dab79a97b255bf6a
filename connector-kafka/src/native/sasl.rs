//! The functions of Cyrus SASL that librdkafka calls for Kerberos, and for nothing else.
//!
//! As they are defined here, the linker leaves libsasl2 out, and the plugin loads without it. Each
//! table can also have a keytab of its own, which Cyrus would take from the process's environment.

use std::ffi::{CString, c_char, c_int, c_uint, c_void};

use super::text;
use crate::kerberos::{Exchange, Step};

const DONE: c_int = 0;
const GO_ON: c_int = 1;
const FAILED: c_int = -1;

/// Its texts must last until the next call.
struct Connection {
    exchange: Exchange,
    output: Vec<u8>,
    fault: CString,
}

#[unsafe(no_mangle)]
extern "C" fn sasl_client_init(_callbacks: *const c_void) -> c_int {
    DONE
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sasl_client_new(
    service: *const c_char,
    host: *const c_char,
    _local: *const c_char,
    _remote: *const c_char,
    _callbacks: *const c_void,
    _flags: c_uint,
    connection: *mut *mut Connection,
) -> c_int {
    // SAFETY: librdkafka passes two C strings, and a place for the connection.
    unsafe {
        let Some(exchange) = Exchange::new(&text(service), text(host)) else { return FAILED };
        let new = Connection { exchange, output: Vec::new(), fault: CString::default() };
        *connection = Box::into_raw(Box::new(new));
    }
    DONE
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sasl_client_start(
    connection: *mut Connection,
    _mechanisms: *const c_char,
    prompts: *mut c_void,
    output: *mut *const u8,
    length: *mut c_uint,
    _chosen: *mut *const c_char,
) -> c_int {
    // SAFETY: the same arguments as for a step.
    unsafe { sasl_client_step(connection, std::ptr::null(), 0, prompts, output, length) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sasl_client_step(
    connection: *mut Connection,
    input: *const u8,
    input_length: c_uint,
    _prompts: *mut c_void,
    output: *mut *const u8,
    length: *mut c_uint,
) -> c_int {
    // SAFETY: the connection is ours, and one thread's. `input` is null or has that length.
    unsafe {
        let connection = &mut *connection;
        let input = match input.is_null() {
            true => &[],
            false => std::slice::from_raw_parts(input, input_length as usize),
        };
        let status;
        (status, connection.output) = match connection.exchange.answer(input) {
            Ok(Step::More(answer)) => (GO_ON, answer),
            Ok(Step::Last(answer)) => (DONE, answer),
            Err(cause) => {
                connection.fault = CString::new(cause).unwrap_or_default();
                (FAILED, Vec::new())
            }
        };
        (*output, *length) = (connection.output.as_ptr(), connection.output.len() as c_uint);
        status
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sasl_errdetail(connection: *mut Connection) -> *const c_char {
    // SAFETY: the connection is ours.
    unsafe { (*connection).fault.as_ptr() }
}

#[unsafe(no_mangle)]
extern "C" fn sasl_errstring(_code: c_int, _wanted: Unused, _language: Unused) -> *const c_char {
    c"the Kerberos login's settings are damaged".as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sasl_dispose(connection: *mut *mut Connection) {
    // SAFETY: librdkafka disposes of each connection that `sasl_client_new` gave it, once.
    drop(unsafe { Box::from_raw(connection.replace(std::ptr::null_mut())) });
}

type Unused = *const c_void;

/// For debug logs, which then say "unknown".
#[unsafe(no_mangle)]
extern "C" fn sasl_getprop(_connection: Unused, _property: c_int, _value: Unused) -> c_int {
    FAILED
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sasl_listmech(
    _connection: Unused,
    _user: Unused,
    _prefix: Unused,
    _separator: Unused,
    _suffix: Unused,
    list: *mut *const c_char,
    _length: Unused,
    _count: Unused,
) -> c_int {
    // SAFETY: librdkafka passes a place for the list.
    unsafe { *list = c"GSSAPI".as_ptr() };
    DONE
}
