//! A message on its way to a producer. It borrows all its bytes from the host's batch.

use std::borrow::Cow;

use mqflow_connector_api::Column;

use crate::wire::batch_writer::{self, Header};

pub struct Record<'a> {
    pub topic: &'a str,
    /// `None` leaves it to the key.
    pub partition: Option<i32>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// `None` is the present.
    pub timestamp: Option<i64>,
    /// A column of maps, and the row in it.
    pub headers: Option<(&'a Column, usize)>,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn headers(&self) -> impl Iterator<Item = Header<'a, Cow<'a, str>>> + use<'a> {
        let mut entries = self.headers.map(|(column, row)| column.entries(row));
        std::iter::from_fn(move || entries.as_mut()?.next())
            .map(|(name, value)| (String::from_utf8_lossy(name), value))
    }

    #[inline]
    pub fn size_alone(&self) -> usize {
        batch_writer::size_alone(self.key, self.value, self.headers())
    }

    #[cold]
    pub fn too_large_for_a_request(&self) -> String {
        let size = self.size_alone();
        format!("with {size} bytes it is too large for 'properties.max.request.size'")
    }
}
