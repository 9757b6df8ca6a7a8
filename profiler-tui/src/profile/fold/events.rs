//! What each event does to its thread and to the totals.

use std::sync::Arc;

use zonetop_layer::format::{Event, Function, Name, ThreadState};

use super::Fold;
use crate::profile::{Cause, Holder, NameId, Observer, Step, ThreadId, ZoneChange, ZoneFigures};

impl Fold {
    #[inline(always)]
    pub(super) fn apply(
        &mut self,
        slot: usize,
        time_ns: u64,
        event: Event<'_>,
        names: &[NameId],
        observer: &mut impl Observer,
    ) {
        let (thread, totals) = (&mut self.threads[slot], &mut self.totals);
        thread.now_ns = thread.now_ns.max(time_ns);
        let id_of = |name: Name| names[name.0 as usize];
        match event {
            Event::Enter { name, resumed } => {
                let phase = thread.enter(id_of(name), &mut totals.phases);
                thread.show_entry(id_of(name), &totals.names, observer);
                if !resumed {
                    totals.phases.count_entry(phase);
                    totals.progress.spans += 1;
                }
            }
            Event::EnterFunction { name, function, resumed } => {
                let phase = thread.enter(id_of(name), &mut totals.phases);
                thread.show_entry(id_of(name), &totals.names, observer);
                thread.open_function(function.name, function.size, resumed);
                totals.phases.count_entry(phase);
                totals.progress.spans += 1;
                totals.progress.functions_started += u64::from(!resumed);
            }
            Event::Exit => self.exit(slot, false, observer),
            Event::Label { depth, function } => self.relabel(slot, depth as usize, function),
            Event::ZoneTake { zone, name } => {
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
                totals.phases.add_to_counter(thread.phase(), id_of(name), value);
                let function = thread.function().map(|name| &**name);
                observer.counter(thread.phase(), function, &totals.names[id_of(name)], value);
                let name = &totals.names[id_of(name)];
                observer.step(thread.id, thread.now_ns, Step::Counter { name, value });
            }
            Event::Expect { functions, size } => {
                let progress = &mut totals.progress;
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
            Event::Misnested => totals.health.misnested_spans += 1,
            Event::ThreadEnd => {
                self.note_cut_short(slot, Cause::Ended);
                self.exit_to_depth(slot, 0, observer);
                self.threads[slot].ended = true;
            }
        }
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
            thread.enter(names[span.name.0 as usize], &mut self.totals.phases);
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

    #[inline(always)]
    fn exit(&mut self, slot: usize, unfinished: bool, observer: &mut impl Observer) {
        let (thread, totals) = (&mut self.threads[slot], &mut self.totals);
        thread.exit(
            thread.now_ns,
            unfinished,
            &totals.names,
            #[inline(always)]
            |run| {
                totals.phases.add(run);
                totals.functions.add(run);
                totals.progress.add(run);
                observer.phase(run);
            },
        );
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
            self.exit(slot, true, observer);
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
            let holders = self.totals.memory.peak.iter_mut().flat_map(|peak| &mut peak.holders);
            let mentions =
                self.totals.phases.culprits().chain(holders.map(|holder| &mut holder.function));
            for mention in mentions.flatten().filter(|mention| Arc::ptr_eq(mention, &old)) {
                *mention = function.name.clone();
            }
        }
    }

    #[inline]
    fn resize_zone(
        &mut self,
        slot: usize,
        index: usize,
        used: u64,
        reserved: u64,
        observer: &mut impl Observer,
    ) {
        let thread = &mut self.threads[slot];
        let zone = &mut thread.zones[index];
        let change = [difference(used, zone.used), difference(reserved, zone.reserved)];
        zone.reserved = reserved;
        thread.resize_zone(index, used);
        self.change_joint_level(slot, index, change, observer);
    }

    #[inline]
    pub(super) fn return_zone(&mut self, slot: usize, index: usize, observer: &mut impl Observer) {
        self.resize_zone(slot, index, 0, 0, observer);
        self.threads[slot].zones.remove(index);
    }

    #[cold]
    fn inherit_zone(
        &mut self,
        slot: usize,
        number: u64,
        name: NameId,
        [used, reserved]: [u64; 2],
        observer: &mut impl Observer,
    ) {
        let index = self.threads[slot].add_zone(number, name, used, &mut self.totals.memory);
        self.threads[slot].zones[index].reserved = reserved;
        self.change_joint_level(
            slot,
            index,
            [difference(used, 0), difference(reserved, 0)],
            observer,
        );
    }

    /// Takes a zone out of the joint level. Its old thread may still have growth to report.
    #[cold]
    fn lend_zone(&mut self, lender: ThreadId, number: u64, observer: &mut impl Observer) {
        let Some(&slot) = self.slots.get(&lender) else { return };
        let Some(index) = self.threads[slot].zone_index(number) else { return };
        let zone = &self.threads[slot].zones[index];
        let change = [difference(0, zone.used), difference(0, zone.reserved)];
        self.change_joint_level(slot, index, change, observer);
        self.threads[slot].zones[index].lent = true;
    }

    #[inline]
    fn change_joint_level(
        &mut self,
        slot: usize,
        index: usize,
        [used, reserved]: [i64; 2],
        observer: &mut impl Observer,
    ) {
        let (thread, memory) = (&mut self.threads[slot], &mut self.totals.memory);
        if thread.zones[index].lent {
            return;
        }
        let held = &mut thread.held[thread.zones[index].held];
        held.bytes = held.bytes.saturating_add_signed(used);
        let (name, held_bytes) = (held.name, held.bytes);
        self.memory_ns = self.memory_ns.max(thread.now_ns);
        memory.change_zones(self.memory_ns, held.series, used, reserved);
        observer.zone(&ZoneChange {
            thread: thread.id,
            time_ns: self.memory_ns,
            name,
            zone: &self.totals.names[name],
            function: thread.function().map(|name| &**name),
            held_bytes,
            used_bytes: memory.used.current().unwrap_or(0),
            reserved_bytes: memory.reserved.current().unwrap_or(0),
        });
        if memory.is_at_new_peak() {
            self.note_peak();
        }
    }

    #[inline(never)]
    fn note_peak(&mut self) {
        let memory = &mut self.totals.memory;
        let peak = memory.peak.get_or_insert_default();
        peak.bytes = memory.used.current().unwrap_or(0);
        peak.reserved_bytes = memory.reserved.current().unwrap_or(0);
        peak.at_ns = self.memory_ns;
        peak.holders.clear();
        for thread in &self.threads {
            peak.holders.extend(thread.held.iter().filter(|held| held.bytes > 0).map(|held| {
                Holder {
                    thread: thread.id,
                    function: thread.function().cloned(),
                    phase: thread.phase(),
                    zone: held.name,
                    bytes: held.bytes,
                }
            }));
        }
    }
}

#[inline(always)]
pub(super) fn difference(after: u64, before: u64) -> i64 {
    after.wrapping_sub(before) as i64
}
