//! The dashboard.
//!
//! The [`engine`] owns the model on a thread of its own. Each of the [`views`] asks it questions
//! and draws the latest answers, so nothing slow stands between a key and the screen.

mod app;
pub mod canvas;
mod chrome;
pub mod engine;
pub mod headless;
pub mod input;
mod look;
mod offscreen;
mod terminal;
pub mod theme;
mod transport;
pub mod views;
pub mod widgets;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender, unbounded};
use zonetop_layer::format::Block;

use app::App;
use input::Input;
pub use look::Look;
pub use offscreen::Offscreen;
use terminal::Terminal;
use views::View;

/// How long a frame waits for answers, so that a quick one causes no flicker.
const PATIENCE: Duration = Duration::from_millis(8);

/// Where the blocks come from.
pub enum Source {
    /// A run that is going on. It has ended when all senders are gone.
    Live(Receiver<Block>),
    Files(Vec<PathBuf>),
    /// Files that are still being written.
    Growing(Vec<PathBuf>),
}

/// A dashboard that is ready to be shown.
pub struct Dashboard {
    title: String,
    source: Source,
    look: Look,
    extra_views: Vec<Box<dyn View>>,
    first_view: usize,
    events: (Sender<Event>, Receiver<Event>),
}

/// Lets other threads speak to a dashboard. It does nothing once that has closed.
#[derive(Clone)]
pub struct Remote(Sender<Event>);

/// How the work that is being watched has ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// With a few words, such as `exit status 3`.
    Failed(String),
}

/// Why the dashboard has closed. The terminal is as it was before.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Closed {
    /// By a key, or by [`Remote::close`].
    Quit,
    /// The loss of the terminal counts as `SIGHUP`.
    Signal(i32),
}

enum Event {
    Input(Input),
    /// Something on the screen is out of date.
    Redraw,
    Outcome(Outcome),
    Signal(i32),
    /// Ctrl-Z.
    Suspend,
    Quit,
    Error(anyhow::Error),
}

/// Whether there is a terminal to show a dashboard on. If not, use [`headless`].
pub fn has_terminal() -> bool {
    io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
        && (io::stdin().is_terminal() || std::fs::File::open("/dev/tty").is_ok())
}

impl Dashboard {
    pub fn new(title: impl Into<String>, source: Source, look: Look) -> Self {
        Self {
            title: title.into(),
            source,
            look,
            extra_views: Vec::new(),
            first_view: 0,
            events: unbounded(),
        }
    }

    /// Adds a tab after the usual ones.
    pub fn with_view(mut self, view: impl View + 'static) -> Self {
        self.extra_views.push(Box::new(view));
        self
    }

    /// Adds a tab, and starts on it.
    pub fn opening_on(mut self, view: impl View + 'static) -> Self {
        self.first_view = views::VIEWS.len() + self.extra_views.len();
        self.with_view(view)
    }

    /// Adds a tab with what a program prints, which may be any bytes.
    pub fn with_output(self, chunks: Receiver<Vec<u8>>) -> Self {
        let view = views::output::Output::follow(chunks, self.remote());
        self.with_view(view)
    }

    pub fn remote(&self) -> Remote {
        Remote(self.events.0.clone())
    }

    /// Takes over the terminal until the user quits. It catches the signals that end a process, so
    /// the caller should clean up and then call [`Closed::raise`].
    pub fn show(self) -> Result<Closed> {
        let (sender, events) = self.events.clone();
        let mut app = App::new(self)?;
        let mut terminal = Terminal::open(sender).context("cannot use the terminal")?;
        loop {
            let drawn = terminal.draw(|buffer| {
                if !app.draw(buffer) && app.engine.catch_up(PATIENCE) {
                    buffer.reset();
                    app.draw(buffer);
                }
            });
            if drawn.is_err() {
                return Ok(Closed::Signal(libc::SIGHUP));
            }
            for event in events.recv().into_iter().chain(events.try_iter()) {
                match event {
                    Event::Input(input) => {
                        if app.handle(input).is_break() {
                            return Ok(Closed::Quit);
                        }
                    }
                    Event::Redraw => {}
                    Event::Outcome(outcome) => app.outcome = Some(outcome),
                    Event::Suspend => terminal.suspend_job(),
                    Event::Signal(libc::SIGTSTP) => terminal.stop()?,
                    // A hang-up sends this too, and it may be heard first.
                    Event::Signal(libc::SIGCONT) => {
                        if terminal.resume().is_err() {
                            return Ok(Closed::Signal(libc::SIGHUP));
                        }
                    }
                    Event::Signal(signal) => return Ok(Closed::Signal(signal)),
                    Event::Quit => return Ok(Closed::Quit),
                    Event::Error(error) => return Err(error),
                }
            }
        }
    }
}

impl Remote {
    /// Shows how the work ended. The dashboard stays open.
    pub fn finish(&self, outcome: Outcome) {
        let _ = self.0.send(Event::Outcome(outcome));
    }

    /// For a view whose content does not come from the model.
    pub fn redraw(&self) {
        let _ = self.0.send(Event::Redraw);
    }

    pub fn close(&self) {
        let _ = self.0.send(Event::Quit);
    }
}

impl Closed {
    /// Ends the process as the signal would have, if there was one.
    pub fn raise(self) {
        if let Self::Signal(signal) = self {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    }
}

/// A title for a dashboard over these files.
pub fn title(paths: &[PathBuf]) -> String {
    let first = paths.first().and_then(|path| path.file_name()).unwrap_or_default().display();
    match paths.len() {
        0 | 1 => first.to_string(),
        count => format!("{first} and {} more", count - 1),
    }
}
