//! The answers to `SHOW` and `DESCRIBE`. SQL is quoted as written, with no variable filled in.

use std::collections::{BTreeSet, HashSet};

use mqflow_expr::functions;
use regex::RegexBuilder;

use super::{Catalog, Object, TableEntry};
use crate::bind::StatementContext;
use crate::query::QueryPlanner;
use crate::syntax::{ColumnDefinition, ColumnKind, Filter, Name, Show, Source, Subject};
use crate::{Answer, Property, SqlError};

const COLUMN_HEADINGS: [&str; 6] = ["name", "type", "null", "key", "extras", "watermark"];

impl Catalog {
    pub fn show(
        &self,
        Show { subject, filter }: Show,
        settings: &[Property],
        context: &StatementContext<'_>,
    ) -> Result<Answer, SqlError> {
        let source = context.source;
        let list = |heading, names: BTreeSet<&str>| {
            (vec![heading], names.into_iter().map(|name| vec![name.to_owned()]).collect())
        };
        let (headings, mut rows): (_, Vec<Vec<String>>) = match subject {
            Subject::Fixed(heading, names) => list(heading, names.iter().copied().collect()),
            Subject::Databases => {
                list("database name", self.databases.iter().map(|it| &**it).collect())
            }
            Subject::CurrentDatabase => list("current database name", [&*self.current].into()),
            Subject::Functions | Subject::UserFunctions => {
                let declared = context.functions.names(&self.current);
                let mut names = BTreeSet::from_iter(declared.iter().map(String::as_str));
                if matches!(subject, Subject::Functions) {
                    names.extend(functions::names().map(|name| -> &str { name }));
                }
                list("function name", names)
            }
            Subject::Objects { only_views, database } => {
                database.iter().try_for_each(|name| self.check_database(name))?;
                let database = database.as_ref().map_or(&self.current, |name| &name.text);
                let names = (self.objects.iter())
                    .filter(|(key, it)| {
                        key.database == *database && (!only_views || it.keyword() == "VIEW")
                    })
                    .map(|(key, _)| key.name.as_str());
                list(if only_views { "view name" } else { "table name" }, names.collect())
            }
            Subject::Columns(name) => {
                let rows = match self.get(&name, &self.current)? {
                    Object::Table(entry) => columns(entry, context)?,
                    Object::View(view) => {
                        let planner = QueryPlanner { context, catalog: self };
                        let fields = planner.view_fields(view, &name.table)?.into_iter();
                        let row = |name, sql_type, nullable| {
                            column_row(name, sql_type, nullable, Default::default())
                        };
                        fields
                            .map(|it| row(it.name, it.sql_type.to_string(), it.nullable))
                            .collect()
                    }
                };
                (COLUMN_HEADINGS.into(), rows)
            }
            Subject::Definition(keyword, name) => {
                return match self.get(&name, &self.current)? {
                    object if object.keyword() != keyword => {
                        let (Name { text, span }, keyword) = (name.table, object.keyword());
                        Err(SqlError::at(span, format!("`{text}` takes SHOW CREATE {keyword}")))
                    }
                    Object::Table(entry) => Ok(Answer::Sql(definition(entry, source))),
                    Object::View(view) => Ok(Answer::Sql(source.quote(view.span.clone()) + ";\n")),
                };
            }
            Subject::QuerySettings => {
                let lines = settings.iter().map(|set| format!("SET {};\n", pair(set, source)));
                return Ok(Answer::Sql(lines.collect()));
            }
        };
        if let Some(filter) = filter {
            keep_matches(&mut rows, filter)?;
        }
        Ok(Answer::Rows { headings, rows })
    }
}

fn keep_matches(rows: &mut Vec<Vec<String>>, filter: Filter) -> Result<(), SqlError> {
    let pattern = regex::escape(&filter.pattern).replace('%', ".*").replace('_', ".");
    let pattern = RegexBuilder::new(&format!("(?s)^{pattern}$"))
        .case_insensitive(filter.ignores_case)
        .build()
        .map_err(|_| SqlError::at(filter.span, "this pattern is too long"))?;
    rows.retain(|row| pattern.is_match(&row[0]) != filter.negated);
    Ok(())
}

fn column_row(name: String, sql_type: String, nullable: bool, rest: [String; 3]) -> Vec<String> {
    [name, sql_type, nullable.to_string().to_uppercase()].into_iter().chain(rest).collect()
}

fn columns(
    entry: &TableEntry,
    context: &StatementContext<'_>,
) -> Result<Vec<Vec<String>>, SqlError> {
    let table = &entry.definition;
    let key: HashSet<&String> = entry.table.primary_key.iter().collect();
    let rows = entry.outputs(context)?.into_iter().zip(&table.columns).map(|(output, column)| {
        let key = if key.contains(&output.name) { "PRI" } else { "" };
        let watermark = table.watermark.as_ref().filter(|(name, ..)| name.text == output.name);
        let watermark = watermark.map(|(.., span)| context.source.quote(span.clone()));
        let rest = [key.into(), extras(column, context.source), watermark.unwrap_or_default()];
        column_row(output.name, output.value.sql_type.to_string(), output.value.nullable, rest)
    });
    Ok(rows.collect())
}

/// What makes a column other than physical.
fn extras(column: &ColumnDefinition, source: &Source<'_>) -> String {
    column.extras.clone().map(|span| source.quote(span)).unwrap_or_default()
}

fn definition(entry: &TableEntry, source: &Source<'_>) -> String {
    let table = &entry.definition;
    let quoted = |name: &Name| format!("`{}`", name.text.replace('`', "``"));
    let column = |column: &ColumnDefinition| {
        let mut words = vec![quoted(&column.name)];
        if let ColumnKind::Stored { declared, .. } = &column.kind {
            words.push(declared.sql_type.to_string());
            words.extend((!declared.nullable).then(|| "NOT NULL".to_owned()));
        }
        words
            .extend(column.extras.iter().chain(&column.comment).map(|it| source.quote(it.clone())));
        words.join(" ")
    };
    let mut elements: Vec<String> = table.columns.iter().map(column).collect();
    if let Some((name, _, span)) = &table.watermark {
        elements.push(format!("WATERMARK FOR {} AS {}", quoted(name), source.quote(span.clone())));
    }
    if !table.primary_key.is_empty() {
        let names: Vec<String> = table.primary_key.iter().map(quoted).collect();
        elements.push(format!("PRIMARY KEY ({}) NOT ENFORCED", names.join(", ")));
    }
    let temporary = if table.declaration.temporary { "TEMPORARY " } else { "" };
    let name = quoted(&table.declaration.name.table);
    let mut text = format!("CREATE {temporary}TABLE {name} (\n  {}\n)", elements.join(",\n  "));
    text.extend(table.comment.iter().map(|span| format!(" {}", source.quote(span.clone()))));
    if !table.partitioned_by.is_empty() {
        let names: Vec<String> = table.partitioned_by.iter().map(quoted).collect();
        text += &format!(" PARTITIONED BY ({})", names.join(", "));
    }
    if !table.options.is_empty() {
        let options: Vec<String> = table.options.iter().map(|it| pair(it, source)).collect();
        text += &format!(" WITH (\n  {}\n)", options.join(",\n  "));
    }
    text + ";\n"
}

fn pair(property: &Property, source: &Source<'_>) -> String {
    let [key, value] = [&property.key_span, &property.value_span].map(|span| {
        let written = &source.text[span.clone()];
        if written.ends_with('\'') { written.to_owned() } else { format!("'{written}'") }
    });
    format!("{key} = {value}")
}
