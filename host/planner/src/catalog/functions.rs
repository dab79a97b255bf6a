//! The functions that a script has declared, and which of them a name means.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mqflow_expr::user::{Class, Library};

use super::Catalog;
use crate::syntax::{FunctionAction, FunctionCommand, Name, Shelf, TableName};
use crate::{SqlError, suggest};

/// `None` for a class that the library lacks, which its declaration has reported.
pub type Declared = Option<Arc<dyn Class>>;

/// A system function's database is empty, and names are in lower case.
type Key = (Shelf, String, String);

pub struct Functions<'a> {
    library: Option<&'a dyn Library>,
    declared: RefCell<BTreeMap<Key, Declared>>,
}

fn key(shelf: Shelf, name: &TableName, current: &str) -> Key {
    let database = match &name.database {
        _ if shelf == Shelf::System => "",
        Some(database) => &database.text,
        None => current,
    };
    (shelf, database.into(), name.table.text.to_lowercase())
}

impl<'a> Functions<'a> {
    pub fn new(library: Option<&'a dyn Library>) -> Self {
        Self { library, declared: RefCell::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.declared.borrow().is_empty()
    }

    /// `database` is the one that a name without its own is in.
    pub fn find(&self, name: &TableName, database: &str, is_built_in: bool) -> Option<Declared> {
        let shelves = match name.database {
            Some(_) => &[Shelf::Temporary, Shelf::Permanent][..],
            None if is_built_in => &[Shelf::System],
            None => &[Shelf::System, Shelf::Temporary, Shelf::Permanent],
        };
        let declared = self.declared.borrow();
        shelves.iter().find_map(|shelf| declared.get(&key(*shelf, name, database)).cloned())
    }

    /// Those that need no database before them, where `database` is the current one.
    pub fn names(&self, database: &str) -> BTreeSet<String> {
        let declared = self.declared.borrow();
        let seen = declared.keys().filter(|key| key.0 == Shelf::System || key.1 == database);
        seen.map(|key| key.2.clone()).collect()
    }

    /// For `DROP DATABASE`, with `CASCADE` or not.
    pub fn drop_database(&self, name: &Name, cascade: bool) -> Result<(), SqlError> {
        let is_inside = |key: &Key| key.0 == Shelf::Permanent && key.1 == name.text;
        if !cascade && self.declared.borrow().keys().any(is_inside) {
            return Err(super::not_empty(name));
        }
        self.declared.borrow_mut().retain(|key, _| !is_inside(key));
        Ok(())
    }

    pub fn execute(&self, command: FunctionCommand, catalog: &Catalog) -> Result<(), SqlError> {
        let FunctionCommand { shelf, name, is_conditional, action } = command;
        let (own, Name { text, span }) = (key(shelf, &name, &catalog.current), name.table.clone());
        let exists = self.declared.borrow().contains_key(&own);
        let class = match (action, exists) {
            (FunctionAction::Create(class), false) | (FunctionAction::Alter(class), true) => class,
            (FunctionAction::Drop, true) => {
                self.declared.borrow_mut().remove(&own);
                return Ok(());
            }
            _ if is_conditional => return Ok(()),
            (_, true) => {
                return Err(SqlError::at(span, format!("the function `{text}` already exists")));
            }
            (_, false) => {
                let message = format!("there is no {} `{text}`", shelf.words().to_lowercase());
                return Err(SqlError::at(span, message)
                    .advise("say TEMPORARY and SYSTEM as its CREATE does, or add IF EXISTS"));
            }
        };
        if let Some(database) = name.database.as_ref().filter(|_| shelf == Shelf::Permanent) {
            catalog.check_database(database)?;
        }
        let found = self.class(&class, &own.2);
        self.declared.borrow_mut().insert(own, found.as_ref().ok().cloned());
        found.map(drop)
    }

    fn class(&self, Name { text, span }: &Name, name: &str) -> Result<Arc<dyn Class>, SqlError> {
        let found = self.library.map_or(Ok(None), |library| library.find(text));
        found.map_err(|cause| SqlError::at(span.clone(), cause))?.ok_or_else(|| {
            let nearest = suggest(text, self.library.iter().flat_map(|library| library.classes()));
            let nearest = nearest.map(|it| format!("did you mean '{it}'? If not, "));
            let name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "-");
            SqlError::at(span.clone(), format!("no plugin has a function for the class '{text}'"))
                .advise(format!(
                    "{}write it in Rust, as mqflow runs no Java or Python: `mqflow plugins new \
                     {name} --kind function` makes a crate, and '{text}' goes into its \
                     src/lib.rs, as the first argument of `Function::scalar`, `table` or \
                     `aggregate`",
                    nearest.unwrap_or_default()
                ))
        })
    }
}
