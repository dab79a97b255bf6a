//! Flink's `csv` format, and the older one in which a message holds several rows.

mod cell;
mod decoder;
mod encoder;
mod rows;
mod runs;
mod scanner;
mod syntax;

use mqflow_connector_api::{Error, OptionSpec, Result};
use mqflow_types::{Field, SqlType};

pub use self::rows::{CsvRows, OpenField};
use self::syntax::Syntax;
use crate::{DecodeRequest, Decoder, EncodeRequest, Encoder, Format};

const FIELD_DELIMITER: &str = "field-delimiter";
const LINE_DELIMITER: &str = "line-delimiter";
const ELEMENT_DELIMITER: &str = "array-element-delimiter";
const QUOTE: &str = "quote-character";
const DISABLE_QUOTE: &str = "disable-quote-character";
const ESCAPE: &str = "escape-character";
const NULL_LITERAL: &str = "null-literal";
const ALLOW_COMMENTS: &str = "allow-comments";
const IGNORE_PARSE_ERRORS: &str = "ignore-parse-errors";
const TRIM_SPACES: &str = "trim-spaces";
const IGNORE_EXTRA_FIELDS: &str = "ignore-trailing-unmappable";
const ALLOW_TRAILING_COMMA: &str = "allow-trailing-comma";
const FAIL_ON_MISSING_COLUMNS: &str = "fail-on-missing-columns";
const EMPTY_AS_NULL: &str = "empty-string-as-null";
const SCIENTIFIC_DECIMALS: &str = "write-bigdecimal-in-scientific-notation";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Csv {
    OneRow,
    Lines,
}

impl Format for Csv {
    fn name(&self) -> &'static str {
        match self {
            Self::OneRow => "csv",
            Self::Lines => "csv-lines",
        }
    }

    fn options(&self) -> Vec<OptionSpec> {
        let flag = |key, doc| OptionSpec::boolean(key, doc).default("false");
        let mut options = vec![
            OptionSpec::text(FIELD_DELIMITER, "The character between fields; `\\t` is a tab.")
                .default(","),
            OptionSpec::text(
                ELEMENT_DELIMITER,
                "The character between the parts of an ARRAY or ROW.",
            )
            .default(";"),
            OptionSpec::text(QUOTE, "The character that encloses a field.").default("\""),
            flag(DISABLE_QUOTE, "Treat quotes as ordinary text, and write none."),
            OptionSpec::text(ESCAPE, "The character that makes the next one ordinary text."),
            OptionSpec::text(NULL_LITERAL, "The text that stands for NULL."),
            flag(ALLOW_COMMENTS, "Pass over lines that start with #.").source(),
            flag(
                IGNORE_PARSE_ERRORS,
                "Read a bad or missing value as NULL and drop a malformed row, instead of failing.",
            )
            .source(),
            flag(TRIM_SPACES, "Remove the blanks around unquoted fields.").source(),
            flag(IGNORE_EXTRA_FIELDS, "Pass over fields beyond the last column.").source(),
            OptionSpec::boolean(ALLOW_TRAILING_COMMA, "Accept a delimiter after the last field.")
                .default("true")
                .source(),
            flag(FAIL_ON_MISSING_COLUMNS, "Treat a row with too few fields as malformed.").source(),
            flag(EMPTY_AS_NULL, "Read an empty text or binary field as NULL too.").source(),
            // Flink documents true as the default, but behaves as false unless the option is set.
            flag(SCIENTIFIC_DECIMALS, "Write decimals without trailing zeros: 1E+2, not 100.00.")
                .sink(),
        ];
        if *self == Self::Lines {
            let doc = "What ends a row. Unless it is set, rows are read up to a newline and \
                       written with no ending.";
            options.push(OptionSpec::text(LINE_DELIMITER, doc));
        }
        options
    }

    fn decoder(&self, request: &DecodeRequest<'_>) -> Result<Box<dyn Decoder>> {
        check_types(request.fields)?;
        let options = request.options.clone().with_defaults(&self.options());
        let syntax = Syntax::new(*self, &options)?;
        Ok(Box::new(decoder::CsvDecoder::new(request, syntax, options)?))
    }

    fn encoder(&self, request: &EncodeRequest<'_>) -> Result<Box<dyn Encoder>> {
        check_types(request.fields)?;
        let options = request.options.clone().with_defaults(&self.options());
        let syntax = Syntax::new(*self, &options)?;
        Ok(Box::new(encoder::CsvEncoder::new(request.fields, syntax, &options)?))
    }
}

fn check_types(fields: &[Field]) -> Result<()> {
    use SqlType::{Array, IntervalMillis, IntervalMonths, Map, Multiset, Null, Row};
    let is_simple = |it: &SqlType| {
        !matches!(
            it,
            Array(_) | Row(_) | Map(..) | Multiset(_) | IntervalMonths | IntervalMillis | Null
        )
    };
    let fits = |sql_type: &SqlType| match sql_type {
        Array(element) => is_simple(element),
        Row(parts) => parts.iter().all(|part| is_simple(&part.sql_type)),
        other => is_simple(other),
    };
    match fields.iter().find(|field| !fits(&field.sql_type)) {
        Some(Field { name, sql_type, .. }) => Err(Error::configuration(format_args!(
            "column '{name}' is {sql_type}, but CSV holds only simple types, and one level of \
             ARRAY or ROW around them"
        ))
        .with_help("flatten the column, or use the 'json' format")),
        None => Ok(()),
    }
}
