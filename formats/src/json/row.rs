//! A JSON object into the columns of a table or the fields of a ROW.

use mqflow_types::Field;

use super::codec::Codec;
use super::context::JsonContext;
use super::conventions::Conventions;
use super::fault::{Outcome, count_absent};
use super::members::{Member, Members};
use super::scanner::Scanner;
use crate::column_builder::ColumnBuilder;
use crate::parse::TimestampStandard;

pub struct RowCodec {
    prefix: String,
    pub(super) members: Members,
    pub(super) fields: Vec<Codec>,
    /// The sum of the fields' widths.
    width: usize,
}

impl RowCodec {
    pub fn new(prefix: &str, fields: &[Field], used: &[bool], standard: TimestampStandard) -> Self {
        let codec = |(index, it): (usize, &Field)| {
            let is_used = used.get(index) != Some(&false);
            Codec::new(format!("{prefix}{}", it.name), &it.sql_type, is_used, standard)
        };
        let codecs: Vec<Codec> = fields.iter().enumerate().map(codec).collect();
        Self {
            prefix: prefix.to_owned(),
            members: Members::of_fields(fields, used),
            width: codecs.iter().map(|codec| codec.width).sum(),
            fields: codecs,
        }
    }

    pub fn follow(&mut self, conventions: &dyn Conventions) {
        for codec in &mut self.fields {
            let of_field = conventions.field(&codec.path[self.prefix.len()..]);
            codec.follow(&*of_field);
        }
    }

    /// The column of a field that the object lacks stays behind, which makes it NULL.
    pub fn read(
        &mut self,
        scanner: &mut Scanner<'_>,
        rows: &mut ColumnBuilder,
        context: &mut JsonContext,
    ) -> Outcome {
        scanner.open()?;
        let row = rows.len();
        let columns = rows.fields();
        let (mut position, mut filled) = (0, 0);
        while let Some(member) = self.members.next(position, scanner, &mut context.scratch)? {
            position += 1;
            let Member::Field(index) = member else {
                scanner.skip_value(&mut context.scratch)?;
                continue;
            };
            let (codec, column) = (&mut self.fields[index], &mut columns[index]);
            // Of two members with one name, the last counts.
            if column.len() == row || column.seek(row) {
                filled += codec.width;
            }
            codec.read(scanner, column, context)?;
        }
        if filled < self.width {
            if context.fail_on_missing
                && let Some(absent) = columns.iter().position(|column| column.len() <= row)
            {
                return Err(self.fields[absent].missing(context));
            }
            self.members.attendance.incomplete_objects += 1;
            count_absent(&mut context.absent_values, self.width - filled)?;
        }
        rows.close();
        Ok(())
    }

    /// Warns of the fields, at any depth, that no object has had.
    pub fn report_absences(&mut self, is_last_chance: bool, warnings: &mut Vec<String>) {
        warnings.extend(self.members.attendance.warning(&self.prefix, is_last_chance));
        for row in self.fields.iter_mut().filter_map(Codec::inner_row) {
            row.report_absences(is_last_chance, warnings);
        }
    }
}
