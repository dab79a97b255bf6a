//! A process under test, and what it leaves behind.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

use mqflow_brokers::process::{Process, Signal};
use tempfile::{NamedTempFile, TempDir};

use crate::{holds_within, or_fail};

/// A process in the background, killed on drop.
pub struct Running {
    child: Child,
    process: Process,
    // Files, as a pipe that nobody reads would stall the process.
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    timeout: Duration,
    peak_rss: u64,
    _working_folder: Arc<TempDir>,
}

impl Running {
    #[track_caller]
    pub(crate) fn spawn(command: &mut Command, folder: Arc<TempDir>, timeout: Duration) -> Self {
        let (stdout, stderr) = (or_fail(NamedTempFile::new()), or_fail(NamedTempFile::new()));
        let spawned = command
            .current_dir(folder.path())
            .stdout(or_fail(stdout.reopen()))
            .stderr(or_fail(stderr.reopen()))
            .spawn();
        let child = or_fail(spawned.map_err(|error| format!("cannot start {command:?}: {error}")));
        Self {
            process: Process::with_pid(child.id()),
            child,
            stdout,
            stderr,
            timeout,
            peak_rss: 0,
            _working_folder: folder,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&self) -> bool {
        self.process.is_running()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    /// What it has logged so far.
    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    /// Waits for a whole line on stdout that holds `text`, and returns it.
    #[track_caller]
    pub fn wait_for_stdout(&self, text: &str) -> String {
        self.wait_for_line(&self.stdout, text)
    }

    /// Waits for a whole line on stderr that holds `text`, and returns it.
    #[track_caller]
    pub fn wait_for_stderr(&self, text: &str) -> String {
        self.wait_for_line(&self.stderr, text)
    }

    /// Sends a signal and does not wait.
    #[track_caller]
    pub fn signal(&self, signal: Signal) {
        or_fail(self.process.signal(signal));
    }

    /// The most resident memory seen so far, in bytes.
    pub fn peak_rss(&mut self) -> u64 {
        self.peak_rss = self.peak_rss.max(resident_high_water_mark(self.pid()).unwrap_or(0));
        self.peak_rss
    }

    /// Sends a signal and waits for the end.
    #[track_caller]
    pub fn stop(mut self, signal: Signal) -> Outcome {
        self.peak_rss();
        self.signal(signal);
        self.wait()
    }

    /// Waits for the end.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let ended = holds_within(self.timeout, || {
            self.peak_rss();
            !self.is_running()
        });
        assert!(ended, "still running after {:?}\n{}", self.timeout, self.transcript());
        Outcome {
            status: or_fail(self.child.wait()),
            stdout: self.stdout(),
            stderr: self.stderr(),
            peak_rss: self.peak_rss,
        }
    }

    #[track_caller]
    fn wait_for_line(&self, stream: &NamedTempFile, text: &str) -> String {
        let find = || {
            let printed = read(stream);
            let mut lines =
                printed.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
            lines.find(|line| line.contains(text)).map(str::to_owned)
        };
        let in_time = holds_within(self.timeout, || !self.is_running() || find().is_some());
        let Some(line) = find() else {
            let cause = if in_time { "the process ended" } else { "time ran out" };
            panic!("{cause} before a line with {text:?}\n{}", self.transcript());
        };
        line
    }

    fn transcript(&self) -> String {
        transcript(&self.stdout(), &self.stderr())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
    }
}

/// How a run ended. `Display` shows the status and the last of its output.
#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// In bytes, as last sampled before the end; 0 if the run was too short for a sample.
    pub peak_rss: u64,
}

impl Outcome {
    /// Asserts exit status 0.
    #[track_caller]
    pub fn success(self) -> Self {
        self.exit_code(0)
    }

    /// Asserts the exit status.
    #[track_caller]
    pub fn exit_code(self, expected: i32) -> Self {
        assert!(
            self.status.code() == Some(expected),
            "expected exit status {expected}, got {self}"
        );
        self
    }

    /// Asserts that a signal ended the process.
    #[track_caller]
    pub fn killed_by(self, signal: Signal) -> Self {
        assert!(
            self.status.signal() == Some(signal.as_raw()),
            "expected death by {signal:?}, got {self}"
        );
        self
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr, got {self}");
        self
    }

    /// The lines of stdout.
    pub fn lines(&self) -> Vec<&str> {
        self.stdout.lines().collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\n{}", self.status, transcript(&self.stdout, &self.stderr))
    }
}

fn read(stream: &NamedTempFile) -> String {
    String::from_utf8_lossy(&or_fail(fs::read(stream))).into_owned()
}

fn transcript(stdout: &str, stderr: &str) -> String {
    format!("--- end of stdout\n{}--- end of stderr\n{}", tail(stdout), tail(stderr))
}

fn tail(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(8_000))..]
}

fn resident_high_water_mark(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kib.parse::<u64>().ok()? * 1024)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TIMEOUT;

    fn shell(script: &str, timeout: Duration) -> Running {
        let folder = Arc::new(TempDir::new().unwrap());
        Running::spawn(Command::new("sh").args(["-c", script]), folder, timeout)
    }

    #[test]
    fn a_background_process_is_watched_and_signalled() {
        let running = shell("echo row; echo now ready >&2; exec sleep 60", TIMEOUT);
        assert_eq!(running.wait_for_stderr("ready"), "now ready");
        let outcome = running.stop(Signal::TERM).killed_by(Signal::TERM);
        assert_eq!(outcome.lines(), ["row"]);
        assert!(outcome.peak_rss > 0);
    }

    #[test]
    #[should_panic(expected = "the process ended before a line")]
    fn waiting_for_a_line_ends_with_the_process() {
        shell("echo other", TIMEOUT).wait_for_stdout("ready");
    }

    #[test]
    #[should_panic(expected = "still running after")]
    fn a_hung_process_fails_the_test() {
        shell("exec sleep 60", Duration::from_millis(50)).wait();
    }
}
