//! Events that are rare or reach past their own thread, and checkpoints.

use std::sync::Arc;

use zonetop_layer::format::{Event, Function, ThreadState};

use super::Fold;
use super::events::increment;
use crate::profile::totals::Totals;
use crate::profile::{Beside, Cause, Limit, NameId, Observer, Step, ThreadId, ZoneFigures};

impl Fold {
    #[inline(never)]
    pub(super) fn apply_rare(
        &mut self,
        slot: usize,
        event: Event<'_>,
        names: &[NameId],
        observer: &mut impl Observer,
    ) -> Result<(), Limit> {
        let (thread, totals) = (&mut self.threads[slot], &mut self.totals);
        match event {
            Event::Label { depth, function } => self.relabel(slot, depth as usize, function),
            Event::ZoneAdopt { zone, name, used, reserved, from_thread, from_zone } => {
                Limit::Zones.admit(thread.zones.len())?;
                let lender = ThreadId { number: from_thread, ..thread.id };
                // The zone leaves the one thread at the moment when it joins the other.
                totals.standing.memory_ns = totals.standing.memory_ns.max(thread.now_ns);
                self.lend_zone(lender, from_zone, observer);
                let is_foreign = (from_thread, from_zone) == (0, 0);
                self.inherit_zone(
                    slot,
                    zone,
                    names[name.0 as usize],
                    [used, reserved],
                    is_foreign,
                    observer,
                );
            }
            Event::Expect { functions, size } => {
                let progress = &mut totals.standing.progress;
                progress.functions_expected = progress.functions_expected.saturating_add(functions);
                progress.size_expected = progress.size_expected.saturating_add(size);
                observer.step(thread.id, thread.now_ns, Step::Expect { functions, size });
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
            Event::Carried { age_ns } => {
                if let Some((frame, outer)) = thread.frames.split_last_mut() {
                    let earliest_ns = outer.last().map_or(0, |parent| parent.entered_ns);
                    frame.entered_ns = frame.entered_ns.saturating_sub(age_ns).max(earliest_ns);
                    let spans = &mut totals.standing.progress.spans;
                    for count in [&mut totals.phases.of(frame.phase).count, spans] {
                        *count = count.saturating_sub(1);
                    }
                    observer.step(thread.id, thread.now_ns, Step::Carried { age_ns });
                }
            }
            Event::Abandon => thread.exit(true, totals, observer),
            Event::Beside { host, shared_ns } => thread.beside = Some(Beside { host, shared_ns }),
            Event::Panic => self.note_cut_short(slot, Cause::Panic, observer),
            Event::Misnested => increment(&mut totals.standing.health.misnested_spans),
            Event::ThreadEnd => {
                self.note_cut_short(slot, Cause::Ended, observer);
                self.exit_to_depth(slot, 0, observer);
                self.threads[slot].ended = true;
            }
            _ => unreachable!("the thread folds its common events itself"),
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
            observer.step(
                thread.id,
                thread.now_ns,
                Step::Heap { level: thread.heap_level, rise: 0 },
            );
        }
        for index in (0..thread.zones.len()).rev() {
            if state.zone_index(self.threads[slot].zones[index].number).is_none() {
                self.threads[slot].return_zone(index, &mut self.totals, observer);
            }
        }
        for span in &state.spans[still_open..] {
            let thread = &mut self.threads[slot];
            thread.enter(names[span.name.0 as usize], &mut self.totals.tree);
            thread.show_entry(names[span.name.0 as usize], &self.totals.names, observer);
            if let Some(frame) = thread.frames.last_mut() {
                frame.entered_ns = span.entered_ns;
            }
            let age_ns = thread.now_ns.saturating_sub(span.entered_ns);
            observer.step(thread.id, thread.now_ns, Step::Carried { age_ns });
            if let Some((name, size)) = &span.function {
                thread.open_function(name, *size, true);
            }
        }
        for open in &state.zones {
            let name = names[open.name.0 as usize];
            match self.threads[slot].zone_index(open.zone) {
                Some(index) => {
                    let bytes = [open.used, open.reserved];
                    self.threads[slot].resize_zone(index, bytes, &mut self.totals, observer);
                    self.note_level();
                }
                None => self.inherit_zone(
                    slot,
                    open.zone,
                    name,
                    [open.used, open.reserved],
                    false,
                    observer,
                ),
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
    pub(super) fn note_cut_short(
        &mut self,
        slot: usize,
        cause: Cause,
        observer: &mut impl Observer,
    ) {
        let thread = &self.threads[slot];
        if thread.depth() > 0 {
            self.totals.add_cut_short(thread.activity(&self.totals, cause));
            observer.step(thread.id, thread.now_ns, Step::Halt(cause));
        }
    }

    fn relabel(&mut self, slot: usize, depth: usize, label: Function<'_>) {
        let thread = &mut self.threads[slot];
        let mut functions = thread.functions.iter_mut().rev();
        let Some(function) = functions.find(|function| function.depth == depth) else { return };
        function.size = label.size;
        let old = std::mem::replace(&mut function.name, label.name.into());
        // Any other reference is a record that the function has set under its old name.
        if Arc::strong_count(&old) > 1 {
            let name = function.name.clone();
            let Totals { memory, phases, past_phases, .. } = &mut self.totals;
            let peaks = memory.peak.iter_mut().chain(&mut memory.recent_peak);
            let holders =
                peaks.flat_map(|peak| &mut peak.holders).map(|holder| &mut holder.function);
            let mentions = phases
                .culprits()
                .chain(past_phases.culprits())
                .chain(holders)
                .chain(thread.owners());
            for mention in mentions.flatten().filter(|mention| Arc::ptr_eq(mention, &old)) {
                *mention = name.clone();
            }
        }
    }
}
