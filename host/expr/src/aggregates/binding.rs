//! Checks a call's arguments, and gives it Flink's result type.

use std::ops::{Deref, RangeInclusive};

use mqflow_types::decimal::MAX_PRECISION;
use mqflow_types::{SessionZone, SqlType, Value};

use super::framed_variance::Formula;
use super::{Aggregate, Function};
use crate::coercion::{coerce, has_order, is_assignable, is_integer, is_numeric};
use crate::functions::{self, check_arity};
use crate::{Checked, Typed};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Modifiers {
    pub distinct: bool,
    /// True for `IGNORE NULLS` or `ABSENT ON NULL`, false for `RESPECT NULLS` or `NULL ON NULL`.
    pub ignore_nulls: Option<bool>,
    /// Whether the call has an `OVER`.
    pub is_framed: bool,
}

/// A name in upper case, how many arguments it takes, and what binds a call.
type Entry = (&'static str, RangeInclusive<usize>, fn(Call) -> Checked);

const FUNCTIONS: &[Entry] = &[
    ("$SUM0", 1..=1, |call| sum(call.named("SUM0"), Function::SumOrZero)),
    ("APPROX_COUNT_DISTINCT", 1..=1, |call| count(call.distinct(true))),
    ("ARRAY_AGG", 1..=1, array),
    ("AVG", 1..=1, |call| sum(call, Function::Average)),
    ("BITMAP_AND_AGG", 1..=1, |call| of_bitmaps(call, Function::BitmapAnd)),
    ("BITMAP_AND_CARDINALITY_AGG", 1..=1, |call| of_bitmaps(call, Function::BitmapAnd)),
    ("BITMAP_BUILD_AGG", 1..=1, build_bitmap),
    ("BITMAP_BUILD_CARDINALITY_AGG", 1..=1, build_bitmap),
    ("BITMAP_OR_AGG", 1..=1, |call| of_bitmaps(call, Function::BitmapOr)),
    ("BITMAP_OR_CARDINALITY_AGG", 1..=1, |call| of_bitmaps(call, Function::BitmapOr)),
    ("BITMAP_XOR_AGG", 1..=1, |call| of_bitmaps(call, Function::BitmapXor)),
    ("BITMAP_XOR_CARDINALITY_AGG", 1..=1, |call| of_bitmaps(call, Function::BitmapXor)),
    ("COLLECT", 1..=1, collect),
    ("COUNT", 0..=1, count),
    ("FIRST_VALUE", 1..=1, |call| one_of(call, Function::First)),
    ("JSON_ARRAYAGG", 1..=1, json_array),
    ("JSON_OBJECTAGG", 2..=2, json_object),
    ("LAST_VALUE", 1..=1, |call| one_of(call, Function::Last)),
    ("LISTAGG", 1..=2, join),
    ("MAX", 1..=1, |call| extreme(call, Function::Max)),
    ("MIN", 1..=1, |call| extreme(call, Function::Min)),
    ("PERCENTILE", 2..=3, percentile),
    ("SINGLE_VALUE", 1..=1, |call| one_of(call, Function::Single)),
    ("STDDEV", 1..=1, |call| variance(call.named("STDDEV_SAMP"))),
    ("STDDEV_POP", 1..=1, variance),
    ("STDDEV_SAMP", 1..=1, variance),
    ("SUM", 1..=1, |call| sum(call, Function::Sum)),
    ("SUM0", 1..=1, |call| sum(call, Function::SumOrZero)),
    ("VARIANCE", 1..=1, |call| variance(call.named("VAR_SAMP"))),
    ("VAR_POP", 1..=1, variance),
    ("VAR_SAMP", 1..=1, variance),
];

/// Those that exist only with OVER. A rank's arguments are the values of the ORDER BY.
const POSITIONAL: &[Entry] = &[
    ("DENSE_RANK", 0..=usize::MAX, |call| place(call, Function::DenseRank)),
    ("LAG", 1..=3, lag),
    ("RANK", 0..=usize::MAX, |call| place(call, Function::Rank)),
    ("ROW_NUMBER", 0..=0, |call| place(call, Function::RowNumber)),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().map(|entry| entry.0)
}

pub fn is_aggregate(name: &str) -> bool {
    names().any(|known| known.eq_ignore_ascii_case(name))
}

/// `register` gets each aggregate to store, with its arguments for each row, and gives the column
/// of its result. `COUNT(*)` has no arguments, and JSON_OBJECTAGG has a key and a value.
pub fn bind(
    name: &str,
    arguments: Vec<Typed>,
    modifiers: Modifiers,
    zone: SessionZone,
    register: &mut dyn FnMut(Aggregate, Vec<Typed>) -> Typed,
) -> Checked {
    let entry = FUNCTIONS.iter().chain(POSITIONAL).find(|entry| entry.0.eq_ignore_ascii_case(name));
    let (name, arity, bind) = entry.ok_or_else(|| format!("{name} is no aggregate function"))?;
    if *name == "COUNT" && arguments.len() > 1 {
        return Err("COUNT takes 1 argument; to count combinations, put them in a ROW(…)".into());
    }
    check_arity(name, arity, arguments.len())?;
    let plain = functions::Call { name, arguments, zone, database: String::new() };
    bind(Call { plain, stored_name: name, modifiers, register })
}

struct Call<'a> {
    plain: functions::Call,
    /// The same for all the names of a function.
    stored_name: &'static str,
    modifiers: Modifiers,
    register: &'a mut dyn FnMut(Aggregate, Vec<Typed>) -> Typed,
}

