//! Takes over the terminal, and gives it back however the program ends.

use std::io::{self, BufWriter, Stdout};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;
use std::{panic, thread};

use crossbeam_channel::Sender;
use crossterm::event::{self, DisableMouseCapture};
use crossterm::style::{Print, ResetColor};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, terminal};
use libc::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use signal_hook::iterator::Signals;

use super::{Event, input};

/// Clicks, drags and the wheel. Crossterm's own command also reports every movement.
const ENABLE_MOUSE: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";
const FRAME_BYTES: usize = 1 << 16;

/// Whether the terminal is ours. It is held while a frame is written, so that a panic on another
/// thread cannot leave half a frame on the user's screen.
static TAKEN: Mutex<bool> = Mutex::new(false);

pub(super) struct Terminal {
    /// Its own `drop` would panic once the terminal is gone.
    screen: std::mem::ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    /// The input thread runs for as long as this lives.
    _open: Arc<()>,
}

impl Terminal {
    pub(super) fn open(events: Sender<Event>) -> io::Result<Self> {
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT])?;
        let sender = events.clone();
        spawn("signals", move || {
            let _ = signals.forever().try_for_each(|signal| sender.send(Event::Signal(signal)));
        })?;
        let sender = events.clone();
        spawn("hang-up", move || await_hang_up(&sender))?;
        restore_on_panic(events.clone());

        let output = BufWriter::with_capacity(FRAME_BYTES, io::stdout());
        let screen = ratatui::Terminal::new(CrosstermBackend::new(output))?;
        let open = Arc::new(());
        let is_open = Arc::downgrade(&open);
        let terminal = Self { screen: std::mem::ManuallyDrop::new(screen), _open: open };
        take()?;
        spawn("input", move || read_input(&events, &is_open))?;
        Ok(terminal)
    }

    pub(super) fn draw(&mut self, paint: impl FnOnce(&mut Buffer)) -> io::Result<()> {
        if !*taken() {
            return Ok(());
        }
        self.screen.autoresize()?;
        paint(self.screen.current_buffer_mut());
        let taken = taken();
        if *taken {
            self.screen.flush()?;
        }
        self.screen.swap_buffers();
        io::Write::flush(self.screen.backend_mut())
    }

    /// Does what Ctrl-Z does outside raw mode: stops the whole job, which may include a parent.
    pub(super) fn suspend_job(&mut self) {
        give_back();
        // SAFETY: `kill` touches no memory.
        unsafe { libc::kill(0, SIGTSTP) };
    }

    pub(super) fn stop(&mut self) -> io::Result<()> {
        give_back();
        signal_hook::low_level::emulate_default_handler(SIGTSTP)
    }

    /// Whatever stopped the process, the shell may have changed the modes and the screen since.
    pub(super) fn resume(&mut self) -> io::Result<()> {
        give_back();
        take()?;
        let area = self.screen.size()?.into();
        self.screen.resize(area)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

fn taken() -> MutexGuard<'static, bool> {
    TAKEN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn take() -> io::Result<()> {
    let mut taken = taken();
    terminal::enable_raw_mode()?;
    *taken = true;
    let clear = terminal::Clear(terminal::ClearType::All);
    execute!(io::stdout(), EnterAlternateScreen, clear, cursor::Hide, Print(ENABLE_MOUSE))
}

fn give_back() {
    release(&mut taken());
}

/// Errors mean that the terminal is gone, and then there is nothing to restore.
fn release(taken: &mut bool) {
    if std::mem::take(taken) {
        let _ = execute!(
            io::stdout(),
            DisableMouseCapture,
            ResetColor,
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

/// The message of a panic must come after the screen is restored, or it is wiped with it.
fn restore_on_panic(events: Sender<Event>) {
    let (print_message, drawing) = (panic::take_hook(), thread::current().id());
    panic::set_hook(Box::new(move |panic| {
        match TAKEN.try_lock() {
            Ok(mut taken) => release(&mut taken),
            // This very thread may hold the lock.
            Err(_) if thread::current().id() == drawing => release(&mut true),
            Err(_) => give_back(),
        }
        print_message(panic);
        let _ = events.send(Event::Error(anyhow::anyhow!("stopped by an internal error")));
    }));
}

fn read_input(events: &Sender<Event>, is_open: &Weak<()>) {
    while is_open.strong_count() > 0 {
        let ready = event::poll(Duration::from_millis(500));
        let event = match ready.and_then(|ready| ready.then(event::read).transpose()) {
            Ok(event) => event.and_then(input::translate),
            Err(_) => return drop(events.send(Event::Signal(SIGHUP))),
        };
        if event.is_some_and(|event| events.send(event).is_err()) {
            return;
        }
    }
}

/// A terminal can close without a signal, and crossterm then spins instead of saying so.
fn await_hang_up(events: &Sender<Event>) {
    let mut output = libc::pollfd { fd: libc::STDOUT_FILENO, events: 0, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`.
    while unsafe { libc::poll(&mut output, 1, -1) } < 0
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
    if output.revents & (libc::POLLHUP | libc::POLLERR) != 0 {
        let _ = events.send(Event::Signal(SIGHUP));
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name.to_owned()).spawn(work).map(drop)
}
