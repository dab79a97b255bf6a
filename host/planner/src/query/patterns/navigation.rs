//! Binds the expressions of `MEASURES` and `DEFINE`. What they read of a match becomes a probe.

use std::cell::{Cell, RefCell};

use mqflow_expr::aggregates::{self, Aggregate, Modifiers};
use mqflow_expr::coercion::is_integer;
use mqflow_expr::{Expr, Typed};
use mqflow_types::{Field, SqlType};
use sqlparser::ast::{
    self, DuplicateTreatment, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Spanned,
};

use crate::bind::{Binder, Hook, Output};
use crate::graph::{Probe, Summary};
use crate::syntax::bytes;
use crate::{Span, SqlError};

type Bound = Result<Typed, SqlError>;

/// Whether a function of this name looks at a match's rows.
pub fn reads_a_match(name: &str) -> bool {
    aggregates::is_aggregate(name)
        || ["FIRST", "LAST", "PREV", "NEXT"].iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Its expressions read references: the table's columns bare, and then after each variable. The
/// probes are numbered on from there. Probes and summaries name the table's columns by place.
pub struct Navigation<'n> {
    table: &'n [Output],
    variables: &'n [&'n str],
    /// The table's event time, if the rows are in that order.
    time: Option<usize>,
    /// The variable that is being defined.
    pub subject: Cell<Option<usize>>,
    pub probes: RefCell<Vec<Probe>>,
    pub summaries: RefCell<Vec<Summary>>,
}

