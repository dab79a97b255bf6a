//! The databases, tables and views that a script has declared.

mod alter;
mod derive;
mod functions;
mod show;
mod table;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

pub use self::derive::add_query_columns;
pub use self::functions::Functions;
pub use self::table::TableEntry;
use crate::bind::{Output, StatementContext};
use crate::syntax::{AlterTable, CreateTable, CreateView, Declaration, Name, QueryText, TableName};
use crate::{Span, SqlError, Table};

const DEFAULT_DATABASE: &str = "default_database";

pub enum Object {
    Table(Box<TableEntry>),
    View(View),
}

pub struct View {
    /// Of the statement that created it.
    pub span: Span,
    pub query: QueryText,
    /// The database that was current at its creation.
    pub database: String,
    /// The names that the query's columns had then.
    pub query_columns: Vec<String>,
    /// The names that replace them, if any.
    pub listed_columns: Vec<String>,
}

impl Object {
    fn keyword(&self) -> &'static str {
        match self {
            Self::Table(_) => "TABLE",
            Self::View(_) => "VIEW",
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    database: String,
    name: String,
    /// A temporary object hides a permanent namesake.
    temporary: bool,
}

impl Key {
    fn new(name: &TableName, current: &str, temporary: bool) -> Self {
        let database = name.database.as_ref().map_or(current, |database| &database.text).into();
        Self { database, name: name.table.text.clone(), temporary }
    }

    /// The name in messages and checkpoints.
    fn shown(&self) -> String {
        match self.database.as_str() {
            DEFAULT_DATABASE => self.name.clone(),
            database => format!("{database}.{}", self.name),
        }
    }
}

pub struct Catalog {
    objects: BTreeMap<Key, Object>,
    databases: BTreeSet<String>,
    current: String,
}

impl Default for Catalog {
    fn default() -> Self {
        let current = DEFAULT_DATABASE.to_owned();
        Self { objects: BTreeMap::new(), databases: BTreeSet::from([current.clone()]), current }
    }
}

fn not_empty(Name { text, span }: &Name) -> SqlError {
    SqlError::at(span.clone(), format!("the database `{text}` is not empty")).advise("add CASCADE")
}

impl Catalog {
    pub fn current_database(&self) -> &str {
        &self.current
    }

    pub fn create_database(&mut self, name: Name, if_not_exists: bool) -> Result<(), SqlError> {
        if self.databases.insert(name.text.clone()) || if_not_exists {
            return Ok(());
        }
        Err(SqlError::at(name.span, format!("the database `{}` already exists", name.text)))
    }

    pub fn use_database(&mut self, name: Name) -> Result<(), SqlError> {
        self.check_database(&name)?;
        self.current = name.text;
        Ok(())
    }

    pub fn drop_database(
        &mut self,
        name: Name,
        if_exists: bool,
        cascade: bool,
    ) -> Result<(), SqlError> {
        if !if_exists {
            self.check_database(&name)?;
        }
        let Name { text, span } = name.clone();
        if text == self.current {
            return Err(SqlError::at(span, format!("the database `{text}` is in use"))
                .advise("USE another one first"));
        }
        let is_inside = |key: &Key| key.database == text && !key.temporary;
        if !cascade && self.objects.keys().any(is_inside) {
            return Err(not_empty(&name));
        }
        self.objects.retain(|key, _| !is_inside(key));
        self.databases.remove(&text);
        Ok(())
    }

    fn check_database(&self, name: &Name) -> Result<(), SqlError> {
        if self.databases.contains(&name.text) {
            return Ok(());
        }
        let known: Vec<&str> = self.databases.iter().map(String::as_str).collect();
        Err(SqlError::unknown(name.span.clone(), "database", &name.text, &known))
    }

    /// Where a new object goes, unless `IF NOT EXISTS` finds one there.
    fn vacancy(&self, declaration: &Declaration) -> Result<Option<Key>, SqlError> {
        let Declaration { name, temporary, if_not_exists } = declaration;
        // Flink keeps temporary objects apart, so their database need not exist.
        if let Some(database) = name.database.as_ref().filter(|_| !temporary) {
            self.check_database(database)?;
        }
        let key = Key::new(name, &self.current, *temporary);
        match self.objects.get(&key) {
            None => Ok(Some(key)),
            Some(_) if *if_not_exists => Ok(None),
            Some(object) => {
                let kind = object.keyword().to_lowercase();
                let message = format!("the {kind} `{}` already exists", key.name);
                Err(SqlError::at(name.table.span.clone(), message))
            }
        }
    }

    /// Returns the table, unless `IF NOT EXISTS` found one.
    pub fn create_table(
        &mut self,
        mut definition: CreateTable,
        context: &StatementContext<'_>,
    ) -> Result<Option<Arc<Table>>, SqlError> {
        let Some(key) = self.vacancy(&definition.declaration)? else { return Ok(None) };
        if let Some(like) = definition.like.take() {
            let base = self.table(&like.base, "LIKE")?;
            context.findings.borrow_mut().base = Some(base.table.span.clone());
            derive::inherit(&mut definition, base, &like)?;
        }
        let entry = TableEntry::new(key.shown(), definition, context)?;
        let table = entry.table.clone();
        self.objects.insert(key, Object::Table(Box::new(entry)));
        Ok(Some(table))
    }

