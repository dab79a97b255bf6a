//! A job's process, which is started again whenever a fault has ended it.

use std::ops::Range;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;

use super::Step;
use crate::{Job, Running, Signal, wait_until};

/// In the debug line that the host logs for each completed checkpoint.
const CHECKPOINT_LOGGED: &str = " took ";
/// In milliseconds: several checkpoints of a job that takes one every 100 ms.
const MOMENT: Range<u64> = 0..400;

pub struct Restarted {
    job: Job,
    running: Option<Running>,
}

impl Restarted {
    pub fn new(job: &Job) -> Self {
        Self { job: job.clone().env("MQFLOW_LOG_LEVEL", "debug"), running: None }
    }

    /// Starts the job unless it is up. It may not have ended by itself.
    pub fn keep_up(&mut self) {
        self.running = Some(self.take_up());
    }

    /// Returns at a random instant after the process's first checkpoint.
    pub fn let_work(&mut self, rng: &mut Rng) {
        let running = self.take_up();
        running.wait_for_stderr(CHECKPOINT_LOGGED);
        self.running = Some(running);
        wait_a_moment(rng);
    }

    /// Returns at a random instant after a checkpoint that began after this call.
    pub fn let_work_on(&mut self, rng: &mut Rng) {
        let running = self.take_up();
        let checkpoints = || running.stderr().matches(CHECKPOINT_LOGGED).count();
        let due = checkpoints() + 2;
        wait_until("the job takes more checkpoints", || {
            !running.is_running() || checkpoints() >= due
        });
        self.running = Some(running);
        wait_a_moment(rng);
    }

    pub fn kill(&mut self) {
        if self.running.is_some() {
            self.take_up().stop(Signal::KILL).killed_by(Signal::KILL);
        }
    }

    pub fn kill_while_starting(&mut self, rng: &mut Rng) {
        self.kill();
        self.keep_up();
        wait_a_moment(rng);
        self.kill();
    }

    pub fn terminate(&mut self) {
        self.take_up().stop(Signal::TERM).success();
    }

    pub fn freeze(&mut self, rng: &mut Rng) {
        let running = self.take_up();
        running.signal(Signal::STOP);
        wait_a_moment(rng);
        running.signal(Signal::CONT);
        self.running = Some(running);
    }

    pub fn crash_after(&mut self, step: Step, rng: &mut Rng) {
        self.kill();
        let outcome = step.crashing(&self.job, rng.u32(1..=2)).run();
        outcome.killed_by(Signal::KILL).stderr_has("crashing after");
    }

    /// The end of what the current process has logged.
    pub fn last_log_lines(&self) -> String {
        let log = self.running.as_ref().map(Running::stderr).unwrap_or_default();
        let lines = Vec::from_iter(log.lines());
        lines[lines.len().saturating_sub(20)..].join("\n")
    }

    fn take_up(&mut self) -> Running {
        match self.running.take() {
            None => self.job.spawn(),
            Some(running) if running.is_running() => running,
            Some(ended) => panic!("the job ended by itself with {}", ended.wait()),
        }
    }
}

fn wait_a_moment(rng: &mut Rng) {
    sleep(Duration::from_millis(rng.u64(MOMENT)));
}
