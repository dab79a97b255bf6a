//! An expression as a tree, which is compared by content.

use std::any::TypeId;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use mqflow_types::SqlType;

use crate::{Arg, Evaluated, Literal};

/// Clones share their operands.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Expr {
    Column(usize),
    Literal(Literal),
    Call(Arc<Function>, Arc<[Expr]>),
    /// Conditions and their results in turn, then the result for the other rows.
    Case(Arc<[Expr]>),
}

/// What a call does with its operands. [`crate::Kernel`] makes it.
#[derive(Clone)]
pub struct Function {
    pub(crate) signature: Signature,
    pub(crate) is_volatile: bool,
    pub(crate) body: Arc<Body>,
}

pub(crate) type Body = dyn Fn(&[Arg], usize) -> Evaluated + Send + Sync;

/// Stands for a body, since closures cannot be compared.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Signature {
    pub name: &'static str,
    /// The closure's type, which tells apart the kernels of one name.
    pub code: TypeId,
    pub result: SqlType,
    /// All else that the closure depends on.
    pub details: Vec<Literal>,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.signature == other.signature
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.signature.hash(state);
    }
}

impl Expr {
    pub fn operands(&self) -> &[Self] {
        match self {
            Self::Column(_) | Self::Literal(_) => &[],
            Self::Call(_, operands) | Self::Case(operands) => operands,
        }
    }

    /// Itself and all below it.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|part| pending.extend(part.operands())))
    }

    /// Those that it reads, some perhaps twice.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.parts().filter_map(|part| if let Self::Column(at) = part { Some(*at) } else { None })
    }

    pub fn function_name(&self) -> Option<&'static str> {
        if let Self::Call(function, _) = self { Some(function.signature.name) } else { None }
    }

    /// The ROW and the index, if this is one of its fields.
    pub fn as_field(&self) -> Option<(&Self, usize)> {
        let Self::Call(function, operands) = self else { return None };
        let Signature { name: "field", details, .. } = &function.signature else { return None };
        Some((operands.first()?, details.first()?.text()?.parse().ok()?))
    }

    /// Whether it can give another value for the same row.
    pub fn is_volatile(&self) -> bool {
        self.parts().any(|part| matches!(part, Self::Call(function, _) if function.is_volatile))
    }

    /// The size of its long constants, of which each row may get a copy.
    pub fn constant_bytes(&self) -> usize {
        const LONG: usize = 1024;
        let size = |part: &Self| if let Self::Literal(value) = part { value.bytes() } else { 0 };
        self.parts().map(size).filter(|bytes| *bytes > LONG).sum()
    }

    /// With each largest part for which `replace` gives another.
    pub fn replaced(&self, replace: &mut dyn FnMut(&Self) -> Option<Self>) -> Self {
        if let Some(replacement) = replace(self) {
            return replacement;
        }
        let mut operands = || self.operands().iter().map(|it| it.replaced(replace)).collect();
        match self {
            Self::Column(_) | Self::Literal(_) => self.clone(),
            Self::Call(function, _) => Self::Call(function.clone(), operands()),
            Self::Case(_) => Self::Case(operands()),
        }
    }
}

/// Leaves out the literals, which may come from secret variables.
impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Column(index) => write!(f, "${index}"),
            Self::Literal(_) => f.write_str("?"),
            _ => write!(f, "{}{:?}", self.function_name().unwrap_or("CASE"), self.operands()),
        }
    }
}
