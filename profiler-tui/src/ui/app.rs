//! The state of the screen: which view is shown, and who gets a key.

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};

use super::canvas::{Canvas, Strips};
use super::engine::{Control, Engine, Query, Status};
use super::input::{Input, KeyCode};
use super::transport::{self, Transport};
use super::views::{Destination, Reaction, VIEWS, View};
use super::{Dashboard, Look, Outcome, chrome};

const MIN_WIDTH: u16 = 40;
const MIN_HEIGHT: u16 = 10;

pub(super) struct App {
    pub(super) engine: Engine,
    pub(super) outcome: Option<Outcome>,
    pub(super) look: Look,
    title: String,
    status: Query<(), Status>,
    views: Vec<Box<dyn View>>,
    current: usize,
    /// The views that Esc goes back to.
    trail: Vec<usize>,
    tabs: Vec<Rect>,
    transport: Transport,
    shows_help: bool,
}

impl App {
    pub(super) fn new(dashboard: Dashboard) -> Result<Self> {
        let Dashboard { title, source, look, extra_views, first_view, events } = dashboard;
        Ok(Self {
            engine: Engine::start(source, events.0)?,
            outcome: None,
            look: look.with_environment(),
            title,
            status: Query::default(),
            views: VIEWS.iter().map(|new| new()).chain(extra_views).collect(),
            current: first_view,
            transport: Transport::default(),
            trail: Vec::new(),
            tabs: Vec::new(),
            shows_help: false,
        })
    }

    pub(super) fn status(&self) -> Arc<Status> {
        self.status.shown().unwrap_or_default()
    }

    /// Says whether the frame asked the model nothing new.
    pub(super) fn draw(&mut self, buffer: &mut Buffer) -> bool {
        let area = buffer.area;
        let mut canvas = Canvas { buffer, status: Arc::default(), jobs: Vec::new() };
        canvas.status = canvas.ask(&mut self.status, (), Status::of).unwrap_or_default();
        if area.width < MIN_WIDTH || area.height < MIN_HEIGHT {
            canvas.notice(area, &format!("Needs {MIN_WIDTH}x{MIN_HEIGHT}"));
        } else {
            self.draw_parts(&mut canvas, area);
        }
        self.look.apply(canvas.buffer);
        self.engine.ask(canvas.jobs)
    }

    fn draw_parts(&mut self, canvas: &mut Canvas<'_>, screen: Rect) {
        let mut area = screen.inner(Margin::new(u16::from(screen.width > 100), 0));
        chrome::header(canvas, area.take_top(1), &self.title, self.outcome.as_ref());
        let titles: Vec<_> = self.views.iter().map(|view| view.title()).collect();
        self.tabs = chrome::tabs(canvas, area.take_top(1), &titles, self.current);
        let key_bar = area.take_bottom(1);
        self.transport.draw(canvas, area.take_bottom(1));
        area = area.inner(Margin::new(0, u16::from(screen.height > 30)));

        let view = &mut self.views[self.current];
        view.draw(canvas, area);
        chrome::key_bar(canvas, key_bar, &[view.keys(), transport::hints(&canvas.status)].concat());
        if self.shows_help {
            chrome::help(canvas, screen, view.title(), &view.keys());
        }
    }

    /// Breaks when the user quits.
    pub(super) fn handle(&mut self, input: Input) -> ControlFlow<()> {
        if std::mem::take(&mut self.shows_help) {
            return ControlFlow::Continue(());
        }
        let seek = self.transport.handle_mouse(input, &self.status());
        match seek.map_or_else(|| self.views[self.current].handle(input), Reaction::Control) {
            Reaction::Handled => {}
            Reaction::Control(control) => self.engine.control(control),
            Reaction::Visit(time_ns, destination) => {
                self.engine.control(Control::Seek(time_ns));
                self.show(&destination);
            }
            Reaction::Show(destination) => self.show(&destination),
            Reaction::Ignored => return self.handle_anywhere(input),
        }
        ControlFlow::Continue(())
    }

    fn handle_anywhere(&mut self, input: Input) -> ControlFlow<()> {
        let count = self.views.len();
        match input {
            Input::Key(KeyCode::Char('q')) => return ControlFlow::Break(()),
            Input::Key(KeyCode::Char('?') | KeyCode::F(1)) => self.shows_help = true,
            Input::Key(KeyCode::Char(digit @ '1'..='9')) => {
                self.switch(digit as usize - '1' as usize)
            }
            Input::Key(KeyCode::Tab) => self.switch((self.current + 1) % count),
            Input::Key(KeyCode::BackTab) => self.switch((self.current + count - 1) % count),
            Input::Key(KeyCode::Esc) => self.current = self.trail.pop().unwrap_or(self.current),
            Input::Click(at) => {
                if let Some(tab) = self.tabs.iter().position(|tab| tab.contains(at)) {
                    self.switch(tab);
                }
            }
            _ => transport::control(input)
                .into_iter()
                .for_each(|control| self.engine.control(control)),
        }
        ControlFlow::Continue(())
    }

    fn switch(&mut self, view: usize) {
        if view < self.views.len() {
            self.views[view].reset();
            self.current = view;
            self.trail.clear();
        }
    }

    fn show(&mut self, destination: &Destination) {
        if let Some(view) = self.views.iter_mut().position(|view| view.reveal(destination)) {
            self.trail.push(std::mem::replace(&mut self.current, view));
        }
    }
}
