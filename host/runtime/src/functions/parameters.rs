//! The job's parameters, which functions read as they open.

use std::collections::BTreeMap;

use mqflow_connector_api::{Error, Options};

pub const JOB_PARAMETERS: &str = "pipeline.global-job-parameters";

/// Whether `key` is the setting, or one entry of it by itself.
pub fn is_job_parameter(key: &str) -> bool {
    key.strip_prefix(JOB_PARAMETERS).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

pub fn job_parameters(settings: &Options) -> Result<BTreeMap<String, String>, Error> {
    let mut parameters =
        parse(settings.get(JOB_PARAMETERS).unwrap_or_default()).ok_or_else(|| {
            Error::option(JOB_PARAMETERS, "takes entries such as 'key:value,other:value'")
                .with_help(format!(
                    "put a value that holds `:` or `,` in \"quotes\", or set '{JOB_PARAMETERS}.KEY'"
                ))
        })?;
    let alone = settings.given().filter_map(|(key, value)| {
        Some((key.strip_prefix(JOB_PARAMETERS)?.strip_prefix('.')?.into(), value.into()))
    });
    parameters.extend(alone);
    Ok(parameters)
}

/// Flink's `a:1,b:2`, where quotes go around a value or a whole entry, or its `{a: 1, b: 2}`.
fn parse(text: &str) -> Option<BTreeMap<String, String>> {
    let text = text.trim();
    let text = text.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(text);
    let entry = |entry: &str| {
        let entry = unquoted(entry);
        let key = *split(&entry, ':').first()?;
        Some((unquoted(key), unquoted(entry[key.len()..].strip_prefix(':')?)))
    };
    split(text, ',').into_iter().filter(|it| !it.trim().is_empty()).map(entry).collect()
}

/// At each `sign` outside quotes. A quote opens only at the start of a key or a value.
fn split(text: &str, sign: char) -> Vec<&str> {
    let (mut open, mut previous) = (None, ',');
    let is_boundary = |next: char| {
        let may_open = matches!(previous, ',' | ':') || previous == next;
        match open {
            Some(quote) if quote == next => open = None,
            None if may_open && matches!(next, '\'' | '"') => open = Some(next),
            _ => {}
        }
        if !next.is_whitespace() {
            previous = next;
        }
        open.is_none() && next == sign
    };
    text.split(is_boundary).collect()
}

/// Inside quotes, that quote is written twice.
fn unquoted(text: &str) -> String {
    let text = text.trim();
    let inside = |quote: &str| {
        let (inner, twice) = (text.strip_prefix(quote)?.strip_suffix(quote)?, quote.repeat(2));
        (!inner.replace(&twice, "").contains(quote)).then(|| inner.replace(&twice, quote))
    };
    inside("'").or_else(|| inside("\"")).unwrap_or_else(|| text.into())
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_map;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn each_of_flinks_forms_is_read() {
        let wanted = [("a", "1"), ("url", "http://h:1/x,y")].map(|(k, v)| (k.into(), v.into()));
        for text in [
            r#"a:1,url:"http://h:1/x,y""#,
            "{a: 1, 'url': 'http://h:1/x,y'}",
            r#" a : 1 , 'url:"http://h:1/x,y"',"#,
        ] {
            assert_eq!(parse(text), Some(wanted.clone().into()), "{text}");
        }
        assert_eq!(parse("a=1"), None);
    }

    #[test]
    fn any_quoted_value_comes_back_and_no_text_panics() {
        let strategy = (btree_map("[a-z.]{1,4}", "[a:,'\" {}é]{0,6}", 0..4), "[a:,'\" {}é]{0,12}");
        let outcome = TestRunner::deterministic().run(&strategy, |(entries, noise)| {
            let entry = |(key, it): (_, &String)| format!("{key}:'{}'", it.replace('\'', "''"));
            let text = Vec::from_iter(entries.iter().map(entry)).join(",");
            assert_eq!(parse(&text), Some(entries));
            parse(&noise);
            Ok(())
        });
        outcome.unwrap();
    }
}
