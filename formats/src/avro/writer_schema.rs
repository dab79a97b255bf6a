//! An Avro schema as its JSON gives it. Types point to one another by index, as they may recur.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::logical::Logical;
use crate::diagnostics::excerpt;

pub type TypeId = usize;

#[derive(Clone)]
pub struct WriterSchema {
    pub(super) types: Arc<[Type]>,
    pub(super) root: TypeId,
}

pub enum Type {
    Null,
    Boolean,
    Int(Logical),
    Long(Logical),
    Float,
    Double,
    Bytes(Logical),
    String,
    Fixed(usize, Logical),
    Enum { symbols: Vec<String>, default: Option<String> },
    Array(TypeId),
    Map(TypeId),
    Union(Vec<TypeId>),
    Record { fields: Vec<RecordField>, takes_no_bytes: bool },
}

pub struct RecordField {
    pub name: String,
    pub aliases: Vec<String>,
    pub default: Option<Value>,
    pub type_id: TypeId,
}

impl WriterSchema {
    pub fn parse(json: &str) -> Result<Self, String> {
        Self::parse_after([], json)
    }

    /// `json` may name the types that `references` define.
    pub fn parse_after<'a>(
        references: impl IntoIterator<Item = &'a str>,
        json: &str,
    ) -> Result<Self, String> {
        let mut parser = Parser::default();
        for reference in references {
            parser.document(reference)?;
        }
        let root = parser.document(json)?;
        Ok(Self { types: parser.types.into(), root })
    }
}

impl Type {
    pub fn takes_no_bytes(&self) -> bool {
        matches!(self, Self::Null | Self::Fixed(0, _) | Self::Record { takes_no_bytes: true, .. })
    }

    pub fn describe(&self) -> String {
        let (name, logical) = match self {
            Self::Null => ("null", None),
            Self::Boolean => ("boolean", None),
            Self::Int(logical) => ("int", logical.describe()),
            Self::Long(logical) => ("long", logical.describe()),
            Self::Float => ("float", None),
            Self::Double => ("double", None),
            Self::Bytes(logical) => ("bytes", logical.describe()),
            Self::String => ("string", None),
            Self::Fixed(_, logical) => ("fixed", logical.describe()),
            Self::Enum { .. } => ("enum", None),
            Self::Array(_) => ("array", None),
            Self::Map(_) => ("map", None),
            Self::Union(_) => ("union", None),
            Self::Record { .. } => ("record", None),
        };
        logical.map_or(format!("`{name}`"), |logical| format!("`{name}` ({logical})"))
    }
}

/// JSON's own limit on nesting bounds its recursion.
#[derive(Default)]
struct Parser {
    types: Vec<Type>,
    names: HashMap<String, TypeId>,
}

type Object = Map<String, Value>;

impl Parser {
    fn document(&mut self, json: &str) -> Result<TypeId, String> {
        let value = serde_json::from_str(json).map_err(|cause| format!("bad JSON: {cause}"))?;
        self.parse(&value, "")
    }

    fn add(&mut self, new: Type) -> TypeId {
        self.types.push(new);
        self.types.len() - 1
    }

    fn parse(&mut self, value: &Value, namespace: &str) -> Result<TypeId, String> {
        match value {
            Value::String(name) => self.named(name, &Object::new(), namespace),
            Value::Array(branches) => self.union(branches, namespace),
            Value::Object(object) => match member(object, "type")? {
                Value::String(name) => self.object(name, object, namespace),
                inner => self.parse(inner, namespace),
            },
            other => Err(format!("`{}` is not a type", excerpt(&other.to_string()))),
        }
    }

    fn union(&mut self, branches: &[Value], namespace: &str) -> Result<TypeId, String> {
        let branches = branches.iter().map(|branch| self.parse(branch, namespace));
        let branches = branches.collect::<Result<Vec<_>, _>>()?;
        if branches.iter().any(|branch| matches!(self.types[*branch], Type::Union(_))) {
            return Err("a union holds a union".into());
        }
        Ok(self.add(Type::Union(branches)))
    }

    /// A primitive, or a type that was defined earlier.
    fn named(&mut self, name: &str, object: &Object, namespace: &str) -> Result<TypeId, String> {
        let primitive = match name {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" => Type::Int(Logical::of(name, object)),
            "long" => Type::Long(Logical::of(name, object)),
            "float" => Type::Float,
            "double" => Type::Double,
            "bytes" => Type::Bytes(Logical::of(name, object)),
            "string" => Type::String,
            _ => {
                let found = self.names.get(&full_name(name, namespace)).or(self.names.get(name));
                let undefined = || format!("the type `{}` is not defined", excerpt(name));
                return found.copied().ok_or_else(undefined);
            }
        };
        Ok(self.add(primitive))
    }

    fn object(&mut self, kind: &str, object: &Object, namespace: &str) -> Result<TypeId, String> {
        let new = match kind {
            "array" => Type::Array(self.parse(member(object, "items")?, namespace)?),
            "map" => Type::Map(self.parse(member(object, "values")?, namespace)?),
            "record" | "error" | "enum" | "fixed" => return self.define(kind, object, namespace),
            _ => return self.named(kind, object, namespace),
        };
        Ok(self.add(new))
    }

    fn define(&mut self, kind: &str, object: &Object, outer: &str) -> Result<TypeId, String> {
        let namespace = object.get("namespace").and_then(Value::as_str).unwrap_or(outer);
        let name = full_name(text(object, "name")?, namespace);
        // Its own fields may name it.
        let id = self.add(Type::Record { fields: Vec::new(), takes_no_bytes: false });
        self.names.insert(name.clone(), id);
        self.types[id] = match kind {
            "enum" => Type::Enum {
                symbols: texts(member(object, "symbols")?)?,
                default: object.get("default").and_then(Value::as_str).map(Into::into),
            },
            "fixed" => {
                let size = member(object, "size")?.as_u64().and_then(|it| it.try_into().ok());
                Type::Fixed(size.ok_or("a \"size\" is not a count")?, Logical::of(kind, object))
            }
            _ => self.record(object, name.rsplit_once('.').map_or("", |(space, _)| space))?,
        };
        Ok(id)
    }

    fn record(&mut self, object: &Object, namespace: &str) -> Result<Type, String> {
        let listed = member(object, "fields")?.as_array().ok_or("\"fields\" is not an array")?;
        let mut fields = Vec::with_capacity(listed.len());
        for field in listed {
            let field = field.as_object().ok_or("a field is not an object")?;
            fields.push(RecordField {
                name: text(field, "name")?.into(),
                aliases: field.get("aliases").map(texts).transpose()?.unwrap_or_default(),
                default: field.get("default").cloned(),
                type_id: self.parse(member(field, "type")?, namespace)?,
            });
        }
        let takes_no_bytes = fields.iter().all(|it| self.types[it.type_id].takes_no_bytes());
        Ok(Type::Record { fields, takes_no_bytes })
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        return name.trim_start_matches('.').into();
    }
    format!("{namespace}.{name}")
}

fn member<'a>(object: &'a Object, key: &str) -> Result<&'a Value, String> {
    object.get(key).ok_or_else(|| format!("a type or field has no \"{key}\""))
}

fn text<'a>(object: &'a Object, key: &str) -> Result<&'a str, String> {
    member(object, key)?.as_str().ok_or_else(|| format!("a \"{key}\" is not a string"))
}

fn texts(value: &Value) -> Result<Vec<String>, String> {
    serde_json::from_value(value.clone()).map_err(|_| "symbols or aliases are not strings".into())
}
