//! One JSON value into its column.

use std::collections::HashMap;

use mqflow_types::SqlType;

use super::FAIL_ON_MISSING_FIELD;
use super::context::JsonContext;
use super::conventions::{Conventions, Target, ValueReader, Verdict};
use super::fault::{Fault, Outcome, count_absent};
use super::row::RowCodec;
use super::scalar::{Refusal, ScalarCodec};
use super::scanner::{Mark, Scanner};
use crate::column_builder::ColumnBuilder;
use crate::diagnostics::{Warnings, excerpt};
use crate::message_size::width;
use crate::parse::TimestampStandard;
use crate::runs::Reading;

/// Up to this size, comparing every pair of a map's keys beats hashing them.
const SMALL_MAP_ENTRIES: usize = 24;

pub struct Codec {
    pub path: String,
    /// How many values a NULL here stands for.
    pub width: usize,
    sql_type: SqlType,
    /// What is tried first. `Null` takes nothing.
    usual: ScalarCodec,
    /// What is tried next.
    special: Option<Box<dyn ValueReader>>,
    shape: Shape,
}

enum Shape {
    Scalar(ScalarCodec),
    Array(Box<Codec>),
    Map(Box<Codec>),
    Row(Box<RowCodec>),
}

impl Codec {
    pub fn new(
        path: String,
        sql_type: &SqlType,
        is_used: bool,
        standard: TimestampStandard,
    ) -> Self {
        let inner =
            |sql_type| Box::new(Self::new(format!("{path}[]"), sql_type, is_used, standard));
        let shape = match sql_type {
            SqlType::Array(element) => Shape::Array(inner(element)),
            SqlType::Map(_, value) => Shape::Map(inner(value)),
            SqlType::Multiset(_) => Shape::Map(inner(&SqlType::Int)),
            SqlType::Row(fields) => {
                let used = vec![is_used; fields.len()];
                Shape::Row(RowCodec::new(&format!("{path}."), fields, &used, standard).into())
            }
            scalar => Shape::Scalar(ScalarCodec::new(scalar, standard)),
        };
        let (usual, width) = (ScalarCodec::new(sql_type, standard), width(sql_type));
        Self { path, width, sql_type: sql_type.clone(), usual, special: None, shape }
    }

    pub fn follow(&mut self, conventions: &dyn Conventions) {
        match &mut self.shape {
            Shape::Row(row) => row.follow(conventions),
            Shape::Array(item) | Shape::Map(item) => item.follow(&*conventions.item()),
            Shape::Scalar(scalar) => {
                self.special = conventions.reader(&self.sql_type);
                let is_displaced = self.special.as_ref().is_some_and(|it| it.sees_every_value());
                self.usual = if is_displaced { ScalarCodec::Null } else { scalar.clone() };
            }
        }
    }

    /// The ROW that this is, or that its arrays and maps hold.
    pub fn inner_row(&mut self) -> Option<&mut RowCodec> {
        match &mut self.shape {
            Shape::Row(row) => Some(row),
            Shape::Array(item) | Shape::Map(item) => item.inner_row(),
            Shape::Scalar(_) => None,
        }
    }

    pub fn as_row(&mut self) -> Option<&mut RowCodec> {
        if let Shape::Row(row) = &mut self.shape { Some(row) } else { None }
    }

    /// How a run reads it, if one can.
    pub fn reading(&self) -> Option<Reading> {
        Reading::of(&self.usual)
    }

    /// Pushes exactly one value, or fails the message.
    #[inline(always)]
    pub fn read(
        &mut self,
        scanner: &mut Scanner<'_>,
        column: &mut ColumnBuilder,
        context: &mut JsonContext,
    ) -> Outcome {
        let first = scanner.peek();
        let start = scanner.mark();
        if self.usual.push_usual(first, scanner, column).is_some() {
            return Ok(());
        }
        scanner.rewind(start);
        self.read_any(scanner, column, context)
    }

    #[inline(never)]
    fn read_any(
        &mut self,
        scanner: &mut Scanner<'_>,
        column: &mut ColumnBuilder,
        context: &mut JsonContext,
    ) -> Outcome {
        let first = scanner.peek();
        let start = scanner.mark();
        let (refusal, cure) = match (&mut self.shape, first) {
            (_, Some(b'n')) => {
                scanner.word("null")?;
                return self.push_null(column, context);
            }
            (Shape::Row(row), Some(b'{')) => return row.read(scanner, column, context),
            (Shape::Map(value), Some(b'{')) => return value.read_map(scanner, column, context),
            (Shape::Array(item), Some(b'[')) => return item.read_array(scanner, column, context),
            (Shape::Scalar(ScalarCodec::Text), Some(b'{' | b'[')) => {
                context.buffer.clear();
                scanner.compact(
                    &mut context.buffer,
                    &mut context.scratch,
                    context.exact_numbers,
                )?;
                column.push_bytes(&context.buffer);
                return Ok(());
            }
            (Shape::Row(_) | Shape::Map(_) | Shape::Array(_), _) => (Refusal::Invalid, None),
            (Shape::Scalar(scalar), _) => {
                let JsonContext { scratch, buffer, warnings, .. } = context;
                let (spelling, text) = if let Some(b'{' | b'[') = first {
                    scanner.skip_value(scratch)?;
                    (None, scanner.since(start))
                } else {
                    scanner.scalar(scratch).map(|(spelling, text)| (Some(spelling), text))?
                };
                let verdict = match &self.special {
                    Some(reader) => reader.read(spelling, text, Target { scalar, column, buffer }),
                    None => Verdict::Usual,
                };
                match (verdict, spelling) {
                    (Verdict::Usual, None) => (Refusal::Invalid, None),
                    (Verdict::Usual, Some(spelling)) => {
                        match scalar.push(spelling, text, column, buffer) {
                            Ok(()) => {
                                if let Some(substitute) = scalar.substitute(spelling, text) {
                                    self.warn_of(substitute, text, warnings);
                                }
                                return Ok(());
                            }
                            Err(refusal) => (refusal, None),
                        }
                    }
                    (Verdict::Pushed, _) => return Ok(()),
                    (Verdict::Doubtful(doubt), _) => {
                        let path = &self.path;
                        warnings.raise(&format!("{path} is doubtful"), || {
                            format!("column '{path}': `{}` {doubt}", excerpt(text))
                        });
                        return Ok(());
                    }
                    (Verdict::Refused(refusal, cure), _) => (refusal, Some(cure)),
                }
            }
        };
        self.refuse(refusal, cure, start, scanner, context)?;
        self.push_null(column, context)
    }

