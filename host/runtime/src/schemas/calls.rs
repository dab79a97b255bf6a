//! Fetching a schema and registering one, each with the schemas that it refers to.

use std::collections::HashSet;

use mqflow_connector_api::{Error, Result};
use mqflow_formats::registry::{AVRO, Reference, Schema};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::http::Http;

const MAX_REFERENCES: usize = 1000;
const MAX_REFERRED_MIB: usize = 32;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A schema as the registry gives it.
struct Stored {
    language: String,
    text: String,
    links: Vec<Link>,
}

struct Link {
    name: String,
    subject: String,
    version: i64,
}

impl Stored {
    fn read(reply: &Value) -> Option<Self> {
        let link = |link: &Value| {
            let [name, subject] = ["name", "subject"].map(|key| link[key].as_str().map(Into::into));
            let subject = subject.filter(|it: &String| is_subject(it))?;
            Some(Link { name: name?, subject, version: link["version"].as_i64()? })
        };
        let links = reply["references"].as_array().into_iter().flatten().map(link);
        Some(Self {
            language: reply["schemaType"].as_str().unwrap_or(AVRO).into(),
            text: reply["schema"].as_str()?.into(),
            links: links.collect::<Option<_>>()?,
        })
    }
}

/// No spelling keeps `.` and `..` from being steps in a path.
pub fn is_subject(text: &str) -> bool {
    !["", ".", ".."].contains(&text) && !text.contains(char::is_control)
}

fn subject_path(subject: &str) -> String {
    format!("/subjects/{}", utf8_percent_encode(subject, RESERVED))
}

/// `None` if the registry has no such id.
pub fn fetch(http: &Http, id: u32) -> Result<Option<Schema>> {
    let fetch = || {
        let Some(stored) = http.call(&format!("/schemas/ids/{id}"), None, Stored::read)? else {
            return Ok(None);
        };
        let references = references(http, stored.links)?;
        Ok(Some(Schema { language: stored.language, text: stored.text, references }))
    };
    fetch().map_err(|it: Error| it.at(format_args!("cannot fetch schema {id} from the registry")))
}

/// Depth first, so that each comes after those that it needs.
fn references(http: &Http, links: Vec<Link>) -> Result<Vec<Reference>> {
    let (mut done, mut seen, mut bytes) = (Vec::new(), HashSet::new(), 0);
    let mut open = vec![(None, links.into_iter())];
    while let Some((_, links)) = open.last_mut() {
        let Some(Link { name, subject, version }) = links.next() else {
            done.extend(open.pop().and_then(|(finished, _)| finished));
            continue;
        };
        // As in Confluent's client, the first reference of a name counts.
        if !seen.insert(name.clone()) {
            continue;
        }
        let path = format!("{}/versions/{version}?deleted=true", subject_path(&subject));
        let stored = http.call(&path, None, Stored::read).and_then(found);
        let stored = stored.map_err(|error| error.at(format_args!("its reference `{name}`")))?;
        bytes += stored.text.len();
        if seen.len() > MAX_REFERENCES || bytes > MAX_REFERRED_MIB << 20 {
            return Err(Error::fatal(format_args!(
                "its references are past the limit of {MAX_REFERENCES} or {MAX_REFERRED_MIB} MiB"
            )));
        }
        open.push((Some(Reference { name, text: stored.text }), stored.links.into_iter()));
    }
    Ok(done)
}

fn found<T>(answer: Option<T>) -> Result<T> {
    answer.ok_or_else(|| Error::fatal("the registry says that there is no such schema"))
}

/// Gives the schema's id. A reference's subject is its name, as with Confluent's serializers.
pub fn register(http: &Http, subject: &str, schema: &Schema) -> Result<u32> {
    let post = |subject: &str, text: &str, links: &[Value]| -> Result<(u32, Value)> {
        let mut body = json!({ "schema": text });
        if schema.language != AVRO {
            body["schemaType"] = schema.language.as_str().into();
        }
        if !links.is_empty() {
            body["references"] = links.into();
        }
        let path = format!("{}/versions", subject_path(subject));
        let call = || http.call(&path, Some(&body), |reply| reply["id"].as_u64()?.try_into().ok());
        // Of two jobs that create a subject at once, Apicurio refuses one as a conflict.
        let id = call().or_else(|error| if error.is_retryable() { Err(error) } else { call() });
        let place = format!("cannot register a schema under the subject `{subject}`");
        Ok((id.and_then(found).map_err(|error| error.at(place))?, body))
    };
    let mut links = Vec::new();
    for Reference { name, text } in &schema.references {
        let is_needed = |link: &&Value| link["name"].as_str().is_some_and(|it| text.contains(it));
        let (_, body) = post(name, text, &Vec::from_iter(links.iter().filter(is_needed).cloned()))?;
        let version = http.call(&subject_path(name), Some(&body), |it| it["version"].as_i64());
        let place = format!("cannot find the version of the subject `{name}`");
        let version = version.and_then(found).map_err(|error| error.at(place))?;
        links.push(json!({ "name": name, "subject": name, "version": version }));
    }
    post(subject, &schema.text, &links).map(|(id, _)| id)
}
