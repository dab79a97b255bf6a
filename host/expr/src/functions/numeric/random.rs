//! RAND, RAND_INTEGER and UUID.

use std::fmt::Write;

use arrow::datatypes::{ArrowPrimitiveType, Float64Type, Int32Type};
use mqflow_types::SqlType;
use parking_lot::Mutex;

use super::Call;
use crate::EvalError;
use crate::coercion::coerce;
use crate::surroundings::fixed_seed;
use crate::{Checked, Kernel, Typed, numbers, texts};

/// The sequence that `java.util.Random` specifies, so that a seed gives Flink's numbers.
struct Generator(u64);

impl Generator {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;

    fn new(seed: i64) -> Self {
        Self(seed as u64 ^ Self::MULTIPLIER)
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.0 = self.0.wrapping_mul(Self::MULTIPLIER).wrapping_add(11) % (1 << 48);
        self.0 >> (48 - count)
    }

    fn fraction(&mut self) -> f64 {
        (self.bits(26) << 27 | self.bits(27)) as f64 / (1_u64 << 53) as f64
    }

    fn below(&mut self, bound: u64) -> u64 {
        if bound.is_power_of_two() {
            return (bound * self.bits(31)) >> 31;
        }
        let unbiased = (1 << 31) / bound * bound;
        loop {
            let drawn = self.bits(31);
            if drawn < unbiased {
                return drawn % bound;
            }
        }
    }
}

pub fn fraction(call: Call) -> Checked {
    let (seed, one) = (ints(&call)?.pop(), Typed::literal(1.into(), SqlType::Int));
    let kernel = Kernel::new(call.name, SqlType::Double);
    Ok(draw::<Float64Type>(kernel, seed, one, |generator, _| generator.fraction()))
}

pub fn integer(call: Call) -> Checked {
    let mut arguments = ints(&call)?;
    let bound = arguments.remove(arguments.len() - 1);
    let kernel = Kernel::new(call.name, SqlType::Int).fallible();
    Ok(draw::<Int32Type>(kernel, arguments.pop(), bound, |from, bound| from.below(bound) as i32))
}

fn ints(call: &Call) -> Result<Vec<Typed>, String> {
    let is_int = |it: &SqlType| matches!(it, SqlType::TinyInt | SqlType::SmallInt | SqlType::Int);
    let int =
        |at| coerce(call.argument(at, "an INT", &SqlType::Int, is_int)?, &SqlType::Int, call.zone);
    (0..call.arguments.len()).map(int).collect()
}

/// A constant seed starts one sequence. A seed from a column starts a new one for each row.
fn draw<T: ArrowPrimitiveType>(
    kernel: Kernel,
    seed: Option<Typed>,
    bound: Typed,
    next: fn(&mut Generator, u64) -> T::Native,
) -> Typed {
    let constant = match &seed {
        Some(seed) => seed.constant_integer(),
        None => Some(fixed_seed().map_or_else(|| fastrand::i64(..), u64::cast_signed)),
    };
    let sequence = constant.map(|seed| Mutex::new(Generator::new(seed)));
    kernel.volatile().call([bound].into_iter().chain(seed).collect(), move |args, rows| {
        let (bound, seed) =
            (args[0].values::<Int32Type>(), args[args.len() - 1].values::<Int32Type>());
        if let Some(bound) = (0..rows).filter_map(&bound).find(|bound| *bound < 1) {
            return Err(EvalError(format!("RAND_INTEGER needs a bound above 0, not {bound}")));
        }
        let mut sequence = sequence.as_ref().map(|it| it.lock());
        numbers::<T>(rows, |row| {
            let bound = bound(row)? as u64;
            Some(match &mut sequence {
                Some(sequence) => next(sequence, bound),
                None => next(&mut Generator::new(seed(row)?.into()), bound),
            })
        })
    })
}

pub fn uuid(call: Call) -> Checked {
    let sequence = fixed_seed().map(|seed| Mutex::new(Generator::new(seed.cast_signed())));
    let next = move || {
        let Some(sequence) = &sequence else { return uuid::Uuid::new_v4() };
        let bytes = std::array::from_fn(|_| sequence.lock().bits(8) as u8);
        uuid::Builder::from_random_bytes(bytes).into_uuid()
    };
    Ok(Kernel::new(call.name, SqlType::Char(36))
        .volatile()
        .call(Vec::new(), move |_, rows| texts(rows, |_, out| write!(out, "{}", next()).ok())))
}
