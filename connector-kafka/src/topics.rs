//! The topics that a table names.

use mqflow_connector_api::{Options, Result};
use regex::Regex;

const LONGEST_NAME: usize = 249;
const INTERNAL_TOPICS: [&str; 3] =
    ["__consumer_offsets", "__transaction_state", "__share_group_state"];

pub enum Topics {
    List(Vec<String>),
    Pattern(Regex),
}

impl Topics {
    pub fn parse(options: &Options) -> Result<Self> {
        match (options.get("topic"), options.get("topic-pattern")) {
            (Some(_), Some(_)) => {
                Err(options.invalid("topic-pattern", "cannot be given together with 'topic'"))
            }
            (None, None) => Err(options.invalid("topic", "or 'topic-pattern' is required")),
            (None, Some(pattern)) => Regex::new(pattern)
                .and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
                .map(Self::Pattern)
                .map_err(|cause| {
                    options.invalid("topic-pattern", format_args!("cannot be used: {cause}"))
                }),
            (Some(_), None) => {
                let mut names = options.list("topic", ';');
                names.sort_unstable();
                names.dedup();
                if names.is_empty() || !names.iter().all(|name| is_legal(name)) {
                    return Err(options.invalid("topic", "is not a list of topics").with_help(
                        "a name has letters, digits, '.', '_' and '-'; separate several with ';'",
                    ));
                }
                Ok(Self::List(names.into_iter().map(String::from).collect()))
            }
        }
    }

    pub fn includes(&self, topic: &str) -> bool {
        match self {
            Self::List(names) => names.iter().any(|name| name == topic),
            Self::Pattern(pattern) => {
                !INTERNAL_TOPICS.contains(&topic) && is_legal(topic) && pattern.is_match(topic)
            }
        }
    }

    pub fn single(&self) -> Option<&str> {
        match self {
            Self::List(names) if names.len() == 1 => Some(&names[0]),
            _ => None,
        }
    }
}

fn is_legal(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len()) && name.bytes().all(is_legal_byte)
}

pub fn is_legal_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._-".contains(&byte)
}
