//! Expressions with Flink's types and results, over Arrow arrays. Knows no SQL syntax and no state.
//!
//! An `Err` from a builder is the reason why the operands do not fit; the planner gives it a place.

pub mod aggregates;
pub mod cast;
mod error;
mod evaluate;
pub mod functions;
mod kernel;
pub mod limits;
mod literal;
mod operations;
pub mod surroundings;
mod tree;
mod typed;
pub mod user;

pub use cast::Cast;
pub use error::EvalError;
pub use kernel::{
    Arg, Evaluated, Kernel, booleans, check_slice, decimals, numbers, texts, whole_texts,
};
pub use literal::Literal;
pub use operations::{arithmetic, coercion, collections, comparison, like, logic, temporal};
pub use tree::Expr;
pub use typed::{Checked, Typed, shared};
