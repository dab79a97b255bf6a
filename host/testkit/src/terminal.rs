//! `mqflow` in a real terminal: a tmux server of its own, on a private socket.

use std::process::Command;

use tempfile::TempDir;

use crate::{Job, TIMEOUT, binary, holds_within, or_fail, tools};

const SETTINGS: &str = "set -g status off\nset -g history-limit 5000\n";

/// tmux can miss the exit status of its own child. The trap lets Ctrl-C reach only the program.
const RUN_AND_REPORT: &str = r#"trap : INT; "$@"; echo "[exit status $?]"; exec cat"#;

/// The server ends on drop, and the program with it.
pub struct Terminal {
    job: Job,
    /// Holds the socket.
    folder: TempDir,
}

impl Terminal {
    /// `mqflow ARGS…` in the job's working folder.
    #[track_caller]
    pub fn open(job: &Job, args: &[&str], (columns, lines): (usize, usize)) -> Self {
        let terminal =
            Self { job: job.clone(), folder: or_fail(TempDir::with_prefix("mqflow-tmux-")) };
        or_fail(std::fs::write(terminal.folder.path().join("settings"), SETTINGS));
        let (columns, lines, program) = (columns.to_string(), lines.to_string(), binary());
        let start = ["new-session", "-d", "-x", &columns, "-y", &lines];
        let run = ["sh", "-c", RUN_AND_REPORT, "sh", &program.to_string_lossy()];
        terminal.tmux(&[&start[..], &run, args].concat());
        terminal
    }

    /// Sends `text` as if it were typed very fast. A line break is Enter.
    #[track_caller]
    pub fn type_text(&self, text: &str) {
        self.send(text, &[]);
    }

    /// Sends `text` between the marks of a paste, if the program has asked for them.
    #[track_caller]
    pub fn paste(&self, text: &str) {
        self.send(text, &["-p"]);
    }

    /// A key by tmux's name, such as `Up` or `C-c`.
    #[track_caller]
    pub fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    #[track_caller]
    pub fn resize(&self, (columns, lines): (usize, usize)) {
        self.tmux(&["resize-window", "-x", &columns.to_string(), "-y", &lines.to_string()]);
    }

    /// What can be seen, without the empty lines at its foot.
    #[track_caller]
    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"]).trim_end().into()
    }

    /// The same after all that has scrolled away.
    #[track_caller]
    pub fn scrollback(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-S", "-"]).trim_end().into()
    }

    /// Returns the screen that holds `text`.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(text, |screen| screen.contains(text))
    }

    /// Returns the screen for which `condition` holds.
    #[track_caller]
    pub fn wait_until(&self, what: &str, condition: impl Fn(&str) -> bool) -> String {
        let mut screen = String::new();
        let has_held = holds_within(TIMEOUT, || {
            screen = self.screen();
            condition(&screen)
        });
        assert!(has_held, "waited in vain for {what:?}; the terminal shows:\n{screen}");
        screen
    }

    /// Waits for the program to end with this status.
    #[track_caller]
    pub fn wait_for_exit(&self, status: i32) {
        self.wait_for(&format!("[exit status {status}]"));
    }

    /// Through a file, as tmux gives some characters of its arguments a meaning.
    #[track_caller]
    fn send(&self, text: &str, flags: &[&str]) {
        let file = self.folder.path().join("text");
        or_fail(std::fs::write(&file, text));
        self.tmux(&["load-buffer", &file.to_string_lossy()]);
        self.tmux(&[&["paste-buffer", "-d"], flags].concat());
    }

    #[track_caller]
    fn tmux(&self, args: &[&str]) -> String {
        let output = or_fail(self.command().args(args).output());
        assert!(
            output.status.success(),
            "tmux {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn command(&self) -> Command {
        let (mut command, folder) = (tools::command("tmux"), self.folder.path());
        self.job.set_environment(&mut command).current_dir(self.job.dir());
        command.env_remove("TMUX").env("LC_ALL", "C.UTF-8");
        command.arg("-S").arg(folder.join("socket")).arg("-f").arg(folder.join("settings"));
        command
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.command().arg("kill-server").output();
    }
}
