//! What a child process took.

use std::process::{Child, Command};
use std::time::Instant;

use anyhow::{Result, ensure};

#[derive(Clone, Copy)]
pub struct Usage {
    pub wall_seconds: f64,
    /// Of all its threads.
    pub cpu_seconds: f64,
    pub peak_megabytes: f64,
}

impl Usage {
    /// Runs a command, which must succeed.
    pub fn of(command: &mut Command) -> Result<Self> {
        let start = Instant::now();
        Self::wait_for(command.spawn()?, start)
    }

    pub fn wait_for(child: Child, start: Instant) -> Result<Self> {
        // SAFETY: zeroes are a valid `rusage`, and both pointers are to live values.
        let (status, usage) = unsafe {
            let (mut status, mut usage) = (-1, std::mem::zeroed::<libc::rusage>());
            libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage);
            (status, usage)
        };
        ensure!(status == 0, "a child ended with status {status:#x}");
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Ok(Self {
            wall_seconds: start.elapsed().as_secs_f64(),
            cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            peak_megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
        })
    }
}
