//! One table, view, subquery or window function in FROM.

use std::sync::Arc;

use sqlparser::ast::{TableFactor, TableVersion};

use super::flow::{EventTime, Origin, Step};
use super::windows::WindowCall;
use super::{Arm, QueryPlanner, Relation, Scope, enforcers, refusals};
use crate::catalog::{Object, TableEntry, View};
use crate::graph::Clock;
use crate::syntax::{self, Name, Recognition, TableName};
use crate::{SqlError, Table};

impl QueryPlanner<'_> {
    pub(super) fn table_factor(
        &self,
        factor: &TableFactor,
        start: usize,
        scope: Scope<'_>,
    ) -> Result<Relation, SqlError> {
        let source = self.context.source;
        let (mut relation, alias) = match factor {
            TableFactor::Table {
                name,
                alias,
                args: None,
                with_hints,
                version: None | Some(TableVersion::ForSystemTimeAsOf(_)),
                with_ordinality: false,
                partitions,
                json_path: None,
                sample: None,
                index_hints,
            } if with_hints.is_empty() && partitions.is_empty() && index_hints.is_empty() => (
                self.named(&TableName::of(name.0.iter().filter_map(|it| it.as_ident()))?, scope)?,
                alias,
            ),
            TableFactor::Derived { lateral: _, subquery, alias, sample: None } => {
                (self.query(subquery, source.token_at(start).end, scope)?, alias)
            }
            TableFactor::Table { alias, .. } | TableFactor::TableFunction { alias, .. }
                if let Some(call) = WindowCall::of(factor) =>
            {
                (self.window_table(&call, scope)?, alias)
            }
            _ if let Some(clause) = Recognition::of(factor) => {
                (self.recognize(&clause, start, scope)?, clause.alias)
            }
            other => return Err(refusals::table_factor(other, source.token_at(start))),
        };
        relation.arms.iter_mut().for_each(Arm::pin_volatile_columns);
        match alias {
            Some(alias) => relation.aliased(alias),
            None => Ok(relation),
        }
    }

    pub(super) fn named(&self, name: &TableName, scope: Scope<'_>) -> Result<Relation, SqlError> {
        let Name { text, span } = &name.table;
        if let Some(relation) = scope.find(text).filter(|_| name.database.is_none()) {
            return relation.as_ref().map_err(SqlError::clone)?.copy(self.context, span);
        }
        let relation = match self.catalog.get(name, scope.database)? {
            Object::Table(entry) => self.scan(entry, &name.table)?.into(),
            Object::View(view) => self.view(view, &name.table, scope.depth)?,
        };
        relation.named(text, &[], span.clone())
    }

    fn scan(&self, entry: &TableEntry, name: &Name) -> Result<Arm, SqlError> {
        let table = self.hinted(entry, name)?;
        let mut arm = Arm::reading(table.clone(), entry.outputs(self.context)?);
        if let Some((rowtime, watermark)) = entry.watermark(&arm.columns, self.context)?
            && let Some(column) = arm.columns.iter().find(|column| column.name == rowtime)
        {
            let time = column.value.expr.clone();
            arm.flow.marks.times.push((time.clone(), Clock::Event));
            arm.flow.origin =
                Origin::Table(table, Some(EventTime { time, watermark: watermark.expr }));
            if column.value.nullable {
                let value = enforcers::require_rowtime(column.value.clone(), rowtime);
                arm.flow
                    .steps
                    .push(Step::Check { value, text: format!("`{rowtime}` IS NOT NULL") });
            }
        }
        Ok(arm)
    }

    /// As in Flink, a view finds its tables anew at each use, in the database of its creation.
    pub(super) fn view(
        &self,
        view: &View,
        name: &Name,
        depth: usize,
    ) -> Result<Relation, SqlError> {
        let Name { text, span } = name.clone();
        if let Some(hint) = self.context.source.hints.get(&span.end) {
            return Err(SqlError::at(
                hint.span.clone(),
                format!("the view `{text}` takes no hint"),
            )
            .advise("put it after the table's name, inside the view"));
        }
        let scope = Scope::new(&view.database, depth);
        let plan = || self.query(&view.query.tree, view.query.start, scope);
        let relation = self.context.with_functions_of(&view.database, plan)?;
        if !relation.columns().iter().map(|column| &column.name).eq(&view.query_columns) {
            let message = format!("the tables under the view `{text}` have other columns now");
            return Err(SqlError::at(span, message).advise("drop the view and create it again"));
        }
        relation.named(&text, &view.listed_columns, span)
    }

    /// A table, with the options of the hint after its name merged in.
    pub(super) fn hinted(&self, entry: &TableEntry, name: &Name) -> Result<Arc<Table>, SqlError> {
        self.context.findings.borrow_mut().tables.insert(entry.table.span.start);
        let Some(hint) = self.context.source.hints.get(&name.span.end) else {
            return Ok(entry.table.clone());
        };
        self.context.findings.borrow_mut().hints.insert(name.span.end);
        let hinted = syntax::hint_options(hint)?;
        let mut table = Table::clone(&entry.table);
        syntax::overlay(&mut table.options, hinted);
        Ok(Arc::new(table))
    }
}
