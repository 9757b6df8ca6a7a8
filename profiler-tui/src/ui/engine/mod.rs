//! The thread that owns the model: it takes in blocks, keeps the playhead and answers the views.

mod model;
mod playhead;
mod query;
mod status;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};

use super::{Event, Source};
pub use model::{Model, Palette};
pub use playhead::{Control, Direction};
pub(super) use query::Job;
pub use query::Query;
pub use status::{State, Status};

/// The time between two pictures of a model that keeps changing.
const REFRESH: Duration = Duration::from_millis(100);
const PLAYING_REFRESH: Duration = Duration::from_millis(33);
/// Answers that take long are refreshed less often, so that they use one part in this many.
const REFRESH_SHARE: u32 = 8;

pub(super) struct Engine {
    requests: Sender<Request>,
    jobs: Vec<Arc<dyn Job>>,
}

enum Request {
    /// These are the questions from now on.
    Ask(Vec<Arc<dyn Job>>),
    Control(Control),
    /// Is told when all requests before it are answered.
    CatchUp(Sender<()>),
}

impl Engine {
    /// Fails if the source cannot be opened. Later errors are sent to `events`.
    pub(super) fn start(source: Source, events: Sender<Event>) -> Result<Self> {
        let (requests, inbox) = unbounded();
        let model = Model::open(source)?;
        thread::Builder::new().name("model".to_owned()).spawn(move || {
            if let Err(error) = serve(model, &inbox, &events) {
                let _ = events.send(Event::Error(error));
            }
        })?;
        Ok(Self { requests, jobs: Vec::new() })
    }

    /// Sets the standing questions, and says whether they are the same as before.
    pub(super) fn ask(&mut self, jobs: Vec<Arc<dyn Job>>) -> bool {
        let address = |job: &Arc<dyn Job>| Arc::as_ptr(job).cast::<()>();
        let same = jobs.iter().map(address).eq(self.jobs.iter().map(address));
        if !same {
            self.jobs.clone_from(&jobs);
            let _ = self.requests.send(Request::Ask(jobs));
        }
        same
    }

    pub(super) fn control(&self, control: Control) {
        let _ = self.requests.send(Request::Control(control));
    }

    /// Waits until everything asked so far is answered, and says whether it was in time.
    pub(super) fn catch_up(&self, patience: Duration) -> bool {
        let (done, answered) = bounded(1);
        let _ = self.requests.send(Request::CatchUp(done));
        answered.recv_timeout(patience).is_ok()
    }
}

fn serve(mut model: Model, inbox: &Receiver<Request>, events: &Sender<Event>) -> Result<()> {
    let mut jobs = Vec::new();
    let (mut version, mut next_refresh) = (1, Instant::now());
    loop {
        let rest = model.take_in()?;
        // The last news does not wait its turn.
        if rest == Duration::MAX && !model.playhead.is_playing() {
            next_refresh = Instant::now();
        }
        let until_refresh = next_refresh.saturating_duration_since(Instant::now());
        let first =
            match inbox.recv_timeout(if model.has_news { rest.min(until_refresh) } else { rest }) {
                Ok(request) => Some(request),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
        let (mut waiting, mut is_urgent) = (Vec::new(), false);
        for request in first.into_iter().chain(inbox.try_iter()) {
            match request {
                Request::Ask(asked) => jobs = asked,
                Request::Control(control) => {
                    model.control(control);
                    is_urgent = true;
                }
                Request::CatchUp(done) => waiting.push(done),
            }
        }

        let started = Instant::now();
        let refresh = is_urgent || (model.has_news && started >= next_refresh);
        if refresh {
            (model.has_news, version) = (false, version + 1);
            model.refresh();
        }
        if jobs.iter().filter(|job| job.run(&mut model, version)).count() > 0 {
            let _ = events.send(Event::Redraw);
        }
        if refresh {
            let least = if model.playhead.is_playing() { PLAYING_REFRESH } else { REFRESH };
            next_refresh = started + least.max(started.elapsed() * REFRESH_SHARE);
        }
        for done in waiting {
            let _ = done.send(());
        }
    }
}
