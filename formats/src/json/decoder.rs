//! JSON messages into columns, in one pass and without building a tree.

use mqflow_connector_api::{Column, Options, Result};

use super::context::JsonContext;
use super::fault::{Fault, Outcome};
use super::row::RowCodec;
use super::runs::Runs;
use super::scanner::Scanner;
use crate::column_builder::{BatchBuilder, ColumnBuilder};
use crate::diagnostics::excerpt;
use crate::message_size::check_size;
use crate::{DecodeError, DecodeRequest, Decoded, Decoder};

pub const ANOTHER_OBJECT: &str = "another object or the end of the message";

pub struct JsonDecoder {
    root: RowCodec,
    batch: BatchBuilder,
    context: JsonContext,
    runs: Runs,
}

impl JsonDecoder {
    pub fn new(request: &DecodeRequest<'_>, options: Options) -> Result<Self> {
        let fields = request.fields;
        Ok(Self {
            root: RowCodec::new("", fields, request.used, super::timestamp_standard(&options)?),
            batch: BatchBuilder::new(fields, request.used),
            context: JsonContext::new(request, options)?,
            runs: Runs::default(),
        })
    }
}

impl Decoder for JsonDecoder {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize, DecodeError> {
        let Self { root, batch, context, runs } = self;
        let message = message.unwrap_or_default();
        check_size(message).map_err(|it| context.report(*Fault::unfit(it.cause, it.help)))?;
        let rows = batch.append(message.len(), |rows| {
            read_message(message, root, rows, context).map_err(|fault| context.report(*fault))
        })?;
        if rows == 1 {
            runs.learn(message, root);
        }
        Ok(rows)
    }

    fn decode_run(&mut self, messages: &Column, from: usize) -> usize {
        self.runs.decode((messages, from), &mut self.root, &mut self.batch)
    }

    fn leave_out(&mut self, column: usize, field: usize) {
        self.batch.leave_out(column, field);
    }

    fn finish(&mut self) -> Decoded {
        let mut warnings = self.context.warnings.take();
        self.root.report_absences(false, &mut warnings);
        Decoded { columns: self.batch.finish(), warnings, ..Decoded::default() }
    }

    fn last_warnings(&mut self) -> Vec<String> {
        let mut warnings = Vec::new();
        self.root.report_absences(true, &mut warnings);
        warnings
    }
}

fn read_message(
    message: &[u8],
    root: &mut RowCodec,
    rows: &mut ColumnBuilder,
    context: &mut JsonContext,
) -> Outcome {
    let text = simdutf8::basic::from_utf8(message).map_err(|_| not_utf8(message))?;
    let scanner = &mut Scanner::new(text.strip_prefix('\u{feff}').unwrap_or(text));
    context.absent_values = 0;
    let mut is_first = true;
    while let Some(first) = scanner.peek_document() {
        match first {
            b'{' => root.read(scanner, rows, context)?,
            b'[' => read_rows(scanner, root, rows, context)?,
            _ if is_first => return Err(not_a_row(scanner, context)),
            _ => return Err(scanner.expected(ANOTHER_OBJECT)),
        }
        is_first = false;
    }
    if scanner.replaced_surrogate {
        context.warnings.raise(super::HALF_SURROGATE, || super::HALF_SURROGATE.into());
    }
    Ok(())
}

fn read_rows(
    scanner: &mut Scanner<'_>,
    root: &mut RowCodec,
    rows: &mut ColumnBuilder,
    context: &mut JsonContext,
) -> Outcome {
    scanner.open()?;
    let mut is_first = true;
    while scanner.has_next(b']', std::mem::take(&mut is_first))? {
        if scanner.peek() == Some(b'{') {
            root.read(scanner, rows, context)?;
        } else {
            let fault = not_a_row(scanner, context);
            context.forgive(fault, "dropped")?;
        }
    }
    Ok(())
}

#[cold]
pub fn not_utf8(message: &[u8]) -> Box<Fault> {
    let valid = message.utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
    let shown = excerpt(&String::from_utf8_lossy(&message[valid..message.len().min(valid + 256)]));
    let cause = format!("not JSON: the text is not UTF-8 at byte {}: `{shown}`", valid + 1);
    Box::new(Fault { help: Some("convert it to UTF-8".into()), ..*Fault::malformed(cause) })
}

#[cold]
pub fn not_a_row(scanner: &mut Scanner<'_>, context: &mut JsonContext) -> Box<Fault> {
    let start = scanner.mark();
    scanner.skip_value(&mut context.scratch).err().unwrap_or_else(|| {
        Fault::unfit(format!("`{}` is not a JSON object", excerpt(scanner.since(start))), None)
    })
}
