//! Runs the statements on stdin, each as soon as its line has come.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use mqflow_runtime::failure::{Failure, Outcome};

use super::shell::{Halt, Shell};
use super::statements::{Split, split};

const NAME: &str = "<stdin>";
const BUFFER_BYTES: usize = 256 << 10;
const LONGEST_STATEMENT_MIB: usize = 4;

pub fn run(shell: &Shell) -> Result<(), Halt> {
    shell.begin(Path::new(NAME));
    let text =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(io::stdin());
    let mut input = Input { reader: BufReader::with_capacity(BUFFER_BYTES, text), lines: 0 };
    let mut pending = String::new();
    loop {
        let has_more = input.read_into(&mut pending);
        let Split { mut finished, unfinished } = split(&pending);
        finished.extend(unfinished.filter(|_| matches!(has_more, Ok(false))));
        shell.execute(&pending, &finished)?;
        pending.drain(..finished.last().map_or(0, |last| last.span.end));
        if !has_more.map_err(|failure| shell.fail(&failure))? {
            return Ok(());
        }
        if pending.len() > LONGEST_STATEMENT_MIB << 20 {
            let message = format!(
                "{NAME}, line {}: a statement may take at most {LONGEST_STATEMENT_MIB} MiB",
                input.lines
            );
            return Err(
                shell.fail(&Failure::invalid(message).with_help("look for a missing quote"))
            );
        }
    }
}

struct Input<R> {
    reader: BufReader<R>,
    lines: usize,
}

impl<R: Read> Input<R> {
    /// A line, and those that have come with it. False at the end.
    fn read_into(&mut self, text: &mut String) -> Outcome<bool> {
        loop {
            let (mut line, longest) = (Vec::new(), LONGEST_STATEMENT_MIB << 20);
            let read = self.reader.by_ref().take(longest as u64 + 1).read_until(b'\n', &mut line);
            read.map_err(|cause| Failure::invalid(format_args!("cannot read stdin: {cause}")))?;
            if line.is_empty() {
                return Ok(false);
            }
            self.lines += 1;
            let fault =
                |cause| Failure::invalid(format_args!("{NAME}, line {}: {cause}", self.lines));
            if line.len() > longest {
                return Err(fault(format!("a line may take at most {LONGEST_STATEMENT_MIB} MiB")));
            }
            *text += str::from_utf8(&line).map_err(|_| {
                fault("not UTF-8 text".into()).with_help("save the script as UTF-8")
            })?;
            if !self.reader.buffer().contains(&b'\n') {
                return Ok(true);
            }
        }
    }
}
