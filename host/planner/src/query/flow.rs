//! One arm of a query: where it begins, and the steps that its rows take.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use mqflow_expr::{Expr, Typed};
use mqflow_types::Field;

use super::junction::{Junction, Labelled};
use super::lookups::Looking;
use super::marks::Marks;
use crate::graph::{MissRetry, Part, Window};
use crate::{Span, Table};

/// What happens to some rows. Expressions read slots: first the origin's columns, then
/// those that steps add.
#[derive(Clone, Default)]
pub struct Flow {
    pub origin: Origin,
    pub slots: Vec<Field>,
    pub marks: Marks,
    /// What a hint asks of the next operator with state.
    pub ttl: Option<Duration>,
    /// What a hint asks of the lookups in this table.
    pub miss_retry: Option<MissRetry>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Default)]
pub enum Origin {
    /// One row of no columns.
    #[default]
    Nothing,
    Table(Arc<Table>, Option<EventTime>),
    Junction(Arc<Junction>),
}

/// A table's `WATERMARK` clause.
#[derive(Clone)]
pub struct EventTime {
    pub time: Expr,
    pub watermark: Expr,
}

/// Each `text` is as the script has it, with no variable filled in.
#[derive(Clone, PartialEq)]
pub enum Step {
    Filter {
        value: Typed,
        text: String,
    },
    /// Computes `value` only to see whether that fails.
    Check {
        value: Typed,
        text: String,
    },
    Compute {
        slot: usize,
        value: Typed,
        name: String,
        /// Where the script has it, which tells one `UUID()` from another.
        site: Span,
    },
    /// Computes `value` into `slot`. Where that fails, the next slot holds the cause.
    Attempt {
        slot: usize,
        value: Typed,
    },
    Unnest(Box<Unnesting>),
    Lookup(Box<Looking>),
    /// Fills three slots with a window's start, end and time.
    AssignWindows {
        first_slot: usize,
        time: Typed,
        window: Window,
    },
    Watermark {
        slot: usize,
    },
}

#[derive(Clone, PartialEq)]
pub struct Unnesting {
    pub collection: Typed,
    pub first_slot: usize,
    /// What fills each slot from the first on.
    pub parts: Vec<Part>,
    /// Which elements count. It reads the new slots too.
    pub on: Option<Typed>,
    /// Whether a row with no such element stays, beside NULLs.
    pub outer: bool,
    pub text: String,
}

impl Step {
    /// Whether two flows that have been alike so far may share it. A value left to chance is shared
    /// only as a column of one view or table.
    pub fn can_stand_for(&self, other: &Self) -> bool {
        self == other
            && (matches!(self, Self::Compute { .. })
                || !self.values().any(|it| it.expr.is_volatile()))
    }

    pub fn filled_slots(&self) -> Range<usize> {
        match self {
            Self::Filter { .. } | Self::Check { .. } => 0..0,
            Self::Compute { slot, .. } | Self::Watermark { slot } => *slot..slot + 1,
            Self::AssignWindows { first_slot, .. } => *first_slot..first_slot + 3,
            Self::Attempt { slot, .. } => *slot..slot + 2,
            Self::Lookup(it) => it.first_slot..it.first_slot + it.table.0.columns.len() + 1,
            Self::Unnest(it) => it.first_slot..it.first_slot + it.parts.len(),
        }
    }

    /// Whether all that it does is to compute a value that is not among the `needed` slots.
    pub fn is_unused(&self, needed: &BTreeSet<usize>) -> bool {
        match self {
            Self::Compute { slot, .. } | Self::Attempt { slot, .. } | Self::Watermark { slot } => {
                !needed.contains(slot)
            }
            _ => false,
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &Typed> {
        let (first, second) = match self {
            Self::Filter { value, .. }
            | Self::Check { value, .. }
            | Self::Attempt { value, .. }
            | Self::AssignWindows { time: value, .. }
            | Self::Compute { value, .. } => (slice::from_ref(value), None),
            Self::Unnest(unnesting) => {
                (slice::from_ref(&unnesting.collection), unnesting.on.as_ref())
            }
            Self::Lookup(looking) => (&looking.keys[..], looking.on.as_ref()),
            Self::Watermark { .. } => Default::default(),
        };
        first.iter().chain(second)
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut Typed> {
        let (first, second) = match self {
            Self::Filter { value, .. }
            | Self::Check { value, .. }
            | Self::Attempt { value, .. }
            | Self::AssignWindows { time: value, .. }
            | Self::Compute { value, .. } => (slice::from_mut(value), None),
            Self::Unnest(unnesting) => {
                (slice::from_mut(&mut unnesting.collection), unnesting.on.as_mut())
            }
            Self::Lookup(looking) => (&mut looking.keys[..], looking.on.as_mut()),
            Self::Watermark { .. } => Default::default(),
        };
        first.iter_mut().chain(second)
    }
}

impl Flow {
    /// Reserves a slot for the next step to fill, and returns the expression that reads it.
    pub fn add_slot(&mut self, field: &Field) -> Typed {
        self.slots.push(field.clone());
        Typed::column(self.slots.len() - 1, field)
    }

    pub fn slot(&self, slot: usize) -> Labelled {
        Labelled::new(&self.slots[slot].name, Typed::column(slot, &self.slots[slot]))
    }

    /// A stored column keeps its own name under any alias.
    pub fn label_of(&self, value: &Typed, alias: &str) -> String {
        match value.expr {
            Expr::Column(slot) => self.slots[slot].name.clone(),
            _ => alias.to_owned(),
        }
    }

    /// Computes `value` here, and gives what stands for it from now on.
    pub fn pin(&mut self, value: Typed, field: &Field, site: Span) -> Typed {
        let (slot, pinned) = (self.slots.len(), self.add_slot(field));
        // An event time may be read off the clock too, as in `ts AS LOCALTIMESTAMP`.
        if let Some(clock) = self.marks.clock_of(&value.expr) {
            self.marks.times.push((pinned.expr.clone(), clock));
        }
        self.steps.push(Step::Compute { slot, value, name: field.name.clone(), site });
        pinned
    }

    pub fn table(&self) -> Option<&Arc<Table>> {
        if let Origin::Table(table, _) = &self.origin { Some(table) } else { None }
    }

    /// Whether one reader can serve both: they read one table, with the same hints.
    pub fn reads_like(&self, other: &Self) -> bool {
        self.table().map(|it| identity_of(it)) == other.table().map(|it| identity_of(it))
    }
}

/// The same for two uses of one table with the same hints.
pub fn identity_of(table: &Table) -> (&Span, BTreeMap<&String, &String>) {
    (&table.span, table.options.iter().map(|it| (&it.key, &it.value)).collect())
}
