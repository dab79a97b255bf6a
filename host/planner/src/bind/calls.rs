//! Function calls and casts.

use mqflow_expr::Typed;
use mqflow_expr::coercion::{is_numeric, is_temporal};
use mqflow_expr::{Cast, aggregates, functions};
use mqflow_types::SqlType;
use sqlparser::ast::{Function, FunctionArg, FunctionArgExpr, FunctionArguments, Spanned};

use super::{Binder, Bound, StatementContext};
use crate::error::Kind;
use crate::query::is_deferred;
use crate::syntax::bytes;
use crate::{Span, SqlError, suggest};

const COUNTERPARTS: [(&str, &str); 5] = [
    ("GET_JSON_OBJECT", "JSON_VALUE(json, path), or JSON_QUERY for an object or array"),
    ("JSON_TUPLE", "JSON_VALUE(json, path) for each field"),
    ("NVL", "COALESCE"),
    ("SIZE", "CARDINALITY"),
    ("EXPLODE", "CROSS JOIN UNNEST(…)"),
];

pub fn needs_no_brackets(name: &str) -> bool {
    let names =
        ["CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP", "PI"];
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

impl Binder<'_> {
    /// The name and place of a function that mqflow has.
    pub(super) fn callee(&self, function: &Function) -> Result<(String, Span), SqlError> {
        let Function { name, over, .. } = function;
        let span = bytes(name.span());
        let name = name.to_string().replace('`', "");
        if over.is_some() || is_deferred(&name) {
            return Err(SqlError::at(span, format!("{} cannot stand here", name.to_uppercase()))
                .advise(
                    "it needs more than one row, so it belongs in a SELECT list, WHERE, \
                     HAVING or QUALIFY",
                ));
        }
        if ["TUMBLE", "HOP", "SESSION", "CUMULATE"].contains(&name.to_uppercase().as_str()) {
            return Err(SqlError::at(span, format!("{name} is a window, and no value"))
                .advise("use it in FROM TABLE(…), or by itself in GROUP BY"));
        }
        if self.context.dialect.cast_target(span.start).is_none()
            && functions::find(&name).is_none()
        {
            return Err(self.context.unknown_function(&name, span));
        }
        Ok((name, span))
    }

    pub(super) fn function(&self, function: &Function) -> Bound {
        let (name, span) = self.callee(function)?;
        let mut arguments = self.plain_arguments(function, &name, &span)?;
        match self.context.dialect.cast_target(span.start) {
            Some(target) => self.cast(arguments.remove(0), &target, name == "TRY_CAST", span),
            None => self.call(&name, arguments, || span.clone()),
        }
    }

    pub fn plain_arguments(
        &self,
        function: &Function,
        name: &str,
        span: &Span,
    ) -> Result<Vec<Typed>, SqlError> {
        let Function {
            name: _,
            uses_odbc_syntax: _,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over: _,
        } = function;
        let refusal = || SqlError::at(span.clone(), format!("{name} takes only plain arguments"));
        let is_plain = *parameters == FunctionArguments::None
            && within_group.is_empty()
            && filter.is_none()
            && null_treatment.is_none();
        let arguments = match args {
            FunctionArguments::None if is_plain => &[][..],
            FunctionArguments::List(list)
                if is_plain && list.duplicate_treatment.is_none() && list.clauses.is_empty() =>
            {
                &list.args
            }
            _ => return Err(refusal()),
        };
        let arguments = arguments.iter().map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expression)) => self.bind(expression),
            _ => Err(refusal()),
        });
        arguments.collect()
    }

    pub fn call(&self, name: &str, arguments: Vec<Typed>, span: impl Fn() -> Span) -> Bound {
        let function =
            functions::find(name).ok_or_else(|| self.context.unknown_function(name, span()))?;
        if let Some(warning) = functions::warning(name, &arguments) {
            self.context.warn(SqlError::at(span(), warning));
        }
        let bound = function.bind(arguments, self.zone(), &self.context.database);
        bound.map_err(|fault| SqlError::at(span(), fault))
    }

    fn cast(&self, value: Typed, to: &SqlType, lenient: bool, span: Span) -> Bound {
        let from = &value.sql_type;
        match Cast::new(from, to, self.zone()) {
            Some(cast) if self.context.settings.legacy_cast => Ok(cast.legacy().bind(value)),
            Some(cast) if lenient => Ok(cast.lenient().bind(value)),
            Some(cast) => Ok(cast.bind(value)),
            None => {
                let error = SqlError::at(span, format!("{from} cannot be cast to {to}"));
                let (a, b) = (from, to);
                let mixes = (is_numeric(a) && is_temporal(b)) || (is_temporal(a) && is_numeric(b));
                Err(if mixes {
                    error.advise("Flink has no cast between numbers and times")
                } else {
                    error
                })
            }
        }
    }
}

impl StatementContext<'_> {
    fn unknown_function(&self, name: &str, span: Span) -> SqlError {
        let error = SqlError::at(span, Kind::Function.absence(name));
        if let Some((_, own)) =
            COUNTERPARTS.iter().find(|(other, _)| other.eq_ignore_ascii_case(name))
        {
            return error.advise(format!("that is Hive's name; in Flink SQL, use {own}"));
        }
        let declared = self.functions.names(&self.function_database.borrow());
        let built_in = functions::names().chain(aggregates::names()).map(|name| -> &str { name });
        match suggest(name, built_in.chain(declared.iter().map(String::as_str))) {
            Some(nearest) => error.advise(format!("did you mean `{nearest}`?")),
            None => error,
        }
    }
}
