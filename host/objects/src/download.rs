//! Reads one version of an object as a stream.

use std::io::{self, BufRead, Read, Seek, SeekFrom};

use bytes::{Buf, Bytes};
use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use mqflow_connector_api::Error;
use object_store::ObjectStore;

use crate::calls::{Fault, call, wait_for};
use crate::{Folder, Object};

/// After an error, the next read goes on from the same place. An object that is gone or replaced
/// gives [`io::ErrorKind::NotFound`].
pub struct Download {
    folder: Folder,
    object: Object,
    /// Of the first byte of `piece`.
    position: u64,
    piece: Bytes,
    rest: Option<BoxStream<'static, object_store::Result<Bytes>>>,
}

/// The error that a [`Download`] gave to whatever read from it.
pub fn error_in(cause: &io::Error) -> Option<Error> {
    let inner = cause.get_ref()?;
    inner.downcast_ref::<Error>().cloned().or_else(|| error_in(inner.downcast_ref()?))
}

impl Download {
    pub(crate) fn new(folder: Folder, object: Object, position: u64) -> Self {
        Self { folder, object, position, piece: Bytes::new(), rest: None }
    }

    fn next_piece(&mut self) -> Result<Bytes, Fault> {
        // A server may close a connection that a slow reader has left idle.
        if let Some(mut rest) = self.rest.take()
            && let Ok(Ok(Some(piece))) = wait_for(rest.try_next())
        {
            self.rest = Some(rest);
            return Ok(piece);
        }
        let Self { folder, object, position, .. } = &*self;
        let (key, url) = (folder.location.key(&object.name), folder.url(&object.name));
        let key = key.map_err(Fault::Other)?;
        let (piece, rest) = call("read", &url, || async {
            let reply = folder.client.get_opts(&key, object.request(*position..object.size));
            let mut rest = reply.await?.into_stream();
            Ok((rest.try_next().await?, rest))
        })?;
        self.rest = Some(rest);
        let is_empty = || Error::retryable(format_args!("cannot read {url}: the reply is empty"));
        piece.ok_or_else(|| Fault::Other(is_empty()))
    }
}

impl BufRead for Download {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.piece.is_empty() && self.position < self.object.size {
            self.piece = self.next_piece().map_err(|fault| match fault {
                Fault::Unmet(error) => io::Error::new(io::ErrorKind::NotFound, error),
                Fault::Other(error) => io::Error::other(error),
            })?;
        }
        Ok(&self.piece)
    }

    fn consume(&mut self, count: usize) {
        self.piece.advance(count);
        self.position += count as u64;
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl Seek for Download {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let target = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.object.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        let target = target.ok_or(io::ErrorKind::InvalidInput)?;
        match target.checked_sub(self.position).filter(|it| *it <= self.piece.len() as u64) {
            Some(ahead) => self.consume(ahead as usize),
            None => (self.position, self.piece, self.rest) = (target, Bytes::new(), None),
        }
        Ok(target)
    }
}
