//! The rows of the `datagen` table. A message is a row number from 0, in 8 little-endian bytes.

use fastrand::Rng;
use mqflow_connector_api::{Error, OptionSpec, Options, Result};
use mqflow_formats::{
    BatchBuilder, DecodeError, DecodeRequest, Decoded, Decoder, EncodeRequest, Encoder, Format,
};
use mqflow_types::Field;

use super::generator::{self, Draw, Generator};
use super::plan;

/// What the rows of one batch may take. A table whose options allow a larger row is refused.
const MAX_GENERATED_BYTES: usize = 16 << 20;

pub struct Rows;

impl Format for Rows {
    fn name(&self) -> &'static str {
        "datagen"
    }

    fn options(&self) -> Vec<OptionSpec> {
        let any = i64::MIN..=i64::MAX;
        let specs = [
            OptionSpec::choice(
                "fields.*.kind",
                &["random", "sequence"],
                "How the field is filled; random unless set. The table ends with its shortest sequence.",
            ),
            OptionSpec::text("fields.*.min", "The smallest value of a random number."),
            OptionSpec::text("fields.*.max", "The largest value of a random number."),
            OptionSpec::duration("fields.*.max-past", "How far back a random timestamp may lie."),
            OptionSpec::integer(
                "fields.*.length",
                0..=MAX_GENERATED_BYTES as i64,
                "The length of random text or bytes (the declared length, else 100), \
                 or the size of a collection (3).",
            ),
            OptionSpec::boolean("fields.*.var-len", "Vary the length of text or bytes, from 1 up."),
            OptionSpec::integer("fields.*.start", any.clone(), "The first value of a sequence."),
            OptionSpec::integer("fields.*.end", any, "The last value of a sequence."),
            OptionSpec::text("fields.*.null-rate", "The share of NULLs, from 0 to 1."),
        ];
        specs.map(OptionSpec::source).into()
    }

    fn batch_limit(&self, fields: &[Field], options: &Options) -> usize {
        let row = plan::generators(fields, options).map_or(usize::MAX, |it| row_bytes(&it));
        (MAX_GENERATED_BYTES / row.max(1)).max(1)
    }

    fn decoder(&self, request: &DecodeRequest<'_>) -> Result<Box<dyn Decoder>> {
        let generators = plan::generators(request.fields, request.options)?;
        let row_bytes = row_bytes(&generators);
        if row_bytes > MAX_GENERATED_BYTES {
            let limit = MAX_GENERATED_BYTES >> 20;
            return Err(Error::configuration(format!("a generated row could exceed {limit} MiB"))
                .with_help("set a smaller 'fields.<name>.length'"));
        }
        let random = mqflow_expr::surroundings::fixed_seed().map_or_else(Rng::new, Rng::with_seed);
        Ok(Box::new(DatagenDecoder {
            generators,
            row_bytes,
            row_limit: shortest_sequence(request.options)?,
            batch: BatchBuilder::new(request.fields, request.used),
            draw: Draw { random, zone: request.zone, row: 0, buffer: Vec::new() },
        }))
    }

    fn encoder(&self, _request: &EncodeRequest<'_>) -> Result<Box<dyn Encoder>> {
        Err(Error::configuration("a datagen table cannot be written"))
    }
}

fn row_bytes(generators: &[Generator]) -> usize {
    generators.iter().map(Generator::max_bytes).fold(0, usize::saturating_add)
}

/// The length of the shortest sequence, if any field is one.
pub fn shortest_sequence(options: &Options) -> Result<Option<u64>> {
    let mut lengths = Vec::new();
    for (key, _) in options.given() {
        if let Some(path) = key.strip_prefix("fields.").and_then(|key| key.strip_suffix(".kind"))
            && let Some((start, end)) = plan::sequence_bounds(options, path)?
        {
            lengths.push(end.abs_diff(start).saturating_add(1));
        }
    }
    Ok(lengths.into_iter().min())
}

struct DatagenDecoder {
    generators: Vec<Generator>,
    row_bytes: usize,
    row_limit: Option<u64>,
    batch: BatchBuilder,
    draw: Draw,
}

impl Decoder for DatagenDecoder {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize, DecodeError> {
        let number =
            message.and_then(|bytes| bytes.try_into().ok()).ok_or_else(|| DecodeError {
                column: None,
                cause: "a datagen message must be a row number of 8 bytes".into(),
                help: None,
                skippable: false,
            })?;
        self.draw.row = u64::from_le_bytes(number);
        if self.row_limit.is_some_and(|limit| self.draw.row >= limit) {
            return Ok(0);
        }
        self.batch.append(self.row_bytes, |rows| {
            generator::fill_row(&self.generators, rows, &mut self.draw);
            Ok(())
        })
    }

    fn finish(&mut self) -> Decoded {
        Decoded { columns: self.batch.finish(), ..Decoded::default() }
    }
}
