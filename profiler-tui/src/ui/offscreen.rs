//! A dashboard without a terminal, for tests, benchmarks and pictures.

use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::Receiver;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::app::App;
use super::engine::State;
use super::input::{Input, KeyCode};
use super::{Dashboard, Event};

pub struct Offscreen {
    app: App,
    buffer: Buffer,
    events: Receiver<Event>,
}

impl Offscreen {
    /// The look is the dashboard's own, whatever the environment asks for.
    pub fn new(dashboard: Dashboard, width: u16, height: u16) -> Result<Self> {
        let (events, look) = (dashboard.events.1.clone(), dashboard.look);
        let mut app = App::new(dashboard)?;
        app.look = look;
        Ok(Self { app, buffer: Buffer::empty(Rect::new(0, 0, width, height)), events })
    }

    pub fn resize(&mut self, width: u16, height: u16) -> &mut Self {
        self.buffer.resize(Rect::new(0, 0, width, height));
        self
    }

    pub fn send(&mut self, input: Input) -> &mut Self {
        let _ = self.app.handle(input);
        self
    }

    /// `\n`, `\t` and `\x1b` are Enter, Tab and Esc.
    pub fn key(key: char) -> Input {
        Input::Key(match key {
            '\n' => KeyCode::Enter,
            '\t' => KeyCode::Tab,
            '\x1b' => KeyCode::Esc,
            key => KeyCode::Char(key),
        })
    }

    /// Presses each [`key`](Self::key) on a settled screen.
    pub fn press(&mut self, keys: &str) -> Result<&mut Self> {
        for key in keys.chars() {
            self.settle()?.send(Self::key(key));
        }
        self.settle()
    }

    /// Draws one frame with the answers at hand, and says whether it asked nothing new.
    pub fn draw(&mut self) -> bool {
        self.buffer.reset();
        self.app.draw(&mut self.buffer)
    }

    /// Waits for the answers to all that the screen asks, and draws them.
    pub fn answer(&mut self) -> Result<&mut Self> {
        loop {
            self.app.engine.catch_up(Duration::MAX);
            for event in self.events.try_iter() {
                match event {
                    Event::Error(error) => return Err(error),
                    Event::Outcome(outcome) => self.app.outcome = Some(outcome),
                    _ => {}
                }
            }
            if self.draw() {
                return Ok(self);
            }
        }
    }

    /// Like [`answer`](Self::answer), after any files have been read.
    pub fn settle(&mut self) -> Result<&mut Self> {
        while self.answer()?.state() == State::Reading {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.answer()
    }

    pub fn state(&self) -> State {
        self.app.status().state
    }

    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// The last frame, without its styles.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for row in self.buffer.area.rows() {
            let mut x = 0;
            while x < row.width {
                let symbol = self.buffer[(x, row.y)].symbol();
                text.push_str(symbol);
                x += symbol.width().max(1) as u16;
            }
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
        }
        text
    }
}
