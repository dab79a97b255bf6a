//! Avro's schema resolution: how the bytes of a writer's schema go into a table's columns.
//!
//! It follows the table's types, which end, so a schema that holds itself is no danger.

use std::collections::HashMap;

use super::defaults::encode_default;
use super::scalars::{promoted, same_scalar};
use super::schema::{Kind, Member, Schema};
use super::writer_schema::{RecordField, Type, TypeId, WriterSchema};
use crate::diagnostics::{Warnings, excerpt};

/// Unions of named records can multiply a short schema at each level of the table.
const MAX_STEPS: usize = 500_000;

/// `table` is derived from the table. `own` is the schema that the table states, if it does: it
/// gives aliases, defaults and the symbols of enums.
pub fn resolve(
    table: &Schema,
    own: Option<&WriterSchema>,
    writer: &WriterSchema,
    warnings: &mut Warnings,
) -> Schema {
    let mut resolver = Resolver::new(writer, own, false);
    let schema = resolver.root(table);
    for path in resolver.absent {
        warnings.raise(&format!("absent {path}"), || {
            format!("column '{path}' is NULL where the writer's schema has no such field")
        });
    }
    schema
}

/// For a schema that must have the table's fields and types, and nothing else.
pub fn resolve_exactly(table: &Schema, stated: &WriterSchema) -> Result<Schema, String> {
    let mut resolver = Resolver::new(stated, None, true);
    let schema = resolver.root(table);
    resolver.first_misfit.map_or(Ok(schema), Err)
}

struct Resolver<'a> {
    writer: &'a WriterSchema,
    own: Option<&'a WriterSchema>,
    is_exact: bool,
    steps: usize,
    first_misfit: Option<String>,
    /// The paths of the columns that get NULL for want of a field.
    absent: Vec<String>,
}

impl<'a> Resolver<'a> {
    fn new(writer: &'a WriterSchema, own: Option<&'a WriterSchema>, is_exact: bool) -> Self {
        Self { writer, own, is_exact, steps: 0, first_misfit: None, absent: Vec::new() }
    }

    /// A key is often a bare string or number, and then it is the table's one column.
    fn root(&mut self, table: &Schema) -> Schema {
        let WriterSchema { types, root } = self.writer;
        let is_record = |id: &TypeId| matches!(types[*id], Type::Record { .. });
        let has_record = match &types[*root] {
            Type::Union(branches) => branches.iter().any(is_record),
            _ => is_record(root),
        };
        match table.members() {
            [Member::Read(_, only)] if !has_record => {
                let only = self.value(only, None, *root);
                table.with_kind(Kind::Record(vec![Member::Read(0, only)]))
            }
            _ => self.value(table, self.own.map(|own| own.root), *root),
        }
    }

    fn value(&mut self, column: &Schema, own: Option<TypeId>, written: TypeId) -> Schema {
        let types = &self.writer.types;
        let Type::Union(branches) = &types[written] else {
            return column.with_kind(self.kind(column, own, written));
        };
        let null = branches.iter().position(|it| matches!(types[*it], Type::Null));
        if let (Some(null), 2) = (null, branches.len()) {
            let other = self.value(column, own, branches[1 - null]);
            return Schema { null_branch: Some(null as u8), ..other };
        }
        column.with_kind(match self.is_exact || !self.may_take(branches.len()) {
            true => self.unfit(column, "the schema has a union that is not of null and one type"),
            false => Kind::Union(branches.iter().map(|it| self.value(column, own, *it)).collect()),
        })
    }

    fn may_take(&mut self, steps: usize) -> bool {
        self.steps += steps;
        self.steps <= MAX_STEPS
    }

    fn unfit(&mut self, column: &Schema, cause: &str) -> Kind {
        if self.steps > MAX_STEPS {
            let cause = format!("the schema gives over {MAX_STEPS} fields and branches to read");
            return Kind::Unfit(self.first_misfit.insert(cause).clone());
        }
        self.first_misfit.get_or_insert_with(|| match column.path.as_str() {
            "" => cause.into(),
            path => format!("at column '{path}', {cause}"),
        });
        Kind::Unfit(cause.into())
    }

