//! The host's side of a loaded plugin's functions.

use abi_stable::sabi_trait::TD_Opaque;

use super::calls::{ModuleCall, OpenFunction, to_json};
use super::layout::{Batch, EndpointBox, HostBox, ModuleRef};
use super::proxy::{LocalHost, call_module, read_reply, read_reply_or_default};
use super::requests::unknown_request;
use crate::functions::Runner;
use crate::{DataType, Function, FunctionContext, FunctionSpec, Host, Result};

pub fn functions_of(module: ModuleRef) -> Result<Vec<Function>> {
    let reply = module.call()(to_json(&ModuleCall::DescribeFunctions).as_rstr());
    let specs: Vec<FunctionSpec> = read_reply_or_default(&reply)?;
    Ok(specs.into_iter().enumerate().map(|(index, spec)| remote(module, index, spec)).collect())
}

fn remote(module: ModuleRef, function: usize, spec: FunctionSpec) -> Function {
    let open = move |context: &FunctionContext| -> Result<Box<dyn Runner>> {
        let request = to_json(&OpenFunction { function, context: context.clone() });
        let host = HostBox::from_value(LocalHost(Host::default()), TD_Opaque);
        match module.open()(request.as_rstr(), host).into_result() {
            Ok(endpoint) => Ok(Box::new(RemoteRunner(endpoint))),
            Err(reply) => read_reply::<()>(&reply).and(Err(unknown_request())),
        }
    };
    let bind = move |given: &[DataType]| {
        call_module(module, &ModuleCall::BindFunction { function, given: given.to_vec() })
    };
    Function { bind: spec.binds.then(|| Box::new(bind) as _), spec, open: Box::new(open) }
}

struct RemoteRunner(EndpointBox);

impl Runner for RemoteRunner {
    fn exchange(&mut self, input: &Batch, output: &mut Batch) -> Result<()> {
        let reply = self.0.exchange(input, output);
        if reply.is_empty() { Ok(()) } else { read_reply(&reply) }
    }
}
