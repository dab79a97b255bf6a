//! UNNEST and table functions in FROM: their columns, and how those join the row that they came from.

use mqflow_expr::Typed;
use mqflow_types::{Field, SqlType};
use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, Join, JoinConstraint, JoinOperator, Spanned,
    TableAlias, TableFactor,
};

use super::flow::{Step, Unnesting};
use super::windows::WindowCall;
use super::{Arm, QueryPlanner, Relation, relation};
use crate::bind::{Binder, Output};
use crate::graph::Part;
use crate::syntax::bytes;
use crate::{Span, SqlError};

pub struct UnnestCall<'q> {
    span: Span,
    source: Source<'q>,
    with_ordinality: bool,
    alias: Option<&'q TableAlias>,
}

/// What makes the rows.
enum Source<'q> {
    Unnest(&'q [FunctionArg]),
    /// A table function, which gives an array of them.
    Function(&'q Function),
}

impl<'q> UnnestCall<'q> {
    pub fn of(factor: &'q TableFactor) -> Option<Self> {
        let (name, arguments, with_ordinality, alias) = match factor {
            TableFactor::Table {
                name,
                args: Some(call),
                with_ordinality,
                alias,
                version: None,
                sample: None,
                with_hints,
                ..
            } if with_hints.is_empty() => (name, &call.args, *with_ordinality, alias.as_ref()),
            TableFactor::Function { name, args, with_ordinality, alias, lateral: _ } => {
                (name, args, *with_ordinality, alias.as_ref())
            }
            TableFactor::TableFunction { expr: Expr::Function(call), alias }
                if WindowCall::of(factor).is_none() =>
            {
                let (span, source) = (bytes(call.name.span()), Source::Function(call));
                return Some(Self { span, source, with_ordinality: false, alias: alias.as_ref() });
            }
            _ => return None,
        };
        let (name, source) = match (&*name.to_string().to_ascii_uppercase(), &arguments[..]) {
            ("UNNEST", _) => (name, Source::Unnest(arguments)),
            ("TABLE", [FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Function(call)))]) => {
                (&call.name, Source::Function(call))
            }
            _ => return None,
        };
        Some(Self { span: bytes(name.span()), source, with_ordinality, alias })
    }

    /// The collection that a row gives, with its place and its text.
    fn bind(&self, binder: &Binder<'_>) -> Result<(Typed, Span, String), SqlError> {
        let context = binder.context;
        match self.source {
            Source::Unnest([FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))]) => {
                let span = context.span_of(argument);
                Ok((binder.bind(argument)?, span.clone(), context.source.quote(span)))
            }
            Source::Unnest(_) => Err(SqlError::at(self.span.clone(), "UNNEST takes one argument")),
            Source::Function(call) => {
                let text = context.text_of(&Expr::Function(call.clone()));
                Ok((binder.table_function(call)?, self.span.clone(), text))
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Link<'q> {
    /// Whether a row without a match stays, beside NULLs.
    outer: bool,
    on: Option<&'q Expr>,
}

impl<'q> Link<'q> {
    pub const CROSS: Self = Self { outer: false, on: None };

    pub fn of(join: &'q Join) -> Option<Self> {
        use JoinConstraint::On;
        match &join.join_operator {
            _ if join.global => None,
            JoinOperator::CrossJoin(JoinConstraint::None) => Some(Self::CROSS),
            JoinOperator::Join(On(on)) | JoinOperator::Inner(On(on)) => {
                Some(Self { outer: false, on: Some(on) })
            }
            JoinOperator::Left(On(on)) | JoinOperator::LeftOuter(On(on)) => {
                Some(Self { outer: true, on: Some(on) })
            }
            _ => None,
        }
    }
}

impl QueryPlanner<'_> {
    pub(super) fn unnest(
        &self,
        relation: &mut Relation,
        call: &UnnestCall<'_>,
        link: Link<'_>,
    ) -> Result<(), SqlError> {
        for arm in &mut relation.arms {
            let (collection, span, text) = call.bind(&Binder::new(self.context, &arm.columns))?;
            let mut parts = parts(&collection.sql_type).ok_or_else(|| {
                let found = &collection.sql_type;
                let message = format!("UNNEST needs an ARRAY, a MAP or a MULTISET, not {found}");
                SqlError::at(span, message)
            })?;
            if call.with_ordinality {
                let field = Field { nullable: false, ..Field::new("ORDINALITY", SqlType::Int) };
                parts.push((Part::Ordinal, field));
            }
            let first_slot = arm.flow.slots.len();
            let columns = parts.iter().map(|(_, field)| {
                let field = Field { nullable: field.nullable || link.outer, ..field.clone() };
                let value = arm.flow.add_slot(&field);
                Output::new(field.name, call.span.clone(), value)
            });
            let mut columns: Vec<Output> = columns.collect();
            if let Some(alias) = call.alias {
                apply_alias(alias, &mut columns, &arm.columns)?;
            }
            arm.columns.extend(columns);
            let binder = Binder::new(self.context, &arm.columns);
            let on = link.on.map(|on| self.condition("ON", on, &binder)).transpose()?;
            arm.flow.steps.push(Step::Unnest(Box::new(Unnesting {
                collection,
                first_slot,
                parts: parts.into_iter().map(|(part, _)| part).collect(),
                on: on.filter(|on| on.constant() != Some(&true.into())),
                outer: link.outer,
                text,
            })));
        }
        Ok(())
    }
}

/// Makes the arm's columns the fields of the rows in `array`.
pub fn spread_rows(arm: &mut Arm, array: Typed, text: String) {
    let first_slot = arm.flow.slots.len();
    for Output { name, value, .. } in &mut arm.columns {
        let field = Field::new(name.as_str(), value.sql_type.clone());
        *value = arm.flow.add_slot(&Field { nullable: value.nullable, ..field });
    }
    let parts = (0..arm.columns.len()).map(Part::Field).collect();
    let unnesting =
        Unnesting { collection: array, first_slot, parts, on: None, outer: false, text };
    arm.flow.steps.push(Step::Unnest(Box::new(unnesting)));
}

/// The columns that the elements of a collection make, under Flink's names.
fn parts(collection: &SqlType) -> Option<Vec<(Part, Field)>> {
    let column = |part, name: &str, of: &SqlType| (part, Field::new(name, of.clone()));
    Some(match collection {
        SqlType::Array(element) | SqlType::Multiset(element) => match &**element {
            SqlType::Row(fields) => (fields.iter().enumerate())
                .map(|(index, field)| column(Part::Field(index), &field.name, &field.sql_type))
                .collect(),
            other => vec![column(Part::Whole, "EXPR$0", other)],
        },
        SqlType::Map(key, value) => {
            vec![column(Part::Field(0), "KEY", key), column(Part::Field(1), "VALUE", value)]
        }
        _ => return None,
    })
}

fn apply_alias(
    alias: &TableAlias,
    columns: &mut [Output],
    earlier: &[Output],
) -> Result<(), SqlError> {
    let (table, span) = (&alias.name.value, bytes(alias.name.span));
    if earlier.iter().any(|column| column.table.as_ref() == Some(table)) {
        return Err(SqlError::at(span, format!("two tables in FROM are called `{table}`")));
    }
    let mut names = relation::alias_columns(alias)?;
    if names.is_empty() && matches!(columns, [only] if only.name == "EXPR$0") {
        names.push(table.clone());
    }
    relation::rename(columns, table, &names, span)
}
