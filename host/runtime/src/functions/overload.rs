//! One signature of a plugin's function, and its instances.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use arrow::array::{ArrayRef, ListArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType as Layout;
use mqflow_connector_api::{
    Batch, Column, Error, FunctionContext, FunctionInstance, Signature, Value,
};
use mqflow_expr::limits::SLICE_BYTES;
use mqflow_expr::user::{About, Accumulator, Kind, Overload};
use mqflow_expr::{Arg, EvalError, Evaluated, shared};
use mqflow_formats::rows::{ValueBuilder, ValueReader};
use mqflow_types::SqlType;
use parking_lot::Mutex;
use tracing::warn;

use super::accumulator::PluginAccumulator;
use crate::registry::RegisteredFunction;

pub type Instance = Arc<Mutex<FunctionInstance>>;

/// What a call and an accumulator both need to know.
pub struct Shape {
    about: About,
    pub arguments: Vec<SqlType>,
    pub result: SqlType,
}

impl Shape {
    pub fn fault(&self, error: Error) -> EvalError {
        let help = error.help.map(|help| format!("; {help}")).unwrap_or_default();
        EvalError(format!("the function `{}` failed: {}{help}", self.about.class, error.message))
    }

    pub fn misfit(&self, cause: String) -> EvalError {
        self.fault(Error::fatal(format_args!("in its result, {cause}")))
    }

    /// Copies these rows of the argument at `index` to `cells`.
    pub fn fill(
        &self,
        index: usize,
        array: &ArrayRef,
        rows: impl Iterator<Item = usize>,
        cells: &mut Column,
    ) -> Result<(), EvalError> {
        let sql_type = &self.arguments[index];
        let reader = ValueReader::of(array, sql_type).ok_or_else(|| {
            self.fault(Error::fatal(format_args!("an argument is no {sql_type}")))
        })?;
        rows.for_each(|row| cells.push_value(&reader.get(row)));
        Ok(())
    }

    /// Every `step`th of the cells, from `first` on.
    fn column(&self, of: &SqlType, cells: &Column, first: usize, step: usize) -> Evaluated {
        let (mut builder, mut value) = (ValueBuilder::new(of), Value::Null);
        for index in (first..cells.len()).step_by(step) {
            cells.read_value(index, &mut value).map_err(|error| self.fault(error))?;
            builder.push(&value).map_err(|cause| self.misfit(cause))?;
        }
        Ok(builder.finish())
    }

    /// For each of `rows` rows, the list of those that a table function made of it.
    fn lists(&self, output: &Batch, rows: usize) -> Evaluated {
        let counts = (0..rows).map(|row| output.offset(row).map(|count| count as usize));
        let counts = counts.collect::<Option<Vec<_>>>().ok_or_else(EvalError::too_many_rows)?;
        let elements = match (&self.result, self.result.to_arrow()) {
            (SqlType::Row(fields), Layout::Struct(layout)) => {
                let columns = fields.iter().enumerate().map(|(index, field)| {
                    self.column(&field.sql_type, output.values(), index, fields.len())
                });
                shared(StructArray::try_new(layout, columns.collect::<Result<_, _>>()?, None)?)
            }
            (only, _) => self.column(only, output.values(), 0, 1)?,
        };
        let Layout::List(element) = SqlType::Array(self.result.clone().into()).to_arrow() else {
            unreachable!("an ARRAY is laid out as a list");
        };
        Ok(shared(ListArray::try_new(element, OffsetBuffer::from_lengths(counts), elements, None)?))
    }
}

pub struct PluginOverload {
    registered: Arc<RegisteredFunction>,
    signature: Signature,
    shape: Arc<Shape>,
    /// `None` unless the job runs.
    pool: Mutex<Option<Pool>>,
}

struct Pool {
    context: FunctionContext,
    /// Each with the thread that took it last. There is at least one.
    instances: Vec<(ThreadId, Instance)>,
    can_grow: bool,
}

impl PluginOverload {
    pub fn new(
        registered: Arc<RegisteredFunction>,
        about: About,
        signature: Signature,
        arguments: &[SqlType],
        result: &SqlType,
    ) -> Self {
        let shape = Arc::new(Shape { about, arguments: arguments.into(), result: result.clone() });
        Self { registered, signature, shape, pool: Mutex::default() }
    }

    fn new_instance(&self, context: &FunctionContext) -> Result<(ThreadId, Instance), EvalError> {
        let instance = self.registered.function.open(context, SLICE_BYTES);
        let instance = instance.map_err(|error| self.shape.fault(error.at("while opening")))?;
        Ok((thread::current().id(), Arc::new(Mutex::new(instance))))
    }

    /// This thread's, or else one that nothing holds, or else a new one. A failure to open that is
    /// no fault of a row, so threads then share the first.
    fn instance(&self) -> Result<Instance, EvalError> {
        let (mut pool, own) = (self.pool.lock(), thread::current().id());
        let Some(Pool { context, instances, can_grow }) = &mut *pool else {
            return Err(self.shape.fault(Error::fatal("it is called while no job runs")));
        };
        let found = (instances.iter().position(|(user, _)| *user == own))
            .or_else(|| instances.iter().position(|(_, it)| Arc::strong_count(it) == 1));
        if let Some(index) = found {
            instances[index].0 = own;
            return Ok(instances[index].1.clone());
        }
        if *can_grow {
            match self.new_instance(context) {
                Ok(opened) => instances.push(opened),
                Err(EvalError(cause)) => {
                    warn!("{cause}; threads will share one that is open");
                    *can_grow = false;
                }
            }
        }
        Ok(instances[instances.len() - 1].1.clone())
    }
}

impl Overload for PluginOverload {
    fn open(&self, job_parameters: &BTreeMap<String, String>) -> Result<(), EvalError> {
        let mut pool = self.pool.lock();
        if pool.is_none() {
            let context = FunctionContext::new(self.signature.clone(), job_parameters.clone());
            let instances = vec![self.new_instance(&context)?];
            *pool = Some(Pool { context, instances, can_grow: true });
        }
        Ok(())
    }

    fn close(&self) {
        *self.pool.lock() = None;
    }

    fn evaluate(&self, arguments: &[Arg], rows: usize) -> Evaluated {
        let (instance, shape) = (self.instance()?, &self.shape);
        let mut instance = instance.lock();
        for (index, (argument, cells)) in arguments.iter().zip(instance.arguments()).enumerate() {
            shape.fill(index, &argument.array, 0..argument.array.len(), cells)?;
        }
        let output = instance.evaluate(rows).map_err(|error| shape.fault(error))?;
        match shape.about.kind {
            Kind::Table => shape.lists(output, rows),
            _ if output.len() < rows => Err(EvalError::too_many_rows()),
            _ => shape.column(&shape.result, output.values(), 0, 1),
        }
    }

    fn accumulator(&self, saved: Option<&[u8]>) -> Result<Box<dyn Accumulator>, EvalError> {
        Ok(Box::new(PluginAccumulator::load(self.shape.clone(), self.instance()?, saved)?))
    }
}

impl fmt::Debug for PluginOverload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.shape.about.class, self.signature)
    }
}