impl<'n> Navigation<'n> {
    pub fn new(table: &'n [Output], variables: &'n [&'n str], time: Option<usize>) -> Self {
        let (subject, probes, summaries) = Default::default();
        Self { table, variables, time, subject, probes, summaries }
    }

    /// For the binder.
    pub fn references(&self) -> Vec<Output> {
        let owners = [None].into_iter().chain(self.variables.iter().map(|it| Some(it.to_string())));
        let all = owners.flat_map(|owner| self.table.iter().map(move |it| (owner.clone(), it)));
        let reference = |(number, (table, column)): (usize, (Option<String>, &Output))| Output {
            is_hidden: table.is_some() || column.is_hidden,
            table: table.or(column.table.clone().filter(|it| !self.variables.contains(&&**it))),
            value: Typed { expr: Expr::Column(number), nullable: true, ..column.value.clone() },
            ..column.clone()
        };
        all.enumerate().map(reference).collect()
    }

    /// The value, with [`Self::probes`] as its columns.
    pub fn bind_whole(&self, expression: &ast::Expr, binder: &Binder<'_>) -> Bound {
        let value = self.at_row(binder.bind(expression)?, true, 0);
        Ok(with_columns(&value, |column| Expr::Column(column - self.first_probe())))
    }

    fn first_probe(&self) -> usize {
        (self.variables.len() + 1) * self.table.len()
    }

    /// A reference's variable and column.
    fn split(&self, reference: usize) -> (Option<usize>, usize) {
        ((reference / self.table.len()).checked_sub(1), reference % self.table.len())
    }

    fn column_of(&self, probe: Probe) -> usize {
        self.first_probe() + place_in(&mut self.probes.borrow_mut(), probe)
    }

    /// As in Flink, the offset goes to each column, so the rest is computed even if there is no row.
    fn at_row(&self, value: Typed, from_end: bool, offset: usize) -> Typed {
        with_columns(&value, |reference| {
            if reference >= self.first_probe() {
                return Expr::Column(reference);
            }
            let (variable, column) = self.split(reference);
            Expr::Column(self.column_of(Probe::Cell { variable, from_end, offset, column }))
        })
    }

    /// The one variable whose rows a call's arguments read.
    fn variable_of(
        &self,
        arguments: &[Typed],
        name: &str,
        span: &Span,
    ) -> Result<Option<usize>, SqlError> {
        let references = Vec::from_iter(arguments.iter().flat_map(|it| it.expr.columns()));
        if references.iter().any(|reference| *reference >= self.first_probe()) {
            let message = format!("{name} cannot hold FIRST, LAST or an aggregate function");
            return Err(SqlError::at(span.clone(), message));
        }
        if references.is_empty() && !arguments.is_empty() {
            return Err(SqlError::at(span.clone(), format!("{name} needs a column to read"))
                .advise("the column tells whose rows are meant; COUNT(*) counts them all"));
        }
        let mut variables = references.into_iter().map(|reference| self.split(reference).0);
        let first = variables.next().flatten();
        if variables.all(|other| other == first) {
            return Ok(first);
        }
        Err(SqlError::at(span.clone(), format!("{name} must read the rows of a single variable")))
    }

    fn step(&self, name: &str, mut arguments: Vec<Typed>, span: Span) -> Bound {
        let is_physical = matches!(name, "PREV" | "NEXT");
        let offset = match &arguments[..] {
            [_] => Some(usize::from(is_physical)),
            [_, offset] if is_integer(&offset.sql_type) => {
                offset.constant_integer().and_then(|it| it.try_into().ok())
            }
            _ => None,
        };
        let Some(offset) = offset else {
            let message = format!("{name} takes a value, and perhaps a constant of 0 or more");
            return Err(SqlError::at(span, message));
        };
        let variable = self.variable_of(&arguments[..1], name, &span)?;
        // In a definition, Flink takes PREV for LAST, unless it reads the variable being defined.
        let is_of_other = self.subject.get().is_some_and(|subject| variable != Some(subject));
        if is_physical && offset > 0 && !(name == "PREV" && is_of_other) {
            return Err(SqlError::unsupported(span, &format!("{name} in this place"))
                .advise("as in Flink, count rows within the match: LAST(A.price, 1)"));
        }
        Ok(self.at_row(arguments.swap_remove(0), name != "FIRST", offset))
    }

    fn summary(&self, binder: &Binder<'_>, call: &Function, name: &str, span: Span) -> Bound {
        let arguments = match &call.args {
            FunctionArguments::List(list)
                if list.duplicate_treatment == Some(DuplicateTreatment::Distinct) =>
            {
                return Err(SqlError::unsupported(span, "DISTINCT in MATCH_RECOGNIZE"));
            }
            FunctionArguments::List(list)
                if list.args == [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]
                    && name == "COUNT"
                    && call.filter.is_none() =>
            {
                Vec::new()
            }
            _ => binder.plain_arguments(call, name, &span)?,
        };
        let variable = self.variable_of(&arguments, name, &span)?;
        let mut register = |aggregate: Aggregate, arguments: Vec<Typed>| {
            let of_table = |reference| Expr::Column(self.split(reference).1);
            let arguments = arguments.iter().map(|it| with_columns(it, of_table).expr).collect();
            let (result, summary) =
                (aggregate.result(), Summary { variable, aggregate, arguments });
            let summary = place_in(&mut self.summaries.borrow_mut(), summary);
            Typed::column(self.column_of(Probe::Summary(summary)), &result)
        };
        let modifiers = Modifiers::default();
        binder.context.bind_aggregate((&call.name, name), arguments, modifiers, &mut register)
    }

    /// As in Flink, it is a TIMESTAMP unless it is given a column of instants.
    fn row_time(&self, arguments: &[Typed], span: Span) -> Bound {
        let is_time = |argument: &Typed| match argument.expr {
            Expr::Column(it) => it < self.first_probe() && Some(self.split(it).1) == self.time,
            _ => false,
        };
        if arguments.len() > 1 || !arguments.iter().all(is_time) {
            let message = "MATCH_ROWTIME takes the event time of ORDER BY, or nothing";
            return Err(SqlError::at(span, message));
        }
        let is_instant = arguments.iter().any(|it| matches!(it.sql_type, SqlType::TimestampLtz(_)));
        let probe = Probe::Time { is_instant };
        Ok(Typed::column(self.column_of(probe), &self.field_of(probe)))
    }

    pub fn field_of(&self, probe: Probe) -> Field {
        let time = |sql_type| Field { nullable: false, ..Field::new("", sql_type) };
        let field = match probe {
            Probe::Cell { column, .. } => Field::new("", self.table[column].value.sql_type.clone()),
            Probe::Summary(summary) => self.summaries.borrow()[summary].aggregate.result(),
            Probe::Time { is_instant: true } => time(SqlType::TimestampLtz(3)),
            Probe::Time { is_instant: false } => time(SqlType::Timestamp(3)),
        };
        Field { name: self.name_of(probe), ..field }
    }

    /// Saved state of later operators goes by it, so it holds no constant of the script's.
    fn name_of(&self, probe: Probe) -> String {
        let reference = |variable: Option<usize>, column: usize| {
            let owner = variable.map(|it| format!("{}.", self.variables[it])).unwrap_or_default();
            format!("{owner}{}", self.table[column].name)
        };
        match probe {
            Probe::Cell { variable, from_end: true, offset: 0, column } => {
                reference(variable, column)
            }
            Probe::Cell { variable, from_end, offset, column } => {
                let end = if from_end { "LAST" } else { "FIRST" };
                format!("{end}({}, {offset})", reference(variable, column))
            }
            Probe::Summary(summary) => {
                let Summary { variable, aggregate, arguments } = &self.summaries.borrow()[summary];
                let columns = arguments.iter().flat_map(Expr::columns);
                let columns = Vec::from_iter(columns.map(|column| reference(*variable, column)));
                format!("{}({})", aggregate.name(), columns.join(", "))
            }
            Probe::Time { .. } => "MATCH_ROWTIME()".to_owned(),
        }
    }
}

impl Hook for Navigation<'_> {
    fn bind(&self, binder: &Binder<'_>, expression: &ast::Expr) -> Option<Bound> {
        let ast::Expr::Function(call @ Function { over: None, .. }) = expression else {
            return None;
        };
        let name = call.name.to_string().replace('`', "").to_ascii_uppercase();
        let span = bytes(call.name.span());
        let arguments = || binder.plain_arguments(call, &name, &span);
        Some(match name.as_str() {
            "MATCH_ROWTIME" => arguments().and_then(|it| self.row_time(&it, span.clone())),
            "MATCH_PROCTIME" => {
                arguments().and_then(|it| binder.call("PROCTIME", it, || span.clone()))
            }
            _ if binder.context.is_aggregate(&call.name) => self.summary(binder, call, &name, span),
            _ if reads_a_match(&name) => {
                arguments().and_then(|it| self.step(&name, it, span.clone()))
            }
            _ => return None,
        })
    }
}

/// Where the item is, once it has been added if need be.
pub fn place_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

pub fn with_columns(value: &Typed, replace: impl FnMut(usize) -> Expr) -> Typed {
    Typed { expr: renumbered(&value.expr, replace), ..value.clone() }
}

pub fn renumbered(expr: &Expr, mut replace: impl FnMut(usize) -> Expr) -> Expr {
    expr.replaced(&mut |part| match part {
        Expr::Column(column) => Some(replace(*column)),
        _ => None,
    })
}
