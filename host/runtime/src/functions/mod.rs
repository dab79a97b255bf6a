//! Gives the planner the registry's functions, and runs them on columns.

mod accumulator;
mod overload;
mod parameters;
mod values;

use std::collections::HashMap;
use std::sync::Arc;

use mqflow_connector_api::{self as api, FunctionKind};
use mqflow_expr::user::{About, Class, Kind, Library, Overload, Signature};
use mqflow_formats::rows::{data_type_of, sql_type_of};
use mqflow_types::SqlType;
use parking_lot::Mutex;

use self::overload::PluginOverload;
pub use self::parameters::{JOB_PARAMETERS, is_job_parameter, job_parameters};
use crate::registry::{RegisteredFunction, Registry};

/// The functions of one script.
pub struct PluginLibrary(Vec<Arc<PluginClass>>);

impl Registry {
    pub fn library(&self) -> PluginLibrary {
        PluginLibrary(self.functions.iter().filter_map(PluginClass::new).map(Arc::new).collect())
    }
}

impl Library for PluginLibrary {
    fn find(&self, class: &str) -> Result<Option<Arc<dyn Class>>, String> {
        let mut found = self.0.iter().filter(|it| it.names().any(|name| name == class));
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => Err(format!(
                "two functions stand for the class '{class}' ({} and {}); remove one",
                first.registered.origin(),
                second.registered.origin()
            )),
            (only, _) => Ok(only.map(|only| only.clone() as _)),
        }
    }

    fn classes(&self) -> Vec<&str> {
        self.0.iter().flat_map(|class| class.names()).collect()
    }
}

struct PluginClass {
    registered: Arc<RegisteredFunction>,
    about: About,
    /// Calls of one signature share what the function sets up.
    overloads: Mutex<HashMap<api::Signature, Arc<PluginOverload>>>,
}

impl PluginClass {
    fn new(registered: &Arc<RegisteredFunction>) -> Option<Self> {
        let spec = registered.function.spec();
        let about = About {
            class: spec.classes.first()?.clone(),
            kind: match spec.kind {
                FunctionKind::Scalar => Kind::Scalar,
                FunctionKind::Table => Kind::Table,
                FunctionKind::Aggregate => Kind::Aggregate,
                _ => return None,
            },
            is_deterministic: spec.is_deterministic,
            retracts: spec.retracts,
            merges: spec.merges,
        };
        Some(Self { registered: registered.clone(), about, overloads: Mutex::default() })
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.registered.function.spec().classes.iter().map(String::as_str)
    }
}

impl Class for PluginClass {
    fn about(&self) -> &About {
        &self.about
    }

    fn signatures(&self, given: &[SqlType]) -> Result<Vec<Signature>, String> {
        let given = Vec::from_iter(given.iter().map(data_type_of));
        let declared = self.registered.function.signatures_for(&given).map_err(|it| it.message)?;
        if declared.is_empty() {
            return Err("its plugin declares no signature for it".into());
        }
        let in_sql = |signature: &api::Signature| {
            let is_empty = |it: &SqlType| it.contains(&SqlType::Null) || it.contains(&NO_FIELDS);
            Some(Signature {
                arguments: signature.arguments.iter().map(sql_type_of).collect::<Option<_>>()?,
                is_variadic: signature.is_variadic,
                result: sql_type_of(&signature.result).filter(|result| !is_empty(result))?,
            })
        };
        let refusal = |it| format!("its signature {it} has a type that no column can have");
        declared.iter().map(|it| in_sql(it).ok_or_else(|| refusal(it))).collect()
    }

    fn overload(&self, arguments: &[SqlType], result: &SqlType) -> Arc<dyn Overload> {
        let types = Vec::from_iter(arguments.iter().map(data_type_of));
        let signature = api::Signature::new(types, data_type_of(result));
        let new = || {
            let (function, about) = (self.registered.clone(), self.about.clone());
            Arc::new(PluginOverload::new(function, about, signature.clone(), arguments, result))
        };
        self.overloads.lock().entry(signature.clone()).or_insert_with(new).clone()
    }
}

static NO_FIELDS: SqlType = SqlType::Row(Vec::new());
