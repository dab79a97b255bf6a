//! Compares rows as an ORDER BY does.

use std::borrow::Borrow;
use std::cmp::Ordering;

use mqflow_planner::graph::Order;
use mqflow_types::{Cell, Cells, Packed, Value};

/// `Less` if `row` comes before `other`.
pub fn compare(order: &[Order], row: &[Value], other: &[Value]) -> Ordering {
    compare_by(order, |column| &row[column], other)
}

/// For a row that is still in its batch: `row` gives the value of a column.
pub fn compare_by<V: Borrow<Value>>(
    order: &[Order],
    row: impl Fn(usize) -> V,
    other: &[Value],
) -> Ordering {
    in_order(order, |column| {
        let own = row(column);
        let (own, other): (&Value, _) = (own.borrow(), &other[column]);
        (own.cmp(other), own.is_null() || other.is_null())
    })
}

pub fn compare_packed(order: &[Order], row: &Packed, other: &Packed) -> Ordering {
    in_order(order, |column| of_cells(row.get(column), other.get(column)))
}

/// For the row `at` of a batch.
pub fn compare_at(order: &[Order], cells: &[Cells<'_>], at: usize, other: &Packed) -> Ordering {
    in_order(order, |column| match (cells[column].cell(at), other.get(column)) {
        (Some(own), other) => of_cells(own, other),
        (None, other) => (cells[column].value(at).cmp(&other.to_value()), other.is_null()),
    })
}

#[inline]
fn of_cells(own: Cell<'_>, other: Cell<'_>) -> (Ordering, bool) {
    (own.order(other), own.is_null() || other.is_null())
}

/// `of_column` gives the order of a column's two values, and whether either is NULL.
#[inline]
fn in_order(order: &[Order], of_column: impl Fn(usize) -> (Ordering, bool)) -> Ordering {
    let mut by_column = order.iter().map(|order| {
        let (ordering, has_null) = of_column(order.column);
        let is_reversed = if has_null { !order.nulls_first } else { order.is_descending };
        if is_reversed { ordering.reverse() } else { ordering }
    });
    by_column.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}
