//! Runs work in this process under the profiler: on the dashboard, or headless.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{panic, thread};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, bounded};
use signal_hook::consts::{SIGINT, SIGTERM};
use zonetop_layer::format::Block;
use zonetop_layer::{ProfileSubscriber, Profiler, Sink};

use super::interrupt;
use super::showing::Showing;
use crate::daemon::{TraceFile, is_ignored, note};
use crate::history;
use crate::ui::{Closed, Dashboard, Remote, Source, headless};

/// How long a quit waits for the functions in hand. Slower ones are recorded as unfinished.
const GRACE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Watching {
    /// Also save the trace, for `replay` and `report`
    #[arg(long, value_name = "FILE", value_parser = super::outputs::file_name())]
    pub record: Option<PathBuf>,
    /// Replace an earlier recording
    #[arg(short, long, requires = "record")]
    pub force: bool,
    #[command(flatten)]
    pub showing: Showing,
    /// Neither dashboard nor report.
    #[arg(skip)]
    pub is_quiet: bool,
}

#[derive(PartialEq, Eq)]
pub enum Ending {
    Finished,
    /// The user left first.
    Stopped,
}

/// Why a recording ends before its work has.
enum Early {
    Stopped,
    Failed,
}

/// The recording. The process does not exit while it is locked.
#[derive(Clone, Default)]
pub struct Session(Arc<Mutex<Option<Profiler>>>);

/// Runs `work` on a thread of its own, and sets `cancel` if the user leaves before it is done.
pub fn run(
    title: &str,
    watching: Watching,
    cancel: Arc<AtomicBool>,
    work: impl FnOnce(&Session) -> Result<()> + Send + 'static,
) -> Result<Ending> {
    let (live, blocks) = Sink::channel();
    let mut sinks = vec![live];
    let is_headless = watching.is_quiet || watching.showing.is_headless();
    let mut saving = None;
    if let Some(path) = watching.record.clone() {
        let (file, (sink, blocks)) = (TraceFile::claim(&path, watching.force)?, Sink::channel());
        sinks.push(sink);
        let is_cancelled = cancel.clone();
        saving = Some(thread::Builder::new().spawn(move || {
            // The closing index is only a shortcut, so a user who is leaving does not wait for it.
            if save(&blocks, file)? && !is_headless && !is_cancelled.load(Ordering::Relaxed) {
                history::seal(&path)?;
            }
            Ok(())
        })?);
    }
    // As for any compiler, a daemon that is down must not fail the build.
    sinks.extend(Sink::from_environment().map(Sink::optional));
    let saved = || {
        saving.map_or(Ok(()), |saving| {
            saving.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
        })
    };
    let session = Session::default();
    if is_headless {
        let signal = session.stop_on_signal(cancel)?;
        let result = session.start(sinks, None, work)?;
        let folded = headless::follow(&blocks);
        let is_stopped = !signal.is_empty();
        if is_stopped { Ok(()) } else { result.recv()? }.and(saved())?;
        let printed = (!watching.is_quiet).then(|| watching.showing.print_report(folded.profile()));
        if is_stopped {
            note("stopped before the end; the figures are those so far");
        } else {
            watching.record.map(|path| folded.seal(&path)).transpose()?;
        }
        signal.try_iter().for_each(|signal| Closed::Signal(signal).raise());
        return printed.transpose().map(|_| Ending::Finished);
    }

    let dashboard = Dashboard::new(title, Source::Live(blocks.clone()), watching.showing.look);
    let result = session.start(sinks, Some(dashboard.remote()), work)?;
    let closed = dashboard.show();
    let early = result.try_recv().ok();
    cancel.store(true, Ordering::Relaxed);
    thread::spawn(move || blocks.iter().for_each(drop));
    let late = result.recv_timeout(GRACE).ok();
    // Work that has ended has finished the recording itself.
    let recorded = session.finish(Some(Early::Stopped)).and(saved());
    closed?.raise();
    recorded?;
    match early.or(late) {
        Some(Ok(())) => Ok(Ending::Finished),
        Some(Err(error)) if !is_cancellation(&error) => Err(error),
        _ => Ok(Ending::Stopped),
    }
}

/// Says whether anything was written.
fn save(blocks: &Receiver<Block>, mut file: TraceFile) -> Result<bool> {
    blocks.iter().for_each(|block| file.append(&block));
    Ok(file.finish()?.is_some())
}

fn is_cancellation(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(zonetop_compiler::Error::is_cancelled)
}

impl Session {
    /// Runs `work`, such as writing a file, to its end even if the user quits meanwhile.
    pub fn uninterrupted<T>(&self, work: impl FnOnce() -> T) -> T {
        let _held = self.0.lock();
        work()
    }

    /// The recording starts on the new thread, so that the dashboard's heap is no part of it.
    fn start(
        &self,
        sinks: Vec<Sink>,
        dashboard: Option<Remote>,
        work: impl FnOnce(&Self) -> Result<()> + Send + 'static,
    ) -> Result<Receiver<Result<()>>> {
        let (session, (done, result)) = (self.clone(), bounded(1));
        let record = move || {
            tracing::subscriber::set_global_default(ProfileSubscriber::new())?;
            *session.0.lock().unwrap_or_else(PoisonError::into_inner) =
                Some(Profiler::start(sinks)?);
            let worked = panic::catch_unwind(panic::AssertUnwindSafe(|| work(&session)));
            let recorded = session.finish(match &worked {
                Ok(Ok(())) => None,
                Ok(Err(error)) if is_cancellation(error) => Some(Early::Stopped),
                _ => Some(Early::Failed),
            });
            worked.ok().context("the compiler stopped on an internal error")?.and(recorded)
        };
        thread::Builder::new().name("worker 1".to_owned()).spawn(move || {
            let result = record();
            let failed = result.is_err();
            let _ = done.send(result);
            dashboard.filter(|_| failed).inspect(Remote::close);
        })?;
        Ok(result)
    }

    fn finish(&self, early: Option<Early>) -> Result<()> {
        let mut profiler = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(early) = early.filter(|_| profiler.is_some()) {
            let span = match early {
                Early::Stopped => tracing::info_span!("stopped by the user"),
                Early::Failed => tracing::info_span!("stopped by an error"),
            };
            // Left open, it is unfinished work, so the trace cannot pass for a whole compile.
            std::mem::forget(span.entered());
        }
        Ok(profiler.take().map_or(Ok(()), Profiler::finish)?)
    }

    /// Stops the work at Ctrl-C or `SIGTERM`, and gives the signal.
    fn stop_on_signal(&self, cancel: Arc<AtomicBool>) -> Result<Receiver<i32>> {
        let (session, (tell, signal)) = (self.clone(), bounded(1));
        let heeded = [SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
        interrupt::on_first(heeded, move |signal| {
            let _ = tell.send(signal);
            cancel.store(true, Ordering::Relaxed);
            thread::sleep(GRACE);
            let _ = session.finish(Some(Early::Stopped)).map_err(note);
        })?;
        Ok(signal)
    }
}
