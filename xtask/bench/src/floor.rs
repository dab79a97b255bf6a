//! The cost of merely copying a job's bytes: reading its input, and writing as much as it writes.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::{env, thread};

use anyhow::{Result, bail};

use crate::engines::{Engines, Running};
use crate::slope::Cost;

/// The copy runs in a process of its own, as a job does.
pub const COMMAND: &str = "copy-bytes";
const BUFFER_BYTES: usize = 256 << 10;

/// `share` is the output's size over the input's.
pub fn of_files(engines: &Engines, input: &Path, share: f64) -> Result<Cost> {
    let output = engines.new_path();
    let cost = start(share, &[&input.to_string_lossy(), &output.to_string_lossy()])?.wait()?.cost();
    fs::remove_file(output)?;
    Ok(cost)
}

pub fn of_socket(bytes: u64, share: f64) -> Result<Cost> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let running = start(share, &[&listener.local_addr()?.to_string()])?;
    let (socket, _) = listener.accept()?;
    thread::scope(|scope| {
        scope.spawn(|| pass(&socket, io::sink(), 0.0));
        pass(io::repeat(0).take(bytes), &socket, 1.0)?;
        socket.shutdown(Shutdown::Write)
    })?;
    Ok(running.wait()?.cost())
}

fn start(share: f64, places: &[&str]) -> Result<Running> {
    Running::start(
        Command::new(env::current_exe()?).arg(COMMAND).arg(share.to_string()).args(places),
    )
}

pub fn copy(args: &[String]) -> Result<()> {
    match args {
        [share, address] => {
            let socket = TcpStream::connect(address)?;
            Ok(pass(&socket, &socket, share.parse()?)?)
        }
        [share, input, output] => {
            let output = File::create(output)?;
            for entry in fs::read_dir(input)? {
                pass(File::open(entry?.path())?, &output, share.parse()?)?;
            }
            Ok(output.sync_all()?)
        }
        _ => bail!("{COMMAND} takes a share, and an address or two paths"),
    }
}

fn pass(mut from: impl Read, mut to: impl Write, share: f64) -> io::Result<()> {
    let (mut buffer, mut owed) = (vec![0; BUFFER_BYTES], 0.0);
    loop {
        let length = from.read(&mut buffer)?;
        owed += length as f64 * share;
        // Whole buffers, as a job would write them.
        if owed >= BUFFER_BYTES as f64 || length == 0 {
            let due = BUFFER_BYTES.min(owed as usize);
            to.write_all(&buffer[..due])?;
            owed -= due as f64;
        }
        if length == 0 {
            return Ok(());
        }
    }
}
