//! What one statement is bound against, and what is gathered on the way.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;

use mqflow_expr::Typed;
use mqflow_expr::user::Overload;
use sqlparser::ast::{Expr, Spanned};

use super::{Bound, Output};
use crate::catalog::Functions;
use crate::settings::QuerySettings;
use crate::syntax::{FlinkDialect, Source, bytes};
use crate::{Span, SqlError, limits};

pub struct StatementContext<'a> {
    pub source: &'a Source<'a>,
    pub dialect: &'a FlinkDialect,
    pub settings: QuerySettings,
    /// The current database.
    pub database: String,
    pub functions: &'a Functions<'a>,
    /// Where a function's name with no database is looked for.
    pub function_database: RefCell<String>,
    /// The declared functions that were bound.
    pub overloads: RefCell<Vec<Arc<dyn Overload>>>,
    /// The sizes of the expressions bound so far.
    pub operations: Cell<usize>,
    pub findings: RefCell<Findings>,
    /// The name of each symbol. A symbol is a column whose place in a flow is not known yet.
    pub symbols: RefCell<Vec<String>>,
    pub keyed_operators: Cell<usize>,
}

#[derive(Default)]
pub struct Findings {
    /// In the order found. One fault may be here several times.
    pub faults: Vec<SqlError>,
    pub warnings: Vec<SqlError>,
    /// The keys of the hints that some table took.
    pub hints: BTreeSet<usize>,
    /// Where the tables that were read or written are declared.
    pub tables: BTreeSet<usize>,
    /// The span of the table after `LIKE`.
    pub base: Option<Span>,
}

impl StatementContext<'_> {
    pub fn span_of(&self, expression: &Expr) -> Span {
        self.source.balanced(bytes(expression.span()))
    }

    /// As the script has it, on one line.
    pub fn text_of(&self, expression: &Expr) -> String {
        self.source.quote(self.source.widened(self.span_of(expression)))
    }

    pub fn next_symbol(&self) -> usize {
        self.symbols.borrow().len()
    }

    pub fn new_symbol(&self, name: &str) -> usize {
        self.symbols.borrow_mut().push(name.to_owned());
        self.next_symbol() - 1
    }

    pub fn name_of(&self, symbol: usize) -> String {
        self.symbols.borrow()[symbol].clone()
    }

    /// The columns, each as a new symbol.
    pub fn symbols(&self, columns: &[Output]) -> Vec<Output> {
        let mut symbols = columns.to_vec();
        for column in &mut symbols {
            column.value.expr = mqflow_expr::Expr::Column(self.new_symbol(&column.name));
        }
        symbols
    }

    pub fn count_operator(&self, span: &Span) -> Result<(), SqlError> {
        let limit = limits::KEYED_OPERATORS;
        if self.keyed_operators.replace(self.keyed_operators.get() + 1) < limit {
            return Ok(());
        }
        let message =
            format!("written out in full, this statement has over {limit} operators with state");
        Err(SqlError::at(span.clone(), message))
    }

    /// How many faults and operations there are so far.
    pub fn progress(&self) -> (usize, usize) {
        (self.findings.borrow().faults.len(), self.operations.get())
    }

    pub fn go_back(&self, (faults, operations): (usize, usize)) {
        self.findings.borrow_mut().faults.truncate(faults);
        self.operations.set(operations);
    }

    pub fn warn(&self, warning: SqlError) {
        self.findings.borrow_mut().warnings.push(warning);
    }

    /// Keeps a fault, which fails the statement even if planning goes on to look for more.
    pub fn note(&self, fault: SqlError) {
        self.findings.borrow_mut().faults.push(fault);
    }

    pub fn noted<T>(&self, outcome: Result<T, SqlError>) -> Result<T, SqlError> {
        outcome.inspect_err(|fault| self.note(fault.clone()))
    }

    /// Whether it is worth looking for more faults.
    pub fn takes_faults(&self) -> bool {
        self.findings.borrow().faults.len() < limits::FAULTS
            && self.operations.get() <= limits::OPERATIONS
    }

    /// Collects parts that do not depend on one another, and notes the fault of each.
    pub fn each<T>(
        &self,
        parts: impl IntoIterator<Item = Result<T, SqlError>>,
    ) -> Result<Vec<T>, SqlError> {
        let (mut values, mut first_fault) = (Vec::new(), None);
        for part in parts {
            match self.noted(part) {
                Ok(value) => values.push(value),
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
            if first_fault.is_some() && !self.takes_faults() {
                break;
            }
        }
        first_fault.map_or(Ok(values), Err)
    }

    /// Clones `value`, within the statement's limit: copies of copies grow exponentially.
    pub fn copy(&self, value: &Typed, span: Span) -> Bound {
        self.account(self.operations.get(), value).map_err(|fault| SqlError::at(span, fault))?;
        Ok(value.clone())
    }

    pub(super) fn account(&self, before: usize, value: &Typed) -> Result<(), String> {
        self.operations.set(before + value.size);
        if value.depth > limits::EXPRESSION_DEPTH {
            return Err(too_deep());
        }
        if self.operations.get() > limits::OPERATIONS {
            let limit = limits::OPERATIONS;
            return Err(format!("written out in full, this statement has over {limit} operations"));
        }
        Ok(())
    }
}

pub(super) fn too_deep() -> String {
    format!("this expression is more than {} operations deep", limits::EXPRESSION_DEPTH)
}
