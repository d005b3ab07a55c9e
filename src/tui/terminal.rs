//! Takes over the terminal, and restores it whatever happens.

use std::io::{self, BufWriter, Stdout};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{DisableMouseCapture, EnableMouseCapture};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Cell;

static TAKEN: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    pub frames: ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>,
}

impl Terminal {
    pub fn take() -> io::Result<Self> {
        // A worker's panic is caught and shown in the status line. Only a panic on this thread ends
        // the program.
        let report = std::panic::take_hook();
        let drawing = std::thread::current().id();
        std::panic::set_hook(Box::new(move |panic| {
            if std::thread::current().id() == drawing {
                restore();
            }
            if !TAKEN.load(SeqCst) {
                report(panic);
            }
        }));
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()));
        let terminal = Self { frames: ratatui::Terminal::new(backend)? };
        enter()?;
        Ok(terminal)
    }

    /// Stops the whole job, as Ctrl-Z does outside raw mode, and returns when the shell resumes it.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        nix::sys::signal::killpg(nix::unistd::getpgrp(), nix::sys::signal::SIGTSTP)?;
        enter()?;
        let size = self.frames.size()?;
        self.frames.resize(size.into())
    }

    /// Makes the next frame redraw every cell.
    pub fn forget_frame(&mut self) {
        // ratatui writes only the cells that differ from the last frame, and no real cell equals
        // this one.
        self.frames.current_buffer_mut().content.fill(Cell::new("\u{fffe}"));
        self.frames.swap_buffers();
    }

    /// Copies `text` to the clipboard with OSC 52, which works over ssh too.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(self.frames.backend_mut(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    TAKEN.store(true, SeqCst);
    execute!(
        io::stdout(),
        EnterAlternateScreen,
        EnableMouseCapture,
        terminal::Clear(terminal::ClearType::All)
    )
}

/// Errors are ignored, because they mean that the terminal is gone.
fn restore() {
    if TAKEN.swap(false, SeqCst) {
        let _ = execute!(io::stdout(), DisableMouseCapture, LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}

#[cfg(test)]
mod tests {
    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    /// The test runs itself again in a pseudo-terminal, and there it panics.
    #[test]
    fn a_panic_is_reported_on_a_restored_terminal() {
        if std::env::var_os("JITTUI_TEST_PANIC").is_some() {
            let _terminal = super::Terminal::take().unwrap();
            panic!("on purpose");
        }
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let modes = pair.master.get_termios();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["a_panic_is_reported_on_a_restored_terminal", "--nocapture"]);
        command.env("JITTUI_TEST_PANIC", "1");
        let mut child = pair.slave.spawn_command(command).unwrap();
        drop(pair.slave);
        let size = std::num::NonZero::new(200).unwrap();
        let mut display = vt100::Parser::new(size, size, 0);
        std::io::copy(&mut pair.master.try_clone_reader().unwrap(), &mut display).unwrap();
        assert!(!child.wait().unwrap().success());
        let screen = display.screen();
        assert!(!screen.alternate_screen() && screen.contents().contains("on purpose"));
        assert_eq!(pair.master.get_termios(), modes);
    }
}
