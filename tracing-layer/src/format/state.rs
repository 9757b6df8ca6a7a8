//! The checkpoint that starts each thread's run of events.

use super::event::{Event, Name};
use super::wire::{Input, Malformed, Output};

/// The limit on the spans, and on the zones, in a checkpoint.
const MAX_OPEN: u64 = 1 << 18;

/// What a thread has open at some moment.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ThreadState {
    /// Outermost first.
    pub spans: Vec<OpenSpan>,
    /// In rising order of number.
    pub zones: Vec<OpenZone>,
    /// Heap bytes that the thread has allocated, less those that it has freed.
    pub heap_bytes: i64,
}

/// A phase that has been entered and not exited.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OpenSpan {
    pub name: Name,
    pub entered_ns: u64,
    /// The name and size of the function that it opens.
    pub function: Option<(String, Option<u64>)>,
}

/// A zone that has been taken and not returned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OpenZone {
    pub zone: u64,
    pub name: Name,
    pub used: u64,
    pub reserved: u64,
}

impl ThreadState {
    /// Moves on to the state after an event.
    #[inline(always)]
    pub fn apply(&mut self, time_ns: u64, event: Event<'_>) {
        match event {
            Event::Enter { name, .. } => {
                self.spans.push(OpenSpan { name, entered_ns: time_ns, function: None });
            }
            Event::EnterFunction { name, function, .. } => {
                let function = Some((function.name.to_owned(), function.size));
                self.spans.push(OpenSpan { name, entered_ns: time_ns, function });
            }
            Event::Exit | Event::Abandon => drop(self.spans.pop()),
            Event::Carried { age_ns } => {
                if let Some((span, outer)) = self.spans.split_last_mut() {
                    let earliest_ns = outer.last().map_or(0, |parent| parent.entered_ns);
                    span.entered_ns = span.entered_ns.saturating_sub(age_ns).max(earliest_ns);
                }
            }
            Event::Label { depth, function } => {
                if let Some(span) = self.spans.get_mut(depth as usize) {
                    span.function = Some((function.name.to_owned(), function.size));
                }
            }
            Event::ZoneTake { zone, name } => {
                self.zones.push(OpenZone { zone, name, used: 0, reserved: 0 });
            }
            Event::ZoneAdopt { zone, name, used, reserved, .. } => {
                self.zones.push(OpenZone { zone, name, used, reserved });
            }
            Event::ZoneSize { zone, used, reserved } => {
                if let Some(index) = self.zone_index(zone) {
                    let open = &mut self.zones[index];
                    (open.used, open.reserved) = (used, reserved);
                }
            }
            Event::ZoneReturn { zone } => {
                if self.zones.pop_if(|newest| newest.zone == zone).is_none()
                    && let Some(index) = self.zone_index(zone)
                {
                    self.zones.remove(index);
                }
            }
            Event::Heap { allocated, freed, .. } => {
                let change = allocated.wrapping_sub(freed) as i64;
                self.heap_bytes = self.heap_bytes.wrapping_add(change);
            }
            Event::ThreadEnd => self.spans.clear(),
            _ => {}
        }
    }

    /// Where a zone stands in [`zones`](Self::zones).
    #[inline]
    pub fn zone_index(&self, zone: u64) -> Option<usize> {
        // Mostly it is one of the newest few.
        let recent = self.zones.len().saturating_sub(4);
        (recent..self.zones.len())
            .rfind(|&index| self.zones[index].zone == zone)
            .or_else(|| self.zones[..recent].binary_search_by_key(&zone, |open| open.zone).ok())
    }

    pub(super) fn write(&self, output: &mut Output, mut index_of: impl FnMut(Name) -> u64) {
        output.signed(self.heap_bytes);
        output.number(self.spans.len() as u64);
        let mut previous_ns = 0;
        for span in &self.spans {
            output.number(index_of(span.name));
            output.number(span.entered_ns - std::mem::replace(&mut previous_ns, span.entered_ns));
            output.number(span.function.is_some().into());
            if let Some((name, size)) = &span.function {
                output.bytes(name.as_bytes());
                output.optional(*size);
            }
        }
        output.number(self.zones.len() as u64);
        for open in &self.zones {
            for number in [open.zone, index_of(open.name), open.used, open.reserved] {
                output.number(number);
            }
        }
    }

    pub(super) fn read(
        mut input: Input,
        data: &[u8],
        name_at: impl Fn(u64) -> Result<Name, Malformed>,
    ) -> Result<Self, Malformed> {
        let mut state = Self { heap_bytes: input.signed(data)?, ..Self::default() };
        let mut entered_ns = 0u64;
        for _ in 0..input.count(data, MAX_OPEN)? {
            let name = name_at(input.number(data)?)?;
            entered_ns = entered_ns.checked_add(input.number(data)?).ok_or(Malformed)?;
            let function = match input.number(data)? {
                0 => None,
                _ => Some((input.text(data)?.to_owned(), input.optional(data)?)),
            };
            state.spans.push(OpenSpan { name, entered_ns, function });
        }
        for _ in 0..input.count(data, MAX_OPEN)? {
            state.zones.push(OpenZone {
                zone: input.number(data)?,
                name: name_at(input.number(data)?)?,
                used: input.number(data)?,
                reserved: input.number(data)?,
            });
        }
        Ok(state)
    }
}
