//! Functions that a script declares by the name of a class. The caller of the planner brings their
//! code, behind these traits.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use mqflow_types::{SessionZone, SqlType, Value};

use crate::coercion::{coerce, is_assignable};
use crate::{Arg, EvalError, Evaluated, Kernel, Typed};

/// The name of every such call in a tree.
pub(crate) const KERNEL: &str = "a user's function";

pub trait Library: Sync {
    /// The error says why the name is ambiguous or of no use.
    fn find(&self, class: &str) -> Result<Option<Arc<dyn Class>>, String>;

    fn classes(&self) -> Vec<&str>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Scalar,
    Table,
    Aggregate,
}

#[derive(Clone, PartialEq)]
pub struct About {
    /// The same under each of its names.
    pub class: String,
    pub kind: Kind,
    pub is_deterministic: bool,
    pub retracts: bool,
    pub merges: bool,
}

pub trait Class: Send + Sync {
    fn about(&self) -> &About;

    /// Those that a call with arguments of these types may choose from.
    fn signatures(&self, given: &[SqlType]) -> Result<Vec<Signature>, String>;

    /// The code for one of them, with a type for each argument of the call.
    fn overload(&self, arguments: &[SqlType], result: &SqlType) -> Arc<dyn Overload>;
}

pub struct Signature {
    pub arguments: Vec<SqlType>,
    /// Whether the last argument comes any number of times.
    pub is_variadic: bool,
    pub result: SqlType,
}

/// Its errors name its class.
pub trait Overload: fmt::Debug + Send + Sync {
    /// Sets it up, before any other call.
    fn open(&self, job_parameters: &BTreeMap<String, String>) -> Result<(), EvalError>;

    /// Lets it release what it has set up.
    fn close(&self);

    /// A table function gives for each row an ARRAY of its rows.
    fn evaluate(&self, arguments: &[Arg], rows: usize) -> Evaluated;

    /// From what [`Accumulator::save`] gave, or else that of no rows.
    fn accumulator(&self, saved: Option<&[u8]>) -> Result<Box<dyn Accumulator>, EvalError>;
}

pub trait Accumulator: Send + Sync {
    /// Adds the given rows of `arguments`, or takes them out.
    fn change_all(
        &mut self,
        arguments: &[ArrayRef],
        rows: &[u32],
        adds: bool,
    ) -> Result<(), EvalError>;

    fn change(&mut self, arguments: &[Value], adds: bool) -> Result<(), EvalError>;

    fn merge(&mut self, saved: &[u8]) -> Result<(), EvalError>;

    fn value(&self) -> Result<Value, EvalError>;

    fn save(&self) -> Result<Vec<u8>, EvalError>;

    /// About the memory that it takes.
    fn bytes(&self) -> usize;
}

/// A call whose arguments have the types of one signature.
pub struct UserCall {
    pub(crate) about: About,
    pub overload: Arc<dyn Overload>,
    pub(crate) arguments: Vec<Typed>,
    pub(crate) result: SqlType,
}

impl UserCall {
    /// `name` is the script's for the function.
    pub fn new(
        name: &str,
        class: &dyn Class,
        arguments: Vec<Typed>,
        zone: SessionZone,
    ) -> Result<Self, String> {
        let given = Vec::from_iter(arguments.iter().map(|it| it.sql_type.clone()));
        let refusal = format!("`{name}` does not take ({})", listed(&given));
        let signatures = class.signatures(&given).map_err(|cause| format!("{refusal}: {cause}"))?;
        let rules: [fn(&SqlType, &SqlType) -> bool; 2] = [needs_no_cast, casts_implicitly];
        let chosen = rules.iter().find_map(|fits| {
            signatures.iter().find_map(|signature| {
                let wanted = signature.spread(given.len())?;
                let all_fit = given.iter().zip(&wanted).all(|(from, to)| fits(from, to));
                all_fit.then(|| (wanted, signature.result.clone()))
            })
        });
        let Some((wanted, result)) = chosen else {
            let signatures = Vec::from_iter(signatures.iter().map(Signature::to_string));
            return Err(format!("{refusal}; it takes {}", signatures.join(" or ")));
        };
        let cast = |(value, to): (Typed, &SqlType)| match value.sql_type == *to {
            true => Ok(value),
            false => coerce(value, to, zone),
        };
        let arguments = arguments.into_iter().zip(&wanted).map(cast).collect::<Result<_, _>>()?;
        let overload = class.overload(&wanted, &result);
        Ok(Self { about: class.about().clone(), overload, arguments, result })
    }

    /// Of a scalar function, or the ARRAY of a table function's rows. It is never computed while
    /// planning, as the function is set up only when the job starts.
    pub fn value(self) -> Typed {
        let Self { about, overload, arguments, result } = self;
        let result = if about.kind == Kind::Table { SqlType::Array(result.into()) } else { result };
        let types = Vec::from_iter(arguments.iter().map(|it| &it.sql_type));
        let kernel = Kernel::new(KERNEL, result).given((&about.class, types));
        let kernel = if about.is_deterministic { kernel.unfolded() } else { kernel.volatile() };
        kernel.nullable(true).fallible().call(arguments, move |args, rows| {
            let is_constant = about.is_deterministic && args.iter().all(|it| it.array.len() == 1);
            overload
                .evaluate(args, if is_constant && about.kind == Kind::Scalar { 1 } else { rows })
        })
    }
}

impl Signature {
    /// The type of each of `count` arguments, if it takes that many.
    fn spread(&self, count: usize) -> Option<Vec<SqlType>> {
        let mut types = self.arguments.clone();
        if let Some(last) = types.pop_if(|_| self.is_variadic) {
            types.resize(count.max(types.len()), last);
        }
        (types.len() == count).then_some(types)
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}{})", listed(&self.arguments), if self.is_variadic { "..." } else { "" })
    }
}

fn listed(types: &[SqlType]) -> String {
    Vec::from_iter(types.iter().map(SqlType::to_string)).join(", ")
}

fn needs_no_cast(from: &SqlType, to: &SqlType) -> bool {
    use SqlType::*;
    match (from, to) {
        (Time(x), Time(y)) | (Timestamp(x), Timestamp(y)) | (TimestampLtz(x), TimestampLtz(y)) => {
            x <= y
        }
        (Decimal { precision, scale }, Decimal { precision: p, scale: s }) => {
            scale <= s && precision - scale <= p - s
        }
        (Array(x), Array(y)) | (Multiset(x), Multiset(y)) => needs_no_cast(x, y),
        (Map(k, v), Map(l, w)) => needs_no_cast(k, l) && needs_no_cast(v, w),
        _ => from == to || (from.is_text() && to.is_text()) || (from.is_binary() && to.is_binary()),
    }
}

fn casts_implicitly(from: &SqlType, to: &SqlType) -> bool {
    is_assignable(from, to)
        && (*from == SqlType::Null || crate::Cast::new(from, to, SessionZone::UTC).is_some())
}