impl Deref for Call<'_> {
    type Target = functions::Call;

    fn deref(&self) -> &functions::Call {
        &self.plain
    }
}

impl Call<'_> {
    fn named(self, stored_name: &'static str) -> Self {
        Self { stored_name, ..self }
    }

    fn distinct(self, distinct: bool) -> Self {
        Self { modifiers: Modifiers { distinct, ..self.modifiers }, ..self }
    }

    fn any(&self, index: usize) -> Typed {
        self.arguments[index].clone().or_typed(&SqlType::Int)
    }

    fn json(&self, index: usize) -> Checked {
        let write = functions::find("JSON_STRING").ok_or("JSON_STRING is missing")?;
        let json = write.bind(vec![self.arguments[index].clone()], self.zone, "");
        json.map_err(|reason| reason.replacen("JSON_STRING", self.name, 1))
    }

    fn store(self, function: Function, arguments: Vec<Typed>, result: SqlType) -> Checked {
        let keeps_nulls = match (&function, self.modifiers.ignore_nulls) {
            (Function::Array | Function::JsonObject, ignores) => ignores != Some(true),
            (Function::JsonArray, ignores) => ignores == Some(false),
            (Function::Single, None) | (Function::Lag { .. }, None | Some(false)) => true,
            (_, None) | (Function::First | Function::Last, Some(true)) => false,
            (Function::First | Function::Last, Some(false)) => {
                return Err(format!("{} always skips NULLs; remove RESPECT NULLS", self.name));
            }
            _ => return Err(format!("{} takes no clause about NULLs; remove it", self.name)),
        };
        let aggregate = Aggregate {
            name: self.stored_name,
            function,
            arguments: arguments.iter().map(|it| it.sql_type.clone()).collect(),
            result,
            is_distinct: self.modifiers.distinct,
            keeps_nulls,
        };
        if aggregate.is_distinct && aggregate.is_positional() {
            return Err(format!("{} takes no DISTINCT; remove it", self.name));
        }
        Ok((self.register)(aggregate, arguments))
    }
}

fn count(call: Call) -> Checked {
    let arguments: Vec<_> = (0..call.arguments.len()).map(|index| call.any(index)).collect();
    if arguments.is_empty() && call.modifiers.distinct {
        return Err("COUNT(DISTINCT …) needs a value, not *".into());
    }
    call.store(Function::Count, arguments, SqlType::BigInt)
}

/// Only a DECIMAL grows: to all the digits there are, and to this scale at least.
fn widened(sql_type: &SqlType, least_scale: u8) -> SqlType {
    match sql_type {
        SqlType::Decimal { scale, .. } => {
            SqlType::Decimal { precision: MAX_PRECISION, scale: least_scale.max(*scale) }
        }
        other => other.clone(),
    }
}

const AVERAGE_SCALE: u8 = 6;

fn sum(call: Call, function: Function) -> Checked {
    let value = call.number(0)?;
    let least_scale = if function == Function::Average { AVERAGE_SCALE } else { 0 };
    let result = widened(&value.sql_type, least_scale);
    call.store(function, vec![value], result)
}

fn variance(call: Call) -> Checked {
    let (value, name, zone) = (call.number(0)?, call.stored_name, call.zone);
    let result = widened(&value.sql_type, AVERAGE_SCALE);
    let (of_sample, is_root) = (name.ends_with("SAMP"), name.starts_with("STD"));
    if call.modifiers == (Modifiers { is_framed: true, ..Modifiers::default() }) {
        let Call { modifiers, register, .. } = call;
        return Formula { of_sample, is_root, result, zone }
            .of(value, |name, value| bind(name, vec![value], modifiers, zone, register));
    }
    let function = Function::Variance { of_sample, is_root };
    let value = coerce(value, &SqlType::Double, zone)?;
    coerce(call.store(function, vec![value], SqlType::Double)?, &result, zone)
}

