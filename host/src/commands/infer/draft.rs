//! A table as it is being worked out, and its text.

use mqflow_formats::outline::Remark;
use mqflow_runtime::shown;
use mqflow_types::{Field, SqlType};

use super::given::{Pairs, has, pair};
use super::names::quoted;

/// A `ROW` that is longer gets a line for each field.
const LONGEST_ROW: usize = 72;
const REMARKS_PER_COLUMN: usize = 10;
const INDENT: &str = "  ";

#[derive(Clone, Default)]
pub struct Draft {
    pub name: String,
    pub columns: Vec<Field>,
    pub remarks: Vec<Remark>,
    /// Computed columns and the watermark.
    pub clauses: Vec<Clause>,
    pub primary_key: Vec<String>,
    /// Comments below the last column.
    pub hints: Vec<String>,
    pub options: Pairs,
}

#[derive(Clone)]
pub struct Clause {
    pub comment: Option<String>,
    pub sql: String,
}

impl Draft {
    pub fn new(name: &str, columns: Vec<Field>, options: &Pairs) -> Self {
        Self { name: name.into(), columns, options: options.clone(), ..Self::default() }
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name)
    }

    pub fn option(&self, key: &str) -> Option<&str> {
        self.options.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    /// Unless the user has given that option.
    pub fn set_default(&mut self, key: &str, value: &str) {
        if !has(&self.options, key) {
            self.options.push(pair(key, value));
        }
    }

    /// About the whole table.
    pub fn remark(&mut self, text: impl Into<String>) {
        self.remarks.push(Remark { path: Vec::new(), text: text.into() });
    }

    pub fn text(&self) -> String {
        let is_placed = |it: &&Remark| it.path.first().is_some_and(|name| self.has_column(name));
        let heading = remarks(self.remarks.iter().filter(|it| !is_placed(it)), usize::MAX);
        let columns = self.columns.iter().map(|column| {
            let own = self.remarks.iter().filter(|it| it.path.first() == Some(&column.name));
            format!("{}{INDENT}{}", remarks(own, REMARKS_PER_COLUMN), field(column, INDENT))
        });
        let clauses = self.clauses.iter().map(|Clause { comment: text, sql }| {
            format!("{}{INDENT}{sql}", text.as_deref().map(comment).unwrap_or_default())
        });
        let key = Vec::from_iter(self.primary_key.iter().map(|name| quoted(name))).join(", ");
        let key = (!key.is_empty()).then(|| format!("{INDENT}PRIMARY KEY ({key}) NOT ENFORCED"));
        let options = (self.options.iter())
            .map(|(key, value)| format!("{INDENT}{} = {}", literal(key), literal(value)));
        format!(
            "CREATE TABLE {} (\n{heading}{}\n{}) WITH (\n{}\n);\n",
            quoted(&self.name),
            Vec::from_iter(columns.chain(clauses).chain(key)).join(",\n"),
            String::from_iter(self.hints.iter().map(|hint| comment(hint))),
            Vec::from_iter(options).join(",\n")
        )
    }
}

fn remarks<'a>(mut remarks: impl Iterator<Item = &'a Remark>, most: usize) -> String {
    let line = |Remark { path, text }: &Remark| match path.as_slice() {
        [] => comment(text),
        path => comment(&format!("{}: {text}", path.join("."))),
    };
    let shown = String::from_iter(remarks.by_ref().take(most).map(line));
    match remarks.count() {
        0 => shown,
        more => shown + &comment(&format!("and {more} more such remarks")),
    }
}

/// One line, whatever `text` holds. Some tools cut a script at every semicolon.
fn comment(text: &str) -> String {
    format!("{INDENT}-- {}\n", shown::line(text).replace(';', "\\u{3b}"))
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn field(field: &Field, indent: &str) -> String {
    format!("{} {}", quoted(&field.name), type_text(&field.sql_type, indent))
}

fn type_text(sql_type: &SqlType, indent: &str) -> String {
    match sql_type {
        SqlType::Array(item) => format!("ARRAY<{}>", type_text(item, indent)),
        SqlType::Map(key, value) => {
            format!("MAP<{}, {}>", type_text(key, indent), type_text(value, indent))
        }
        SqlType::Row(fields) => {
            let inner = format!("{indent}{INDENT}");
            let fields = Vec::from_iter(fields.iter().map(|it| field(it, &inner)));
            match fields.join(", ") {
                line if line.len() <= LONGEST_ROW => format!("ROW<{line}>"),
                _ => format!("ROW<\n{inner}{}\n{indent}>", fields.join(&format!(",\n{inner}"))),
            }
        }
        simple => simple.to_string(),
    }
}
