//! Turns the end of a phase into a run, and adds that to the totals.

use zonetop_layer::format::Measures;

use super::spending::Share;
use super::thread::{RECURSION_REACH, Thread};
use crate::profile::totals::Totals;
use crate::profile::{
    Beside, FunctionRun, NameId, Names, Observer, PhaseId, PhaseRun, ZoneFigures,
};

impl Thread {
    /// Ends the innermost phase now, if one is open.
    #[inline(always)]
    pub(super) fn exit(
        &mut self,
        unfinished: bool,
        totals: &mut Totals,
        observer: &mut impl Observer,
    ) {
        // Most phases are inner ones, whose run then never has to be laid out in memory.
        let is_plain = matches!(&self.frames[..], [_, .., top] if !top.opens_function);
        if !is_plain {
            return self.exit_work(unfinished, totals, observer);
        }
        let Totals { names, phases, .. } = totals;
        self.pop::<false>(
            self.now_ns,
            unfinished,
            names,
            #[inline(always)]
            |run, _| {
                phases.of(run.phase).add(run);
                observer.phase(run);
            },
        );
    }

    /// Runs an inner phase from now to `end_ns` where no memory is measured. It holds no other, as
    /// most do not, and so need never be on the stack.
    #[inline(always)]
    pub(super) fn run_leaf(
        &mut self,
        name: NameId,
        (phase, reentrant): (PhaseId, bool),
        end_ns: u64,
        totals: &mut Totals,
        observer: &mut impl Observer,
    ) {
        let (start_ns, end_ns) = (self.now_ns, end_ns.max(self.now_ns));
        self.now_ns = end_ns;
        let run = PhaseRun {
            thread: self.id,
            thread_name: &self.name,
            measures: Measures { zones: false, heap: false, ..self.measures },
            phase,
            name: &totals.names[name],
            depth: self.frames.len(),
            function: self.functions.last().map(|function| &function.name),
            opened: None,
            start_ns,
            end_ns,
            self_ns: end_ns - start_ns,
            beside: None,
            zones: ZoneFigures::default(),
            zones_given: false,
            heap_total_bytes: 0,
            heap_peak_bytes: 0,
            unfinished: false,
            reentrant,
        };
        if let Some(parent) = self.frames.last_mut() {
            parent.children_ns = parent.children_ns.wrapping_add(run.self_ns);
        }
        if let Some(function) = self.functions.last() {
            self.spending.add(function.first_share, Share::of(&run));
        }
        totals.phases.of(phase).add(&run);
        observer.phase(&run);
    }

    /// Ends a function or an outermost phase.
    #[inline(never)]
    fn exit_work(&mut self, unfinished: bool, totals: &mut Totals, observer: &mut impl Observer) {
        let mut sampled_size = None;
        if self.frames.last().is_some_and(|frame| frame.opens_function) {
            self.keep_growth();
            let whole = self.functions.last().filter(|function| !function.resumed && !unfinished);
            sampled_size = (whole.and_then(|function| function.size))
                .filter(|&size| size > 0 && self.sampler.picks(size));
        }
        let Totals { names, phases, tracks, functions, standing, .. } = totals;
        self.pop::<true>(self.now_ns, unfinished, names, |run, shares| {
            phases.of(run.phase).add(run);
            tracks.add(run);
            functions.add(run);
            standing.progress.add(run);
            observer.phase(run);

            let Some((function, size)) = run.opened.zip(sampled_size) else { return };
            let peak_bytes = run.zones.high_water_bytes.max(run.heap_peak_bytes);
            phases.of(PhaseId::ROOT).growth.add(size, function.cpu_ns, peak_bytes);
            // Time off the processor is known only for the whole function, so each phase gives up its part.
            let on_cpu = function.cpu_ns as f64 / run.time_ns().max(1) as f64;
            for share in shares.iter().filter(|share| share.phase != PhaseId::ROOT) {
                let self_ns = (share.self_ns as f64 * on_cpu) as u64;
                phases.of(share.phase).growth.add(size, self_ns, share.peak_bytes);
            }
        });
    }

    /// Takes off the innermost phase and shows its run, with the shares of the function that it opened.
    /// Gives false if none is open.
    #[inline(always)]
    pub(in crate::profile) fn pop<const MAY_END_WORK: bool>(
        &mut self,
        time_ns: u64,
        unfinished: bool,
        names: &Names,
        show: impl FnOnce(&PhaseRun<'_>, &[Share]),
    ) -> bool {
        let Some((frame, outer)) = self.frames.split_last_mut() else { return false };
        let (depth, end_ns) = (outer.len(), time_ns.max(self.now_ns));
        let elapsed_ns = end_ns - frame.start_ns;
        if let Some(parent) = outer.last_mut() {
            parent.children_ns = parent.children_ns.wrapping_add(elapsed_ns);
            parent.highest = parent.highest.max(frame.highest);
            parent.heap_highest = parent.heap_highest.max(frame.heap_highest);
        }
        let given = self.given.pop_if(|(at, _)| *at == depth).map(|(_, figures)| figures);
        let [heap_total_bytes, heap_peak_bytes] =
            match self.given_heap.pop_if(|(at, _)| *at == depth) {
                Some((_, figures)) => figures,
                None => [
                    self.heap_total.wrapping_sub(frame.heap_total_at_start),
                    frame.heap_highest.abs_diff(frame.heap_base),
                ],
            };
        let beside = self.beside.take_if(|_| MAY_END_WORK && depth == 0);
        let mut run = PhaseRun {
            thread: self.id,
            thread_name: &self.name,
            measures: self.measures,
            phase: frame.phase,
            name: &names[frame.name],
            depth,
            function: self.functions.last().map(|function| &function.name),
            opened: None,
            start_ns: frame.start_ns,
            end_ns,
            self_ns: elapsed_ns.saturating_sub(frame.children_ns),
            beside: beside.map(|lane| Beside { shared_ns: lane.shared_ns.min(elapsed_ns), ..lane }),
            zones: given.unwrap_or(ZoneFigures {
                total_bytes: self.total.wrapping_sub(frame.total_at_start),
                peak_bytes: frame.peak.max(frame.highest.saturating_sub(frame.base)),
                high_water_bytes: frame.high_water.max(frame.highest.saturating_sub(frame.floor)),
            }),
            zones_given: given.is_some(),
            heap_total_bytes,
            heap_peak_bytes,
            unfinished,
            reentrant: frame.reentrant,
        };
        if let Some(function) = self.functions.last() {
            self.spending.add(function.first_share, Share::of(&run));
        }
        match self.functions.split_last().filter(|_| MAY_END_WORK && frame.opens_function) {
            None => show(&run, &[]),
            Some((function, outer)) => {
                let (first, off_cpu_ns) =
                    (function.first_share, self.off_cpu_ns.wrapping_sub(function.off_cpu_at_start));
                let cpu_ns = elapsed_ns.saturating_sub(off_cpu_ns);
                let mut enclosing = outer.iter().rev().take(RECURSION_REACH);
                run.opened = Some(FunctionRun {
                    size: function.size,
                    cpu_ns,
                    resumed: function.resumed,
                    recursive: enclosing.any(|outer| outer.name == function.name),
                    nested: !outer.is_empty(),
                    hot_phase: self.spending.hot_phase(first, elapsed_ns, cpu_ns),
                });
                show(&run, self.spending.since(first));
                self.spending.truncate(first);
                self.functions.pop();
            }
        }
        self.frames.truncate(depth);
        true
    }
}
