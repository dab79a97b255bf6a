//! What the user has said about the format of the messages' values, or of their keys.

use mqflow_connector_api::Options;
use mqflow_runtime::failure::{Failure, Outcome};

use super::given::{Pairs, has, pair};
use super::readings::Reading;

#[derive(Clone, Default)]
pub struct Part {
    /// The option that names the format. `None` if the connector has a format of its own.
    pub format_key: Option<&'static str>,
    /// Given, or implied by a format's options.
    pub format: Option<String>,
    /// The format's options, with their variables filled in.
    pub options: Options,
    /// The same as they are printed, without their prefix.
    written: Pairs,
    /// The format whose name they came under.
    owner: Option<String>,
}

impl Part {
    /// Takes its own out of `options`. `resolved` has them all, with their variables filled in.
    pub fn take(
        options: &mut Pairs,
        resolved: &Options,
        format_key: &'static str,
    ) -> Outcome<Self> {
        let is_key = format_key.starts_with("key.");
        let format = resolved.get(format_key).map(|name| name.trim().to_lowercase());
        let mut part = Self { format_key: Some(format_key), format, ..Self::default() };
        part.owner.clone_from(&part.format);
        let mut values = Pairs::new();
        for (key, value) in std::mem::take(options) {
            match format_option(&key) {
                Some((owner, rest)) if key.starts_with("key.") == is_key => {
                    let first = part.owner.get_or_insert_with(|| owner.into());
                    if first != owner {
                        let message = format!("option '{key}' is not one of the {first} format");
                        return Err(Failure::invalid(message).with_help("remove it"));
                    }
                    values.push(pair(rest, resolved.get(&key).unwrap_or_default()));
                    part.written.push((rest.into(), value));
                }
                _ if key == format_key => {}
                _ => options.push((key, value)),
            }
        }
        // Which of the registry's formats it is, only the registry can say.
        part.format = part.format.or(part.owner.clone().filter(|owner| !has_registry(owner)));
        let prefix = part.prefix(part.owner.as_deref().unwrap_or("avro-confluent"));
        let prefixed = values.into_iter().map(|(key, value)| (format!("{prefix}{key}"), value));
        part.options = Options::new(prefixed).under(&prefix);
        Ok(part)
    }

    /// Keys are in the registry of their values, unless they have options of their own.
    pub fn with_registry_of(&self, value: &Self) -> Self {
        let mut key = self.clone();
        if self.written.is_empty() && value.owner.as_deref().is_some_and(has_registry) {
            let specs = mqflow_formats::registry::options();
            let is_clients = |key: &str| specs.iter().any(|spec| spec.matches(key));
            key.written.extend(value.written.iter().filter(|(key, _)| is_clients(key)).cloned());
            key.owner.clone_from(&value.owner);
            key.options = value.options.clone();
        }
        key
    }

    /// The options that make a table read this part as `reading` says.
    pub fn pairs(&self, reading: &Reading) -> Pairs {
        let Some(format_key) = self.format_key else { return Pairs::new() };
        let prefix = self.prefix(&reading.format);
        let given = self.written.iter().filter(|_| self.has_options_for(&reading.format));
        let found = reading.options.iter().filter(|(key, _)| !has(&self.written, key));
        let options = given.chain(found).map(|(key, value)| pair(&format!("{prefix}{key}"), value));
        [pair(format_key, &reading.format)].into_iter().chain(options).collect()
    }

    /// False if options were given that are no use with this format.
    pub fn has_options_for(&self, format: &str) -> bool {
        let fits = |owner: &str| owner == format || (has_registry(owner) && has_registry(format));
        self.owner.as_deref().is_none_or(fits)
    }

    fn prefix(&self, format: &str) -> String {
        format!("{}{format}.", self.format_key.unwrap_or_default().trim_end_matches("format"))
    }
}

pub fn has_registry(format: &str) -> bool {
    format.ends_with("-confluent")
}

/// The format that `key` is an option of, and the rest of the key.
fn format_option(key: &str) -> Option<(&str, &str)> {
    let bare = key.strip_prefix("key.").or(key.strip_prefix("value.")).unwrap_or(key);
    let is_format = |name: &str| {
        name == "parquet" || mqflow_formats::formats().iter().any(|format| format.name() == name)
    };
    bare.split_once('.').filter(|(name, _)| is_format(name))
}
