//! Signals as something that `poll` can wait for.

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use signal_hook::consts::{SIGCHLD, SIGXFSZ};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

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
        // Catching SIGXFSZ turns a file size limit into an ordinary write error.
        let heeded = wanted.iter().copied().chain([SIGXFSZ]).filter(|&signal| !is_ignored(signal));
        SignalDelivery::with_pipe(read, write, WithRawSiginfo, heeded.chain([SIGCHLD])).map(Self)
    }

    /// The wanted signals that have come since the last call.
    pub(super) fn pending(&mut self) -> impl Iterator<Item = Signal> + use<> {
        let wanted = self.0.pending().filter(|info| ![SIGCHLD, SIGXFSZ].contains(&info.si_signo));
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

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and the call only reads the signal's action into it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
