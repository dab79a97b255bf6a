//! The properties of Confluent's client, which a table gives in three ways: as options of their
//! own, as `properties.NAME`, and as a list in `properties`.

use std::collections::BTreeMap;

use mqflow_connector_api::{Error, Options, Result};
use mqflow_formats::registry::{CLIENT_OPTIONS, PROPERTIES, is_secret};

use crate::secrets;

/// Confluent's client takes each name with or without it.
const NAMESPACE: &str = "schema.registry.";

/// Each is taken as it is read, so that those which nothing reads can be refused.
pub struct Properties(BTreeMap<String, Property>);

pub struct Property {
    /// The full key of the option that gave it.
    key: String,
    /// Its name, if that option is a list.
    item: Option<String>,
    pub value: String,
}

impl Property {
    pub fn invalid(&self, cause: impl std::fmt::Display) -> Error {
        match &self.item {
            Some(name) => Error::option(&self.key, format_args!("has `{name}`, which {cause}")),
            None => Error::option(&self.key, cause),
        }
    }
}

impl Properties {
    pub fn new(options: &Options) -> Result<Self> {
        let property = |key: &str, item: Option<&str>, value: &str| Property {
            key: options.full_key(key),
            item: item.map(Into::into),
            value: value.into(),
        };
        let mut given = Vec::new();
        for (key, value) in options.given() {
            if let Some(name) = key.strip_prefix("properties.") {
                given.push((name.to_owned(), property(key, None, value)));
            } else if CLIENT_OPTIONS.iter().any(|(own, _)| *own == key) {
                given.push((key.replace('-', "."), property(key, None, value)));
            }
        }
        let list = items(options.get(PROPERTIES).unwrap_or_default());
        let pairs = Vec::from_iter(list.iter().map(|item| unquoted(item).split_once(':')));
        for (name, value) in pairs.iter().flatten() {
            let name = unquoted(name);
            given.push((name.into(), property(PROPERTIES, Some(name), unquoted(value))));
        }
        let hidden = given.iter().filter(|(name, _)| is_secret(name));
        hidden.for_each(|(_, property)| secrets::remember_value(&property.value));
        if pairs.contains(&None) {
            return Err(options.invalid(PROPERTIES, "must be a list such as 'a:1,b:2'"));
        }

        let mut properties = BTreeMap::<String, Property>::new();
        for (name, property) in given {
            let name = name.strip_prefix(NAMESPACE).unwrap_or(&name);
            if let Some(other) = properties.get(name).filter(|it| it.value != property.value) {
                let cause = format!("differs from '{}'", other.key);
                return Err(property.invalid(cause).with_help("remove one"));
            }
            properties.insert(name.into(), property);
        }
        Ok(Self(properties))
    }

    pub fn take(&mut self, name: &str) -> Option<Property> {
        self.0.remove(name)
    }

    pub fn take_number<T: std::str::FromStr>(&mut self, name: &str) -> Result<Option<T>> {
        let parse = |it: Property| it.value.trim().parse().or(Err(it.invalid("must be a number")));
        self.take(name).map(parse).transpose()
    }

    pub fn refuse_the_rest(self) -> Result<()> {
        let Some(stray) = self.0.values().next() else { return Ok(()) };
        Err(stray
            .invalid("is not supported, or has no use beside the table's other options")
            .with_help("remove it; the manual's page on schema registries lists the properties"))
    }
}

/// Split at the commas outside quotes. Flink also takes the list in braces.
fn items(list: &str) -> Vec<&str> {
    let list = list.trim();
    let list = list.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(list);
    let mut quote = None;
    let is_separator = |character| {
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
        character == ',' && quote.is_none()
    };
    list.split(is_separator).filter(|item| !item.trim().is_empty()).collect()
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let within =
        |quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains(quote));
    within('\'').or_else(|| within('"')).unwrap_or(text)
}
