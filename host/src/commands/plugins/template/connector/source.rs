//! Reading. The file is one split, and its position is the byte offset of the next line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom};
use std::time::Duration;

use mqflow_connector_api::{
    Batch, Context, Discovery, Host, Polled, Reader, Result, Snapshot, Split, SplitFinder, Table,
};

use crate::failed;

const SPLIT: &str = "file";

pub struct WholeFile;

impl SplitFinder for WholeFile {
    fn find(&mut self, discovery: &Discovery) -> Result<Vec<Split>> {
        Ok(if discovery.knows(SPLIT) { Vec::new() } else { vec![Split::new(SPLIT, &0_u64)?] })
    }
}

pub struct LineReader {
    path: String,
    bounded: bool,
    host: Host,
    /// `None` until the host gives this reader the split.
    offset: Option<u64>,
}

impl LineReader {
    pub fn new(table: &Table, context: &Context) -> Result<Self> {
        let path = table.options.text("path")?.into();
        let bounded = table.options.boolean("bounded")?;
        Ok(Self { path, bounded, host: context.host.clone(), offset: None })
    }

    fn fill(&mut self, batch: &mut Batch) -> io::Result<()> {
        let Some(offset) = &mut self.offset else { return Ok(()) };
        let mut file = match File::open(&self.path) {
            // The writer may not have started yet.
            Err(cause) if cause.kind() == ErrorKind::NotFound && !self.bounded => return Ok(()),
            opened => BufReader::new(opened?),
        };
        if file.seek(SeekFrom::End(0))? < *offset {
            return Err(io::Error::other("the file has shrunk: start over with --fresh"));
        }
        file.seek(SeekFrom::Start(*offset))?;
        batch.set_origin(format_args!("{}, byte", self.path));
        let mut line = Vec::new();
        while !batch.is_full() && file.read_until(b'\n', &mut line)? > 0 {
            let message = match line.strip_suffix(b"\n") {
                Some(message) => message,
                None if self.bounded => &line,
                // The rest of this line is still to come.
                None => break,
            };
            batch.push(Some(message), Some(*offset));
            *offset += line.len() as u64;
            line.clear();
        }
        Ok(())
    }
}

impl Reader for LineReader {
    fn assign(&mut self, splits: Vec<Split>) -> Result<()> {
        for split in splits {
            self.offset = Some(split.position.get()?);
        }
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, timeout: Duration) -> Result<Polled> {
        self.fill(batch).map_err(|cause| failed(&self.path, cause))?;
        if batch.is_empty() {
            if self.bounded {
                return Ok(Polled::Finished);
            }
            self.host.sleep(timeout)?;
        }
        Ok(Polled::More)
    }

    fn snapshot(&mut self, _checkpoint: u64) -> Result<Snapshot> {
        let splits = self.offset.iter().map(|offset| Split::new(SPLIT, offset));
        Ok(Snapshot::new(splits.collect::<Result<_>>()?))
    }
}
