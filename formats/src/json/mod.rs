//! Flink's `json` format.

mod attendance;
mod chunjun;
pub mod codec;
pub mod context;
pub mod conventions;
pub mod decoder;
mod encoder;
pub mod fault;
mod layer;
pub mod members;
pub mod row;
mod runs;
mod scalar;
pub mod scanner;
mod template;
mod tree;

use mqflow_connector_api::{Error, OptionSpec, Options, Result};
use mqflow_types::{Field, SqlType};

pub use self::chunjun::ChunJunJson;
pub use self::encoder::write_base64;
pub use self::layer::JsonLayer;
pub use self::scalar::{BASE64, Refusal, ScalarCodec};
pub use self::scanner::Spelling;
pub use self::tree::JsonTree;
use crate::parse::TimestampStandard;
use crate::{DecodeRequest, Decoder, EncodeRequest, Encoder, Format};

/// A message whose arrays and objects nest deeper than this is refused.
pub const MAX_JSON_DEPTH: usize = 1000;

pub const HALF_SURROGATE: &str =
    "a JSON string holds half of a surrogate pair, which is read as U+FFFD";

const FAIL_ON_MISSING_FIELD: &str = "fail-on-missing-field";
const IGNORE_PARSE_ERRORS: &str = "ignore-parse-errors";
const TIMESTAMP_STANDARD: &str = "timestamp-format.standard";
const NULL_KEY_MODE: &str = "map-null-key.mode";
const NULL_KEY_LITERAL: &str = "map-null-key.literal";
const PLAIN_DECIMALS: &str = "encode.decimal-as-plain-number";
const IGNORE_NULL_FIELDS: &str = "encode.ignore-null-fields";
const STREAMING_PARSER: &str = "decode.json-parser.enabled";

pub struct Json;

impl Format for Json {
    fn name(&self) -> &'static str {
        "json"
    }

    fn options(&self) -> Vec<OptionSpec> {
        let flag = |key, doc| OptionSpec::boolean(key, doc).default("false");
        vec![
            flag(FAIL_ON_MISSING_FIELD, "Fail on an absent field instead of reading NULL.").source(),
            flag(
                IGNORE_PARSE_ERRORS,
                "Read a bad value as NULL and drop a malformed message, instead of failing.",
            )
            .source(),
            OptionSpec::choice(
                TIMESTAMP_STANDARD,
                &["SQL", "ISO-8601"],
                "Whether a blank (SQL) or a T (ISO-8601) stands between date and time.",
            )
            .default("SQL"),
            OptionSpec::choice(
                NULL_KEY_MODE,
                &["FAIL", "DROP", "LITERAL"],
                "What to do with a map entry whose key is NULL.",
            )
            .default("FAIL")
            .sink(),
            OptionSpec::text(NULL_KEY_LITERAL, "The key written for NULL in LITERAL mode.")
                .default("null")
                .sink(),
            flag(PLAIN_DECIMALS, "Write decimals with their full scale: 100.00, not 1E+2.").sink(),
            flag(IGNORE_NULL_FIELDS, "Leave out the fields that are NULL.").sink(),
            OptionSpec::boolean(
                STREAMING_PARSER,
                "Flink's choice between its two parsers. There is one here, so false gets a warning.",
            )
            .default("true")
            .source(),
        ]
    }

    fn decoder(&self, request: &DecodeRequest<'_>) -> Result<Box<dyn Decoder>> {
        check_map_keys(request.fields)?;
        let options = request.options.clone().with_defaults(&self.options());
        Ok(Box::new(decoder::JsonDecoder::new(request, options)?))
    }

    fn encoder(&self, request: &EncodeRequest<'_>) -> Result<Box<dyn Encoder>> {
        check_map_keys(request.fields)?;
        let options = request.options.clone().with_defaults(&self.options());
        Ok(Box::new(encoder::JsonEncoder::new(request.fields, &options)?))
    }
}

pub fn timestamp_standard(options: &Options) -> Result<TimestampStandard> {
    let standards = [("SQL", TimestampStandard::Sql), ("ISO-8601", TimestampStandard::Iso8601)];
    options.choice(TIMESTAMP_STANDARD, &standards)
}

pub fn check_map_keys(fields: &[Field]) -> Result<()> {
    let has_other_keys = |sql_type: &SqlType| match sql_type {
        SqlType::Map(key, _) | SqlType::Multiset(key) => !key.is_text(),
        _ => false,
    };
    match fields.iter().find(|field| contains(&field.sql_type, &has_other_keys)) {
        Some(Field { name, sql_type, .. }) => Err(Error::configuration(format_args!(
            "column '{name}' is {sql_type}, but the keys of a JSON object are strings"
        ))
        .with_help("declare the keys as STRING")),
        None => Ok(()),
    }
}

/// Whether `sql_type` or any type within it passes `test`.
fn contains(sql_type: &SqlType, test: &dyn Fn(&SqlType) -> bool) -> bool {
    test(sql_type)
        || match sql_type {
            SqlType::Array(inner) | SqlType::Map(_, inner) => contains(inner, test),
            SqlType::Row(fields) => fields.iter().any(|field| contains(&field.sql_type, test)),
            _ => false,
        }
}
