//! From sqlparser's expressions to typed ones: resolves names and places each fault.

mod calls;
mod context;
mod json_forms;
mod literals;
mod names;
mod operators;
mod string_forms;
mod survey;
mod time_forms;
mod user_calls;

use mqflow_types::{SessionZone, SqlType};
use sqlparser::ast::{AccessExpr, Expr, Ident, Subscript};

use self::context::too_deep;
pub use self::context::{Findings, StatementContext};
pub use self::operators::marked;
use crate::syntax::bytes;
use crate::{Span, SqlError, limits};
use mqflow_expr::{Checked, Typed, collections};

type Bound = Result<Typed, SqlError>;

/// A column of a table or query.
#[derive(Clone)]
pub struct Output {
    /// The name or alias of its table in FROM.
    pub table: Option<String>,
    pub name: String,
    pub span: Span,
    pub value: Typed,
    /// Whether only its table's name reaches it, as after `USING`.
    pub is_hidden: bool,
}

impl Output {
    pub fn new(name: impl Into<String>, span: Span, value: Typed) -> Self {
        Self { table: None, name: name.into(), span, value, is_hidden: false }
    }
}

/// Binds the expressions that one row cannot answer.
pub trait Hook {
    fn bind(&self, binder: &Binder<'_>, expression: &Expr) -> Option<Bound>;
}

pub struct Binder<'a> {
    pub context: &'a StatementContext<'a>,
    pub columns: &'a [Output],
    index: names::Index<'a>,
    hook: Option<&'a dyn Hook>,
    /// That of the query around a subquery.
    outer: Option<&'a Binder<'a>>,
}

impl<'a> Binder<'a> {
    pub fn new(context: &'a StatementContext<'a>, columns: &'a [Output]) -> Self {
        Self { context, columns, index: names::Index::new(columns), hook: None, outer: None }
    }

    pub fn hooked(self, hook: &'a dyn Hook, outer: Option<&'a Binder<'a>>) -> Self {
        Self { hook: Some(hook), outer, ..self }
    }

    /// Takes the hook of `outer`, which also binds the names that this one lacks.
    pub fn inside(self, outer: Option<&'a Binder<'a>>) -> Self {
        Self { hook: outer.and_then(|outer| outer.hook), outer, ..self }
    }

    /// Binds an expression that is part of no other, and notes all that blocks it.
    pub fn bind_whole(&self, expression: &Expr) -> Bound {
        self.context.noted(self.bind(expression)).inspect_err(|_| self.context.survey(expression))
    }

    /// A literal is of no use without its variables.
    fn literal(&self, expression: &Expr, value: Checked) -> Bound {
        self.context.source.check_filled(self.context.span_of(expression))?;
        self.place(expression, value)
    }

    pub fn bind(&self, expression: &Expr) -> Bound {
        let before = self.context.operations.get();
        let value = self.dispatch(expression)?;
        let accounted = self.context.account(before, &value);
        self.place(expression, accounted.map(|()| value))
    }

    fn zone(&self) -> SessionZone {
        self.context.settings.zone
    }

    fn place(&self, expression: &Expr, checked: Checked) -> Bound {
        checked.map_err(|fault| SqlError::at(self.context.span_of(expression), fault))
    }

    fn bind_all<'e>(
        &self,
        all: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<Typed>, SqlError> {
        all.into_iter().map(|expression| self.bind(expression)).collect()
    }

    fn dispatch(&self, expression: &Expr) -> Bound {
        if let Some(bound) = self.hook.and_then(|hook| hook.bind(self, expression)) {
            return bound;
        }
        let forms = [Self::user_form, Self::string_form, Self::time_form, Self::json_form];
        if let Some(bound) = forms.iter().find_map(|form| form(self, expression)) {
            return bound;
        }
        match expression {
            Expr::Nested(inner) => self.bind(inner),
            Expr::Identifier(name) => self.path(&[name]),
            Expr::CompoundIdentifier(path) => self.path(&path.iter().collect::<Vec<_>>()),
            Expr::CompoundFieldAccess { root, access_chain } => {
                self.access(expression, root, access_chain)
            }
            Expr::Value(value) => self.literal(expression, literals::plain(&value.value)),
            Expr::TypedString(literal) => self.literal(expression, literals::typed(literal)),
            Expr::Interval(interval) => self.literal(expression, literals::interval(interval)),
            Expr::Tuple(fields) => Ok(collections::row(self.bind_all(fields)?)),
            Expr::Function(function) => self.function(function),
            Expr::Substring { expr, substring_from, substring_for, .. } => {
                if substring_from.is_none() {
                    return self.place(expression, Err("SUBSTRING needs a position".into()));
                }
                let arguments = [expr].into_iter().chain(substring_from).chain(substring_for);
                let arguments = self.bind_all(arguments.map(AsRef::as_ref))?;
                self.call("SUBSTRING", arguments, || self.context.span_of(expression))
            }
            _ => self.operator(expression),
        }
    }

    fn access(&self, whole: &Expr, root: &Expr, mut chain: &[AccessExpr]) -> Bound {
        let mut path: Vec<&Ident> = match root {
            Expr::Identifier(name) => vec![name],
            Expr::CompoundIdentifier(names) => names.iter().collect(),
            _ => Vec::new(),
        };
        while !path.is_empty()
            && let [AccessExpr::Dot(Expr::Identifier(name)), rest @ ..] = chain
        {
            path.push(name);
            chain = rest;
        }
        let root = if path.is_empty() { self.bind(root)? } else { self.path(&path)? };
        chain.iter().try_fold(root, |value, step| match step {
            _ if value.depth > limits::EXPRESSION_DEPTH => self.place(whole, Err(too_deep())),
            AccessExpr::Dot(Expr::Identifier(name)) => {
                names::field(value, &name.value, bytes(name.span))
            }
            AccessExpr::Subscript(Subscript::Index { index })
                if matches!(value.sql_type, SqlType::Row(_)) =>
            {
                match self.bind(index)?.constant_text() {
                    Some(name) => names::field(value, name, self.context.span_of(index)),
                    None => self
                        .place(index, Err("`[…]` on a ROW takes a field's name in quotes".into())),
                }
            }
            AccessExpr::Subscript(Subscript::Index { index }) => {
                self.place(whole, collections::item(value, self.bind(index)?, self.zone()))
            }
            _ => self.place(whole, Err("expected `.field` or `[index]`".into())),
        })
    }
}
