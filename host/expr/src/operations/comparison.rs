//! Comparisons, and the predicates built on them.

use std::cmp::Ordering;

use arrow::array::{Array, ArrowPrimitiveType, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp;
use arrow::datatypes::{Decimal128Type, Float32Type, Float64Type};
pub use mqflow_types::text_order;
use mqflow_types::{SessionZone, SqlType};

use super::equality;
use crate::arithmetic::{as_decimal, widen};
use crate::coercion::{
    coerce, common_type, digits, has_order, is_integer, is_nested, is_numeric, is_temporal,
    operand_type,
};
use crate::{Arg, Checked, Evaluated, Expr, Kernel, Typed, booleans, logic, shared};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// What holds of two values where this does not.
    pub fn opposite(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
        }
    }

    /// The operands, if `expression` compares them in this way.
    pub fn operands_of(self, expression: &Expr) -> Option<[&Expr; 2]> {
        let Expr::Call(function, operands) = expression else { return None };
        let signature = &function.signature;
        let is_same =
            signature.name == "compare" && signature.details == [format!("{self:?}").into()];
        if let (true, [left, right]) = (is_same, &operands[..]) {
            Some([left, right])
        } else {
            None
        }
    }

    /// `None` is a NaN, which differs from everything and is ordered against nothing.
    fn holds(self, order: Option<Ordering>) -> bool {
        order.map_or(self == Self::NotEqual, |order| match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        })
    }

    fn of_scalars(self, args: &[Arg]) -> Evaluated {
        let kernel = match self {
            Self::Equal => cmp::eq,
            Self::NotEqual => cmp::neq,
            Self::Less => cmp::lt,
            Self::LessOrEqual => cmp::lt_eq,
            Self::Greater => cmp::gt,
            Self::GreaterOrEqual => cmp::gt_eq,
        };
        Ok(shared(kernel(&args[0], &args[1])?))
    }

    /// Arrow's kernels order NaN and the two zeros; Java does not.
    fn of_floats<T: ArrowPrimitiveType>(self, args: &[Arg], rows: usize) -> Evaluated {
        let (column, other) =
            (args[0].array.as_primitive::<T>(), args[1].array.as_primitive::<T>());
        if other.len() == 1 && other.is_valid(0) {
            // With a constant, as is usual, and no branch on the values.
            let (values, constant) = (column.values(), other.value(0));
            let orders =
                [Some(Ordering::Less), Some(Ordering::Equal), Some(Ordering::Greater), None];
            let [less, equal, greater, neither] = orders.map(|order| self.holds(order));
            let bits = BooleanBuffer::collect_bool(values.len(), |row| {
                let value = values[row];
                let (is_less, is_equal, is_greater) =
                    (value < constant, value == constant, value > constant);
                (is_less & less)
                    | (is_equal & equal)
                    | (is_greater & greater)
                    | (!(is_less | is_equal | is_greater) & neither)
            });
            return Ok(shared(BooleanArray::new(bits, column.nulls().cloned())));
        }
        let (left, right) = (args[0].values::<T>(), args[1].values::<T>());
        booleans(rows, |row| Some(self.holds(left(row)?.partial_cmp(&right(row)?))))
    }

    fn of_nested(self, args: &[Arg], rows: usize, of: &SqlType) -> Evaluated {
        let same = equality::of(&args[0].array, &args[1].array, of)?;
        booleans(rows, |row| {
            let (left, right) = (args[0].index(row), args[1].index(row));
            let valid = args[0].array.is_valid(left) && args[1].array.is_valid(right);
            valid.then(|| same(left, right) == (self == Self::Equal))
        })
    }
}

pub fn compare(test: Comparison, left: Typed, right: Typed, zone: SessionZone) -> Checked {
    let (a, b) = (&left.sql_type, &right.sql_type);
    let is_order = !matches!(test, Comparison::Equal | Comparison::NotEqual);
    let common = match (a, b) {
        (SqlType::Null, SqlType::Null) => return Ok(Typed::null(&SqlType::Boolean)),
        (text, time) | (time, text) if text.is_text() && is_temporal(time) => match time {
            SqlType::Timestamp(_) => SqlType::Timestamp(9),
            SqlType::TimestampLtz(_) => SqlType::TimestampLtz(9),
            other => other.clone(),
        },
        (text, SqlType::Boolean) | (SqlType::Boolean, text) if text.is_text() => SqlType::Boolean,
        (text, number) | (number, text) if is_order && text.is_text() && is_numeric(number) => {
            common_type(number, &SqlType::BigInt).unwrap_or(SqlType::Double)
        }
        _ => if is_order { common_type(a, b) } else { operand_type(a, b) }
            .ok_or_else(|| format!("{a} cannot be compared with {b}; CAST one of them"))?,
    };
    if is_order && !has_order(&common) {
        return Err(format!("values of {common} have no order"));
    }
    let kernel = Kernel::new("compare", SqlType::Boolean).given(test);
    if let (Some((_, s1)), Some((_, s2))) = (digits(a), digits(b))
        && !is_integer(&common)
        && digits(&common).is_some_and(|(_, scale)| scale < s1.max(s2))
    {
        // No DECIMAL holds both, and rounding one would change the answer.
        let operands = vec![as_decimal(left)?, as_decimal(right)?];
        return Ok(kernel.call(operands, move |args, rows| {
            let (a, b) = (args[0].values::<Decimal128Type>(), args[1].values::<Decimal128Type>());
            let order =
                |a, b| widen(a, s2.saturating_sub(s1)).cmp(&widen(b, s1.saturating_sub(s2)));
            booleans(rows, |row| Some(test.holds(Some(order(a(row)?, b(row)?)))))
        }));
    }
    let operands = vec![coerce(left, &common, zone)?, coerce(right, &common, zone)?];
    Ok(kernel.call(operands, move |args, rows| match &common {
        SqlType::Float => test.of_floats::<Float32Type>(args, rows),
        SqlType::Double => test.of_floats::<Float64Type>(args, rows),
        nested if is_nested(nested) => test.of_nested(args, rows, nested),
        text if is_order && text.is_text() => {
            let (a, b) = (args[0].text(), args[1].text());
            booleans(rows, |row| Some(test.holds(Some(text_order(a(row)?, b(row)?)))))
        }
        _ => test.of_scalars(args),
    }))
}

pub fn equal(left: Typed, right: Typed, zone: SessionZone) -> Checked {
    compare(Comparison::Equal, left, right, zone)
}

/// One test of an IN list. Between text and a number, the item takes the value's type.
pub fn member(value: Typed, item: Typed, zone: SessionZone) -> Checked {
    let (a, b) = (&value.sql_type, &item.sql_type);
    let mixes = (a.is_text() && is_numeric(b)) || (is_numeric(a) && b.is_text());
    let item = if mixes { coerce(item, a, zone)? } else { item };
    equal(value, item, zone)
}

pub fn is_not_distinct(left: Typed, right: Typed, zone: SessionZone) -> Checked {
    let nulls = [&left, &right].map(|side| logic::not(logic::is_not_null(side.clone())));
    let equal = compare(Comparison::Equal, left, right, zone)?;
    Ok(logic::or(vec![logic::is(true, equal), logic::and(nulls.into())]))
}

pub fn between(value: Typed, low: Typed, high: Typed, zone: SessionZone) -> Checked {
    Ok(logic::and(vec![
        compare(Comparison::GreaterOrEqual, value.clone(), low, zone)?,
        compare(Comparison::LessOrEqual, value, high, zone)?,
    ]))
}
