//! Turns a closure over Arrow arrays into an expression.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayAccessor, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, Datum,
    PrimitiveArray, StringBuilder, UInt32Array,
};
use arrow::compute::take;
use arrow::datatypes::Decimal128Type;
use mqflow_types::SqlType;

use crate::tree::{Function, Signature};
use crate::{EvalError, Expr, Literal, Typed, limits, shared};

pub type Evaluated = Result<ArrayRef, EvalError>;

/// An argument: a value per row, or one value for all rows.
pub struct Arg {
    pub array: ArrayRef,
    constant: bool,
}

impl Arg {
    /// Where `array` holds the value of `row`.
    pub fn index(&self, row: usize) -> usize {
        if self.constant { 0 } else { row }
    }

    fn reader<A: ArrayAccessor>(&self, array: A) -> impl Fn(usize) -> Option<A::Item> {
        move |row| array.is_valid(self.index(row)).then(|| array.value(self.index(row)))
    }

    pub fn text<'a>(&'a self) -> impl Fn(usize) -> Option<&'a str> {
        self.reader(self.array.as_string::<i32>())
    }

    pub fn values<T: ArrowPrimitiveType>(&self) -> impl Fn(usize) -> Option<T::Native> {
        self.reader(self.array.as_primitive::<T>())
    }

    /// An array with a value per row.
    pub fn expand(&self, rows: usize) -> Evaluated {
        if self.array.len() == rows {
            return Ok(self.array.clone());
        }
        Ok(take(&self.array, &UInt32Array::from_value(0, rows), None)?)
    }

    pub(crate) fn constant(array: ArrayRef) -> Self {
        Self { array, constant: true }
    }

    pub(crate) fn per_row(array: ArrayRef) -> Self {
        Self { array, constant: false }
    }
}

impl Datum for Arg {
    fn get(&self) -> (&dyn Array, bool) {
        (self.array.as_ref(), self.constant)
    }
}

/// Builds a text column: `write` appends a row's text, or gives `None` for NULL.
/// Asks for fewer rows when the column gets large.
pub fn texts(rows: usize, write: impl FnMut(usize, &mut String) -> Option<()>) -> Evaluated {
    build_texts(rows, |bytes| check_slice(rows, bytes), write)
}

/// As [`texts`], for values that need not be the rows of a slice, such as one array's elements.
pub fn whole_texts(count: usize, write: impl FnMut(usize, &mut String) -> Option<()>) -> Evaluated {
    build_texts(count, |_| Ok(()), write)
}

/// For a function whose result can outgrow its arguments, and has this size so far.
pub fn check_slice(rows: usize, bytes: usize) -> Result<(), EvalError> {
    if rows > 1 && bytes > limits::SLICE_BYTES { Err(EvalError::too_many_rows()) } else { Ok(()) }
}

fn build_texts(
    rows: usize,
    check: impl Fn(usize) -> Result<(), EvalError>,
    mut write: impl FnMut(usize, &mut String) -> Option<()>,
) -> Evaluated {
    let mut builder = StringBuilder::with_capacity(rows, rows * 16);
    let mut text = String::new();
    for row in 0..rows {
        check(builder.values_slice().len())?;
        text.clear();
        let written = write(row, &mut text);
        if builder.values_slice().len() + text.len() > i32::MAX as usize {
            return Err(EvalError("the text is longer than 2 GiB".into()));
        }
        builder.append_option(written.map(|()| &text));
    }
    Ok(shared(builder.finish()))
}

pub fn numbers<T: ArrowPrimitiveType>(
    rows: usize,
    value: impl FnMut(usize) -> Option<T::Native>,
) -> Evaluated {
    Ok(shared((0..rows).map(value).collect::<PrimitiveArray<T>>()))
}

/// Builds a column of a DECIMAL or timestamp type from unscaled values.
pub fn decimals(rows: usize, of: &SqlType, value: impl FnMut(usize) -> Option<i128>) -> Evaluated {
    let values: PrimitiveArray<Decimal128Type> = (0..rows).map(value).collect();
    Ok(shared(values.with_data_type(of.to_arrow())))
}

pub fn booleans(rows: usize, value: impl FnMut(usize) -> Option<bool>) -> Evaluated {
    Ok(shared((0..rows).map(value).collect::<BooleanArray>()))
}

/// What a call is like. Unless told otherwise it never fails, depends on its arguments alone,
/// and is nullable if one of them is.
pub struct Kernel {
    name: &'static str,
    result: SqlType,
    details: Vec<Literal>,
    nullable: Option<bool>,
    fallible: bool,
    volatile: bool,
    folds: bool,
}

impl Kernel {
    pub fn new(name: &'static str, result: SqlType) -> Self {
        Self {
            name,
            result,
            details: Vec::new(),
            nullable: None,
            fallible: false,
            volatile: false,
            folds: true,
        }
    }

    /// Names what the body captures beside the name and the types, so that calls which differ in
    /// it are unequal. A function of a `FUNCTIONS` table has this done for it.
    pub fn given(mut self, details: impl fmt::Debug) -> Self {
        self.details.push(format!("{details:?}").into());
        self
    }

    pub fn nullable(self, nullable: bool) -> Self {
        Self { nullable: Some(nullable), ..self }
    }

    pub fn fallible(self) -> Self {
        self.fallible_if(true)
    }

    pub fn fallible_if(self, fallible: bool) -> Self {
        Self { fallible, ..self }
    }

    /// Runs for every batch, even when all its arguments are constant.
    pub fn volatile(self) -> Self {
        Self { volatile: true, ..self.unfolded() }
    }

    /// Never runs while planning.
    pub fn unfolded(self) -> Self {
        Self { folds: false, ..self }
    }

    /// `body` gets the arguments and the number of rows, and gives a value per row. A call on
    /// constants runs once, now; if that fails, the failure waits for a row that reaches it.
    pub fn call<F>(self, arguments: Vec<Typed>, body: F) -> Typed
    where
        F: Fn(&[Arg], usize) -> Evaluated + Send + Sync + 'static,
    {
        let Self { name, result, details, nullable, fallible, volatile, folds } = self;
        let constant = |argument: &Typed| Some(Arg::constant(argument.constant()?.0.clone()));
        let constants: Option<Vec<Arg>> = arguments.iter().map(constant).collect();
        let folded = constants.filter(|_| folds).and_then(|args| body(&args, 1).ok()).map(Literal);
        let is_null = folded.as_ref().map(Literal::is_null);
        let signature =
            Signature { name, code: TypeId::of::<F>(), result: result.clone(), details };
        let function = Function { signature, is_volatile: volatile, body: Arc::new(body) };
        let mut call = Typed::over(arguments, result, |operands| match folded {
            Some(value) => Expr::Literal(value),
            None => Expr::Call(Arc::new(function), operands),
        });
        call.nullable = is_null.or(nullable).unwrap_or(call.nullable);
        call.fallible |= fallible && is_null.is_none();
        call
    }
}
