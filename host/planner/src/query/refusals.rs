//! Names the clauses that the planner does not act on. The patterns list every field, so that
//! a clause added to sqlparser fails the build and is not ignored.

use sqlparser::ast::{Distinct, GroupByExpr, Query, Select, SelectFlavor, TableFactor};
use sqlparser::keywords::Keyword;

use crate::bind::StatementContext;
use crate::{Span, SqlError};

/// Each clause is: whether it is present, its name and its keyword.
fn refuse(
    clauses: &[(bool, &str, Keyword)],
    start: usize,
    context: &StatementContext<'_>,
) -> Result<(), SqlError> {
    let present = clauses.iter().filter(|(present, ..)| *present);
    let place = |keyword| context.source.find_keyword(start, &[keyword]);
    context
        .each(present.map(|(_, name, keyword)| {
            Err::<(), _>(SqlError::unsupported(place(*keyword), name))
        }))?;
    Ok(())
}

pub fn check_query(
    query: &Query,
    start: usize,
    context: &StatementContext<'_>,
) -> Result<(), SqlError> {
    let Query {
        with: _,
        body: _,
        order_by: _,
        limit_clause: _,
        fetch: _,
        locks,
        for_clause,
        settings,
        format_clause,
        pipe_operators,
    } = query;
    let clauses = [
        (!locks.is_empty() || for_clause.is_some(), "a FOR clause", Keyword::FOR),
        (settings.is_some(), "SETTINGS", Keyword::SETTINGS),
        (format_clause.is_some(), "FORMAT", Keyword::FORMAT),
        (!pipe_operators.is_empty(), "the pipe operator", Keyword::SELECT),
    ];
    refuse(&clauses, start, context)
}

pub fn check_select(
    select: &Select,
    start: usize,
    context: &StatementContext<'_>,
) -> Result<(), SqlError> {
    let Select {
        select_token: _,
        // Hints are taken from the tokens.
        optimizer_hints: _,
        distinct,
        select_modifiers,
        top,
        top_before_distinct: _,
        projection: _,
        exclude,
        into,
        from: _,
        lateral_views,
        prewhere,
        selection: _,
        connect_by,
        group_by,
        cluster_by,
        distribute_by,
        sort_by,
        having: _,
        named_window: _,
        qualify: _,
        window_before_qualify: _,
        value_table_mode,
        flavor,
    } = select;
    let groups =
        !matches!(group_by, GroupByExpr::Expressions(_, modifiers) if modifiers.is_empty());
    let distinct = matches!(distinct, Some(Distinct::On(_)));
    let modified = select_modifiers.is_some()
        || value_table_mode.is_some()
        || *flavor != SelectFlavor::Standard;
    let clauses = [
        (groups, "this form of GROUP BY", Keyword::GROUP),
        (distinct, "DISTINCT ON", Keyword::DISTINCT),
        (top.is_some(), "TOP", Keyword::TOP),
        (!sort_by.is_empty(), "SORT BY", Keyword::SORT),
        (!cluster_by.is_empty(), "CLUSTER BY", Keyword::CLUSTER),
        (!distribute_by.is_empty(), "DISTRIBUTE BY", Keyword::DISTRIBUTE),
        (!connect_by.is_empty(), "CONNECT BY", Keyword::CONNECT),
        (!lateral_views.is_empty(), "LATERAL VIEW", Keyword::LATERAL),
        (prewhere.is_some(), "PREWHERE", Keyword::PREWHERE),
        (into.is_some(), "SELECT INTO", Keyword::INTO),
        (exclude.is_some(), "EXCLUDE", Keyword::EXCLUDE),
        (modified, "this form of SELECT", Keyword::SELECT),
    ];
    refuse(&clauses, start, context)
}

pub fn table_factor(factor: &TableFactor, span: Span) -> SqlError {
    match factor {
        TableFactor::Table { args: Some(_), .. }
        | TableFactor::TableFunction { .. }
        | TableFactor::Function { .. } => SqlError::unsupported(
            span,
            "a table function other than TUMBLE, HOP, CUMULATE, SESSION and UNNEST",
        )
        .advise("for one that CREATE FUNCTION declares, write LATERAL TABLE(f(…))"),
        TableFactor::Table { version: Some(_), .. } => {
            SqlError::unsupported(span, "this way to name a version")
        }
        TableFactor::Table { sample: Some(_), .. }
        | TableFactor::Derived { sample: Some(_), .. } => {
            SqlError::unsupported(span, "TABLESAMPLE")
        }
        TableFactor::Pivot { .. } => SqlError::unsupported(span, "PIVOT"),
        TableFactor::Unpivot { .. } => SqlError::unsupported(span, "UNPIVOT"),
        _ => SqlError::unsupported(span, "this kind of table in FROM"),
    }
}
