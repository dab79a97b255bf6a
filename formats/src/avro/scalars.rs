//! Which of Avro's scalar types a column takes.

use mqflow_types::decimal::MAX_PRECISION;

use super::logical::Logical;
use super::schema::Kind;
use super::writer_schema::Type;

/// The pairs that can be written as well as read. The writer's unit counts, if it names one.
pub fn same_scalar(wanted: &Kind, written: &Type) -> Option<Kind> {
    Some(match (wanted, written) {
        (Kind::Boolean, Type::Boolean) => Kind::Boolean,
        (&Kind::Int { bits }, Type::Int(_)) => Kind::Int { bits },
        (Kind::Long, Type::Long(_)) => Kind::Long,
        (Kind::Float, Type::Float) => Kind::Float,
        (Kind::Double, Type::Double) => Kind::Double,
        (Kind::String, Type::String) => Kind::String,
        (Kind::Bytes, Type::Bytes(_)) => Kind::Bytes,
        (Kind::Bytes, Type::Fixed(size, _)) => Kind::Fixed(*size),
        (&Kind::Decimal { precision, scale, .. }, Type::Bytes(it) | Type::Fixed(_, it))
            if *it == (Logical::Decimal { precision: precision.into(), scale: scale.into() }) =>
        {
            return promoted(wanted, written);
        }
        (Kind::Date, Type::Int(Logical::Date | Logical::Plain)) => Kind::Date,
        (&Kind::Time { nanos_per_unit }, Type::Int(Logical::Plain))
        | (
            Kind::Time { .. },
            &(Type::Int(Logical::Time { nanos_per_unit })
            | Type::Long(Logical::Time { nanos_per_unit })),
        ) => Kind::Time { nanos_per_unit },
        (&Kind::Timestamp { nanos_per_unit, nanos_kept }, Type::Long(Logical::Plain))
        | (
            &Kind::Timestamp { nanos_kept, .. },
            &Type::Long(Logical::Timestamp { nanos_per_unit }),
        ) => Kind::Timestamp { nanos_per_unit, nanos_kept },
        _ => return None,
    })
}

/// The pairs that can only be read.
pub fn promoted(wanted: &Kind, written: &Type) -> Option<Kind> {
    Some(match (wanted, written) {
        (_, Type::Null) => Kind::Null,
        (Kind::Long, Type::Int(_)) => Kind::Long,
        (Kind::Float, Type::Int(_) | Type::Long(_)) => Kind::Promoted { is_double: false },
        (Kind::Double, Type::Int(_) | Type::Long(_)) => Kind::Promoted { is_double: true },
        (Kind::Double, Type::Float) => Kind::Float,
        (Kind::String, Type::Bytes(_)) => Kind::String,
        (Kind::String, Type::Fixed(_, Logical::Uuid)) => Kind::Uuid,
        (Kind::Bytes, Type::String) => Kind::Bytes,
        (&Kind::Decimal { precision, scale, .. }, Type::Bytes(it) | Type::Fixed(_, it)) => {
            let written_scale = match it {
                Logical::Decimal { scale, .. } => u8::try_from(*scale).ok(),
                _ => Some(scale),
            };
            let written_scale = written_scale.filter(|it| *it <= MAX_PRECISION)?;
            let size = if let Type::Fixed(size, _) = written { Some(*size) } else { None };
            Kind::Decimal { precision, scale, written_scale, size }
        }
        (&Kind::Timestamp { nanos_per_unit, nanos_kept }, Type::Int(Logical::Plain)) => {
            Kind::Timestamp { nanos_per_unit, nanos_kept }
        }
        _ => return None,
    })
}
