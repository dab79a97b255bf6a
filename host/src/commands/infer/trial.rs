//! Runs the table's real decoders on the sample, and says in the table what they could not read.

use mqflow_formats::outline::Remark;
use mqflow_formats::{DecodeError, Decoded, Decoder};
use mqflow_runtime::failure::{InTable, Outcome};
use mqflow_runtime::tables::Source;
use mqflow_types::{Field, SqlType};

use super::draft::Draft;
use super::readings::{Reading, Schemas};
use super::sample::Message;
use super::setup::Setup;
use super::times::Times;
use crate::results::counted;

/// A message shows only its first fault, so each round may find more columns.
const MOST_ROUNDS: usize = 8;
const MOST_EXAMPLES: usize = 3;
/// About this many rows are in memory at a time.
const BATCH_ROWS: usize = 10_000;

#[derive(Default)]
struct Trial<'a> {
    times: Times,
    failures: Vec<(&'a Message, DecodeError)>,
    warnings: Vec<String>,
}

/// `schemas` are those of the values and of the keys.
pub fn settle(
    draft: &mut Draft,
    setup: &Setup<'_>,
    reading: &Reading,
    messages: &[Message],
    schemas: [&Schemas; 2],
) -> Outcome<Times> {
    let attempt = |draft: &Draft| Trial::run(&setup.plan(draft)?, messages, schemas);
    let mut trial = attempt(draft)?;
    // In these formats a STRING takes any value.
    if reading.format == "csv" || reading.format.ends_with("json") {
        let (mut looser, mut failures) = (draft.clone(), trial.failures.clone());
        for _ in 0..MOST_ROUNDS {
            if failures.iter().filter(|(_, error)| as_text(&mut looser, error)).count() == 0 {
                break;
            }
            let next = attempt(&looser)?;
            failures.clone_from(&next.failures);
            // A message that is bad in any case must not cost a column its type.
            if failures.len() < trial.failures.len() {
                (*draft, trial) = (looser.clone(), next);
            }
        }
    }
    trial.report(draft, messages.len());
    Ok(trial.times)
}

/// Makes a STRING of the simple column that `error` names. False if there is none.
fn as_text(draft: &mut Draft, error: &DecodeError) -> bool {
    let Some(column) = draft.columns.iter_mut().find(|it| error.column.as_ref() == Some(&it.name))
    else {
        return false;
    };
    let before = std::mem::replace(&mut column.sql_type, SqlType::STRING);
    if before != SqlType::STRING {
        let path = vec![column.name.clone()];
        draft.remarks.retain(|remark| !remark.path.starts_with(&path));
        draft.remarks.push(Remark { path, text: format!("STRING, as {}", error.cause) });
    }
    before != SqlType::STRING
}

impl<'a> Trial<'a> {
    fn run(source: &Source, messages: &'a [Message], schemas: [&Schemas; 2]) -> Outcome<Self> {
        let table = &source.endpoint.table;
        let mut values = source.value.decoder().in_table(table)?;
        let mut keys = source.key.as_ref().map(|key| key.decoder()).transpose().in_table(table)?;
        let (mut trial, mut origins) = (Self::default(), Vec::new());
        let fields: Vec<Field> =
            source.value.columns.iter().map(|at| source.endpoint.fields[*at].clone()).collect();
        for message in messages {
            let rows = decode(values.as_mut(), Some(&message.value), schemas[0]);
            origins.extend(std::iter::repeat_n(&*message.origin, *rows.as_ref().unwrap_or(&0)));
            let key = keys.as_mut().map(|keys| match message.key.as_deref() {
                None if source.plan.has_upserts => Err(no_key()),
                key => decode(keys.as_mut(), key, schemas[1]),
            });
            let fault = rows.err().or(key.and_then(Result::err));
            trial.failures.extend(fault.map(|error| (message, error)));
            if origins.len() >= BATCH_ROWS {
                trial.look_at(&fields, values.finish(), &std::mem::take(&mut origins));
            }
        }
        trial.look_at(&fields, values.finish(), &origins);
        Ok(trial)
    }

    fn look_at(&mut self, fields: &[Field], decoded: Decoded, origins: &[&str]) {
        self.times.add(fields, &decoded, origins);
        self.warnings.extend(decoded.warnings);
    }

    fn report(&self, draft: &mut Draft, sampled: usize) {
        if !self.failures.is_empty() {
            let (failed, sampled) = (self.failures.len(), counted(sampled, "message"));
            draft.remark(format!("This table cannot read {failed} of the {sampled} sampled:"));
            for (message, error) in self.failures.iter().take(MOST_EXAMPLES) {
                let column = error.column.as_ref().map(|name| format!(", column `{name}`"));
                let place = format!("{}{}", message.position, column.unwrap_or_default());
                draft.remark(format!("  {place}: {}", error.cause));
            }
            if self.failures.iter().any(|(_, error)| !error.skippable) {
                draft.remark("Such messages fail a job, unless a 'dead-letter.table' takes them.");
            }
        }
        for warning in self.warnings.iter().take(MOST_EXAMPLES) {
            draft.remark(format!("Reading warns: {}", warning.replace("; ", ", and ")));
        }
    }
}

fn decode(
    decoder: &mut dyn Decoder,
    message: Option<&[u8]>,
    schemas: &Schemas,
) -> Result<usize, DecodeError> {
    decoder.decode(message).or_else(|error| {
        let lacking = decoder.lacking_schema();
        let (id, schema) = lacking.and_then(|id| Some((id, schemas.get(id)?))).ok_or(error)?;
        decoder.learn_schema(id, schema);
        decoder.decode(message)
    })
}

fn no_key() -> DecodeError {
    DecodeError { column: None, cause: "it has no key".into(), help: None, skippable: false }
}
