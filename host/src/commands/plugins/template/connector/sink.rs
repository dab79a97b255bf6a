//! Writing, at least once: a checkpoint waits until the lines are on disk.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use mqflow_connector_api::{Barrier, Batch, Error, Recovery, Result, State, Writer};

use crate::failed;

pub struct LineWriter {
    path: String,
    file: File,
}

impl LineWriter {
    pub fn open(path: &str) -> Result<Self> {
        let opened = File::options().create(true).read(true).append(true).open(path);
        Ok(Self { path: path.into(), file: opened.map_err(|cause| failed(path, cause))? })
    }

    /// A crash can leave half a line, which the restored job writes again.
    fn cut_unfinished_line(&mut self, is_restored: bool) -> io::Result<()> {
        let mut end = self.file.metadata()?.len();
        while end > 0 && self.byte_at(end - 1)? != b'\n' {
            if !is_restored {
                return Err(io::Error::other("its last line is unfinished: end it or remove it"));
            }
            end -= 1;
        }
        self.file.set_len(end)
    }

    fn byte_at(&mut self, offset: u64) -> io::Result<u8> {
        let mut byte = [0];
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.read_exact(&mut byte)?;
        Ok(byte[0])
    }
}

impl Writer for LineWriter {
    fn recover(&mut self, recovery: &Recovery) -> Result<()> {
        self.cut_unfinished_line(recovery.checkpoint > 0).map_err(|cause| failed(&self.path, cause))
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        let mut lines = Vec::with_capacity(batch.bytes() + batch.len());
        for index in 0..batch.len() {
            let Some(line) = batch.values().get(index).filter(|line| !line.contains(&b'\n')) else {
                return Err(Error::fatal("a message that is null or has a line break is no line")
                    .with_help("use a format that writes single lines, such as json")
                    .at(batch.position(index)));
            };
            lines.extend_from_slice(line);
            lines.push(b'\n');
        }
        self.file.write_all(&lines).map_err(|cause| failed(&self.path, cause))
    }

    fn prepare(&mut self, _barrier: &Barrier) -> Result<State> {
        self.file.sync_data().map_err(|cause| failed(&self.path, cause))?;
        Ok(State::default())
    }
}
