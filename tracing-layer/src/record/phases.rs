//! Records spans and counters.

use tracing::Metadata;

use super::Recorder;
use super::raw::{NO_SIZE, UNTIMED, address_of, tag};
use crate::spans::FunctionKey;
use crate::{clock, heap};

/// Bounds the stack of a program that enters spans and never exits them.
const MAX_DEPTH: usize = 1 << 17;
/// The CPU clock is a system call, so it is read at a function's edge only if this long has passed:
/// 0.1 to 0.3 ms. Any longer pause still ends up in the function that suffered it.
const CPU_READ_INTERVAL_TICKS: u64 = 300_000;

#[derive(Clone, Copy)]
pub(super) struct Entered {
    id: u64,
    metadata: &'static Metadata<'static>,
    function: Option<FunctionKey>,
}

impl Recorder {
    #[inline(always)]
    pub(crate) fn enter(&mut self, id: u64, metadata: &'static Metadata<'static>) {
        if self.stack.len() < self.stack.capacity() || self.deepen() {
            self.stack.push(Entered { id, metadata, function: None });
            let ticks = self.ticker.ticks();
            self.settle(ticks);
            self.writer.write(tag::ENTER, ticks, [address_of(metadata)]);
        }
    }

    pub(crate) fn enter_function(&mut self, id: u64, function: Option<FunctionKey>) {
        if self.stack.len() < self.stack.capacity() || self.deepen() {
            let ticks = self.ticker.ticks();
            self.settle(ticks);
            self.push_function(id, function, ticks);
        }
    }

    #[inline(always)]
    pub(crate) fn exit(&mut self, id: u64) {
        let ticks = self.ticker.ticks();
        self.settle(ticks);
        match self.stack.last() {
            Some(top) if top.id == id && self.too_deep == 0 => self.pop(ticks),
            _ => self.exit_out_of_order(id, ticks),
        }
    }

    /// Records a function's new name or size, wherever this thread has entered its span.
    pub(crate) fn relabel(&mut self, function: FunctionKey) {
        for (depth, entered) in self.stack.iter().enumerate() {
            if entered.function == Some(function) {
                function.with(|span| {
                    let fields = [depth as u64, span.size.unwrap_or(NO_SIZE)];
                    self.writer.write_with_text(tag::LABEL, UNTIMED, fields, &span.name);
                });
            }
        }
    }

    #[inline]
    pub(crate) fn count(&mut self, name: &'static str, value: i64) {
        let fields = [address_of(name), name.len() as u64, value as u64];
        self.writer.write(tag::COUNTER, UNTIMED, fields);
    }

    /// The innermost span that the thread has entered.
    pub(crate) fn current(&self) -> Option<(u64, &'static Metadata<'static>)> {
        self.stack.last().map(|top| (top.id, top.metadata))
    }

    #[inline(always)]
    fn pop(&mut self, ticks: u64) {
        if self.stack.pop().is_some_and(|entered| entered.function.is_some()) {
            self.read_cpu_clock(ticks);
        }
        self.writer.write(tag::EXIT, ticks, []);
    }

    fn push_function(&mut self, id: u64, function: Option<FunctionKey>, ticks: u64) {
        self.read_cpu_clock(ticks);
        let written = function.and_then(|function| {
            function.with(|span| {
                let resumed = std::mem::replace(&mut span.counted, true);
                let size = span.size.unwrap_or(NO_SIZE);
                let fields = [address_of(span.metadata), resumed.into(), size];
                self.writer.write_with_text(tag::ENTER_FUNCTION, ticks, fields, &span.name);
                span.metadata
            })
        });
        match written {
            Some(metadata) => self.stack.push(Entered { id, metadata, function }),
            None => self.writer.write(tag::LOST_SPAN, UNTIMED, []),
        }
    }

    #[inline(never)]
    fn read_cpu_clock(&mut self, ticks: u64) {
        if self.cpu_read_ticks == 0 || ticks > self.cpu_read_ticks + CPU_READ_INTERVAL_TICKS {
            self.cpu_read_ticks = ticks;
            self.writer.write(tag::CPU, ticks, [clock::thread_cpu_ns()]);
        }
    }

    /// Keeps the trace nested: the spans entered since `id` are exited with it, and then resumed.
    #[cold]
    fn exit_out_of_order(&mut self, id: u64, ticks: u64) {
        if self.too_deep > 0 {
            self.too_deep -= 1;
            return;
        }
        self.writer.write(tag::MISNESTED, ticks, []);
        let Some(depth) = self.stack.iter().rposition(|entered| entered.id == id) else { return };
        heap::untracked(|| {
            let inner = self.stack[depth + 1..].to_vec();
            (depth..self.stack.len()).for_each(|_| self.pop(ticks));
            for entered in inner {
                if entered.function.is_some() {
                    self.push_function(entered.id, entered.function, ticks);
                } else {
                    self.writer.write(tag::RESUME, ticks, [address_of(entered.metadata)]);
                    self.stack.push(entered);
                }
            }
        });
    }

    /// Makes room for one more span, or counts it as lost.
    #[cold]
    fn deepen(&mut self) -> bool {
        if self.stack.len() >= MAX_DEPTH {
            self.too_deep += 1;
            self.writer.write(tag::LOST_SPAN, UNTIMED, []);
            return false;
        }
        heap::untracked(|| self.stack.reserve(32));
        true
    }
}
