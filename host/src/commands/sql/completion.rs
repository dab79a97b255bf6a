//! Tells from the words around the cursor what may be typed there.

use super::statements::split;
use super::tokens::{Kind, Token, is_word_character, tokens};
use super::vocabulary::{KEYWORDS, Vocabulary, WINDOW_COLUMNS, in_backticks};
use crate::results::escape;

const BEFORE_TABLES: [&str; 6] = ["FROM", "JOIN", "INTO", "TABLE", "VIEW", "DESCRIBE"];

/// Where the word at the cursor starts, and what can replace it up to the cursor.
pub fn complete(text: &str, cursor: usize, vocabulary: &Vocabulary) -> (usize, Vec<String>) {
    // A terminal may send pasted text as if it were typed, with the tabs that indent it.
    if text[..cursor].rsplit('\n').next().is_some_and(|line| line.trim().is_empty()) {
        return (cursor, vec!["  ".into()]);
    }
    let start = split(&text[..cursor])
        .finished
        .iter()
        .rfind(|it| !it.is_one_word)
        .map_or(0, |it| it.span.end);
    let mut before = Vec::from_iter(tokens(&text[start..cursor]));
    let is_being_typed = |last: &mut Token| {
        start + last.span().end == cursor
            && (last.is_open || matches!(last.kind, Kind::Word | Kind::Comment))
    };
    let typed = before.pop_if(is_being_typed);
    before.retain(|token| token.kind != Kind::Comment);
    let at = typed.map_or(cursor, |token| start + token.start);
    let mut candidates = match typed {
        Some(token) if token.kind == Kind::Comment => Vec::new(),
        Some(token) if token.text.starts_with('\'') => {
            let strings = strings(&before, vocabulary).into_iter();
            let closing = if text[cursor..].starts_with('\'') { "" } else { "'" };
            // A `*` in a key stands for the user's own text.
            let written = strings.map(|it| match it.split_once('*') {
                Some((fixed, _)) => format!("'{fixed}"),
                None => format!("'{it}{closing}"),
            });
            written.filter(|it| begins_with(it, token.text)).collect()
        }
        _ => {
            let around = before.iter().copied().chain(tokens(&text[cursor..]));
            words(&text[at..cursor], &before, &Vec::from_iter(around), vocabulary)
        }
    };
    candidates.retain(|candidate| escape(candidate) == *candidate);
    candidates.sort();
    candidates.dedup();
    (at, candidates)
}

fn strings(before: &[Token], vocabulary: &Vocabulary) -> Vec<String> {
    let pairs = before.array_windows().filter(|[_, sign, _]| sign.is("="));
    let given = Vec::from_iter(pairs.map(|[key, _, value]| (key.unquoted(), value.unquoted())));
    let is_in_options = before
        .array_windows()
        .any(|[word, sign]| word.is_among(&["WITH", "SET", "RESET"]) && sign.is("("));
    match before {
        [verb] if verb.is_among(&["SET", "RESET"]) => vocabulary.setting_keys(),
        [.., key, sign] if sign.is("=") && key.text.starts_with('\'') => {
            vocabulary.values(key.unquoted(), &given)
        }
        [verb, .., with, _] if verb.is("CREATE") && with.is("WITH") => vec!["connector".into()],
        [.., sign] if is_in_options && sign.is_among(&["(", ","]) => vocabulary.option_keys(&given),
        _ => Vec::new(),
    }
}

