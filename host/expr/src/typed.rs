//! An expression with its Flink type, as the planner builds it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use mqflow_types::{Field, SqlType};

use crate::{Expr, Literal, user};

pub type Checked = Result<Typed, String>;

#[derive(Clone)]
pub struct Typed {
    pub expr: Expr,
    pub sql_type: SqlType,
    pub nullable: bool,
    /// Whether some row can make it fail, so that it must not run on rows that a guard excludes.
    pub fallible: bool,
    pub size: usize,
    pub depth: usize,
}

/// The other fields follow from these.
impl PartialEq for Typed {
    fn eq(&self, other: &Self) -> bool {
        self.expr == other.expr && self.sql_type == other.sql_type
    }
}

impl Typed {
    fn leaf(expr: Expr, sql_type: SqlType, nullable: bool) -> Self {
        Self { expr, sql_type, nullable, fallible: false, size: 1, depth: 1 }
    }

    pub fn column(index: usize, field: &Field) -> Self {
        Self::leaf(Expr::Column(index), field.sql_type.clone(), field.nullable)
    }

    pub fn literal(value: Literal, sql_type: SqlType) -> Self {
        let nullable = value.is_null();
        Self::leaf(Expr::Literal(value.laid_out(sql_type.to_arrow())), sql_type, nullable)
    }

    pub fn boolean(value: bool) -> Self {
        Self::literal(value.into(), SqlType::Boolean)
    }

    pub fn null(sql_type: &SqlType) -> Self {
        Self::literal(Literal::null(&sql_type.to_arrow()), sql_type.clone())
    }

    /// A node that `build` makes of the operands' expressions. It is nullable if one of them is.
    pub(crate) fn over(
        operands: Vec<Self>,
        sql_type: SqlType,
        build: impl FnOnce(Arc<[Expr]>) -> Expr,
    ) -> Self {
        Self {
            sql_type,
            nullable: operands.iter().any(|operand| operand.nullable),
            fallible: operands.iter().any(|operand| operand.fallible),
            size: operands.iter().map(|operand| operand.size).sum::<usize>() + 1,
            depth: operands.iter().map(|operand| operand.depth).max().unwrap_or(0) + 1,
            expr: build(operands.into_iter().map(|operand| operand.expr).collect()),
        }
    }

    /// Gives a bare NULL a type, and leaves anything else alone.
    pub fn or_typed(self, sql_type: &SqlType) -> Self {
        if self.sql_type == SqlType::Null { Self::null(sql_type) } else { self }
    }

    /// The value, if it is known before the job runs.
    pub fn constant(&self) -> Option<&Literal> {
        match &self.expr {
            Expr::Literal(value) => Some(value),
            _ => None,
        }
    }

    pub fn constant_integer(&self) -> Option<i64> {
        self.constant()?.integer()
    }

    pub fn constant_text(&self) -> Option<&str> {
        self.constant()?.text()
    }

    /// Marks its outermost call with details that the calls in it may have captured.
    pub(crate) fn given(mut self, details: Vec<Literal>) -> Self {
        if let Expr::Call(function, _) = &mut self.expr {
            Arc::make_mut(function).signature.details.extend(details);
        }
        self
    }

    /// Replaces each largest computation that depends only on columns for which `known` has a type.
    pub fn replace_parts<'t>(
        &mut self,
        known: &dyn Fn(usize) -> Option<&'t SqlType>,
        replace: &mut dyn FnMut(Self) -> Self,
    ) {
        self.expr = self.expr.replaced(&mut |part| {
            let is_known =
                part.columns().next().is_some() && part.columns().all(|it| known(it).is_some());
            if !is_known || matches!(part, Expr::Column(_)) || part.is_volatile() {
                return None;
            }
            // Computed in advance, it would be called even in a branch that no row takes.
            if part.parts().any(|it| it.function_name() == Some(user::KERNEL)) {
                return None;
            }
            let leaf = Self::leaf(part.clone(), result_type(part, known)?, true);
            Some(replace(Self { fallible: self.fallible, ..leaf }).expr)
        });
    }
}

/// `None` for a literal, and for a CASE that chooses among literals.
fn result_type<'t>(expr: &Expr, type_of: &dyn Fn(usize) -> Option<&'t SqlType>) -> Option<SqlType> {
    match expr {
        Expr::Column(column) => type_of(*column).cloned(),
        Expr::Call(function, _) => Some(function.signature.result.clone()),
        Expr::Case(parts) => parts.chunks(2).find_map(|arm| result_type(arm.last()?, type_of)),
        Expr::Literal(_) => None,
    }
}

pub fn shared(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}
