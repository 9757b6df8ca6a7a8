//! `zonetop watch`.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Read, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender, bounded};
use zonetop_layer::format::Block;

use super::record::{Target, conclude};
use super::showing::Showing;
use crate::daemon::{Ended, Recording, TraceFile};
use crate::history;
use crate::ui::{Closed, Dashboard, Look, Outcome, Source, headless};

/// How long to wait for the end of the output, which a process left behind may hold open.
const OUTPUT_GRACE: Duration = Duration::from_millis(500);

/// Run an instrumented command, and all its children, on the live dashboard
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zonetop watch -- ./my-compiler main.src
  zonetop watch --record build.ztrace -- make -j8")]
pub struct Args {
    /// Also save the trace, for `replay` and `report`
    #[arg(long, value_name = "FILE", value_parser = super::outputs::file_name())]
    record: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    showing: Showing,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let claim = |path| TraceFile::claim(path, args.target.force);
    let mut file = args.record.as_deref().map(claim).transpose()?;
    let (sender, blocks) = bounded(64);
    let saved = &mut file;
    let pass_on = move |block: Block| {
        saved.iter_mut().for_each(|file| file.append(&block));
        let _ = sender.send(block);
    };
    if args.showing.is_headless() {
        let recording = Recording::start(args.target.command())?;
        let (ended, folded) = thread::scope(|scope| {
            let folded = scope.spawn(|| headless::follow(blocks));
            (recording.collect(pass_on, || false), folded.join().expect("folding does not panic"))
        });
        let ended = ended?;
        let printed = (ended.processes > 0).then(|| args.showing.print_report(folded.profile()));
        let status = conclude(&ended, file, |path| folded.seal(path));
        return if status == ExitCode::SUCCESS {
            printed.transpose().map(|_| status)
        } else {
            Ok(status)
        };
    }

    let (ended, closed) = show(&args.target, args.showing.look, blocks, pass_on)?;
    let status = conclude(&ended, file, history::seal);
    closed.raise();
    Ok(status)
}

/// Runs the command under the dashboard. Leaving early stops the command.
fn show(
    target: &Target,
    look: Look,
    blocks: Receiver<Block>,
    pass_on: impl FnMut(Block) + Send,
) -> Result<(Ended, Closed)> {
    let mut command = target.command();
    let (output, chunks) = KeptOutput::capture(&mut command).context("cannot keep the output")?;
    let recording = Recording::start_detached(command)?;
    let title = target.command.join(" ".as_ref());
    let source = Source::Live(blocks.clone());
    let dashboard = Dashboard::new(title.to_string_lossy(), source, look).with_output(chunks);
    let (remote, unwanted) = (dashboard.remote(), AtomicBool::new(false));
    let (ended, closed) = thread::scope(|scope| {
        let collector = scope.spawn(|| {
            let ended = recording.collect(pass_on, || unwanted.load(Relaxed));
            match &ended {
                Ok(ended) if ended.processes > 0 => {
                    remote.finish(ended.failure().map_or(Outcome::Done, Outcome::Failed));
                }
                // There is nothing to look at, and the reason needs the screen.
                _ => remote.close(),
            }
            ended
        });
        let closed = dashboard.show();
        unwanted.store(true, Relaxed);
        blocks.iter().for_each(drop);
        (collector.join().expect("collecting does not panic"), closed)
    });
    // The terminal may be gone by now.
    let _ = output.print();
    Ok((ended?, closed?))
}

/// What the command prints: shown in a pane, and printed when the dashboard has closed.
struct KeptOutput(Receiver<()>, File);

impl KeptOutput {
    /// Takes the command off the terminal. Streams that lead elsewhere are left alone.
    fn capture(command: &mut Command) -> io::Result<(Self, Receiver<Vec<u8>>)> {
        let (pipe, writer) = io::pipe()?;
        if io::stdin().is_terminal() {
            command.stdin(Stdio::null());
        }
        if io::stderr().is_terminal() {
            command.stderr(writer.try_clone()?);
        }
        command.stdout(writer);
        let kept = tempfile::tempfile()?;
        let (copy, (pane, chunks), (alive, ended)) = (kept.try_clone()?, bounded(64), bounded(0));
        thread::Builder::new().name("output".into()).spawn(move || {
            Self::relay(pipe, copy, &pane);
            drop::<Sender<()>>(alive);
        })?;
        Ok((Self(ended, kept), chunks))
    }

    fn relay(mut pipe: PipeReader, mut kept: File, pane: &Sender<Vec<u8>>) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(len @ 1..) = pipe.read(&mut buffer) {
            let _ = kept.write_all(&buffer[..len]);
            let _ = pane.send(buffer[..len].to_vec());
        }
    }

    fn print(self) -> io::Result<()> {
        let Self(ended, mut kept) = self;
        let _ = ended.recv_timeout(OUTPUT_GRACE);
        kept.rewind()?;
        io::copy(&mut kept, &mut io::stdout())?;
        io::stdout().flush()
    }
}
