//! What each event does to its thread and to the totals.

use std::sync::Arc;

use zonetop_layer::format::{Cursor, Edge, Event, Function, Name, ThreadState};

use super::thread::Thread;
use super::{Fold, Source};
use crate::profile::totals::Totals;
use crate::profile::{Cause, Limit, NameId, Observer, Step, ThreadId, ZoneFigures};

impl Thread {
    #[inline(always)]
    fn enter_phase(
        &mut self,
        name: NameId,
        resumed: bool,
        totals: &mut Totals,
        observer: &mut impl Observer,
    ) -> Result<(), Limit> {
        Limit::Depth.admit(self.depth())?;
        let phase = self.enter(name, &mut totals.tree);
        self.show_entry(name, &totals.names, observer);
        if !resumed {
            increment(&mut totals.phases.of(phase).count);
            increment(&mut totals.standing.progress.spans);
        }
        Ok(())
    }

    /// Folds entries and exits for as long as they come. They are most of any trace, and a loop of
    /// their own keeps its state in registers.
    #[inline(never)]
    pub(super) fn fold_phases(
        &mut self,
        cursor: &mut Cursor,
        source: &Source,
        limit_ns: u64,
        totals: &mut Totals,
        observer: &mut impl Observer,
    ) {
        let (mut ahead, names) = (*cursor, &source.names[..]);
        while let Some(time_ns) = ahead.time_ns().filter(|&time_ns| time_ns <= limit_ns) {
            // Whatever is out of the ordinary is left for `apply`.
            let has_room = self.depth() < Limit::Depth.value();
            let Some(edge) = has_room.then(|| ahead.read_edge(&source.slice)).flatten() else {
                break;
            };
            self.now_ns = self.now_ns.max(time_ns);
            match edge {
                Edge::Enter(name) => {
                    _ = self.enter_phase(names[name.0 as usize], false, totals, observer)
                }
                Edge::Exit => self.exit(false, totals, observer),
            }
        }
        *cursor = ahead;
    }
}

impl Fold {
    #[inline(always)]
    pub(super) fn apply(
        &mut self,
        slot: usize,
        time_ns: u64,
        event: Event<'_>,
        names: &[NameId],
        observer: &mut impl Observer,
    ) -> Result<(), Limit> {
        let (thread, totals) = (&mut self.threads[slot], &mut self.totals);
        thread.now_ns = thread.now_ns.max(time_ns);
        let id_of = |name: Name| names[name.0 as usize];
        match event {
            Event::Enter { name, resumed } => {
                thread.enter_phase(id_of(name), resumed, totals, observer)?;
            }
            Event::EnterFunction { name, function, resumed } => {
                thread.enter_phase(id_of(name), false, totals, observer)?;
                thread.open_function(function.name, function.size, resumed);
                if !resumed {
                    increment(&mut totals.standing.progress.functions_started);
                }
            }
            Event::Exit => thread.exit(false, totals, observer),
            Event::Label { depth, function } => self.relabel(slot, depth as usize, function),
            Event::ZoneTake { zone, name } => {
                Limit::Zones.admit(thread.zones.len())?;
                thread.add_zone(zone, id_of(name), 0, &mut totals.memory);
            }
            Event::ZoneSize { zone, used, reserved } => {
                if let Some(index) = thread.zone_index(zone) {
                    self.resize_zone(slot, index, used, reserved, observer);
                }
            }
            Event::ZoneReturn { zone } => {
                if let Some(index) = thread.zone_index(zone) {
                    self.return_zone(slot, index, observer);
                }
            }
            Event::ZoneAdopt { zone, name, used, reserved, from_thread, from_zone } => {
                Limit::Zones.admit(thread.zones.len())?;
                let lender = ThreadId { number: from_thread, ..thread.id };
                self.lend_zone(lender, from_zone, observer);
                self.inherit_zone(slot, zone, id_of(name), [used, reserved], observer);
            }
            Event::Heap { allocated, freed, rise } => {
                let (change, rise) = (difference(allocated, freed), difference(rise, 0).max(0));
                thread.change_heap(allocated, change, rise);
                totals.memory.change_heap(time_ns, change, rise);
                observer.step(thread.id, thread.now_ns, Step::Heap { change, rise });
            }
            Event::OffCpu { ns } => thread.off_cpu_ns = thread.off_cpu_ns.wrapping_add(ns),
            Event::Counter { name, value } => {
                totals.phases.of(thread.phase()).add_to_counter(id_of(name), value);
                let function = thread.function().map(|name| &**name);
                observer.counter(thread.phase(), function, &totals.names[id_of(name)], value);
                let name = &totals.names[id_of(name)];
                observer.step(thread.id, thread.now_ns, Step::Counter { name, value });
            }
            Event::Expect { functions, size } => {
                let progress = &mut totals.standing.progress;
                progress.functions_expected = progress.functions_expected.saturating_add(functions);
                progress.size_expected = progress.size_expected.saturating_add(size);
            }
            Event::Figures { total, peak, high_water } => {
                if let Some(depth) = thread.depth().checked_sub(1) {
                    let figures = ZoneFigures {
                        total_bytes: total,
                        peak_bytes: peak,
                        high_water_bytes: high_water,
                    };
                    thread.given.pop_if(|(at, _)| *at == depth);
                    thread.given.push((depth, figures));
                }
            }
            Event::HeapFigures { total, peak } => {
                if let Some(depth) = thread.depth().checked_sub(1) {
                    thread.given_heap.pop_if(|(at, _)| *at == depth);
                    thread.given_heap.push((depth, [total, peak]));
                }
            }
            Event::Panic => self.note_cut_short(slot, Cause::Panic),
            Event::Misnested => increment(&mut totals.standing.health.misnested_spans),
            Event::ThreadEnd => {
                self.note_cut_short(slot, Cause::Ended);
                self.exit_to_depth(slot, 0, observer);
                self.threads[slot].ended = true;
            }
        }
        Ok(())
    }

