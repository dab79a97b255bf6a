//! Finds what blocks an expression whatever its columns are, for when it cannot be bound.

use sqlparser::ast::{
    AccessExpr, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Subscript,
};

use super::{Binder, StatementContext};
use crate::query::is_deferred;

impl StatementContext<'_> {
    /// Notes each call in `expression` that mqflow does not run.
    pub fn survey(&self, expression: &Expr) {
        let binder = Binder::new(self, &[]);
        let mut pending = vec![expression];
        while let Some(expression) = pending.pop().filter(|_| self.takes_faults()) {
            match expression {
                // The parser's own marks are no functions.
                Expr::Function(call)
                    if ["WHEN", "SYMMETRIC"].contains(&&*call.name.to_string()) => {}
                Expr::Function(call)
                    if call.over.is_some() || is_deferred(&call.name.to_string()) => {}
                Expr::Function(call) if !matches!(self.user_function(&call.name), Ok(None)) => {}
                Expr::Function(call) => drop(self.noted(binder.callee(call))),
                _ => {}
            }
            pending.extend(operands(expression).into_iter().rev());
        }
    }
}

fn operands(expression: &Expr) -> Vec<&Expr> {
    match expression {
        Expr::Nested(expr)
        | Expr::UnaryOp { expr, .. }
        | Expr::IsNull(expr)
        | Expr::IsNotNull(expr)
        | Expr::IsTrue(expr)
        | Expr::IsNotTrue(expr)
        | Expr::IsFalse(expr)
        | Expr::IsNotFalse(expr)
        | Expr::IsJson { expr, .. }
        | Expr::InSubquery { expr, .. } => vec![expr],
        Expr::BinaryOp { left, right, .. }
        | Expr::IsDistinctFrom(left, right)
        | Expr::IsNotDistinctFrom(left, right)
        | Expr::Like { expr: left, pattern: right, .. }
        | Expr::SimilarTo { expr: left, pattern: right, .. } => vec![left, right],
        Expr::Between { expr, low, high, .. } => vec![expr, low, high],
        Expr::InList { expr, list, .. } => [&**expr].into_iter().chain(list).collect(),
        Expr::Tuple(fields) => fields.iter().collect(),
        Expr::Substring { expr, substring_from, substring_for, .. } => {
            [expr].into_iter().chain(substring_from).chain(substring_for).map(|it| &**it).collect()
        }
        Expr::Case { operand, conditions, else_result, .. } => {
            let arms = conditions.iter().flat_map(|arm| [&arm.condition, &arm.result]);
            operand.as_deref().into_iter().chain(arms).chain(else_result.as_deref()).collect()
        }
        Expr::CompoundFieldAccess { root, access_chain } => {
            let indexes = access_chain.iter().filter_map(|step| match step {
                AccessExpr::Subscript(Subscript::Index { index }) => Some(index),
                _ => None,
            });
            [&**root].into_iter().chain(indexes).collect()
        }
        Expr::Function(call) if let FunctionArguments::List(list) = &call.args => {
            let plain = list.args.iter().filter_map(|argument| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(inner)) => Some(inner),
                _ => None,
            });
            plain.collect()
        }
        _ => Vec::new(),
    }
}
