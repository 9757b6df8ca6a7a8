//! Runs one command, and collects from it and all its children.

use std::ffi::{OsString, c_int};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use foldhash::HashSet;
use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::low_level::{emulate_default_handler, signal_name};
use tempfile::TempDir;
use zonetop_layer::ENVIRONMENT_VARIABLE;
use zonetop_layer::format::{Block, BlockKind};

use super::intake::{Arrival, Intake};
use super::note;
use super::signals::{JobControl, Signals};
use super::socket::Listener;

/// How long to wait for processes that outlive the command, and for a command to heed a signal.
const GRACE: Duration = Duration::from_secs(2);
/// What a command is sent, in turn, once it is no longer wanted.
const STOP_SIGNALS: [c_int; 3] = [SIGINT, SIGTERM, SIGKILL];
/// A socket's path holds about 100 bytes.
const MAX_FOLDER_BYTES: usize = 70;

/// A command that is running with `ZONETOP` set to a private socket.
pub struct Recording {
    child: Child,
    program: OsString,
    is_detached: bool,
    intake: Intake,
    signals: Signals,
    _folder: TempDir,
}

/// How a recording went.
pub struct Ended {
    pub status: ExitStatus,
    pub processes: u64,
    program: OsString,
    /// The signals that this process got.
    received: HashSet<c_int>,
    still_running: usize,
    refused: Option<String>,
}

impl Recording {
    /// Starts `command`, and drops it, with any ends of pipes that it holds.
    pub fn start(mut command: Command) -> Result<Self> {
        let parent =
            Some(std::env::temp_dir()).filter(|path| path.as_os_str().len() < MAX_FOLDER_BYTES);
        let parent = parent.filter(|path| path.is_absolute()).unwrap_or("/tmp".into());
        let folder = TempDir::with_prefix_in("zonetop-", parent).context("cannot make a socket")?;
        let socket = folder.path().join("record.sock");
        let listener = Listener::bind(&socket)?;
        let signals = Signals::catch(&[SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2])?;
        let program = command.get_program().to_owned();
        let child = command.env(ENVIRONMENT_VARIABLE, socket).spawn();
        let child = child.with_context(|| format!("cannot run {}", program.display()))?;
        Ok(Self {
            child,
            program,
            is_detached: false,
            intake: Intake::new(listener),
            signals,
            _folder: folder,
        })
    }

    /// Starts `command` in a process group of its own, so that it can be stopped together with all
    /// its children. The caller must see to it that `SIGTSTP` still stops this process.
    pub fn start_detached(mut command: Command) -> Result<Self> {
        command.process_group(0);
        Ok(Self { is_detached: true, ..Self::start(command)? })
    }

    /// Passes on every block until the command has ended. Once `unwanted` holds, it is stopped.
    pub fn collect(
        mut self,
        mut on_block: impl FnMut(Block),
        unwanted: impl Fn() -> bool,
    ) -> Result<Ended> {
        let (mut processes, mut refused) = (0, None);
        let mut receive = |arrival| match arrival {
            Arrival::Block(block) => {
                let header = block.header();
                processes += u64::from(header.kind == BlockKind::EVENTS && header.sequence == 0);
                on_block(block);
            }
            Arrival::Refused(reason) => refused = Some(reason),
            Arrival::Viewer(_) => {}
        };
        let mut received = HashSet::default();
        let (mut stop_signals, mut next_stop) = (STOP_SIGNALS.into_iter(), Instant::now());
        let job_control =
            self.own_group().filter(|_| self.is_detached).map(JobControl::share).transpose()?;
        let status = loop {
            for signal in self.signals.pending() {
                received.insert(signal.number);
                self.send(signal.number, !signal.from_process);
            }
            if let Some(status) = self.child.try_wait()? {
                break status;
            }
            if unwanted() && Instant::now() >= next_stop {
                next_stop = Instant::now() + GRACE;
                self.send(stop_signals.next().unwrap_or(SIGKILL), false);
            }
            self.intake.turn(Duration::from_millis(100), &self.signals, &mut receive)?;
        };

        drop(job_control);
        let deadline = Instant::now() + GRACE;
        self.intake.turn(Duration::ZERO, &self.signals, &mut receive)?;
        while let Some(left) = deadline.checked_duration_since(Instant::now())
            && self.intake.connections() > 0
            && self.signals.pending().count() == 0
        {
            self.intake.turn(left, &self.signals, &mut receive)?;
        }
        let still_running = self.intake.connections();
        self.intake.close(&mut receive);
        Ok(Ended { status, processes, program: self.program, received, still_running, refused })
    }

    /// The command's process group, if it leads one.
    fn own_group(&self) -> Option<Pid> {
        Some(Pid::from_child(&self.child)).filter(|&pid| getpgid(Some(pid)) == Ok(pid))
    }

    /// A command in our own process group has had the terminal's signals already.
    fn send(&self, number: c_int, from_terminal: bool) {
        let Some(signal) = Signal::from_named_raw(number) else { return };
        if let Some(group) = self.own_group() {
            let _ = kill_process_group(group, signal);
        } else if !from_terminal || number == SIGHUP {
            // A hang-up may have gone to the session's leader alone.
            let _ = kill_process(Pid::from_child(&self.child), signal);
        }
    }
}

impl Ended {
    /// A few words on how the command failed, if it did.
    pub fn failure(&self) -> Option<String> {
        match self.status.signal() {
            Some(signal) => Some(format!("ended by {}", signal_name(signal).unwrap_or("a signal"))),
            None => self
                .status
                .code()
                .filter(|&code| code != 0)
                .map(|code| format!("exit status {code}")),
        }
    }

    /// Tells the user whatever keeps the recording from being whole.
    pub fn explain(&self) {
        let program = self.program.display();
        if let Some(failure) = self.failure().filter(|_| self.status.signal().is_some()) {
            note(format_args!("{program} was {failure}"));
        }
        if let Some(reason) = &self.refused {
            note(format_args!("dropped a client: {reason}"));
        }
        if self.still_running > 0 {
            let count = self.still_running;
            note(format_args!(
                "stopped recording {count} of its processes that outlived {program}"
            ));
        }
        if self.processes == 0 && self.status.signal().is_some() {
            note("nothing had connected, so nothing was recorded");
        } else if self.processes == 0 {
            note(format_args!(
                "nothing connected, so nothing was recorded. It may be that {program}:"
            ));
            note("- does not call zonetop_layer::init() or layer(), or was not rebuilt since");
            note("- had nothing to compile, as when a build is up to date");
            note("- clears ZONETOP from the environment, as sudo and sandboxes do");
            note("- hands its work to a server or container that it did not start");
        }
    }

    /// The command's status, with 128 added to a signal's number. If that signal was meant for us
    /// too, it ends this process here, so that a shell's loop stops at Ctrl-C.
    pub fn pass_on(&self) -> ExitCode {
        let shared = |signal: &c_int| *signal != SIGQUIT && self.received.contains(signal);
        if let Some(signal) = self.status.signal().filter(shared) {
            let _ = emulate_default_handler(signal);
        }
        let code = self.status.code().or(self.status.signal().map(|signal| 128 + signal));
        ExitCode::from(code.unwrap_or(1) as u8)
    }
}