    /// Brings a thread into line with a checkpoint, at a seek point or after a gap.
    pub(super) fn restore(
        &mut self,
        slot: usize,
        time_ns: u64,
        state: &ThreadState,
        names: &[NameId],
        observer: &mut impl Observer,
    ) {
        let thread = &self.threads[slot];
        let still_open = (thread.frames.iter().zip(&state.spans))
            .take_while(|(frame, span)| {
                (frame.entered_ns, frame.name) == (span.entered_ns, names[span.name.0 as usize])
            })
            .count();
        self.exit_to_depth(slot, still_open, observer);

        let thread = &mut self.threads[slot];
        (thread.now_ns, thread.ended) = (thread.now_ns.max(time_ns), false);
        let heap_change = state.heap_bytes.saturating_sub(thread.heap_level);
        if heap_change != 0 {
            thread.change_heap(0, heap_change, 0);
            self.totals.memory.change_heap(time_ns, heap_change, 0);
            observer.step(thread.id, thread.now_ns, Step::Heap { change: heap_change, rise: 0 });
        }
        for index in (0..thread.zones.len()).rev() {
            if state.zone_index(self.threads[slot].zones[index].number).is_none() {
                self.return_zone(slot, index, observer);
            }
        }
        for span in &state.spans[still_open..] {
            let thread = &mut self.threads[slot];
            thread.enter(names[span.name.0 as usize], &mut self.totals.tree);
            thread.show_entry(names[span.name.0 as usize], &self.totals.names, observer);
            if let Some(frame) = thread.frames.last_mut() {
                frame.entered_ns = span.entered_ns;
            }
            if let Some((name, size)) = &span.function {
                thread.open_function(name, *size, true);
            }
        }
        for open in &state.zones {
            let name = names[open.name.0 as usize];
            match self.threads[slot].zone_index(open.zone) {
                Some(index) => self.resize_zone(slot, index, open.used, open.reserved, observer),
                None => {
                    self.inherit_zone(slot, open.zone, name, [open.used, open.reserved], observer)
                }
            }
        }
    }

    /// Ends phases whose exits will never come.
    #[inline(never)]
    pub(super) fn exit_to_depth(
        &mut self,
        slot: usize,
        depth: usize,
        observer: &mut impl Observer,
    ) {
        while self.threads[slot].depth() > depth {
            self.threads[slot].exit(true, &mut self.totals, observer);
        }
    }

    #[cold]
    pub(super) fn note_cut_short(&mut self, slot: usize, cause: Cause) {
        if self.threads[slot].depth() > 0 {
            let activity = self.threads[slot].activity(&self.totals, cause);
            self.totals.add_cut_short(activity);
        }
    }

    fn relabel(&mut self, slot: usize, depth: usize, label: Function<'_>) {
        let mut functions = self.threads[slot].functions.iter_mut().rev();
        let Some(function) = functions.find(|function| function.depth == depth) else { return };
        function.size = label.size;
        let old = std::mem::replace(&mut function.name, label.name.into());
        // Any other reference is a record that the function has set under its old name.
        if Arc::strong_count(&old) > 1 {
            let Totals { memory, phases, past_phases, .. } = &mut self.totals;
            let peaks = memory.peak.iter_mut().chain(&mut memory.recent_peak);
            let holders =
                peaks.flat_map(|peak| &mut peak.holders).map(|holder| &mut holder.function);
            let mentions = phases.culprits().chain(past_phases.culprits()).chain(holders);
            for mention in mentions.flatten().filter(|mention| Arc::ptr_eq(mention, &old)) {
                *mention = function.name.clone();
            }
        }
    }
}

#[inline(always)]
fn increment(count: &mut u64) {
    *count = count.wrapping_add(1);
}

#[inline(always)]
pub(super) fn difference(after: u64, before: u64) -> i64 {
    after.wrapping_sub(before) as i64
}
