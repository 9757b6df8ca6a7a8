//! Runs a command in a pseudo-terminal, and reads its screen.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{self, Winsize};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Pty {
    pub child: Child,
    master: Option<File>,
    /// Kept open so that the modes can be read after the child has gone.
    slave: File,
    parser: vt100::Parser,
    modes_before: String,
}

impl Pty {
    /// The command gets an 80x24 controlling terminal.
    pub fn spawn(command: &mut Command) -> Self {
        Self::start(command, true)
    }

    /// The terminal is not the command's controlling one, so closing it sends no signal.
    pub fn spawn_detached(command: &mut Command) -> Self {
        Self::start(command, false)
    }

    fn start(command: &mut Command, is_controlling: bool) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap();
        let mut options = File::options();
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NOCTTY);
        let slave = options.read(true).write(true).open(name.to_str().unwrap()).unwrap();
        set_size(&slave, 80, 24);
        let modes_before = modes(&slave);

        let end = || slave.try_clone().unwrap();
        command.stdin(end()).stdout(end()).stderr(end());
        command.env("TERM", "xterm-256color").env("LC_ALL", "C.UTF-8");
        if command.get_envs().all(|(name, _)| name != "NO_COLOR") {
            command.env_remove("NO_COLOR");
        }
        // SAFETY: both calls may be made between fork and exec.
        unsafe {
            command.pre_exec(move || {
                let failed = libc::setsid() < 0
                    || (is_controlling && libc::ioctl(0, libc::TIOCSCTTY as _, 0) < 0);
                if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
            })
        };
        let (child, parser) =
            (command.spawn().unwrap(), vt100::Parser::new(nonzero(24), nonzero(80), 0));
        Self { child, master: Some(master.into()), slave, parser, modes_before }
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    pub fn send(&mut self, keys: &str) -> &mut Self {
        self.master.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.parser.screen_mut().set_size(nonzero(rows), nonzero(columns));
        set_size(&self.slave, columns, rows);
        self
    }

    pub fn signal(&mut self, signal: i32) -> &mut Self {
        // SAFETY: `kill` touches no memory.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, signal) }, 0);
        self
    }

    pub fn hang_up(&mut self) -> &mut Self {
        self.master = None;
        self
    }

    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        self.wait_until(text, |pty| pty.screen().contents().contains(text))
    }

    pub fn wait_until(
        &mut self,
        what: &str,
        mut holds: impl FnMut(&mut Self) -> bool,
    ) -> &mut Self {
        let started = Instant::now();
        while !holds(self) {
            assert!(
                started.elapsed() < PATIENCE,
                "never saw {what}:\n{}",
                self.screen().contents()
            );
            self.read(10);
        }
        self
    }

    /// Reads whatever comes for a while.
    pub fn rest(&mut self, time: Duration) -> &mut Self {
        let started = Instant::now();
        self.wait_until("time pass", |_| started.elapsed() >= time)
    }

    pub fn exit(&mut self) -> ExitStatus {
        self.wait_until("the exit", |pty| pty.child.try_wait().unwrap().is_some());
        while self.read(0) {}
        self.child.wait().unwrap()
    }

    /// Whether the line modes, the screen, the cursor and the mouse are as they were at the start.
    pub fn is_restored(&self) -> bool {
        let screen = self.screen();
        modes(&self.slave) == self.modes_before
            && !screen.alternate_screen()
            && !screen.hide_cursor()
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    }

    fn read(&mut self, wait_ms: i32) -> bool {
        let fd = self.master.as_ref().map_or(-1, File::as_raw_fd);
        let mut ready = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one `pollfd`.
        if unsafe { libc::poll(&mut ready, 1, wait_ms) } <= 0 {
            return false;
        }
        let mut bytes = [0; 1 << 16];
        let read = self.master.as_ref().unwrap().read(&mut bytes).unwrap_or(0);
        self.parser.process(&bytes[..read]);
        read > 0
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn set_size(terminal: &File, ws_col: u16, ws_row: u16) {
    termios::tcsetwinsize(terminal, Winsize { ws_col, ws_row, ws_xpixel: 0, ws_ypixel: 0 })
        .unwrap();
}

fn modes(terminal: &File) -> String {
    format!("{:?}", termios::tcgetattr(terminal))
}

fn nonzero(cells: u16) -> std::num::NonZeroU16 {
    cells.try_into().unwrap()
}