    /// The type in the table's own schema, without its null.
    fn own_type(&self, own: Option<TypeId>) -> Option<&'a Type> {
        let types = &self.own?.types;
        match &types[own?] {
            Type::Union(branches) => {
                branches.iter().map(|it| &types[*it]).find(|it| !matches!(it, Type::Null))
            }
            other => Some(other),
        }
    }

    fn kind(&mut self, column: &Schema, own: Option<TypeId>, written: TypeId) -> Kind {
        let (written, own) = (&self.writer.types[written], self.own_type(own));
        let own_item = match own {
            Some(Type::Array(item) | Type::Map(item)) => Some(*item),
            _ => None,
        };
        let kind = match (&column.kind, written) {
            (Kind::Array(item), Type::Array(written)) => {
                Some(Kind::Array(self.value(item, own_item, *written).into()))
            }
            (Kind::Map(item), Type::Map(written)) => {
                Some(Kind::Map(self.value(item, own_item, *written).into()))
            }
            (Kind::Record(members), Type::Record { fields, .. }) => self
                .may_take(members.len() + fields.len())
                .then(|| self.record(column, own, fields)),
            (Kind::String, Type::Enum { symbols, .. }) => {
                self.may_take(symbols.len()).then(|| enumeration(symbols, own))
            }
            (wanted, _) if self.is_exact => same_scalar(wanted, written),
            (wanted, _) => same_scalar(wanted, written).or_else(|| promoted(wanted, written)),
        };
        kind.unwrap_or_else(|| {
            let wanted = match column.path.as_str() {
                "" => "a row of the table".into(),
                _ => column.sql_type.to_string(),
            };
            let cause = format!("the schema has {}, which is not {wanted}", written.describe());
            self.unfit(column, &cause)
        })
    }

    fn record(&mut self, row: &Schema, own: Option<&'a Type>, written: &[RecordField]) -> Kind {
        let own: HashMap<&str, &RecordField> = match own {
            Some(Type::Record { fields, .. }) => fields.iter().map(|it| (&*it.name, it)).collect(),
            _ => HashMap::new(),
        };
        let columns = Vec::from_iter(row.columns().map(|(name, it)| (name, it, own.get(name))));
        // A field of the column's own name comes before one of an alias.
        let mut places: HashMap<&str, usize> =
            written.iter().enumerate().map(|(at, field)| (&*field.name, at)).collect();
        let mut sources = Vec::from_iter(columns.iter().map(|(name, ..)| places.remove(name)));
        let mut targets = vec![None; written.len()];
        for (index, (source, (.., own))) in sources.iter_mut().zip(&columns).enumerate() {
            let mut aliases = own.iter().flat_map(|own| &own.aliases);
            *source = source.or_else(|| aliases.find_map(|alias| places.remove(alias.as_str())));
            source.iter().for_each(|at| targets[*at] = Some(index));
        }

        let mut members = Vec::with_capacity(written.len());
        for (field, target) in written.iter().zip(targets) {
            if let Some(index) = target {
                let (_, column, own) = columns[index];
                let schema = self.value(column, own.map(|it| it.type_id), field.type_id);
                members.push(Member::Read(index, schema));
            } else if self.is_exact {
                let name = excerpt(&field.name);
                return self.unfit(row, &format!("the schema has a field '{name}' too many"));
            } else if !self.writer.types[field.type_id].takes_no_bytes() {
                let types = self.writer.types.clone();
                members.push(Member::Skip(WriterSchema { types, root: field.type_id }));
            }
        }
        for (index, (_, column, own)) in columns.iter().enumerate() {
            if sources[index].is_none() {
                let (schema, bytes) = self.default(column, own.copied());
                members.push(Member::Default(index, schema, bytes));
            }
        }
        Kind::Record(members)
    }

    fn default(&mut self, column: &Schema, own: Option<&RecordField>) -> (Schema, Vec<u8>) {
        let cause = match self.own.zip(own) {
            _ if self.is_exact => "the schema has no such field",
            Some((own, RecordField { default: Some(default), type_id, .. })) => {
                if let Some(bytes) = encode_default(&own.types, *type_id, default) {
                    return (Resolver::new(own, None, true).value(column, None, *type_id), bytes);
                }
                "the writer's schema has no such field, and its default is not of its type"
            }
            Some(_) => "the writer's schema has no such field, and the table's gives no default",
            None if column.nullable => {
                self.absent.push(column.path.clone());
                return (column.with_kind(Kind::Null), Vec::new());
            }
            None => "the writer's schema has no such field, and the column is NOT NULL",
        };
        (column.with_kind(self.unfit(column, cause)), Vec::new())
    }
}

fn enumeration(written: &[String], own: Option<&Type>) -> Kind {
    let read_as = |symbol: &String| match own {
        Some(Type::Enum { symbols, default }) if !symbols.contains(symbol) => default.clone(),
        _ => Some(symbol.clone()),
    };
    Kind::Enum(written.iter().map(read_as).collect())
}
