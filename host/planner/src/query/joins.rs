//! One JOIN in FROM: its kind, its condition and its columns.

use mqflow_expr::comparison::Comparison;
use sqlparser::ast::{Expr, Join, JoinConstraint, JoinOperator};

use super::conjunct::{Conjunct, Operand, Test};
use super::deferred::Deferrals;
use super::from::{Rows, Tables};
use super::join_tree::{self, Tree};
use super::{QueryPlanner, Scope};
use crate::bind::{Binder, Output};
use crate::graph::JoinKind;
use crate::syntax::bytes;
use crate::{Span, SqlError};

impl QueryPlanner<'_> {
    /// `join` is `None` after a comma.
    pub(super) fn joined(
        &self,
        [left, mut right]: [Tables; 2],
        join: Option<&Join>,
        as_of: Option<&Expr>,
        span: Span,
        scope: Scope<'_>,
    ) -> Result<Tables, SqlError> {
        let (kind, constraint) = match join {
            Some(join) => kind_of(join).ok_or_else(|| {
                SqlError::unsupported(span.clone(), "this kind of JOIN")
                    .advise("use INNER, LEFT, RIGHT, FULL or CROSS JOIN, or EXISTS or IN in WHERE")
            })?,
            None => (JoinKind::Inner, &JoinConstraint::None),
        };
        let is_taken =
            |name: &&String| left.columns.iter().any(|it| it.table.as_ref() == Some(name));
        if let Some(name) = right.columns.first().and_then(|it| it.table.as_ref()).filter(is_taken)
        {
            return Err(SqlError::at(span, format!("two tables in FROM are called `{name}`"))
                .advise("give one another name with AS"));
        }
        let (first_symbol, split) = (left.first_symbol.min(right.first_symbol), left.columns.len());
        let mut columns = [&left.columns[..], &right.columns].concat();
        let (deferrals, mut with_subqueries) = (Deferrals::within(self, scope), None);
        let (mut on, shared) = match constraint {
            // It means the same after an inner join, where its subqueries can be joined.
            JoinConstraint::On(on) if kind == JoinKind::Inner && as_of.is_none() => {
                let binder = Binder::new(self.context, &columns).hooked(&deferrals, None);
                let condition = self.split_condition("ON", Some(on), &binder, &deferrals)?;
                if deferrals.is_needed.get() {
                    with_subqueries = Some(condition);
                    Default::default()
                } else {
                    (condition.conjuncts, Vec::new())
                }
            }
            JoinConstraint::On(on) => {
                (self.conjuncts("ON", on, &Binder::new(self.context, &columns))?, Vec::new())
            }
            JoinConstraint::None if join.is_none_or(is_cross) => Default::default(),
            JoinConstraint::None => return Err(SqlError::at(span, "this JOIN needs ON or USING")),
            _ => {
                let shared = shared_columns(constraint, &columns, split, &span)?;
                let equal =
                    |pair: &[usize; 2]| self.equal_columns(pair.map(|at| &columns[at]), &span);
                (shared.iter().map(equal).collect::<Result<_, _>>()?, shared)
            }
        };
        for (at, column) in columns.iter_mut().enumerate() {
            column.value.nullable |= join_tree::padded(kind)[usize::from(at >= split)];
        }
        let merged = shared.iter().map(|pair| self.merged(pair.map(|at| &columns[at]), kind));
        let merged = merged.collect::<Result<Vec<_>, _>>()?;
        shared.iter().flatten().for_each(|at| columns[*at].is_hidden = true);
        let as_of = as_of.map(|time| self.operand(time, &Binder::new(self.context, &left.columns)));
        let as_of = as_of.transpose()?;
        if as_of.is_some() {
            scope.apply_lookup_hints(&mut right);
        }
        if !right.correlations.is_empty() && join_tree::padded(kind)[0] {
            return Err(SqlError::at(span, "a LATERAL subquery takes an inner or a left join"));
        }
        on.append(&mut right.correlations);
        let sides = [left.into_tree(self.context)?, right.into_tree(self.context)?];
        let mut tree = Tree::Join(Box::new(join_tree::Join { sides, kind, on, as_of, span }));
        if let Some(condition) = with_subqueries {
            tree = self.restrict_tree(tree, condition, &deferrals)?.into();
        }
        let (rows, columns) = (Rows::Joined(tree), [merged, columns].concat());
        Ok(Tables { rows, columns, first_symbol, correlations: Vec::new() })
    }

    fn equal_columns(&self, pair: [&Output; 2], span: &Span) -> Result<Conjunct, SqlError> {
        let operands = pair.map(Operand::of);
        self.compared(Test { comparison: Comparison::Equal, nulls_match: false, operands }, span)
    }

    /// The one column that USING makes of two.
    fn merged(&self, [left, right]: [&Output; 2], kind: JoinKind) -> Result<Output, SqlError> {
        let value = match kind {
            JoinKind::Right => right.value.clone(),
            JoinKind::Full => {
                let both = vec![left.value.clone(), right.value.clone()];
                Binder::new(self.context, &[]).call("COALESCE", both, || left.span.clone())?
            }
            _ => left.value.clone(),
        };
        Ok(Output::new(&left.name, left.span.clone(), value))
    }
}

fn is_cross(join: &Join) -> bool {
    matches!(join.join_operator, JoinOperator::CrossJoin(_))
}

fn kind_of(join: &Join) -> Option<(JoinKind, &JoinConstraint)> {
    use JoinOperator::*;
    Some(match &join.join_operator {
        _ if join.global => return None,
        Join(on) | Inner(on) | CrossJoin(on) => (JoinKind::Inner, on),
        Left(on) | LeftOuter(on) => (JoinKind::Left, on),
        Right(on) | RightOuter(on) => (JoinKind::Right, on),
        FullOuter(on) => (JoinKind::Full, on),
        _ => return None,
    })
}

/// The places of the columns that USING lists, or that NATURAL finds on both sides of `split`.
fn shared_columns(
    constraint: &JoinConstraint,
    columns: &[Output],
    split: usize,
    span: &Span,
) -> Result<Vec<[usize; 2]>, SqlError> {
    let sides = [0..split, split..columns.len()];
    let visible = |side: usize| sides[side].clone().filter(|at| !columns[*at].is_hidden);
    let names: Vec<(&str, Span)> = match constraint {
        JoinConstraint::Using(paths) => {
            let names = paths.iter().filter_map(|path| path.0.last()?.as_ident());
            names.map(|name| (name.value.as_str(), bytes(name.span))).collect()
        }
        _ => (visible(0).map(|at| (columns[at].name.as_str(), span.clone())))
            .filter(|(name, _)| visible(1).any(|at| columns[at].name == *name))
            .collect(),
    };
    let place = |side: usize, (name, span): &(&str, Span)| match visible(side)
        .filter(|at| columns[*at].name == *name)
        .collect::<Vec<_>>()[..]
    {
        [only] => Ok(only),
        _ => Err(SqlError::at(
            span.clone(),
            format!("each side of the JOIN must have one column `{name}`"),
        )),
    };
    names.iter().map(|name| Ok([place(0, name)?, place(1, name)?])).collect()
}
