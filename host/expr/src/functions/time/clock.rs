//! The current time, read once per batch.

use arrow::datatypes::Int64Type;
use mqflow_types::{NANOS_PER_SECOND, SqlType};

use super::{MILLISECOND, column_of};
use crate::functions::Call;
use crate::{Checked, Kernel, numbers, surroundings};

pub fn now() -> i128 {
    i128::from(surroundings::now_millis()) * MILLISECOND
}

pub fn read(call: Call, sql_type: SqlType) -> Checked {
    Ok(Kernel::new(call.name, sql_type.clone()).volatile().call(Vec::new(), move |_, rows| {
        let now = match sql_type {
            SqlType::TimestampLtz(_) => now(),
            SqlType::Time(_) => call.zone.to_local(now() / NANOS_PER_SECOND * NANOS_PER_SECOND),
            _ => call.zone.to_local(now()),
        };
        column_of(rows, &sql_type, |_| Some(now))
    }))
}

pub fn seconds(call: Call) -> Checked {
    Ok(Kernel::new(call.name, SqlType::BigInt).volatile().call(Vec::new(), |_, rows| {
        let seconds = (now() / NANOS_PER_SECOND) as i64;
        numbers::<Int64Type>(rows, |_| Some(seconds))
    }))
}
