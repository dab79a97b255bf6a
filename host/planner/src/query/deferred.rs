//! The calls that one row cannot answer. Binding gives each a symbol, and an operator fills that in.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use mqflow_expr::aggregates::{self, Aggregate, Modifiers};
use mqflow_expr::user::Kind;
use mqflow_expr::{Expr, Typed, logic};
use mqflow_types::{Field, SqlType};
use sqlparser::ast::{
    self, DuplicateTreatment, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments, JsonNullClause, NamedWindowDefinition, NullTreatment, Select, Spanned,
};

use super::over::OverWindow;
use super::subquery_values::Subquery;
use super::windows::{self, GroupWindow, WindowPart};
use super::{QueryPlanner, Scope};
use crate::bind::{Binder, Hook};
use crate::syntax::bytes;
use crate::{Span, SqlError};

#[derive(Clone, PartialEq)]
pub enum Deferred {
    Aggregate(AggregateCall),
    /// `GROUPING` of these keys.
    Grouping(Vec<Typed>),
    /// `TUMBLE_START` and its like.
    WindowPart(WindowPart, GroupWindow),
    RowNumber(OverWindow),
    Over(OverWindow, AggregateCall),
    Watermark(Typed),
}

#[derive(Clone, PartialEq)]
pub struct AggregateCall {
    pub aggregate: Aggregate,
    pub arguments: Vec<Typed>,
    pub filter: Option<Typed>,
}

impl AggregateCall {
    pub fn inputs(&self) -> impl Iterator<Item = &Typed> {
        self.arguments.iter().chain(&self.filter)
    }
}

#[derive(Clone)]
pub struct Entry {
    /// The function as it is called, in upper case.
    pub name: String,
    pub call: Deferred,
    pub span: Span,
    pub text: String,
}

/// Those of one SELECT.
pub struct Deferrals<'p> {
    pub planner: &'p QueryPlanner<'p>,
    pub named_windows: &'p [NamedWindowDefinition],
    pub scope: Scope<'p>,
    /// By symbol, until they are joined.
    pub subqueries: RefCell<BTreeMap<usize, Subquery>>,
    /// By symbol.
    pub entries: RefCell<BTreeMap<usize, Entry>>,
    /// Whether there was any such call, even a faulty one.
    pub is_needed: Cell<bool>,
}

/// Whether a call of this name needs an operator, with or without `OVER`.
pub fn is_deferred(name: &str) -> bool {
    aggregates::is_aggregate(name)
        || windows::part_of(name).is_some()
        || ["GROUPING", "GROUPING_ID", "CURRENT_WATERMARK"]
            .iter()
            .any(|known| known.eq_ignore_ascii_case(name))
}

impl Hook for Deferrals<'_> {
    fn bind(&self, binder: &Binder<'_>, expression: &ast::Expr) -> Option<Result<Typed, SqlError>> {
        if let Some(planned) = self.planner.subquery_value(expression, binder, self.scope) {
            self.is_needed.set(true);
            return Some(planned.map(|(subquery, result)| {
                let symbol = self.planner.context.new_symbol(&result.name);
                self.subqueries.borrow_mut().insert(symbol, subquery);
                Typed::column(symbol, &result)
            }));
        }
        let ast::Expr::Function(function) = expression else { return None };
        let (name, is_deferred) = match self.planner.context.user_function(&function.name).ok()? {
            Some(declared) => (format!("`{}`", declared.name), declared.kind() == Kind::Aggregate),
            None => {
                let name = function.name.to_string().replace('`', "").to_ascii_uppercase();
                let is_deferred = function.over.is_some() || is_deferred(&name);
                (name, is_deferred)
            }
        };
        is_deferred.then(|| {
            self.is_needed.set(true);
            let text = self.planner.context.text_of(expression);
            self.call(binder, &Site { name, function, span: bytes(function.name.span()), text })
        })
    }
}

/// A call as it is written.
pub struct Site<'q> {
    /// In upper case, or for a declared function in backticks.
    pub name: String,
    pub function: &'q Function,
    pub span: Span,
    pub text: String,
}

