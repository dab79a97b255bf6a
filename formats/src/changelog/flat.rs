//! An envelope whose own members are an operation, two row images and the metadata.

use mqflow_connector_api::Result;

use super::changes::Changes;
use super::decoder::{Batch, ChangelogDecoder, Envelope, text};
use super::image::read_image;
use super::metadata::Clock;
use crate::json::fault::{Fault, Outcome};
use crate::json::members::{Member, Members};
use crate::json::row::RowCodec;
use crate::json::scanner::Scanner;
use crate::{DecodeRequest, Decoder, Format};

pub struct Dialect {
    pub name: &'static str,
    /// The operation comes first.
    pub members: &'static [(&'static str, Part)],
    pub clock: Clock,
    /// Picks the rows of an operation. One with none counts as rowless.
    pub apply: fn(&str, Event, &mut Changes) -> Outcome,
}

#[derive(Clone, Copy)]
pub enum Part {
    Operation,
    New,
    Old,
    /// The old row, less the columns that it shares with the new one.
    ChangedColumns,
    /// By its index in the format's metadata.
    Metadata(usize),
}

/// The images that were found in a message.
#[derive(Default)]
pub struct Event {
    pub old: Option<usize>,
    pub new: Option<usize>,
}

struct FlatEnvelope {
    dialect: &'static Dialect,
    members: Members,
    /// For whole rows, and for changed columns.
    whole: RowCodec,
    partial: RowCodec,
    /// The last one that was read.
    operation: String,
}

pub fn decoder(
    format: &dyn Format,
    dialect: &'static Dialect,
    request: &DecodeRequest<'_>,
) -> Result<Box<dyn Decoder>> {
    let options = request.options.clone().with_defaults(&format.options());
    let standard = crate::json::timestamp_standard(&options)?;
    let [whole, partial] =
        [(); 2].map(|()| RowCodec::new("", request.fields, request.used, standard));
    let members = Members::new(dialect.members.iter().map(|(name, _)| *name));
    let envelope = FlatEnvelope { dialect, members, whole, partial, operation: String::new() };
    let decoder = ChangelogDecoder::new(envelope, request, options, &format.metadata())?;
    Ok(Box::new(decoder.with_clock(dialect.clock)))
}

impl Envelope for FlatEnvelope {
    fn read(&mut self, scanner: &mut Scanner<'_>, batch: &mut Batch) -> Outcome {
        let Batch { changes, metadata, context, rowless } = batch;
        let (mut position, mut event, mut has_operation) = (0, Event::default(), false);
        while let Some(member) = self.members.next(position, scanner, &mut context.scratch)? {
            position += 1;
            let Member::Field(index) = member else {
                scanner.skip_value(&mut context.scratch)?;
                continue;
            };
            match self.dialect.members[index] {
                (_, Part::Operation) => {
                    text(scanner, &mut context.scratch)?.clone_into(&mut self.operation);
                    has_operation = true;
                }
                (name, Part::New) => {
                    event.new = read_image(&mut self.whole, name, scanner, changes, context)?;
                }
                (name, Part::Old) => {
                    event.old = read_image(&mut self.whole, name, scanner, changes, context)?;
                }
                (name, Part::ChangedColumns) => {
                    event.old = read_image(&mut self.partial, name, scanner, changes, context)?;
                    event.old.into_iter().for_each(|image| changes.mark_unchanged(image));
                }
                (name, Part::Metadata(key)) => metadata.read(key, name, scanner, context)?,
            }
        }
        let Dialect { name, members, apply, .. } = self.dialect;
        if !has_operation {
            let help = format!("read rows that have no {name} envelope with the json format");
            return Err(Fault::unfit(format!("the event has no \"{}\"", members[0].0), Some(help)));
        }
        let rows = changes.extent().rows;
        apply(&self.operation, event, changes)?;
        *rowless += u64::from(changes.extent().rows == rows);
        Ok(())
    }

    fn rows(&mut self) -> &mut RowCodec {
        &mut self.whole
    }
}
