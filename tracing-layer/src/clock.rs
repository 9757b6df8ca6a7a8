//! Time. Threads read the processor's counter, and the collector maps its ticks onto the system's
//! monotonic clock, which all processes share. No calibration delays the program's start.

/// A source of ticks that count from the start of a session.
#[derive(Clone, Copy)]
pub(crate) struct Ticker {
    uses_counter: bool,
    origin: u64,
}

/// One moment on both clocks.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub(crate) ticks: u64,
    pub(crate) ns: u64,
}

/// Converts the ticks between two moments.
#[derive(Clone, Copy)]
pub(crate) struct Interval {
    start: Moment,
    pub(crate) end: Moment,
    /// With 56 bits after the point.
    ns_per_tick: u64,
}

impl Ticker {
    pub(crate) fn new() -> Self {
        // The kernel keeps time with the counter only if it is steady and agrees between cores.
        let source = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
        let uses_counter = cfg!(target_arch = "x86_64")
            && std::fs::read(source).is_ok_and(|name| name.trim_ascii() == b"tsc");
        Self { uses_counter, origin: Self { uses_counter, origin: 0 }.ticks() }
    }

    #[inline(always)]
    pub(crate) fn ticks(self) -> u64 {
        if self.is_counter() { self.counter() } else { monotonic_ns().saturating_sub(self.origin) }
    }

    #[inline(always)]
    pub(crate) fn is_counter(self) -> bool {
        cfg!(target_arch = "x86_64") && self.uses_counter
    }

    /// The ticks, if they come from the processor's counter.
    #[inline(always)]
    pub(crate) fn counter(self) -> u64 {
        cfg_select! {
            // SAFETY: every x86-64 processor has the instruction.
            target_arch = "x86_64" => { unsafe { std::arch::x86_64::_rdtsc() }.saturating_sub(self.origin) }
            _ => { unreachable!("only x86-64's counter is used") }
        }
    }

    /// Reads both clocks, and keeps the tightest of three tries in case one was interrupted.
    pub(crate) fn moment(self) -> Moment {
        let read = || {
            let (before, ns, after) = (self.ticks(), monotonic_ns(), self.ticks());
            (after.abs_diff(before), Moment { ticks: before.midpoint(after), ns })
        };
        let tighter =
            |best: (u64, Moment), next: (u64, Moment)| if next.0 < best.0 { next } else { best };
        tighter(tighter(read(), read()), read()).1
    }
}

impl Interval {
    pub(crate) fn new(start: Moment, end: Moment) -> Self {
        let ticks = end.ticks.saturating_sub(start.ticks).max(1);
        let ns_per_tick = (u128::from(end.ns - start.ns) << 56) / u128::from(ticks);
        Self { start, end, ns_per_tick: ns_per_tick.try_into().unwrap_or(u64::MAX) }
    }

    /// Ticks from before the interval give its start. None may be from after it.
    #[inline(always)]
    pub(crate) fn ns(&self, ticks: u64) -> u64 {
        // The shifts add up to a word, so this is one multiplication.
        let elapsed = u128::from(ticks.saturating_sub(self.start.ticks) << 8);
        self.start.ns + ((elapsed * u128::from(self.ns_per_tick)) >> 64) as u64
    }
}

/// Now, on the clock that a trace's times are on.
pub fn monotonic_ns() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC)
}

/// The calling thread's time on the processor. Unlike the others, this is a real system call.
pub(crate) fn thread_cpu_ns() -> u64 {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

fn read_clock(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
