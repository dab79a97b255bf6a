//! Keeps secret option values out of everything that the program prints.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use mqflow_connector_api::{OptionSpec, Options};
use parking_lot::RwLock;
use regex::{Captures, Regex};

/// Replacing a shorter value everywhere would garble the text, and give it away by where it was.
const SHORTEST_REDACTED: usize = 4;

/// This many bytes of a secret are taken for a part of it, not for a coincidence.
const PIECE: usize = 12;
/// What ends a value that a message has cut short.
const ELLIPSIS: char = '…';

static SECRETS: LazyLock<RwLock<Secrets>> = LazyLock::new(RwLock::default);

#[derive(Default)]
struct Secrets {
    /// Longest first, so that a secret which contains another is removed whole.
    whole: Vec<String>,
    /// More ways in which a message may spell them, and their items.
    spellings: BTreeSet<String>,
    pieces: HashSet<[u8; PIECE]>,
}

/// For the values of secret options, and the passwords among a JDBC URL's parameters.
pub fn remember_options(specs: &[OptionSpec], options: &Options) {
    let urls = options.given().filter_map(|(_, value)| value.trim().strip_prefix("jdbc:"));
    let parameters = urls.flat_map(|url| url.split(['?', '&'])).filter_map(|it| it.split_once('='));
    let passwords = parameters.filter(|(name, _)| name.to_lowercase().ends_with("password"));
    passwords.for_each(|(_, value)| drop(remember(value)));

    let is_secret = |key: &str| specs.iter().any(|spec| spec.secret && spec.matches(key));
    options.given().filter(|(key, _)| is_secret(key)).for_each(|(_, value)| drop(remember(value)));
}

/// For a secret that is a part of an option's value.
pub fn remember_value(value: &str) {
    remember(value);
}

/// For a value that SQL can reach, and so cut into pieces.
pub fn remember_variable(value: &str) {
    let spellings = remember(value);
    let pieces = spellings.iter().flat_map(|spelling| spelling.as_bytes().array_windows());
    SECRETS.write().pieces.extend(pieces);
}

/// Returns its spellings.
fn remember(value: &str) -> Vec<String> {
    if value.len() < SHORTEST_REDACTED {
        return Vec::new();
    }
    let mut secrets = SECRETS.write();
    let plain: [String; 3] = [value.into(), value.trim().into(), unquoted(&format!("{value:?}"))];
    let whole = plain.clone().into_iter().chain(plain.iter().map(|it| in_json(it)));
    secrets.whole.extend(whole.filter(|spelling| spelling.len() >= SHORTEST_REDACTED));
    secrets.whole.sort_by_key(|secret| std::cmp::Reverse(secret.len()));

    let items = value.split([',', ';', '\n']).map(str::trim).chain([value, value.trim()]);
    let mut spellings: Vec<String> = items.flat_map(quoted_spellings).collect();
    spellings.retain(|spelling| spelling.len() >= SHORTEST_REDACTED);
    secrets.spellings.extend(spellings.iter().cloned());
    spellings
}

/// As it is, and as Rust, JSON, SQL and our formats escape it.
fn quoted_spellings(text: &str) -> [String; 6] {
    let control = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    [
        text.into(),
        unquoted(&format!("{text:?}")),
        text.chars().flat_map(char::escape_debug).collect(),
        in_json(text),
        text.replace('\'', "''"),
        text.chars().map(control).collect(),
    ]
}

fn in_json(text: &str) -> String {
    unquoted(&serde_json::Value::from(text).to_string())
}

fn unquoted(quoted: &str) -> String {
    quoted[1..quoted.len() - 1].into()
}

/// Removes whole secrets only. Saved state is named by digests of this, so it must never change.
pub fn redact_whole(text: &str) -> String {
    let secrets = SECRETS.read();
    secrets.whole.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
}

