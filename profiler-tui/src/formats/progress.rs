//! How far the reading of trace files has come.

use std::io::{self, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::text::{bytes, percent};

const REDRAW_INTERVAL: Duration = Duration::from_millis(200);
const BAR_WIDTH: usize = 30;
const CLEAR_LINE: &str = "\r\x1b[K";

static READ_BYTES: AtomicU64 = AtomicU64::new(0);

/// The bytes of trace files that this process has read. It moves while an importer is at work.
pub fn read_bytes() -> u64 {
    READ_BYTES.load(Ordering::Relaxed)
}

pub(super) struct Counted<R>(pub R);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        READ_BYTES.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

/// Draws a bar on standard error, if that is a terminal and the reading takes a while, until dropped.
pub struct Bar(Option<(Sender<()>, JoinHandle<()>)>);

impl Bar {
    pub fn start(files: &[PathBuf]) -> Self {
        Self(io::stderr().is_terminal().then(|| {
            let total = files.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
            let (before, (stop, stopped)) = (read_bytes(), mpsc::channel());
            let draw = move || {
                let mut drawn = false;
                while stopped.recv_timeout(REDRAW_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    drawn |=
                        write!(io::stderr(), "{CLEAR_LINE}{}", line(read_bytes() - before, total))
                            .is_ok();
                }
                if drawn {
                    let _ = write!(io::stderr(), "{CLEAR_LINE}");
                }
            };
            (stop, thread::spawn(draw))
        }))
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

fn line(done: u64, total: u64) -> String {
    let share = percent(done, total.max(done));
    let bar = "#".repeat((share / 100.0 * BAR_WIDTH as f64) as usize);
    format!(
        "Reading [{bar:BAR_WIDTH$}] {share:3.0}%  {} of {}",
        bytes(done),
        bytes(total.max(done))
    )
}
