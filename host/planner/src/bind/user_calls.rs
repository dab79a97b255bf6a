//! Calls of the functions that a script has declared.

use std::sync::Arc;

use mqflow_expr::aggregates::{self, Aggregate, Modifiers};
use mqflow_expr::user::{self, Class, UserCall};
use mqflow_expr::{Typed, functions};
use sqlparser::ast::{Expr, Function, ObjectName, Spanned};

use super::{Binder, Bound, StatementContext};
use crate::error::Kind;
use crate::query::is_deferred;
use crate::syntax::{TableName, bytes};
use crate::{Span, SqlError};

/// A declared function, as a call names it.
pub struct UserFunction {
    pub name: String,
    span: Span,
    class: Arc<dyn Class>,
}

impl UserFunction {
    pub fn kind(&self) -> user::Kind {
        self.class.about().kind
    }

    pub fn call(
        &self,
        arguments: Vec<Typed>,
        context: &StatementContext<'_>,
    ) -> Result<UserCall, SqlError> {
        let call = UserCall::new(&self.name, &*self.class, arguments, context.settings.zone);
        let call = call.map_err(|fault| SqlError::at(self.span.clone(), fault))?;
        context.overloads.borrow_mut().push(call.overload.clone());
        Ok(call)
    }

    /// For a call in a place that its kind does not fit.
    pub fn misplaced(&self) -> SqlError {
        let name = &self.name;
        let (kind, place) = match self.kind() {
            user::Kind::Scalar => ("a scalar", "in an expression, with no OVER".into()),
            user::Kind::Table => ("a table", format!("in FROM, as LATERAL TABLE({name}(…))")),
            user::Kind::Aggregate => ("an aggregate", "in a SELECT list or HAVING".into()),
        };
        SqlError::at(
            self.span.clone(),
            format!("`{name}` is {kind} function, and cannot stand here"),
        )
        .advise(format!("call it {place}"))
    }
}

impl StatementContext<'_> {
    /// `None` if the name means a built-in function, or none.
    pub fn user_function(&self, name: &ObjectName) -> Result<Option<UserFunction>, SqlError> {
        if self.functions.is_empty() {
            return Ok(None);
        }
        let path = TableName::of(name.0.iter().filter_map(|part| part.as_ident()))?;
        let (span, name) = (bytes(name.span()), path.table.text.clone());
        let is_built_in = functions::find(&name).is_some() || is_deferred(&name);
        match self.functions.find(&path, &self.function_database.borrow(), is_built_in) {
            Some(Some(class)) => Ok(Some(UserFunction { name, span, class })),
            Some(None) => Err(SqlError::at(span, Kind::Function.absence(&name))),
            None => Ok(None),
        }
    }

    /// Whether a call of this name is of a kind that `is_built_in` tells among the built-in ones,
    /// and that includes all aggregate functions.
    pub fn is_aggregate_or(&self, name: &ObjectName, is_built_in: fn(&str) -> bool) -> bool {
        match self.user_function(name) {
            Ok(None) => is_built_in(&name.to_string().replace('`', "")),
            found => found.is_ok_and(|it| it.is_some_and(|it| it.kind() == user::Kind::Aggregate)),
        }
    }

    pub fn is_aggregate(&self, name: &ObjectName) -> bool {
        self.is_aggregate_or(name, aggregates::is_aggregate)
    }

    /// As [`aggregates::bind`], for the declared function `name`, or else for `built_in`.
    pub fn bind_aggregate(
        &self,
        (name, built_in): (&ObjectName, &str),
        arguments: Vec<Typed>,
        modifiers: Modifiers,
        register: &mut dyn FnMut(Aggregate, Vec<Typed>) -> Typed,
    ) -> Bound {
        let bound = match self.user_function(name)? {
            Some(function) => function.call(arguments, self)?.aggregate(modifiers, register),
            None => aggregates::bind(built_in, arguments, modifiers, self.settings.zone, register),
        };
        bound.map_err(|fault| SqlError::at(bytes(name.span()), fault))
    }

    /// A view or a computed column finds its functions in the database of its creation.
    pub fn with_functions_of<T>(&self, database: &str, bind: impl FnOnce() -> T) -> T {
        let outer = self.function_database.replace(database.into());
        let bound = bind();
        self.function_database.replace(outer);
        bound
    }
}

impl Binder<'_> {
    /// The ARRAY of the rows that it makes.
    pub fn table_function(&self, call: &Function) -> Bound {
        let Some(function) = self.context.user_function(&call.name)? else {
            let name = call.name.to_string().replace('`', "");
            let span = bytes(call.name.span());
            return Err(SqlError::unsupported(span, &format!("the table function `{name}`"))
                .advise("declare it with CREATE FUNCTION, for a plugin to stand for its class"));
        };
        self.user_value(&function, call, user::Kind::Table)
    }

    fn user_value(&self, function: &UserFunction, call: &Function, kind: user::Kind) -> Bound {
        if function.kind() != kind || call.over.is_some() {
            return Err(function.misplaced());
        }
        let arguments = self.plain_arguments(call, &function.name, &function.span)?;
        Ok(function.call(arguments, self.context)?.value())
    }

    pub(super) fn user_form(&self, expression: &Expr) -> Option<Bound> {
        let Expr::Function(call) = expression else { return None };
        let function = self.context.user_function(&call.name).transpose()?;
        Some(function.and_then(|function| self.user_value(&function, call, user::Kind::Scalar)))
    }
}
