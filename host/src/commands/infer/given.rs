//! The options from the command line, with a `${name}` in place of each secret.

use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use mqflow_runtime::secrets;

/// Keys and values, as they are printed.
pub type Pairs = Vec<(String, String)>;

#[derive(Default)]
pub struct Given {
    pub options: Pairs,
    /// The placeholders' names and values.
    pub secrets: Pairs,
}

impl Given {
    /// No error quotes an argument that may be a value.
    pub fn new(arguments: &[String], registry: &Registry) -> Outcome<Self> {
        let mut given = Self::default();
        for argument in arguments {
            let pair = argument.split_once('=').filter(|(key, _)| !key.trim().is_empty());
            let (key, value) = pair.ok_or_else(|| {
                Failure::invalid("--option takes KEY=VALUE").with_help("such as connector=kafka")
            })?;
            let key = key.trim();
            if has(&given.options, key) {
                return Err(Failure::invalid(format_args!("the option '{key}' is given twice")));
            }
            let is_hidden = is_secret(key, value, registry) && !is_placeholder(value);
            let shown = if is_hidden { given.hide(key, value) } else { value.into() };
            given.options.push((key.into(), shown));
        }
        if !given.options.iter().any(|(key, _)| key.eq_ignore_ascii_case("connector")) {
            return Err(Failure::invalid("no option names the connector").with_help(
                "add --option connector=NAME; `mqflow plugins list` shows the choices",
            ));
        }
        Ok(given)
    }

    /// The name is one that an environment variable can have.
    fn hide(&mut self, key: &str, value: &str) -> String {
        secrets::remember_value(value);
        let bare = key.strip_prefix("properties.").unwrap_or(key);
        let mut name = bare.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        while name.is_empty() || has(&self.secrets, &name) {
            name.push('_');
        }
        let placeholder = format!("${{{name}}}");
        self.secrets.push((name, value.into()));
        placeholder
    }
}

pub fn has(pairs: &Pairs, key: &str) -> bool {
    pairs.iter().any(|(own, _)| own == key)
}

pub fn pair(key: &str, value: &str) -> (String, String) {
    (key.into(), value.into())
}

/// Also for a value with a secret inside it, such as a URL with a login.
fn is_secret(key: &str, value: &str, registry: &Registry) -> bool {
    let is_secret_property = mqflow_formats::registry::is_secret;
    let only_says_where = ["source", "url", "file"].iter().any(|end| key.ends_with(end));
    registry.is_secret(key)
        || is_secret_property(key)
        || (secrets::looks_secret(key) && !only_says_where)
        || secrets::mask_script(value, is_secret_property) != value
}

fn is_placeholder(value: &str) -> bool {
    let name = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).unwrap_or_default();
    !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "_.-".contains(it))
}
