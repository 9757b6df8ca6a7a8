//! The inner loops: what the common events do to their thread and to the totals.

use zonetop_layer::format::{Cursor, Edge, Event, Name};

use super::Source;
use super::thread::Thread;
use crate::profile::totals::Totals;
use crate::profile::{Limit, NameId, Observer, PhaseId, Step};

/// Why a thread has stopped folding by itself.
pub(super) enum Pause<'slice> {
    /// Its next event is at this time, past the limit.
    Until(u64),
    RunEnd,
    Malformed,
    /// The joint level is higher than ever, and all threads hold a part of it.
    NewPeak,
    Rare(Event<'slice>),
    Exceeded(Limit),
}

impl Thread {
    #[inline(always)]
    pub(super) fn fold_events<'slice>(
        &mut self,
        cursor: &mut Cursor,
        source: &'slice Source,
        limit_ns: u64,
        measures_memory: bool,
        totals: &mut Totals,
        observer: &mut impl Observer,
    ) -> Pause<'slice> {
        loop {
            if !measures_memory {
                self.fold_edges(cursor, source, limit_ns, totals, observer);
            }
            if let Err(pause) = self.fold_event(cursor, source, limit_ns, totals, observer) {
                return pause;
            }
        }
    }

    /// Without memory, nearly all events are entries and exits. A loop of their own keeps its state
    /// in registers.
    #[inline(never)]
    fn fold_edges(
        &mut self,
        cursor: &mut Cursor,
        source: &Source,
        limit_ns: u64,
        totals: &mut Totals,
        observer: &mut impl Observer,
    ) {
        let (mut edges, names) = (cursor.edges(&source.slice, limit_ns), &source.names[..]);
        while self.depth() < Limit::Depth.value()
            && let Some((time_ns, edge)) = edges.next()
        {
            self.now_ns = self.now_ns.max(time_ns);
            let Edge::Enter(name) = edge else {
                self.exit(false, totals, observer);
                continue;
            };
            let name = names[name.0 as usize];
            let node = self.node_for(name, &mut totals.tree);
            self.show_entry(name, &totals.names, observer);
            count_entry(node.0, totals);
            match (self.depth() > 0).then(|| edges.next_if_exit()).flatten() {
                Some(end_ns) => self.run_leaf(name, node, end_ns, totals, observer),
                None => self.push_frame(name, node),
            }
        }
    }

    #[inline(always)]
    fn fold_event<'slice>(
        &mut self,
        cursor: &mut Cursor,
        source: &'slice Source,
        limit_ns: u64,
        totals: &mut Totals,
        observer: &mut impl Observer,
    ) -> Result<(), Pause<'slice>> {
        let time_ns = cursor.time_ns().ok_or(Pause::RunEnd)?;
        if time_ns > limit_ns {
            return Err(Pause::Until(time_ns));
        }
        let event = cursor.read(&source.slice).map_err(|_| Pause::Malformed)?;
        self.now_ns = self.now_ns.max(time_ns);
        let id_of = |name: Name| source.names[name.0 as usize];
        match event {
            Event::Enter { name, resumed } => {
                self.enter_phase(id_of(name), resumed, totals, observer)?;
            }
            Event::EnterFunction { name, function, resumed } => {
                self.enter_phase(id_of(name), false, totals, observer)?;
                self.open_function(function.name, function.size, resumed);
                if !resumed {
                    increment(&mut totals.standing.progress.functions_started);
                }
            }
            Event::Exit => self.exit(false, totals, observer),
            Event::ZoneTake { zone, name } => {
                Limit::Zones.admit(self.zones.len()).map_err(Pause::Exceeded)?;
                let index = self.add_zone(zone, id_of(name), 0, &mut totals.memory);
                self.show_zone(index, totals, observer);
            }
            Event::ZoneSize { zone, used, reserved } => {
                if let Some(index) = self.zone_index(zone) {
                    self.resize_zone(index, [used, reserved], totals, observer);
                    if totals.memory.is_at_new_peak() {
                        return Err(Pause::NewPeak);
                    }
                }
            }
            Event::ZoneReturn { zone } => {
                if let Some(index) = self.zone_index(zone) {
                    self.return_zone(index, totals, observer);
                }
            }
            Event::Heap { allocated, freed, rise } => {
                let (change, rise) = (difference(allocated, freed), difference(rise, 0).max(0));
                self.change_heap(allocated, change, rise);
                totals.memory.change_heap(time_ns, change, rise);
                observer.step(self.id, self.now_ns, Step::Heap { level: self.heap_level, rise });
            }
            Event::OffCpu { ns } => self.off_cpu_ns = self.off_cpu_ns.wrapping_add(ns),
            Event::Counter { name, value } => {
                totals.phases.of(self.phase()).add_to_counter(id_of(name), value);
                let (function, name) = (self.function(), &totals.names[id_of(name)]);
                observer.counter(self.phase(), function.map(|name| &**name), name, value);
                observer.step(self.id, self.now_ns, Step::Counter { name, value });
            }
            rare => return Err(Pause::Rare(rare)),
        }
        Ok(())
    }

    #[inline(always)]
    fn enter_phase(
        &mut self,
        name: NameId,
        resumed: bool,
        totals: &mut Totals,
        observer: &mut impl Observer,
    ) -> Result<(), Pause<'static>> {
        Limit::Depth.admit(self.depth()).map_err(Pause::Exceeded)?;
        let phase = self.enter(name, &mut totals.tree);
        self.show_entry(name, &totals.names, observer);
        if resumed {
            observer.step(self.id, self.now_ns, Step::Carried { age_ns: 0 });
        } else {
            count_entry(phase, totals);
        }
        Ok(())
    }
}

#[inline(always)]
fn count_entry(phase: PhaseId, totals: &mut Totals) {
    increment(&mut totals.phases.of(phase).count);
    increment(&mut totals.standing.progress.spans);
}

#[inline(always)]
pub(super) fn increment(count: &mut u64) {
    *count = count.wrapping_add(1);
}

#[inline(always)]
pub(super) fn difference(after: u64, before: u64) -> i64 {
    after.wrapping_sub(before) as i64
}
