//! Keeps the sample in a file that `mqflow test` takes as an input.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use mqflow_runtime::failure::{Failure, Outcome};
use serde_json::json;

use super::draft::Draft;
use super::sample::Message;
use crate::commands::test::is_binary_format;

pub fn save(path: &Path, messages: &[Message], draft: &Draft) -> Outcome<()> {
    let key_format = draft.option("key.format");
    let value_format = draft.option("value.format").or(draft.option("format")).unwrap_or_default();
    let mut lines = String::new();
    for Message { value, key, position, .. } in messages {
        let text = |bytes: &[u8], format: &str| {
            as_text(bytes, format).ok_or_else(|| {
                Failure::fatal(format_args!("--save: the message at {position} is not UTF-8 text"))
                    .with_help("save a smaller sample with --limit, or leave out --save")
            })
        };
        let value = text(value, value_format)?;
        let is_plain = !value.trim().is_empty() && !value.contains(['\r', '\n', '$', '\u{feff}']);
        lines += &match key.as_deref().zip(key_format) {
            Some((key, format)) => {
                json!({ "$key": text(key, format)?, "$value": value }).to_string()
            }
            None if is_plain => value,
            None => json!({ "$value": value }).to_string(),
        };
        lines.push('\n');
    }
    File::create_new(path).and_then(|mut file| file.write_all(lines.as_bytes())).map_err(|cause| {
        Failure::invalid(format_args!("cannot create {}: {cause}", path.display()))
            .with_help("give --save a new file in a folder that exists")
    })
}

fn as_text(bytes: &[u8], format: &str) -> Option<String> {
    if is_binary_format(format) {
        return Some(base64_simd::STANDARD.encode_to_string(bytes));
    }
    String::from_utf8(bytes.to_vec()).ok()
}