fn words(typed: &str, before: &[Token], around: &[Token], vocabulary: &Vocabulary) -> Vec<String> {
    let tables = vocabulary.names("SHOW TABLES;");
    let columns_of = |tokens: &[Token]| {
        let is_named = |table: &&String| tokens.iter().any(|token| token.unquoted() == *table);
        let named = Vec::from_iter(tables.iter().filter(is_named).cloned());
        (!named.is_empty()).then(|| vocabulary.columns(&named))
    };
    let columns = || columns_of(around).unwrap_or_else(|| vocabulary.columns(&tables));
    let (names, takes_keywords) = match before {
        [] => (Vec::new(), true),
        [.., owner, dot] if dot.is(".") => (columns_of(&[*owner]).unwrap_or_else(columns), false),
        [verb] if verb.is("DESC") => (tables.clone(), false),
        [verb] if verb.is("USE") => (vocabulary.names("SHOW DATABASES;"), false),
        [.., last] if last.is_among(&BEFORE_TABLES) => (tables.clone(), false),
        _ => {
            let has_window = around.iter().any(|token| token.is("DESCRIPTOR"));
            let of_window = WINDOW_COLUMNS.map(String::from).into_iter().filter(|_| has_window);
            (columns().into_iter().chain(of_window).chain(tables.clone()).collect(), true)
        }
    };
    let (is_quoted, stem) = (typed.starts_with('`'), typed.trim_start_matches('`'));
    let names = names.into_iter().filter(|name| begins_with(name, stem));
    let mut found = Vec::from_iter(names.map(|name| match is_quoted || needs_backticks(&name) {
        true => in_backticks(&name),
        false => name,
    }));
    if !is_quoted && !stem.is_empty() && (takes_keywords || found.is_empty()) {
        let is_lower_case = !stem.contains(char::is_uppercase);
        let known = vocabulary.keywords_and_functions().into_iter();
        let fitting = known.filter(|word| begins_with(word, stem));
        found.extend(
            fitting.map(|it| if is_lower_case { it.to_lowercase() } else { it.to_uppercase() }),
        );
    }
    found
}

fn begins_with(word: &str, start: &str) -> bool {
    word.to_lowercase().starts_with(&start.to_lowercase())
}

fn needs_backticks(name: &str) -> bool {
    !name.chars().all(is_word_character)
        || name.starts_with(|first: char| first.is_ascii_digit())
        || KEYWORDS.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use mqflow_formats_testkit::properties::seeded;
    use mqflow_runtime::registry::Registry;
    use proptest::prelude::*;

    use super::super::session::Session;
    use super::*;
    use crate::cli::JobFlags;

    /// `|` is the cursor.
    fn offered(text: &str) -> String {
        const TABLES: &str = "CREATE TABLE orders (shop STRING, `order` INT, `宽 a` INT);
            CREATE VIEW open_shops AS SELECT shop AS shop_name FROM orders;";
        let (flags, registry) = (JobFlags::default(), Registry::of(crate::builtin::connectors()));
        let mut session = Session::new(&flags, &registry).unwrap();
        let planned = session.plan(TABLES).unwrap();
        session.keep(TABLES, planned);
        let vocabulary = Vocabulary { session: &session, registry: &registry };
        complete(&text.replace('|', ""), text.find('|').unwrap(), &vocabulary).1.join(" ")
    }

    #[test]
    fn the_place_decides_what_is_offered() {
        for (text, expected) in [
            ("sele|", "select"),
            ("SELECT 1; SELECT JSON_VA|", "JSON_VALUE"),
            ("SELECT * FROM o|", "open_shops orders"),
            ("SELECT shop|", "shop shop_name"),
            ("SELECT shop| FROM open_shops", "shop_name"),
            ("SELECT orders.|", "`order` `宽 a` shop"),
            ("SELECT `sh| FROM orders", "`shop`"),
            ("CREATE TABLE t (a INT) WITH ('connector' = 'da|", "'datagen'"),
            ("CREATE TABLE t (a INT) WITH ('connector' = 'print', 'pr|'", "'print-identifier"),
            (
                "CREATE TABLE t WITH ('format' = 'json', 'json.ignore-p|",
                "'json.ignore-parse-errors'",
            ),
            ("SET 'execution.runtime-m|", "'execution.runtime-mode'"),
            ("SET 'execution.runtime-mode' = 'b|", "'batch'"),
            ("SELECT 'sho|", ""),
            ("SELECT 1 -- sele|", ""),
            ("SELECT\n |", "  "),
        ] {
            assert_eq!(offered(text), expected, "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn any_place_gets_printable_words(text in "([;'`=.(\n 宽o]|--|SET |WITH){0,9}\\|[' o]{0,2}") {
            prop_assert!(!offered(&text).contains(char::is_control));
        }
    }
}