impl<'p> Deferrals<'p> {
    /// For aggregates that no SELECT has.
    pub fn new(planner: &'p QueryPlanner<'p>) -> Self {
        let (entries, subqueries, is_needed) = Default::default();
        Self {
            planner,
            named_windows: &[],
            scope: Scope::new("", 0),
            entries,
            subqueries,
            is_needed,
        }
    }

    pub fn within(planner: &'p QueryPlanner<'p>, scope: Scope<'p>) -> Self {
        Self { scope, ..Self::new(planner) }
    }

    pub fn of_select(planner: &'p QueryPlanner<'p>, select: &'p Select, scope: Scope<'p>) -> Self {
        Self { named_windows: &select.named_window, ..Self::within(planner, scope) }
    }

    pub fn defer(&self, call: Deferred, result: &Field, site: &Site<'_>) -> Typed {
        let Site { name, span, text, .. } = site;
        self.enter(
            Entry { name: name.clone(), call, span: span.clone(), text: text.clone() },
            result,
        )
    }

    /// Equal calls share a symbol.
    fn enter(&self, entry: Entry, result: &Field) -> Typed {
        let mut entries = self.entries.borrow_mut();
        let same =
            entries.iter().find(|(_, known)| known.call == entry.call).map(|(symbol, _)| *symbol);
        let symbol = same.unwrap_or_else(|| self.planner.context.new_symbol(&entry.text));
        entries.entry(symbol).or_insert(entry);
        Typed::column(symbol, result)
    }

    /// An aggregate function that the script does not call itself.
    pub fn implied(
        &self,
        name: &str,
        arguments: Vec<Typed>,
        span: &Span,
    ) -> Result<Typed, SqlError> {
        let mut register = |aggregate: Aggregate, arguments| {
            let result = aggregate.result();
            let call = Deferred::Aggregate(AggregateCall { aggregate, arguments, filter: None });
            self.enter(
                Entry { name: name.into(), call, span: span.clone(), text: name.into() },
                &result,
            )
        };
        aggregates::bind(
            name,
            arguments,
            Modifiers::default(),
            self.planner.context.settings.zone,
            &mut register,
        )
        .map_err(|fault| SqlError::at(span.clone(), fault))
    }

    /// The symbols of the aggregates of `GROUP BY`.
    pub fn aggregates(&self) -> Vec<Typed> {
        let typed = |(symbol, entry): (&usize, &Entry)| match &entry.call {
            Deferred::Aggregate(call) => Some(Typed::column(*symbol, &call.aggregate.result())),
            _ => None,
        };
        self.entries.borrow().iter().filter_map(typed).collect()
    }

    pub fn is_row_number(&self, symbol: usize) -> bool {
        matches!(
            self.entries.borrow().get(&symbol),
            Some(Entry { call: Deferred::RowNumber(_), .. })
        )
    }

    /// Takes out the entries for which `pick` gives something.
    pub fn take<T>(&self, pick: impl Fn(&Deferred) -> Option<T>) -> Vec<(Expr, T, Entry)> {
        let mut entries = self.entries.borrow_mut();
        let picked = entries.extract_if(.., |_, entry| pick(&entry.call).is_some());
        let with_pick = |(symbol, entry): (usize, Entry)| {
            Some((Expr::Column(symbol), pick(&entry.call)?, entry))
        };
        picked.filter_map(with_pick).collect()
    }

    pub fn has_aggregates(&self) -> bool {
        self.entries.borrow().values().any(|entry| {
            matches!(
                entry.call,
                Deferred::Aggregate(_) | Deferred::Grouping(_) | Deferred::WindowPart(..)
            )
        })
    }