    /// Returns the table before and after, unless `IF EXISTS` found none.
    pub fn alter_table(
        &mut self,
        AlterTable { name, if_exists, change }: AlterTable,
        context: &StatementContext<'_>,
    ) -> Result<Option<[Arc<Table>; 2]>, SqlError> {
        if if_exists && self.get(&name, &self.current).is_err() {
            return Ok(None);
        }
        let old = self.table(&name, "ALTER TABLE")?;
        let (before, mut definition) = (old.table.clone(), old.definition.clone());
        let old_key = Key::new(&name, &self.current, definition.declaration.temporary);
        // The new place tells the altered table from the one that earlier statements use.
        definition.declaration =
            Declaration { name, if_not_exists: false, ..definition.declaration };
        alter::apply(&mut definition, change)?;
        self.objects.remove(&old_key);
        Ok(self.create_table(definition, context)?.map(|after| [before, after]))
    }

    /// For a table whose columns are no longer known.
    pub fn forget(&mut self, name: &str) {
        self.objects.retain(|key, _| key.name != name);
    }

    /// `columns` are those of the view's query.
    pub fn create_view(&mut self, view: CreateView, columns: &[Output]) -> Result<(), SqlError> {
        let Some(key) = self.vacancy(&view.declaration)? else { return Ok(()) };
        let (given, needed) = (view.columns.len(), columns.len());
        if given != 0 && given != needed {
            let message = format!("the view names {given} columns, but its query has {needed}");
            return Err(SqlError::at(view.declaration.name.table.span, message));
        }
        let listed = view.columns.iter().map(|name| (&name.text, &name.span));
        let own = columns.iter().skip(given).map(|column| (&column.name, &column.span));
        let mut seen = HashSet::new();
        if let Some((name, span)) = listed.chain(own).find(|(name, _)| !seen.insert(*name)) {
            return Err(SqlError::at(span.clone(), format!("two columns are called `{name}`"))
                .advise("give the view's columns different names"));
        }
        let view = View {
            span: view.span,
            query: view.query,
            database: self.current.clone(),
            query_columns: columns.iter().map(|column| column.name.clone()).collect(),
            listed_columns: view.columns.into_iter().map(|name| name.text).collect(),
        };
        self.objects.insert(key, Object::View(view));
        Ok(())
    }

    /// `keyword` is `TABLE` or `VIEW`.
    pub fn remove(
        &mut self,
        keyword: &str,
        name: &TableName,
        temporary: bool,
        if_exists: bool,
    ) -> Result<(), SqlError> {
        let key = |temporary| Key::new(name, &self.current, temporary);
        let is_hiding = self.objects.contains_key(&key(true));
        let is_found = self.objects.get(&key(temporary)).is_some_and(|o| o.keyword() == keyword);
        let is_blocked = is_hiding && !temporary;
        if is_found && !is_blocked {
            self.objects.remove(&key(temporary));
            return Ok(());
        }
        if if_exists && !is_blocked {
            return Ok(());
        }
        let keyword = self.get(name, &self.current)?.keyword();
        let temporary = if is_hiding { "TEMPORARY " } else { "" };
        let Name { text, span } = name.table.clone();
        Err(SqlError::at(span, format!("`{text}` takes DROP {temporary}{keyword}")))
    }

    /// `database` is the one that an unqualified name means.
    pub fn get(&self, name: &TableName, database: &str) -> Result<&Object, SqlError> {
        let find = |temporary| self.objects.get(&Key::new(name, database, temporary));
        if let Some(object) = find(true).or_else(|| find(false)) {
            return Ok(object);
        }
        name.database.iter().try_for_each(|database| self.check_database(database))?;
        let wanted = Key::new(name, database, false);
        let neighbours = self.objects.keys().filter(|key| key.database == wanted.database);
        let known: Vec<&str> = neighbours.map(|key| key.name.as_str()).collect();
        let error = SqlError::unknown(name.table.span.clone(), "table", &wanted.name, &known);
        Err(match self.objects.keys().find(|key| key.name == wanted.name) {
            Some(key) => error.advise(format!("did you mean `{}`.`{}`?", key.database, key.name)),
            None if crate::suggest(&wanted.name, known).is_some() => error,
            None => {
                let choices = error.help.as_ref().map(|it| format!("{it}\n")).unwrap_or_default();
                error.advise(choices + "if another file declares it, give that with --init")
            }
        })
    }

    /// For a `clause` that takes no view.
    pub fn table(&self, name: &TableName, clause: &str) -> Result<&TableEntry, SqlError> {
        match self.get(name, &self.current)? {
            Object::Table(entry) => Ok(entry),
            Object::View(_) => {
                let Name { text, span } = name.table.clone();
                Err(SqlError::at(span, format!("{clause} needs a table, but `{text}` is a view")))
            }
        }
    }
}