    #[inline]
    fn push_null(&self, column: &mut ColumnBuilder, context: &mut JsonContext) -> Outcome {
        if self.width == 1 {
            column.push_null();
            return Ok(());
        }
        column.pad_to(column.len() + 1);
        count_absent(&mut context.absent_values, self.width)
    }

    #[cold]
    fn warn_of(&self, substitute: &str, text: &str, warnings: &mut Warnings) {
        let Self { path, sql_type, .. } = self;
        warnings.raise(&format!("{path} changes"), || {
            let text = excerpt(text);
            format!(
                "column '{path}': `{text}` is no {sql_type}; such values are read as {substitute}"
            )
        });
    }

    /// Passes over the value at `start`. Succeeds if it may be read as NULL.
    #[cold]
    fn refuse(
        &self,
        refusal: Refusal,
        cure: Option<String>,
        start: Mark,
        scanner: &mut Scanner<'_>,
        context: &mut JsonContext,
    ) -> Outcome {
        scanner.rewind(start);
        scanner.skip_value(&mut context.scratch)?;
        let Self { path, sql_type, shape, .. } = self;
        let json = scanner.since(start);
        let cause = || match refusal {
            Refusal::Invalid => format!("`{}` is not a valid {sql_type}", excerpt(json)),
            _ => format!("`{}` is out of range for {sql_type}", excerpt(json)),
        };
        if refusal == Refusal::TooManyDigits {
            let warning = || format!("column '{path}': {}; such values are read as NULL", cause());
            context.warnings.raise(&format!("{path} overflows"), warning);
            return Ok(());
        }
        let help = cure.or_else(|| match shape {
            Shape::Scalar(scalar) => scalar.advice(refusal, json, &context.options),
            _ => None,
        });
        let help =
            help.unwrap_or_else(|| "declare the column as STRING, which takes any value".into());
        let mut fault = Fault::unfit(cause(), Some(help));
        fault.column = Some(path.clone());
        context.forgive(fault, "read as NULL")
    }

    #[cold]
    pub fn missing(&self, context: &JsonContext) -> Box<Fault> {
        let key = context.options.full_key(FAIL_ON_MISSING_FIELD);
        let help = format!("set '{key}' = 'false' to read missing fields as NULL");
        let mut fault = Fault::unfit("the field is missing".into(), Some(help));
        fault.column = Some(self.path.clone());
        fault
    }

    /// Reads an array of this codec's values.
    fn read_array(
        &mut self,
        scanner: &mut Scanner<'_>,
        column: &mut ColumnBuilder,
        context: &mut JsonContext,
    ) -> Outcome {
        scanner.open()?;
        let mut is_first = true;
        while scanner.has_next(b']', std::mem::take(&mut is_first))? {
            self.read(scanner, column.items(), context)?;
        }
        column.close();
        Ok(())
    }

    /// Reads an object of this codec's values. Of two entries with one key, the last counts.
    fn read_map(
        &mut self,
        scanner: &mut Scanner<'_>,
        column: &mut ColumnBuilder,
        context: &mut JsonContext,
    ) -> Outcome {
        let entries = column.items();
        let first_entry = entries.len();
        scanner.open()?;
        while scanner.has_next(b'}', entries.len() == first_entry)? {
            entries.fields()[0].push_text(scanner.key(&mut context.scratch)?);
            self.read(scanner, &mut entries.fields()[1], context)?;
            entries.close();
        }
        close_map(column, first_entry);
        Ok(())
    }
}

/// Ends the map whose entries begin at `first`, without those whose key comes again.
pub fn close_map(column: &mut ColumnBuilder, first: usize) {
    let keys = &column.items().fields()[0];
    let rows = first..keys.len();
    let is_new = |row| (first..row).all(|earlier| keys.key_at(earlier) != keys.key_at(row));
    if keys.is_used() && !(rows.len() <= SMALL_MAP_ENTRIES && rows.clone().all(is_new)) {
        let last_rows: HashMap<_, _> = rows.clone().map(|row| (keys.key_at(row), row)).collect();
        if last_rows.len() < rows.len() {
            let superseded: Vec<_> = rows.filter(|&it| last_rows[&keys.key_at(it)] != it).collect();
            column.withdraw(superseded.into_iter());
        }
    }
    column.close();
}
