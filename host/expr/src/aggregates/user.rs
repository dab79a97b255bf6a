//! An aggregate function whose code the script's author brings.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use get_size2::{GetSize, GetSizeTracker};
use mqflow_types::Value;
use serde::ser::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::accumulator::{Change, Fold, Outcome};
use super::{Aggregate, Function, Modifiers};
use crate::user::{About, Accumulator, Overload, UserCall};
use crate::{Checked, EvalError, Typed};

pub(super) struct UserFunction {
    /// Its class in backticks, which no built-in function's name can equal.
    pub name: String,
    pub about: About,
    overload: Arc<dyn Overload>,
}

impl PartialEq for UserFunction {
    fn eq(&self, other: &Self) -> bool {
        self.about == other.about && self.about.is_deterministic || std::ptr::eq(self, other)
    }
}

impl UserCall {
    /// As [`super::bind`] does for a built-in function.
    pub fn aggregate(
        self,
        modifiers: Modifiers,
        register: &mut dyn FnMut(Aggregate, Vec<Typed>) -> Typed,
    ) -> Checked {
        let Self { about, overload, arguments, result } = self;
        let name = format!("`{}`", about.class);
        if modifiers.ignore_nulls.is_some() {
            return Err(format!("{name} takes no clause about NULLs; remove it"));
        }
        let aggregate = Aggregate {
            name: "",
            function: Function::User(Arc::new(UserFunction { name, about, overload })),
            arguments: arguments.iter().map(|it| it.sql_type.clone()).collect(),
            result,
            is_distinct: modifiers.distinct,
            keeps_nulls: true,
        };
        Ok(register(aggregate, arguments))
    }
}

/// Stored as optional bytes. Only a call knows the function, so those wait for the next call.
#[derive(Default)]
pub(super) enum Held {
    #[default]
    Fresh,
    Saved(Vec<u8>),
    Live(Box<dyn Accumulator>),
    /// A copy that could not be made, which fails its first use.
    Lost(EvalError),
}

impl Held {
    fn saved(&self) -> Outcome<Option<Cow<'_, [u8]>>> {
        match self {
            Self::Fresh => Ok(None),
            Self::Saved(bytes) => Ok(Some(bytes.into())),
            Self::Live(live) => Ok(Some(live.save()?.into())),
            Self::Lost(cause) => Err(cause.clone()),
        }
    }

    fn load(&self, call: &Aggregate) -> Outcome<Box<dyn Accumulator>> {
        let Function::User(function) = &call.function else {
            return Err(EvalError(format!("the state of {call} is of another kind")));
        };
        function.overload.accumulator(self.saved()?.as_deref())
    }

    fn live(&mut self, call: &Aggregate) -> Outcome<&mut dyn Accumulator> {
        match self {
            Self::Live(live) => Ok(&mut **live),
            _ => {
                *self = Self::Live(self.load(call)?);
                self.live(call)
            }
        }
    }
}

impl Fold for Held {
    fn change(&mut self, call: &Aggregate, row: &[Value], change: Change) -> Outcome {
        // Of no arguments, DISTINCT passes on one empty ROW.
        self.live(call)?.change(&row[..call.arguments.len()], change == Change::Add)
    }

    fn change_all(
        &mut self,
        call: &Aggregate,
        columns: &[ArrayRef],
        rows: &[u32],
        change: Change,
    ) -> Outcome {
        self.live(call)?.change_all(columns, rows, change == Change::Add)
    }

    fn merge(&mut self, call: &Aggregate, later: &Self) -> Outcome {
        later.saved()?.map_or(Ok(()), |saved| self.live(call)?.merge(&saved))
    }

    fn value(&self, call: &Aggregate) -> Outcome<Value> {
        match self {
            Self::Live(live) => live.value(),
            _ => self.load(call)?.value(),
        }
    }
}

impl From<Option<Vec<u8>>> for Held {
    fn from(saved: Option<Vec<u8>>) -> Self {
        saved.map_or(Self::Fresh, Self::Saved)
    }
}

impl Clone for Held {
    fn clone(&self) -> Self {
        self.saved().map_or_else(Self::Lost, |saved| saved.map(Cow::into_owned).into())
    }
}

impl Serialize for Held {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.saved().map_err(|cause| S::Error::custom(cause.0))?.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Held {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Option::<Vec<u8>>::deserialize(from).map(Self::from)
    }
}

impl GetSize for Held {
    fn get_heap_size_with_tracker<T: GetSizeTracker>(&self, tracker: T) -> (usize, T) {
        let bytes = match self {
            Self::Saved(bytes) => bytes.capacity(),
            Self::Live(live) => live.bytes(),
            Self::Fresh | Self::Lost(_) => 0,
        };
        (bytes, tracker)
    }
}

impl fmt::Debug for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Held")
    }
}