fn extreme(call: Call, function: Function) -> Checked {
    call.argument(0, "a value with an order", &SqlType::Int, has_order)?;
    one_of(call.distinct(false), function)
}

fn one_of(call: Call, function: Function) -> Checked {
    let value = call.any(0);
    let result = value.sql_type.clone();
    call.store(function, vec![value], result)
}

fn array(call: Call) -> Checked {
    let value = call.any(0);
    let result = SqlType::Array(value.sql_type.clone().into());
    call.store(Function::Array, vec![value], result)
}

fn collect(call: Call) -> Checked {
    let value = call.any(0);
    let result = SqlType::Multiset(value.sql_type.clone().into());
    call.store(Function::Collect, vec![value], result)
}

fn join(call: Call) -> Checked {
    let value = call.text(0)?;
    let separator = call.arguments.get(1).map_or(Some(","), Typed::constant_text);
    let separator = separator.ok_or("LISTAGG needs constant text as its separator")?.into();
    call.store(Function::Join { separator }, vec![value], SqlType::STRING)
}

fn json_array(call: Call) -> Checked {
    let value = call.json(0)?;
    call.store(Function::JsonArray, vec![value], SqlType::STRING)
}

fn json_object(call: Call) -> Checked {
    let arguments = vec![call.text(0)?, call.json(1)?];
    call.store(Function::JsonObject, arguments, SqlType::STRING)
}

fn store_bitmap(call: Call, function: Function, value: Typed) -> Checked {
    let result = if call.name.contains("CARDINALITY") { SqlType::BigInt } else { SqlType::Bitmap };
    call.store(function, vec![value], result)
}

fn of_bitmaps(call: Call, function: Function) -> Checked {
    let value = call.argument(0, "a BITMAP", &SqlType::Bitmap, |it| *it == SqlType::Bitmap)?;
    store_bitmap(call, function, value)
}

fn build_bitmap(call: Call) -> Checked {
    let value = call.argument(0, "an INT", &SqlType::Int, |it| is_assignable(it, &SqlType::Int))?;
    let value = coerce(value, &SqlType::Int, call.zone)?;
    store_bitmap(call, Function::BitmapOr, value)
}

fn place(call: Call, function: Function) -> Checked {
    let order = (0..call.arguments.len()).map(|index| call.any(index)).collect();
    call.store(function, order, SqlType::BigInt)
}

fn lag(call: Call) -> Checked {
    let constant = |it: &Typed| it.constant_integer().filter(|_| is_integer(&it.sql_type));
    let offset = call.arguments.get(1).map_or(Some(1), constant);
    let offset = offset.and_then(|offset| usize::try_from(offset).ok());
    let offset = offset.ok_or("LAG needs a constant integer of 0 or more as argument 2")?;
    let mut arguments = vec![call.any(0)];
    let result = match arguments[0].sql_type.clone() {
        // A longer default is not cut.
        text if text.is_text() && call.arguments.len() > 2 => SqlType::STRING,
        other => other,
    };
    if let Some(default) = call.arguments.get(2) {
        arguments.push(coerce(default.clone().or_typed(&result), &result, call.zone)?);
    }
    call.store(Function::Lag { offset }, arguments, result)
}

fn percentile(call: Call) -> Checked {
    let mut arguments = vec![coerce(call.number(0)?, &SqlType::Double, call.zone)?];
    if call.arguments.len() > 2 {
        let frequency = call.argument(2, "an integer", &SqlType::Int, is_integer)?;
        arguments.push(coerce(frequency, &SqlType::BigInt, call.zone)?);
    }
    let is_wanted = |it: &SqlType| is_numeric(if let SqlType::Array(of) = it { of } else { it });
    let wanted = call.argument(1, "a number or an array of numbers", &SqlType::Int, is_wanted)?;
    let result = match wanted.sql_type {
        SqlType::Array(_) => SqlType::Array(SqlType::Double.into()),
        _ => SqlType::Double,
    };
    let wanted = coerce(wanted, &result, call.zone)?;
    let values = match wanted.constant().map_or(Value::Null, |it| Value::at(&it.0, 0)) {
        Value::List(values) => values,
        only => vec![only],
    };
    let fraction = |value: &Value| value.as_float().filter(|it| (0.0..=1.0).contains(it));
    let fractions = values.iter().map(fraction).collect::<Option<_>>();
    let fractions = fractions.ok_or("PERCENTILE needs constants from 0 to 1 as argument 2")?;
    call.store(Function::Percentile(fractions), arguments, result)
}
