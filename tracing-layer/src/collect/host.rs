//! What the collector needs from the process that it runs in.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::{env, io, mem, ptr, thread};

use crate::format::{Measures, Process};
use crate::{clock, heap};

const MAX_COMMAND_BYTES: usize = 1024;

pub(super) fn this_process() -> Process {
    let pid = u64::from(std::process::id());
    let arguments: Vec<_> =
        env::args_os().map(|text| text.to_string_lossy().into_owned()).collect();
    let mut command = arguments.join(" ");
    command.truncate(command.floor_char_boundary(MAX_COMMAND_BYTES));
    let program = arguments.first().and_then(|program| Path::new(program).file_name());
    Process {
        id: RandomState::new().hash_one((pid, clock::monotonic_ns())),
        pid,
        name: program.unwrap_or_default().to_string_lossy().into_owned(),
        command,
        measures: Measures { zones: false, heap: heap::is_installed(), cpu: true },
        resident_bytes: None,
    }
}

/// Samples resident memory where the system has `/proc`.
pub(super) struct ResidentMemory(Option<File>);

impl ResidentMemory {
    pub(super) fn open() -> Self {
        Self(File::open("/proc/self/statm").ok())
    }

    pub(super) fn sample(&self) -> Option<u64> {
        let mut text = [0; 128];
        let len = self.0.as_ref()?.read_at(&mut text, 0).ok()?;
        let pages: u64 = str::from_utf8(&text[..len]).ok()?.split(' ').nth(1)?.parse().ok()?;
        // SAFETY: `sysconf` has no preconditions.
        Some(pages * u64::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()?)
    }
}

/// Starts a thread that takes none of the host's signals, and that a closed socket or a file size
/// limit cannot kill the host through.
pub(super) fn spawn_without_signals(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    // SAFETY: both sets are initialized before they are read, and the mask is put back.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let spawned = thread::Builder::new().name(name.to_owned()).spawn(|| heap::untracked(work));
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        spawned.map(drop)
    }
}