    fn call(&self, binder: &Binder<'_>, site: &Site<'_>) -> Result<Typed, SqlError> {
        let Site { name, function, span, .. } = site;
        if let Some(window) = &function.over {
            return self.over(binder, site, window);
        }
        if self.planner.context.is_aggregate(&function.name) {
            return self.aggregate(binder, site, Vec::new(), Deferred::Aggregate);
        }
        let arguments = binder.plain_arguments(function, name, span)?;
        let (call, sql_type) = match (windows::part_of(name), &arguments[..]) {
            (Some((shape, part)), _) => {
                let window = GroupWindow::new(shape, arguments, span)?;
                let sql_type = part.sql_type(&window.time.sql_type);
                (Deferred::WindowPart(part, window), sql_type)
            }
            (None, [time]) if name == "CURRENT_WATERMARK" => {
                let result = Field::new(name, time.sql_type.clone());
                return Ok(self.defer(Deferred::Watermark(time.clone()), &result, site));
            }
            (None, _) if name == "CURRENT_WATERMARK" => {
                return Err(SqlError::at(span.clone(), format!("{name} takes 1 argument")));
            }
            (None, keys) if (1..64).contains(&keys.len()) => {
                (Deferred::Grouping(arguments), SqlType::BigInt)
            }
            _ => return Err(SqlError::at(span.clone(), format!("{name} takes 1 to 63 keys"))),
        };
        Ok(self.defer(call, &Field { nullable: false, ..Field::new(name, sql_type) }, site))
    }

    /// `added` follow the written arguments. `wrap` makes the entry of each stored aggregate.
    pub fn aggregate(
        &self,
        binder: &Binder<'_>,
        site: &Site<'_>,
        added: Vec<Typed>,
        wrap: impl Fn(AggregateCall) -> Deferred,
    ) -> Result<Typed, SqlError> {
        let place = |fault| SqlError::at(site.span.clone(), fault);
        let (arguments, modifiers) = aggregate_arguments(site)?;
        let arguments =
            arguments.into_iter().map(|it| binder.bind(it)).chain(added.into_iter().map(Ok));
        let arguments = arguments.collect::<Result<_, _>>()?;
        let filter = site.function.filter.as_ref().map(|filter| binder.bind(filter)).transpose()?;
        let filter = filter.map(|it| logic::condition("FILTER", it)).transpose().map_err(place)?;
        let mut register = |aggregate: Aggregate, arguments| {
            let result = aggregate.result();
            let call = AggregateCall { aggregate, arguments, filter: filter.clone() };
            self.defer(wrap(call), &result, site)
        };
        let name = (&site.function.name, site.name.as_str());
        self.planner.context.bind_aggregate(name, arguments, modifiers, &mut register)
    }
}

fn aggregate_arguments<'q>(site: &Site<'q>) -> Result<(Vec<&'q ast::Expr>, Modifiers), SqlError> {
    let Site { name, function, span, .. } = site;
    let refusal = |what: &str| SqlError::unsupported(span.clone(), &format!("{name} with {what}"));
    let (FunctionArguments::List(list), FunctionArguments::None) =
        (&function.args, &function.parameters)
    else {
        return Err(refusal("such arguments"));
    };
    if !function.within_group.is_empty() {
        return Err(refusal("WITHIN GROUP"));
    }
    let ignores = |treatment: &NullTreatment| *treatment == NullTreatment::IgnoreNulls;
    let mut ignore_nulls = function.null_treatment.as_ref().map(ignores);
    for clause in &list.clauses {
        ignore_nulls = Some(match clause {
            FunctionArgumentClause::IgnoreOrRespectNulls(treatment) => ignores(treatment),
            FunctionArgumentClause::JsonNullClause(on) => *on == JsonNullClause::AbsentOnNull,
            FunctionArgumentClause::OrderBy(_) => return Err(refusal("ORDER BY")),
            _ => return Err(refusal("this clause")),
        });
    }
    let distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
    let arguments = match &list.args[..] {
        [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if name == "COUNT" && !distinct => {
            Vec::new()
        }
        arguments => {
            let plain = arguments.iter().map(|argument| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expression)) => Ok(expression),
                _ => Err(refusal("such an argument")),
            });
            plain.collect::<Result<_, _>>()?
        }
    };
    Ok((arguments, Modifiers { distinct, ignore_nulls, is_framed: function.over.is_some() }))
}
