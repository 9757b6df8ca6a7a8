//! Records spans and counters.

use super::raw::{NO_SIZE, UNTIMED, address_of, tag};
use super::{FUNCTION, Recorder};
use crate::spans::{FunctionKey, SpanKey};
use crate::{clock, heap};

/// Bounds the stack of a program that enters spans and never exits them.
const MAX_DEPTH: usize = 1 << 17;
/// The CPU clock is a system call, so it is read at a function's edge only if this long has passed:
/// 0.2 to 1 ms. Any longer pause still ends up in the function that suffered it.
const CPU_READ_INTERVAL_TICKS: u64 = 1_000_000;

#[derive(Clone, Copy)]
pub(super) struct Entered {
    id: u64,
    span: SpanKey,
    /// The function to go back to, if the span was entered as its function.
    outer: Option<FunctionKey>,
}

impl Recorder {
    /// Enters a plain phase, if that needs no call. The recorder must be settled.
    #[inline(always)]
    pub(crate) fn try_enter(&mut self, id: u64, span: SpanKey) -> bool {
        if span.stays_in(FUNCTION.get())
            && self.stack.len() < self.stack.capacity()
            && self.ticker.is_counter()
        {
            self.stack.push(Entered { id, span, outer: None });
            self.writer.write_in_room(tag::ENTER, self.ticker.counter(), [span.callsite().into()]);
            return true;
        }
        false
    }

    /// Exits a plain phase, if that needs no call. The recorder must be settled.
    #[inline(always)]
    pub(crate) fn try_exit(&mut self, id: u64) -> bool {
        let quick = self.too_deep == 0 && self.ticker.is_counter();
        if quick && self.stack.pop_if(|top| top.id == id && top.outer.is_none()).is_some() {
            self.writer.write_in_room(tag::EXIT, self.ticker.counter(), []);
            return true;
        }
        false
    }

    #[inline(always)]
    pub(crate) fn enter(&mut self, id: u64, span: SpanKey) {
        if self.stack.len() < self.stack.capacity() || self.deepen() {
            let ticks = self.ticker.ticks();
            self.settle(ticks);
            self.push(id, span, ticks, tag::ENTER);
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

    /// Records a function's new name or size, wherever this thread has entered it.
    pub(crate) fn relabel(&mut self, function: FunctionKey) {
        for (depth, entered) in self.stack.iter().enumerate() {
            if entered.outer.is_some() && entered.span.function() == function {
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

    /// The id and call site of the innermost span that the thread has entered.
    pub(crate) fn current(&self) -> Option<(u64, u16)> {
        self.stack.last().map(|top| (top.id, top.span.callsite()))
    }

    #[inline]
    pub(crate) fn swap_spare_text(&mut self, text: &mut String) {
        std::mem::swap(&mut self.spare_text, text);
    }

    /// A span whose function has closed is a phase like any other, and is recorded as `plain_tag`.
    #[inline(always)]
    fn push(&mut self, id: u64, span: SpanKey, ticks: u64, plain_tag: u64) {
        let outer = FUNCTION.get();
        let as_function = !span.stays_in(outer) && self.enter_function(span, ticks);
        if !as_function {
            self.writer.write(plain_tag, ticks, [span.callsite().into()]);
        }
        self.stack.push(Entered { id, span, outer: as_function.then_some(outer) });
    }

    #[inline(always)]
    fn pop(&mut self, ticks: u64) {
        if let Some(outer) = self.stack.pop().and_then(|entered| entered.outer) {
            FUNCTION.set(outer);
            self.read_cpu_clock(ticks);
        }
        self.writer.write(tag::EXIT, ticks, []);
    }

    #[inline(never)]
    fn enter_function(&mut self, key: SpanKey, ticks: u64) -> bool {
        let entered = key.function().with(|span| {
            self.read_cpu_clock(ticks);
            let resumed = !key.opens() || std::mem::replace(&mut span.counted, true);
            let fields = [key.callsite().into(), resumed.into(), span.size.unwrap_or(NO_SIZE)];
            self.writer.write_with_text(tag::ENTER_FUNCTION, ticks, fields, &span.name);
            FUNCTION.set(key.function());
        });
        entered.is_some()
    }

    #[inline(always)]
    fn read_cpu_clock(&mut self, ticks: u64) {
        if ticks >= self.cpu_due_ticks {
            self.cpu_due_ticks = ticks + CPU_READ_INTERVAL_TICKS;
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
                if entered.outer.is_some() {
                    self.push(entered.id, entered.span, ticks, tag::RESUME);
                } else {
                    self.writer.write(tag::RESUME, ticks, [entered.span.callsite().into()]);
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
