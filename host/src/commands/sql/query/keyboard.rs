//! Keeps keys from disturbing what a query draws.

use std::io;

use nix::sys::termios::{self, LocalFlags, SetArg, SpecialCharacterIndices, Termios};

/// Until it is dropped, what is typed waits unseen for the next prompt, and Ctrl-Z does nothing.
pub struct QuietKeyboard(Option<Termios>);

impl QuietKeyboard {
    pub fn take() -> Self {
        let before = termios::tcgetattr(io::stdin()).ok();
        if let Some(mut modes) = before.clone() {
            modes.local_flags.remove(LocalFlags::ECHO);
            // Else Ctrl-C discards output that is under way, even half an escape sequence.
            modes.local_flags.insert(LocalFlags::NOFLSH);
            modes.control_chars[SpecialCharacterIndices::VSUSP as usize] = termios::_POSIX_VDISABLE;
            set_modes(&modes);
        }
        Self(before)
    }
}

impl Drop for QuietKeyboard {
    fn drop(&mut self) {
        self.0.iter().for_each(set_modes);
    }
}

fn set_modes(modes: &Termios) {
    let _ = termios::tcsetattr(io::stdin(), SetArg::TCSANOW, modes);
}
