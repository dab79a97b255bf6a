//! A handle to an accumulator that lives in a plugin.

use std::sync::Arc;

use arrow::array::ArrayRef;
use mqflow_connector_api::{AccumulatorId, Column};
use mqflow_expr::EvalError;
use mqflow_expr::user::Accumulator;
use mqflow_types::Value;
use tracing::error;

use super::overload::{Instance, Shape};
use super::values::{from_plugin, to_plugin};

/// What an accumulator is taken to hold before it is measured.
const LEAST_BYTES: usize = 64;
/// A smaller growth is not worth measuring.
const NOTABLE_BYTES: usize = 512;

pub struct PluginAccumulator {
    shape: Arc<Shape>,
    instance: Instance,
    id: AccumulatorId,
    /// Its size as saved, when last measured.
    measured: usize,
    /// The size of all that it was given since.
    taken: usize,
}

impl PluginAccumulator {
    pub fn load(
        shape: Arc<Shape>,
        instance: Instance,
        saved: Option<&[u8]>,
    ) -> Result<Self, EvalError> {
        let id = instance.lock().load(saved).map_err(|error| shape.fault(error))?;
        Ok(Self { shape, instance, id, measured: saved.map_or(0, <[u8]>::len), taken: 0 })
    }

    fn apply(
        &mut self,
        rows: usize,
        adds: bool,
        fill: impl Fn(&Shape, usize, &mut Column) -> Result<(), EvalError>,
    ) -> Result<(), EvalError> {
        let (mut instance, mut bytes) = (self.instance.lock(), rows);
        for (index, cells) in instance.arguments().iter_mut().enumerate() {
            fill(&self.shape, index, cells)?;
            bytes += cells.bytes();
        }
        instance.change(self.id, rows, adds).map_err(|error| self.shape.fault(error))?;
        drop(instance);
        self.note(bytes)
    }

    /// Measures it only when it may have doubled, so that a row's share of that cost is constant.
    fn note(&mut self, taken: usize) -> Result<(), EvalError> {
        self.taken += taken;
        if self.taken > self.measured.max(NOTABLE_BYTES) {
            let saved = self.instance.lock().save(self.id).map(<[u8]>::len);
            (self.measured, self.taken) = (saved.map_err(|error| self.shape.fault(error))?, 0);
        }
        Ok(())
    }
}

impl Accumulator for PluginAccumulator {
    fn change_all(
        &mut self,
        arguments: &[ArrayRef],
        rows: &[u32],
        adds: bool,
    ) -> Result<(), EvalError> {
        self.apply(rows.len(), adds, |shape, index, cells| {
            shape.fill(index, &arguments[index], rows.iter().map(|row| *row as usize), cells)
        })
    }

    fn change(&mut self, arguments: &[Value], adds: bool) -> Result<(), EvalError> {
        self.apply(1, adds, |shape, index, cells| {
            cells.push_value(&to_plugin(&arguments[index], &shape.arguments[index]));
            Ok(())
        })
    }

    fn merge(&mut self, saved: &[u8]) -> Result<(), EvalError> {
        self.instance.lock().merge(self.id, saved).map_err(|error| self.shape.fault(error))?;
        self.note(saved.len())
    }

    fn value(&self) -> Result<Value, EvalError> {
        let mut instance = self.instance.lock();
        let value = instance.value(self.id).map_err(|error| self.shape.fault(error))?;
        from_plugin(&value, &self.shape.result).map_err(|cause| self.shape.misfit(cause))
    }

    fn save(&self) -> Result<Vec<u8>, EvalError> {
        let saved = self.instance.lock().save(self.id).map(<[u8]>::to_vec);
        // A checkpoint's encoder keeps no cause.
        saved.map_err(|error| self.shape.fault(error)).inspect_err(|cause| error!("{}", cause.0))
    }

    /// Values take more room in memory than stored.
    fn bytes(&self) -> usize {
        size_of::<Self>() + LEAST_BYTES + 3 * self.measured + self.taken
    }
}

impl Drop for PluginAccumulator {
    fn drop(&mut self) {
        if let Err(error) = self.instance.lock().free(self.id) {
            error!("{}", self.shape.fault(error).0);
        }
    }
}
