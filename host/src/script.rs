//! A script file, and errors shown against its text.

use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::{secrets, shown};

/// Ends the last statement of a part, even after a comment with no line break.
const BETWEEN_PARTS: &str = "\n;\n";

/// One file, or the text of several in a row.
#[derive(Clone)]
pub struct Script {
    /// That of the last part, which names the job.
    pub path: PathBuf,
    pub text: String,
    /// Where each begins in the text.
    parts: Vec<(usize, PathBuf)>,
}

impl Script {
    pub fn from_text(name: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        let path = name.into();
        Self { parts: vec![(0, path.clone())], path, text: text.into() }
    }

    /// The script at `path`, after the files of `--init`.
    pub fn read_after(init: &[PathBuf], path: &Path) -> Outcome<Self> {
        let init = init.iter().map(|path| Self::read(path)).collect::<Outcome<Vec<_>>>()?;
        Ok(Self::read(path)?.after(&init))
    }

    pub fn after(&self, earlier: &[Self]) -> Self {
        let (mut text, mut parts) = (String::new(), Vec::new());
        for script in earlier.iter().chain([self]) {
            text += if parts.is_empty() { "" } else { BETWEEN_PARTS };
            parts.extend(script.parts.iter().map(|(at, path)| (text.len() + at, path.clone())));
            text += &script.text;
        }
        Self { path: self.path.clone(), text, parts }
    }

    /// Where the last part begins. All before it was put there by [`Self::after`].
    pub fn own_start(&self) -> usize {
        self.parts.last().map_or(0, |(start, _)| *start)
    }

    pub fn read(path: &Path) -> Outcome<Self> {
        let shown = path.display();
        let bytes = std::fs::read(path)
            .map_err(|cause| Failure::invalid(format_args!("cannot read {shown}: {cause}")))?;
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            let line = line_and_column(&text, text.find('\u{FFFD}').unwrap_or(0)).0;
            let message = format!("{shown}, line {line}: not {} text", encoding.name());
            return Err(Failure::invalid(message).with_help("save the script as UTF-8"));
        }
        Ok(Self::from_text(path, text))
    }

    /// The part that holds `offset`, and the line and column in it. Both count from 1.
    pub fn place(&self, offset: usize) -> (&Path, usize, usize) {
        let (start, path) = &self.parts[self.parts.partition_point(|it| it.0 <= offset) - 1];
        let (line, column) = line_and_column(&self.text[*start..], offset - start);
        (path, line, column)
    }

    /// The place, the line and a caret under `span`. `is_secret` tells the option keys to mask.
    pub fn excerpt(
        &self,
        span: &std::ops::Range<usize>,
        is_secret: impl Fn(&str) -> bool,
    ) -> String {
        let text = secrets::mask_script(&self.text, is_secret);
        let start = text.floor_char_boundary(span.start);
        let line_start = text[..start].rfind(['\r', '\n']).map_or(0, |newline| newline + 1);
        let line_end = text[start..].find(['\r', '\n']).map_or(text.len(), |end| start + end);
        let end = text.floor_char_boundary(span.end.clamp(start, line_end));
        let (path, line, column) = self.place(start);

        // Before the renderer measures the line, or cuts it in the middle of a secret.
        let [before, marked, after] = [line_start..start, start..end, end..line_end]
            .map(|part| shown::line(&text[part].replace('\t', "    ")));
        let mark = AnnotationKind::Primary.span(before.len()..before.len() + marked.len());
        let snippet = Snippet::source(before + &marked + &after).line_start(line).annotation(mark);
        let lines = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        // The renderer's own heading would count columns in the escaped line, not in the file.
        let (path, gutter) = (shown::line(&path.to_string_lossy()), line.to_string().len());
        format!("{:gutter$}--> {path}:{line}:{column}\n{lines}\n", "")
    }
}

fn line_and_column(text: &str, offset: usize) -> (usize, usize) {
    let before = text[..text.floor_char_boundary(offset)].replace("\r\n", "\n");
    let mut lines = before.split(['\r', '\n']);
    (lines.clone().count(), lines.next_back().unwrap_or_default().chars().count() + 1)
}

#[cfg(test)]
mod tests {
    use mqflow_formats_testkit::properties::seeded;
    use proptest::prelude::*;

    use super::*;

    fn excerpt(text: &str, span: std::ops::Range<usize>) -> String {
        Script::from_text("a\nb.sql", text).excerpt(&span, |key| key == "password")
    }

    #[test]
    fn the_caret_stays_under_the_fault_past_secrets_and_escapes() {
        let text = "\n'password' = 'hunter' \u{1b} oops";
        let expected = r" --> a\nb.sql:2:25
  |
2 | 'password' = '******' \u{1b} oops
  |                              ^^^^
";
        assert_eq!(excerpt(text, text.len() - 4..text.len()), expected);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_place_gets_a_short_excerpt(
            text in "[a 宽\t\u{301}\u{1b}😀]{0,300}[\r\n]{0,2}[a 宽]{0,2}",
            start in 0..700usize,
            length in 0..400usize,
        ) {
            let shown = excerpt(&text, start..start + length);
            prop_assert!(shown.contains('^') && shown.lines().count() == 4, "{shown}");
            prop_assert!(shown.lines().all(|line| line.chars().count() < 400), "{shown}");
        }
    }
}
