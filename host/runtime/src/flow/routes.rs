//! Transforms a source's rows, and hands them to the outlet at the end of each route.

use mqflow_connector_api::Batch;
use mqflow_expr::EvalError;
use mqflow_operators::Fan;
use mqflow_types::Rows;

use super::outlet::{Mark, Outlet};
use crate::failure::Outcome;
use crate::lookups::Finders;
use crate::replicas::Times;

pub struct Routes<'a> {
    fan: Fan<'a>,
    pub finders: Finders<'a>,
    /// One per end of the fan.
    outlets: Vec<Box<dyn Outlet + 'a>>,
    /// The one that the next rows meet.
    watermark: i64,
}

pub enum Held {
    All {
        bytes: usize,
    },
    /// The room ran out at this message.
    UpTo(u32),
}

impl<'a> Routes<'a> {
    pub fn new(fan: Fan<'a>, finders: Finders<'a>, outlets: Vec<Box<dyn Outlet + 'a>>) -> Self {
        Self { fan, finders, outlets, watermark: i64::MIN }
    }

    /// A watermark that is no higher than the last goes nowhere.
    pub fn mark(&mut self, mark: Mark) -> Outcome<()> {
        match mark {
            Mark::Watermark(time) if time <= self.watermark => return Ok(()),
            Mark::Watermark(time) => self.watermark = time,
            Mark::Idle | Mark::Active | Mark::Barrier => {}
        }
        self.outlets.iter_mut().try_for_each(|outlet| outlet.mark(mark))
    }

    /// For a thread that serves several partitions, each with its own watermark.
    pub fn set_watermark(&mut self, watermark: i64) {
        self.watermark = watermark;
    }

    pub fn relay(&mut self, times: Option<&Times>) -> Outcome<()> {
        self.outlets.iter_mut().try_for_each(|outlet| outlet.relay(times))
    }

    /// Leaves the output of `rows` in the outlets, unless it takes over `room` bytes there.
    pub fn hold(&mut self, rows: &Rows, batch: &Batch, room: usize) -> Result<Held, String> {
        self.clear();
        let mut bytes = 0;
        for slice in self.fan.run(rows.clone(), self.watermark) {
            let (end, rows) = slice.map_err(|EvalError(cause)| cause)?;
            let outlet = &mut self.outlets[end];
            bytes -= outlet.held_bytes();
            outlet.hold(&rows, batch)?;
            bytes += outlet.held_bytes();
            if bytes > room {
                return Ok(Held::UpTo(rows.messages[rows.messages.len() - 1]));
            }
        }
        Ok(Held::All { bytes })
    }

    pub fn write(&mut self) -> Outcome<()> {
        self.outlets.iter_mut().try_for_each(|outlet| outlet.write())
    }

    /// Does all but write, and holds nothing.
    pub fn rehearse(&mut self, rows: &Rows, batch: &Batch) -> Result<(), String> {
        self.slice_by_slice(rows, batch, |outlet| {
            outlet.clear();
            Ok(())
        })
        .unwrap_or(Ok(()))
    }

    /// For output that is too large to hold. The inner error is a row's.
    pub fn stream(&mut self, rows: &Rows, batch: &Batch) -> Outcome<Result<(), String>> {
        self.slice_by_slice(rows, batch, |outlet| outlet.write())
    }

    fn slice_by_slice(
        &mut self,
        rows: &Rows,
        batch: &Batch,
        mut then: impl FnMut(&mut dyn Outlet) -> Outcome<()>,
    ) -> Outcome<Result<(), String>> {
        self.clear();
        for slice in self.fan.run(rows.clone(), self.watermark) {
            let slice = slice.map_err(|EvalError(cause)| cause);
            match slice.and_then(|(end, rows)| self.outlets[end].hold(&rows, batch).map(|()| end)) {
                Ok(end) => then(self.outlets[end].as_mut())?,
                Err(cause) => return Ok(Err(cause)),
            }
        }
        Ok(Ok(()))
    }

    fn clear(&mut self) {
        self.outlets.iter_mut().for_each(|outlet| outlet.clear());
    }

    /// Stops computing for the outlets that are full, and tells whether any other is left.
    pub fn want_more(&mut self) -> bool {
        let full = self.outlets.iter().enumerate().filter(|(_, outlet)| outlet.is_full());
        full.for_each(|(end, _)| self.fan.close(end));
        !self.fan.is_closed()
    }
}
