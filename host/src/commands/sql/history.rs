//! The entries of earlier runs, in a file that only its owner can read and that holds no secret.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use mqflow_runtime::registry::Registry;
use mqflow_runtime::secrets;
use rustyline::Config;
use rustyline::error::ReadlineError;
use rustyline::history::{FileHistory, History};
use tracing::warn;

use super::statements::split;
use super::tokens::{Kind, tokens};

pub const ENTRIES: usize = 1000;

pub struct SavedHistory {
    /// None once it has failed.
    path: Option<PathBuf>,
    config: Config,
}

impl SavedHistory {
    pub fn new(config: Config) -> Self {
        Self { path: dirs::data_dir().map(|data| data.join("mqflow/history")), config }
    }

    pub fn load(&mut self) -> FileHistory {
        let mut history = FileHistory::with_config(&self.config);
        self.attempt(|path| match history.load(path) {
            Err(ReadlineError::Io(cause)) if cause.kind() == ErrorKind::NotFound => Ok(()),
            loaded => loaded,
        });
        history
    }

    /// At once, so that several shells can share the file and a kill loses nothing.
    pub fn add(&mut self, entry: &str) {
        let mut history = FileHistory::with_config(&self.config);
        self.attempt(|path| {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            history.add(entry)?;
            history.append(path)
        });
    }

    fn attempt(&mut self, work: impl FnOnce(&Path) -> rustyline::Result<()>) {
        if let Some(path) = &self.path
            && let Err(cause) = work(path)
        {
            warn!("the history is not kept, as {} cannot be used: {cause}", path.display());
            self.path = None;
        }
    }
}

/// With `***` for each secret value. One that only names a variable stays.
pub fn without_secrets(entry: &str, registry: &Registry) -> String {
    let probe = without_column_names(entry);
    let is_secret = |key: &str| secrets::looks_secret(key) || registry.is_secret(key);
    let masked = secrets::mask_script(&probe, is_secret).into_bytes();
    let is_masked = |at: usize| masked.get(at).is_none_or(|byte| *byte == b'*');
    let characters = Vec::from_iter(entry.char_indices().map(|(at, it)| (is_masked(at), it)));
    let runs = characters.chunk_by(|a, b| a.0 == b.0).map(|run| {
        let text = String::from_iter(run.iter().map(|it| it.1));
        let is_harmless = is_variable(&text) || text.chars().all(|it| it == '*');
        if run[0].0 && !is_harmless { "***".into() } else { text }
    });
    secrets::redact(&String::from_iter(runs))
}

/// In `a.key = b.key` no secret follows, though the name looks like that of one.
fn without_column_names(entry: &str) -> String {
    let mut probe = entry.to_owned();
    for statement in split(entry).finished {
        let own = Vec::from_iter(tokens(&entry[statement.span.clone()]));
        let query = own.iter().position(|token| token.is("SELECT")).unwrap_or(own.len());
        for [name, sign, value] in own[query..].array_windows() {
            let is_name = name.kind == Kind::Word || name.text.starts_with('`');
            if is_name && sign.is("=") && !value.text.starts_with(['\'', '"']) {
                let at = statement.span.start + sign.start;
                probe.replace_range(at..=at, "<");
            }
        }
    }
    probe
}

fn is_variable(text: &str) -> bool {
    let name = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    name.is_some_and(|name| name.chars().all(|it| it.is_alphanumeric() || "_.-".contains(it)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_all_else_stays() {
        let kept = |entry| without_secrets(entry, &Registry::default());
        for entry in [
            "CREATE TABLE t (a INT) WITH ('password' = '***', 'url' = 'mqtt://***@host');",
            "SELECT * FROM t /*+ OPTIONS('password' = '***') */ WHERE token = '***';",
            "SET s3.secret-key = ***\n;",
            "CREAT TABLE t WITH ('password' '***');",
        ] {
            assert_eq!(
                without_secrets(&entry.replace("***", "宽*x:1"), &Registry::default()),
                entry
            );
        }
        for entry in [
            "ALTER TABLE t SET ('password' = '${db.password}');",
            "SELECT 2 * 3, '宽' FROM a JOIN b ON a.key = b.key WHERE `passengers` = 2 AND c = 'x';",
        ] {
            assert_eq!(kept(entry), entry);
        }
    }
}
