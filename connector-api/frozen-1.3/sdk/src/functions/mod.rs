//! Functions that SQL calls. An author writes one row's work, and the loop over a batch is here.

mod aggregate;
mod arguments;
#[cfg(feature = "host")]
mod instance;
mod scalar;
mod spec;
mod table;

use std::sync::Arc;

pub use self::aggregate::AggregateFunction;
pub use self::arguments::Arguments;
#[cfg(feature = "host")]
pub use self::instance::{AccumulatorId, FunctionInstance};
pub use self::spec::{FunctionContext, FunctionKind, FunctionSpec, Signature};
pub use self::table::RowCollector;
use crate::{Batch, DataType, Error, Result, Value};

/// What a function's own code gives. `?` takes any error, and so does `Err("text".into())`.
pub type FunctionResult<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// An open function, which answers the requests of `abi::requests`.
pub(crate) trait Runner: Send {
    fn exchange(&mut self, input: &Batch, output: &mut Batch) -> Result<()>;
}

type Bind = dyn Fn(&[DataType]) -> Result<Signature> + Send + Sync;
type Open = dyn Fn(&FunctionContext) -> Result<Box<dyn Runner>> + Send + Sync;

/// What `CREATE FUNCTION f AS 'com.acme.Mask'` finds by the name of that class.
///
/// It gets `NULL`s like any other value. Its error or panic is that row's error. It may run more
/// than once on a row, as when the host looks for a batch's bad row, so it should have no effects.
pub struct Function {
    pub(crate) spec: FunctionSpec,
    pub(crate) bind: Option<Box<Bind>>,
    pub(crate) open: Box<Open>,
}

impl Function {
    fn new<R: Runner + 'static>(
        class: &str,
        kind: FunctionKind,
        open: impl Fn(&FunctionContext) -> FunctionResult<R> + Send + Sync + 'static,
    ) -> Self {
        let open = move |context: &FunctionContext| -> Result<Box<dyn Runner>> {
            Ok(Box::new(open(context).map_err(Error::fatal)?))
        };
        Self { spec: FunctionSpec::new(class, kind), bind: None, open: Box::new(open) }
    }

    /// Gives one value for each row.
    pub fn scalar(
        class: &str,
        eval: impl for<'a> Fn(Arguments<'a>) -> FunctionResult<Value<'a>> + Send + Sync + 'static,
    ) -> Self {
        Self::scalar_with(class, |_| Ok(()), move |(), arguments| eval(arguments))
    }

    /// A scalar function that sets itself up, as in Flink's `open`. The job calls `open` as it
    /// starts, once for each signature, and again when more threads need it at once. `check` never does.
    pub fn scalar_with<S: Send + 'static>(
        class: &str,
        open: impl Fn(&FunctionContext) -> FunctionResult<S> + Send + Sync + 'static,
        eval: impl for<'a> Fn(&mut S, Arguments<'a>) -> FunctionResult<Value<'a>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let eval = Arc::new(eval);
        Self::new(class, FunctionKind::Scalar, move |context| {
            Ok(scalar::Scalar { state: open(context)?, eval: eval.clone() })
        })
    }

    /// Gives any number of rows for each row, in `LATERAL TABLE`. A result of [`DataType::row`]
    /// names their columns, and any other type is one column.
    pub fn table(
        class: &str,
        eval: impl Fn(Arguments<'_>, &mut RowCollector<'_>) -> FunctionResult + Send + Sync + 'static,
    ) -> Self {
        Self::table_with(class, |_| Ok(()), move |(), arguments, rows| eval(arguments, rows))
    }

    /// A table function that sets itself up, as in [`Function::scalar_with`].
    pub fn table_with<S: Send + 'static>(
        class: &str,
        open: impl Fn(&FunctionContext) -> FunctionResult<S> + Send + Sync + 'static,
        eval: impl Fn(&mut S, Arguments<'_>, &mut RowCollector<'_>) -> FunctionResult
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let eval = Arc::new(eval);
        Self::new(class, FunctionKind::Table, move |context| {
            let width = match &context.signature.result {
                DataType::Row(columns) => columns.len(),
                _ => 1,
            };
            Ok(table::Tabular { state: open(context)?, eval: eval.clone(), width })
        })
    }

    /// Gives one value for a group, a window or a frame of rows.
    pub fn aggregate(class: &str, function: impl AggregateFunction + Clone + Sync) -> Self {
        Self::aggregate_with(class, move |_| Ok(function.clone()))
    }

    /// An aggregate function that sets itself up, as in [`Function::scalar_with`].
    pub fn aggregate_with<F: AggregateFunction>(
        class: &str,
        open: impl Fn(&FunctionContext) -> FunctionResult<F> + Send + Sync + 'static,
    ) -> Self {
        let mut function = Self::new(class, FunctionKind::Aggregate, move |context| {
            open(context).map(aggregate::Accumulators::new)
        });
        (function.spec.retracts, function.spec.merges) = (F::RETRACTS, F::MERGES);
        function
    }

    /// One line for `mqflow plugins list`.
    #[must_use]
    pub fn summary(mut self, summary: &str) -> Self {
        self.spec.summary = summary.into();
        self
    }

    /// Another class that it stands for.
    #[must_use]
    pub fn alias(mut self, class: &str) -> Self {
        self.spec.classes.push(class.into());
        self
    }

    /// Adds an overload. A call takes the first whose types it has, or else the first to which
    /// Flink casts implicitly.
    #[must_use]
    pub fn signature(mut self, arguments: impl Into<Vec<DataType>>, result: DataType) -> Self {
        self.spec.signatures.push(Signature::new(arguments, result));
        self
    }

    /// Adds an overload whose last argument comes any number of times, or not at all.
    #[must_use]
    pub fn variadic(mut self, arguments: impl Into<Vec<DataType>>, result: DataType) -> Self {
        let signature = Signature { is_variadic: true, ..Signature::new(arguments, result) };
        self.spec.signatures.push(signature);
        self
    }

    /// Works out a call's signature from its arguments' types, offline, in place of declared ones.
    /// The host casts the arguments to it.
    #[must_use]
    pub fn bind(
        mut self,
        bind: impl Fn(&[DataType]) -> FunctionResult<Signature> + Send + Sync + 'static,
    ) -> Self {
        self.spec.binds = true;
        self.bind = Some(Box::new(move |given| bind(given).map_err(Error::configuration)));
        self
    }

    /// It may give another result for the same arguments, so no call stands in for another.
    #[must_use]
    pub fn non_deterministic(mut self) -> Self {
        self.spec.is_deterministic = false;
        self
    }

    /// What it has declared.
    pub fn spec(&self) -> &FunctionSpec {
        &self.spec
    }

    /// Those that a call with arguments of these types may choose from.
    pub fn signatures_for(&self, given: &[DataType]) -> Result<Vec<Signature>> {
        match &self.bind {
            Some(bind) => Ok(vec![bind(given)?]),
            None => Ok(self.spec.signatures.clone()),
        }
    }
}
