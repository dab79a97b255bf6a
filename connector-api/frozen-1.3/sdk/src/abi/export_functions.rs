//! The plugin's side of its functions.

use std::ffi::c_void;
use std::sync::OnceLock;

use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{RResult, RStr, RString};

use super::calls::{OpenFunction, Reply, to_json, unsupported};
use super::export::export;
use super::guard::guard;
use super::layout::{Batch, EndpointBox, RawEndpoint};
use super::requests::unknown_request;
use crate::functions::Runner;
use crate::{Connector, Function, Result};

static MAKE_FUNCTIONS: OnceLock<fn() -> Vec<Function>> = OnceLock::new();

/// The body of the entry point that `export_plugin!` defines.
pub fn export_both(
    make_connectors: fn() -> Vec<Box<dyn Connector>>,
    make_functions: fn() -> Vec<Function>,
) -> *const c_void {
    MAKE_FUNCTIONS.get_or_init(|| make_functions);
    export(make_connectors)
}

/// Made on first use, under a guard.
pub fn functions() -> &'static [Function] {
    static FUNCTIONS: OnceLock<Vec<Function>> = OnceLock::new();
    FUNCTIONS.get_or_init(|| MAKE_FUNCTIONS.get().map(|make| make()).unwrap_or_default())
}

pub fn function(index: usize) -> Result<&'static Function> {
    functions().get(index).ok_or_else(unknown_request)
}

pub fn open_function(request: &OpenFunction) -> RResult<EndpointBox, RString> {
    match guard(|| (function(request.function)?.open)(&request.context)) {
        Ok(runner) => RResult::ROk(EndpointBox::from_value(Endpoint(Some(runner)), TD_Opaque)),
        Err(error) => RResult::RErr(to_json(&Reply::<()>::Err(error))),
    }
}

/// Its runner is taken only to be dropped under a guard.
struct Endpoint(Option<Box<dyn Runner>>);

impl RawEndpoint for Endpoint {
    fn call(&mut self, _: RStr<'_>) -> RString {
        unsupported()
    }

    fn poll(&mut self, _: &mut Batch, _: u64) -> RString {
        unsupported()
    }

    fn write(&mut self, _: &Batch) -> RString {
        unsupported()
    }

    /// Success is the empty text, which takes no allocation.
    fn exchange(&mut self, input: &Batch, output: &mut Batch) -> RString {
        let Some(runner) = &mut self.0 else { return unsupported() };
        match guard(|| runner.exchange(input, output)) {
            Ok(()) => RString::new(),
            Err(error) => to_json(&Reply::<()>::Err(error)),
        }
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        // The job is over, so a panic here can change no result.
        let _ = guard(|| {
            self.0 = None;
            Ok(())
        });
    }
}
