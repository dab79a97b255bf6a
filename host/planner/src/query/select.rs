//! The SELECT list and WHERE.

use mqflow_expr::{Typed, collections, logic};
use mqflow_types::SqlType;
use sqlparser::ast::{
    Distinct, Expr, Ident, ObjectName, Select, SelectItem, SelectItemQualifiedWildcardKind,
    Spanned, WildcardAdditionalOptions,
};
use sqlparser::keywords::Keyword;

use super::deferred::Deferrals;
use super::flow::Step;
use super::framed::Selected;
use super::from::Tables;
use super::lookup_hints::LookupHint;
use super::ordering::Tail;
use super::subquery::Wanted;
use super::{Arm, QueryPlanner, Relation, Scope, group_by, refusals};
use crate::SqlError;
use crate::bind::{Binder, Output};
use crate::syntax::bytes;

impl QueryPlanner<'_> {
    pub(super) fn select(
        &self,
        select: &Select,
        tail: Option<&Tail<'_>>,
        scope: Scope<'_>,
    ) -> Result<Relation, SqlError> {
        self.with_tables(select, scope, |mut tables, start| {
            let deferrals = Deferrals::of_select(self, select, scope);
            let before = self.context.progress();
            let clauses = self.clauses(select, &tables, &deferrals, None, tail);
            if !deferrals.is_needed.get()
                && tail.is_none()
                && has_only_list_and_where(select)
                && let Some(relation) = tables.as_plain()
            {
                // Bound anew for each arm, where its constants are known.
                self.context.go_back(before);
                return self.project(select, start, std::mem::take(&mut relation.arms));
            }
            let Selected { mut frame, items, order, .. } =
                self.apply_clauses(clauses?, tables, &deferrals)?;
            if let Some(tail) = tail {
                frame = self.end_frame(frame, &order, tail)?;
            }
            self.closed(frame, items)
        })
    }

    /// One that may read the columns of `outer`.
    pub(super) fn correlated_select(
        &self,
        select: &Select,
        wanted: Wanted,
        outer: &Binder<'_>,
        scope: Scope<'_>,
    ) -> Result<Selected, SqlError> {
        self.with_tables(select, scope, |tables, _| {
            let deferrals = Deferrals::of_select(self, select, scope);
            let mut clauses = self.clauses(select, &tables, &deferrals, Some(outer), None)?;
            clauses.distinct.take_if(|_| wanted != Wanted::Rows);
            self.apply_clauses(clauses, tables, &deferrals)
        })
    }

    /// `plan` gets the FROM clause, and the offset of the SELECT.
    fn with_tables<T>(
        &self,
        select: &Select,
        scope: Scope<'_>,
        plan: impl FnOnce(Tables, usize) -> Result<T, SqlError>,
    ) -> Result<T, SqlError> {
        let source = self.context.source;
        let start = bytes(select.select_token.0.span).start;
        let clauses = refusals::check_select(select, start, self.context);
        let from_start = source.find_keyword(start, &[Keyword::FROM]).end;
        let tables = self.lookup_hints(&source.token_at(start)).and_then(|lookup_hints| {
            let scope = Scope { lookup_hints: &lookup_hints, ..scope };
            let tables = self.from(&select.from, from_start, scope)?;
            lookup_hints.iter().try_for_each(LookupHint::check_taken).map(|()| tables)
        });
        let planned = match self.context.noted(tables) {
            Ok(tables) => self.context.noted(plan(tables, start)),
            Err(fault) => {
                let items = select.projection.iter().filter_map(|item| match item {
                    SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                        Some(expr)
                    }
                    _ => None,
                });
                let conditions = [&select.selection, &select.having, &select.qualify];
                items
                    .chain(conditions.into_iter().flatten())
                    .for_each(|it| self.context.survey(it));
                Err(fault)
            }
        };
        clauses.and(planned)
    }

    fn project(
        &self,
        select: &Select,
        start: usize,
        mut arms: Vec<Arm>,
    ) -> Result<Relation, SqlError> {
        let source = self.context.source;
        for arm in &mut arms {
            let binder = Binder::new(self.context, &arm.columns);
            let mut outputs = Vec::new();
            let items = select.projection.iter();
            let items =
                self.context.each(items.map(|it| self.select_item(it, &binder, &mut outputs)));
            let filter = select.selection.as_ref().map(|it| self.condition("WHERE", it, &binder));
            if let Some(value) = items.and(self.context.noted(filter.transpose()))? {
                let text = source.quote_rest(source.find_keyword(start, &[Keyword::WHERE]).end);
                arm.flow.steps.push(Step::Filter { value, text });
            }
            arm.columns = outputs;
        }
        // A constant in one arm can give an expression another type than it has in the next.
        Relation::union(arms, self.context)
    }

    pub(super) fn condition(
        &self,
        clause: &str,
        predicate: &Expr,
        binder: &Binder<'_>,
    ) -> Result<Typed, SqlError> {
        logic::condition(clause, binder.bind_whole(predicate)?)
            .map_err(|fault| SqlError::at(self.context.span_of(predicate), fault))
    }

    pub(super) fn select_item(
        &self,
        item: &SelectItem,
        binder: &Binder<'_>,
        outputs: &mut Vec<Output>,
    ) -> Result<(), SqlError> {
        let (expression, name) = match item {
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias)),
            SelectItem::UnnamedExpr(expr) => (expr, own_name(expr)),
            SelectItem::Wildcard(options) => return self.wildcard(None, options, binder, outputs),
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(path),
                options,
            ) => return self.wildcard(Some(path), options, binder, outputs),
            other => return Err(SqlError::unsupported(bytes(other.span()), "this select item")),
        };
        let value = binder.bind_whole(expression)?;
        let name = name.map_or_else(|| format!("EXPR${}", outputs.len()), |n| n.value.clone());
        outputs.push(Output::new(name, self.context.span_of(expression), value));
        Ok(())
    }

    /// `*`, `table.*` or `row.*`.
    fn wildcard(
        &self,
        path: Option<&ObjectName>,
        options: &WildcardAdditionalOptions,
        binder: &Binder<'_>,
        outputs: &mut Vec<Output>,
    ) -> Result<(), SqlError> {
        let span = bytes(options.wildcard_token.0.span);
        if *options != WildcardAdditionalOptions::default() {
            return Err(SqlError::unsupported(span, "a clause after `*`"));
        }
        if binder.columns.is_empty() {
            return Err(SqlError::at(span, "`*` needs a FROM clause"));
        }
        let parts = path.iter().flat_map(|path| &path.0);
        let path: Vec<&Ident> = parts.filter_map(|part| part.as_ident()).collect();
        let is_meant = |column: &&Output| match path[..] {
            [] => !column.is_hidden,
            [table] => column.table.as_ref() == Some(&table.value),
            _ => false,
        };
        let mut add = |name: &str, value| {
            outputs.push(Output::new(name, span.clone(), value));
        };
        if binder.columns.iter().any(|column| is_meant(&column)) {
            for column in binder.columns.iter().filter(is_meant) {
                add(&column.name, self.context.copy(&column.value, span.clone())?);
            }
            return Ok(());
        }
        if let [name] = path[..] {
            binder.check_table_or_column(name)?;
        }
        let row = binder.path(&path)?;
        let SqlType::Row(fields) = &row.sql_type else {
            let message = format!("`.*` needs a table or a ROW, not {}", row.sql_type);
            return Err(SqlError::at(span, message));
        };
        if fields.is_empty() {
            return Err(SqlError::at(span, "`.*` needs a ROW that has fields"));
        }
        for (index, field) in fields.iter().enumerate() {
            let row = self.context.copy(&row, span.clone())?;
            add(&field.name, collections::field(row, index, field));
        }
        Ok(())
    }
}

fn has_only_list_and_where(select: &Select) -> bool {
    group_by::items(&select.group_by).is_empty()
        && select.distinct != Some(Distinct::Distinct)
        && select.having.is_none()
        && select.qualify.is_none()
}

fn own_name(expression: &Expr) -> Option<&Ident> {
    match expression {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(path) => path.last(),
        Expr::Nested(inner) => own_name(inner),
        _ => None,
    }
}