/// Removes secrets however they are quoted, listed or cut short.
pub fn redact(text: &str) -> String {
    let secrets = SECRETS.read();
    if secrets.spellings.is_empty() {
        return text.into();
    }
    let mut is_hidden = vec![false; text.len()];
    for secret in &secrets.spellings {
        for (at, _) in text.match_indices(secret) {
            is_hidden[at..at + secret.len()].fill(true);
        }
        for (end, _) in text.match_indices(ELLIPSIS) {
            let is_cut_here =
                |length: &usize| text.as_bytes()[..end].ends_with(&secret.as_bytes()[..*length]);
            if let Some(length) = (SHORTEST_REDACTED..=secret.len().min(end)).rfind(is_cut_here) {
                is_hidden[end - length..end].fill(true);
            }
        }
    }
    for (at, piece) in text.as_bytes().array_windows().enumerate() {
        if secrets.pieces.contains(piece) {
            is_hidden[at..at + PIECE].fill(true);
        }
    }
    let mut redacted = String::with_capacity(text.len());
    let mut is_in_gap = false;
    for (at, character) in text.char_indices() {
        match (is_hidden[at], std::mem::replace(&mut is_in_gap, is_hidden[at])) {
            (false, _) => redacted.push(character),
            (true, false) => redacted.push_str("***"),
            (true, true) => {}
        }
    }
    redacted
}

/// Whether a key looks like that of a secret, even misspelt or of a connector that is not installed.
pub fn looks_secret(key: &str) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)pass|pwd|secr|token|jaas|credential|user.info|[a-z.-]ke?y$")
            .expect("a valid pattern")
    });
    PATTERN.is_match(key)
}

/// Stars out the secret values in a script that may not even parse. Byte offsets stay as they are.
pub fn mask_script(script: &str, is_secret: impl Fn(&str) -> bool) -> String {
    // The value may have lost its `=` or a quote, since this text is shown beside a syntax error.
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"([\w.-]+)(['"`‘’“”＇＂]?\s*[=:＝：]\s*(?:[uU]&)?['"]?|'\s+')"#)
            .expect("a valid pattern")
    });
    static URL_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:://|jdbc:oracle:\w+:)([^\s']*)@").expect("a valid pattern")
    });
    let mut masked = script.as_bytes().to_vec();
    let secret_starts = PAIR.captures_iter(script).filter(|pair| is_secret(&pair[1]));
    for pair in secret_starts {
        let (start, length) = value_after(script, &pair);
        let visible = masked[start..start + length].iter_mut();
        visible.filter(|byte| !matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b'*');
    }
    for login in URL_LOGIN.captures_iter(script).filter_map(|found| found.get(1)) {
        masked[login.range()].fill(b'*');
    }
    String::from_utf8_lossy(&masked).into_owned()
}

/// Up to the closing quote, or to the end of the line where there is no opening one.
fn value_after(script: &str, pair: &Captures<'_>) -> (usize, usize) {
    let start = pair.get_match().end();
    let rest = &script[start..];
    if !pair[2].ends_with('\'') {
        return (start, rest.find('\n').unwrap_or(rest.len()));
    }
    let mut length = 0;
    while let Some(quote) = rest[length..].find('\'') {
        if !rest[length + quote + 1..].starts_with('\'') {
            return (start, length + quote);
        }
        length += quote + 2;
    }
    (start, rest.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_secret_values_however_they_are_mistyped() {
        for (script, expected) in [
            ("'topic' = 'a', 'password' = 'it''s'", "'topic' = 'a', 'password' = '*****'"),
            ("'secret-key' '密码', 'a' = 'b'", "'secret-key' '******', 'a' = 'b'"),
            ("'url' = 'mqtt://ann:p@ss@host'", "'url' = 'mqtt://********@host'"),
            ("'jdbc:oracle:thin:ann/pw@//host'", "'jdbc:oracle:thin:******@//host'"),
            ("‘token’ ＝ ‘x’\n)", "‘token’ ＝ *******\n)"),
            ("'basic-auth.user-info' = 'ann:x'", "'basic-auth.user-info' = '*****'"),
            ("'password' = hunter2\n)", "'password' = *******\n)"),
            ("'accessKey' = 'open\nended", "'accessKey' = '****\n*****"),
        ] {
            assert_eq!(mask_script(script, looks_secret), expected);
        }
    }
}
