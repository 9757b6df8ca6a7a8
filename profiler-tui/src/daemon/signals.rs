//! Signals as something that `poll` can wait for.

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use rustix::process::{self, Pid, kill_process_group};
use signal_hook::consts::{SIGCHLD, SIGCONT, SIGTSTP, SIGXFSZ};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::{SigId, low_level};

pub(super) struct Signals(SignalDelivery<UnixStream, WithRawSiginfo>);

pub(super) struct Signal {
    pub(super) number: c_int,
    /// False if the terminal raised it, for its whole foreground process group.
    pub(super) from_process: bool,
}

impl Signals {
    /// A signal that was being ignored, as under `nohup`, stays so, and children inherit that.
    pub(super) fn catch(wanted: &[c_int]) -> io::Result<Self> {
        let (read, write) = UnixStream::pair()?;
        let heeded = wanted.iter().copied().filter(|&signal| !is_ignored(signal));
        SignalDelivery::with_pipe(read, write, WithRawSiginfo, heeded.chain([SIGCHLD])).map(Self)
    }

    /// The wanted signals that have come since the last call.
    pub(super) fn pending(&mut self) -> impl Iterator<Item = Signal> + use<> {
        let wanted = self.0.pending().filter(|info| info.si_signo != SIGCHLD);
        wanted.map(|info| {
            // SAFETY: every signal that is left has the sender's field, which is 0 for the kernel.
            let sender = unsafe { info.si_pid() };
            Signal { number: info.si_signo, from_process: sender != 0 }
        })
    }
}

/// Readable once a signal has come, or a child has ended.
impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_read().as_fd()
    }
}

/// Makes another process group stop and go on with ours, until it is dropped.
pub(super) struct JobControl([SigId; 2]);

impl JobControl {
    pub(super) fn share(group: Pid) -> io::Result<Self> {
        // A thread would be too late: this process may be stopped as soon as the handler returns.
        let relay = |ours, theirs| {
            // SAFETY: the handler only calls `kill`.
            unsafe { low_level::register(ours, move || _ = kill_process_group(group, theirs)) }
        };
        Ok(Self([relay(SIGTSTP, process::Signal::TSTP)?, relay(SIGCONT, process::Signal::CONT)?]))
    }
}

impl Drop for JobControl {
    fn drop(&mut self) {
        self.0.into_iter().for_each(|handler| _ = low_level::unregister(handler));
    }
}

/// Turns a limit on the size of files into an ordinary write error, for this process alone.
pub fn survive_file_size_limit() {
    if !is_ignored(SIGXFSZ) {
        let _ = signal_hook::flag::register(SIGXFSZ, Default::default());
    }
}

pub fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and the call only reads the signal's action into it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
