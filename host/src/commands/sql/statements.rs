//! Finds where statements end.

use std::ops::Range;

use super::tokens::{Kind, Token, tokens};

/// Alone on a line, these need no `;`.
const SHELL_WORDS: [&str; 3] = ["HELP", "QUIT", "EXIT"];

pub struct Statement {
    /// From the end of the one before.
    pub span: Range<usize>,
    /// Its first word, in upper case.
    pub verb: String,
    pub is_one_word: bool,
}

pub struct Split {
    pub finished: Vec<Statement>,
    /// What is begun after them.
    pub unfinished: Option<Statement>,
}

pub fn split(text: &str) -> Split {
    let (mut finished, mut start, mut own) = (Vec::new(), 0, Vec::<Token>::new());
    let mut is_set = false;
    for token in tokens(text).filter(|token| token.kind != Kind::Comment || token.is_open) {
        let end = token.span().end;
        let ends = if token.is(";") {
            !own.is_empty() && (!is_set || ends_set(&own))
        } else {
            own.is_empty() && token.is_among(&SHELL_WORDS) && is_at_line_end(&text[end..])
        };
        if !token.is(";") || (is_set && !ends) {
            own.push(token);
        }
        is_set |= begins_set(&own);
        if ends {
            finished.extend(statement(&own, start..end));
            (start, is_set) = (end, false);
            own.clear();
        }
    }
    Split { finished, unfinished: statement(&own, start..text.len()) }
}

fn statement(own: &[Token], span: Range<usize>) -> Option<Statement> {
    Some(Statement { span, verb: own.first()?.text.to_uppercase(), is_one_word: own.len() == 1 })
}

fn begins_set(own: &[Token]) -> bool {
    matches!(own, [verb, .., statement, set]
        if verb.is_among(&["BEGIN", "EXECUTE", "EXPLAIN"]) && statement.is("STATEMENT") && set.is("SET"))
}

/// The `END` of a `CASE` follows no `;`.
fn ends_set(own: &[Token]) -> bool {
    matches!(own, [.., before, end] if end.is("END") && before.is_among(&[";", "BEGIN"]))
}

fn is_at_line_end(rest: &str) -> bool {
    let rest = rest.trim_start_matches([' ', '\t']);
    rest.is_empty() || rest.starts_with(['\r', '\n'])
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use mqflow_formats_testkit::properties::seeded;
    use mqflow_planner::Environment;
    use proptest::prelude::*;

    use super::*;

    /// With a `|` after each finished statement, and `…` after an unfinished one.
    fn marked(text: &str) -> String {
        let Split { finished, unfinished } = split(text);
        let finished = finished.into_iter().map(|it| format!("{}|", &text[it.span]));
        finished.chain(unfinished.map(|it| format!("{}…", &text[it.span]))).collect()
    }

    #[test]
    fn a_statement_ends_at_a_semicolon_of_its_own() {
        for expected in [
            "SELECT ';', 'it''s;', `a;b` -- ;\r/* ; */ // ;\n;| SELECT 2…",
            ";; SELECT 'open;…",
            "SELECT 1;| /* open;…",
            "SET s3.endpoint = http://host:1/a;|SET;|",
            "EXECUTE STATEMENT SET BEGIN INSERT INTO t SELECT CASE WHEN a THEN 1 END; end;|DESC t;|",
            "begin statement set;\nINSERT INTO t VALUES (1);\n…",
            "EXPLAIN STATEMENT SET BEGIN END;|",
            "help|\r\nSELECT\nexit\n;|quit;|",
        ] {
            assert_eq!(marked(&expected.replace(['|', '…'], "")), expected);
        }
        assert_eq!(marked("-- nothing\n;"), "");
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn any_text_is_split_without_a_gap(text in "([;'`\"=\n 宽a]|--|//|/\\*|\\*/|SET|QUIT){0,30}") {
            prop_assert!(text.starts_with(&marked(&text).replace(['|', '…'], "")));
        }

        #[test]
        fn the_planner_sees_the_same_statements(
            parts in prop::collection::vec(
                r"SHOW (-- ['`;]{0,3}\n|/\* ['`;/-]{0,3} \*/|// [';]\r)?TABLES LIKE '([`;*/-]|''){0,6}';",
                0..4,
            ),
        ) {
            let script = parts.concat();
            let environment = Environment { variable: &|_| None, overrides: &BTreeMap::new() };
            let answers = mqflow_planner::plan(&script, &environment).unwrap().answers;
            prop_assert_eq!(answers.len(), parts.len());
            prop_assert_eq!(marked(&script), String::from_iter(parts.iter().map(|it| format!("{it}|"))));
        }
    }
}
