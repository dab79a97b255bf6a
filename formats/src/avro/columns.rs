//! The columns that read a writer's schema.

use mqflow_types::SqlType;

use super::logical::{Logical, NANOS_PER_MICRO, NANOS_PER_MILLI};
use super::writer_schema::{Type, TypeId, WriterSchema};
use crate::outline::{Outline, decimal_type};

/// The name of the one column of a schema that is no record.
const ONLY_COLUMN: &str = "message";

impl WriterSchema {
    /// The schema of a field of its record, which may be in a union.
    pub fn field(&self, name: &str) -> Option<Self> {
        let field = self.branches().into_iter().find_map(|branch| match branch {
            Type::Record { fields, .. } => fields.iter().find(|field| field.name == name),
            _ => None,
        })?;
        Some(Self { types: self.types.clone(), root: field.type_id })
    }

    /// A table's row.
    pub fn columns(&self, outline: &mut Outline) -> Option<SqlType> {
        let type_of = |outline: &mut Outline, id| self.type_of(id, &[], outline);
        match self.branches().iter().any(|branch| matches!(branch, Type::Record { .. })) {
            true => type_of(outline, self.root),
            false => outline.row([(ONLY_COLUMN, self.root)], type_of),
        }
    }

    fn branches(&self) -> Vec<&Type> {
        match &self.types[self.root] {
            Type::Union(branches) => branches.iter().map(|it| &self.types[*it]).collect(),
            other => vec![other],
        }
    }

    /// `above` are the records that hold it.
    fn type_of(&self, id: TypeId, above: &[TypeId], outline: &mut Outline) -> Option<SqlType> {
        let inside = |outline: &mut Outline, id| outline.inside(|it| self.type_of(id, above, it));
        Some(match &self.types[id] {
            Type::Null => return None,
            Type::Boolean => SqlType::Boolean,
            Type::Int(logical) => logical_type(*logical, outline).unwrap_or(SqlType::Int),
            Type::Long(logical) => logical_type(*logical, outline).unwrap_or(SqlType::BigInt),
            Type::Float => SqlType::Float,
            Type::Double => SqlType::Double,
            Type::Bytes(logical) | Type::Fixed(_, logical) => {
                logical_type(*logical, outline).unwrap_or(SqlType::BYTES)
            }
            Type::String | Type::Enum { .. } => SqlType::STRING,
            Type::Array(item) => SqlType::Array(inside(outline, *item)?.into()),
            Type::Map(item) => SqlType::Map(SqlType::STRING.into(), inside(outline, *item)?.into()),
            Type::Union(branches) => {
                let types = branches.iter().filter_map(|it| self.type_of(*it, above, outline));
                let types = Vec::from_iter(types);
                outline.widest(types)?
            }
            Type::Record { .. } if above.contains(&id) => {
                outline.remark("left out, as its type holds itself");
                return None;
            }
            Type::Record { fields, .. } => {
                let above = [above, &[id]].concat();
                let members = fields.iter().map(|field| (&field.name, field.type_id));
                outline.row(members, |outline, id| self.type_of(id, &above, outline))?
            }
        })
    }
}

fn logical_type(logical: Logical, outline: &mut Outline) -> Option<SqlType> {
    let (sql_type, loss) = match logical {
        Logical::Plain => (None, None),
        Logical::Uuid => (Some(SqlType::STRING), None),
        Logical::Date => (Some(SqlType::Date), None),
        Logical::Decimal { precision, scale } => {
            let decimal = decimal_type(precision, scale);
            let loss = decimal.is_none().then_some("a decimal that is too long for SQL");
            (decimal, loss)
        }
        Logical::Time { nanos_per_unit } => {
            let loss = (nanos_per_unit < NANOS_PER_MILLI).then_some("cut to milliseconds");
            (Some(SqlType::Time(3)), loss)
        }
        Logical::Timestamp { nanos_per_unit } => {
            let digits = if nanos_per_unit < NANOS_PER_MILLI { 6 } else { 3 };
            let loss = (nanos_per_unit < NANOS_PER_MICRO).then_some("cut to microseconds");
            (Some(SqlType::Timestamp(digits)), loss)
        }
    };
    loss.into_iter().for_each(|loss| outline.remark(loss));
    sql_type
}
