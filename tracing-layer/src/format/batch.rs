//! The bytes of each event.

use std::mem;

use super::encoder::Names;
use super::event::{Event, Function, op};
use super::state::ThreadState;
use super::wire::{Output, Pen, optional, zigzag};

/// The most that one event adds to either column, with a byte to spare for [`Pen::figure`].
pub(super) const MAX_EVENT_BYTES: usize = 51;

/// Adds a known number of events to one thread. It lives in registers, so that a loop over it
/// touches little memory.
pub(crate) struct Batch<'encoder> {
    pub(super) shape: Pen<'encoder>,
    pub(super) numbers: Pen<'encoder>,
    pub(super) time_ns: u64,
    pub(super) events: u64,
    pub(super) text: &'encoder mut Output,
    pub(super) newest_zone: &'encoder mut u64,
    pub(super) state: &'encoder mut ThreadState,
    pub(crate) names: &'encoder mut Names,
}

impl Batch<'_> {
    /// Called with a constant kind of event, this shrinks to that case.
    #[inline(always)]
    pub(crate) fn event(&mut self, time_ns: u64, event: Event<'_>) {
        let elapsed = time_ns.saturating_sub(self.time_ns);
        self.time_ns += elapsed;
        self.events += 1;
        self.state.apply(self.time_ns, event);

        let Self { shape, numbers, text, names, newest_zone, .. } = self;
        let newest = &mut **newest_zone;
        if elapsed > 0 {
            numbers.figure(elapsed);
        }
        shape.byte(op_of(event) | if elapsed > 0 { op::LATER } else { 0 });
        let mut write_function = |function: Function<'_>, numbers: &mut Pen| {
            text.bytes(function.name.as_bytes());
            numbers.figure(optional(function.size));
        };
        match event {
            Event::Enter { name, .. } => shape.number(names.index(name)),
            Event::EnterFunction { name, function, .. } => {
                shape.number(names.index(name));
                write_function(function, numbers);
            }
            Event::Label { depth, function } => {
                shape.number(depth);
                write_function(function, numbers);
            }
            Event::ZoneTake { zone, name } => {
                shape.number(zone.wrapping_sub(mem::replace(newest, zone)));
                shape.number(names.index(name));
            }
            Event::ZoneSize { zone, used, reserved } => {
                shape.number(newest.wrapping_sub(zone));
                shape.number(reserved);
                numbers.figure(if used.is_multiple_of(8) { used / 8 } else { used });
            }
            Event::ZoneReturn { zone } => shape.number(newest.wrapping_sub(zone)),
            Event::ZoneAdopt { zone, name, used, reserved, from_thread, from_zone } => {
                shape.number(zone.wrapping_sub(mem::replace(newest, zone)));
                shape.number(names.index(name));
                [used, reserved, from_thread, from_zone]
                    .into_iter()
                    .for_each(|n| numbers.figure(n));
            }
            Event::Heap { allocated, freed, rise } => {
                [allocated, freed, rise].into_iter().for_each(|n| numbers.figure(n));
            }
            Event::OffCpu { ns } => numbers.figure(ns),
            Event::Counter { name, value } => {
                shape.number(names.index(name));
                numbers.figure(zigzag(value));
            }
            Event::Expect { functions, size } => {
                [functions, size].into_iter().for_each(|n| numbers.figure(n));
            }
            Event::Figures { total, peak, high_water } => {
                [total, peak, high_water].into_iter().for_each(|n| numbers.figure(n));
            }
            Event::HeapFigures { total, peak } => {
                [total, peak].into_iter().for_each(|n| numbers.figure(n));
            }
            Event::Carried { age_ns } => numbers.figure(age_ns),
            Event::Beside { host, shared_ns } => {
                shape.number(host);
                numbers.figure(shared_ns);
            }
            Event::Exit | Event::Abandon | Event::Panic | Event::Misnested | Event::ThreadEnd => {}
        }
    }
}

#[inline(always)]
fn op_of(event: Event<'_>) -> u8 {
    match event {
        Event::Enter { resumed: false, .. } => op::ENTER,
        Event::Enter { resumed: true, .. } => op::RESUME,
        Event::EnterFunction { resumed: false, .. } => op::ENTER_FUNCTION,
        Event::EnterFunction { resumed: true, .. } => op::RESUME_FUNCTION,
        Event::Exit => op::EXIT,
        Event::Label { .. } => op::LABEL,
        Event::ZoneTake { .. } => op::ZONE_TAKE,
        Event::ZoneSize { used, .. } if used.is_multiple_of(8) => op::ZONE_SIZE_IN_WORDS,
        Event::ZoneSize { .. } => op::ZONE_SIZE,
        Event::ZoneReturn { .. } => op::ZONE_RETURN,
        Event::ZoneAdopt { .. } => op::ZONE_ADOPT,
        Event::Heap { .. } => op::HEAP,
        Event::OffCpu { .. } => op::OFF_CPU,
        Event::Counter { .. } => op::COUNTER,
        Event::Expect { .. } => op::EXPECT,
        Event::Figures { .. } => op::FIGURES,
        Event::HeapFigures { .. } => op::HEAP_FIGURES,
        Event::Carried { .. } => op::CARRIED,
        Event::Abandon => op::ABANDON,
        Event::Beside { .. } => op::BESIDE,
        Event::Panic => op::PANIC,
        Event::Misnested => op::MISNESTED,
        Event::ThreadEnd => op::THREAD_END,
    }
}
