//! The SSA value that each local has now, and had on each edge that waits for its merge.
//!
//! An edge keeps a *row*: a copy of the values of the locals that ever cross a merge. Rows and phis
//! cost edges times locals, so past a budget the least used locals live in the frame instead.

use std::cmp::Reverse;

use zonetop_layer::Arena;

use super::scan::{NO_WRITE, Scan};
use crate::collections::{PushAll, ZoneVec, filled};
use crate::ir::{Access, Graph, Region, Type, Value};

/// What SSA construction may spend on one body.
#[derive(Clone, Copy)]
pub struct Limits {
    /// How many locals are tracked across merges.
    pub locals: usize,
    pub phi_inputs: usize,
}

impl Limits {
    pub const NONE: Self = Self { locals: usize::MAX, phi_inputs: usize::MAX };

    /// Rows are cheap, and most locals need few phis, so many are tracked until the phis prove too many.
    pub fn hopeful(scan: &Scan<'_>) -> Self {
        let row_entries = 200_000 + 24 * scan.operators;
        Self {
            locals: (row_entries / scan.edges.max(1)).max(32),
            phi_inputs: 20_000 + 6 * scan.operators,
        }
    }

    /// So few locals that a phi for each at every merge is still linear.
    pub fn safe(scan: &Scan<'_>) -> Self {
        Self { locals: (2 * scan.operators / scan.edges.max(1)).clamp(8, 32), ..Self::NONE }
    }
}

/// A saved copy of the tracked locals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Row(u32);

#[derive(Clone, Copy)]
enum Home {
    /// This index of `values`.
    Value(u32),
    /// This offset in the frame area for the type.
    Frame(Type, u32),
}

#[derive(Clone, Copy)]
struct Tracked {
    live_until: u32,
    next_write: u32,
}

pub struct Locals<'z> {
    homes: ZoneVec<'z, Home>,
    /// The tracked locals, then those that never cross a merge.
    values: ZoneVec<'z, Value>,
    tracked: ZoneVec<'z, Tracked>,
    rows: ZoneVec<'z, Value>,
    /// The row that the tracked locals are known to equal.
    unchanged_since: Option<Row>,
}

impl<'z> Locals<'z> {
    pub fn new(
        graph: &mut Graph<'_>,
        scan: &Scan<'_>,
        parameters: &[Value],
        limit: usize,
        zone: &'z Arena,
    ) -> Self {
        let count = scan.locals.len();
        let mut crossing = ZoneVec::with_capacity_in(count, zone);
        crossing.extend((0..count).filter(|&index| scan.locals[index].live_until != 0));
        let limit = limit.min(crossing.len());
        if limit < crossing.len() {
            crossing.sort_unstable_by_key(|&index| (Reverse(scan.locals[index].weight), index));
        }
        let mut locals = Self {
            homes: filled(count, Home::Value(0), zone),
            values: ZoneVec::with_capacity_in(count, zone),
            tracked: ZoneVec::with_capacity_in(limit, zone),
            rows: ZoneVec::with_capacity_in(limit * (scan.edges / 2 + 1), zone),
            unchanged_since: None,
        };
        let mut zero = Value::NONE;
        let brief = (0..count).filter(|&index| scan.locals[index].live_until == 0);
        for index in crossing[..limit].iter().copied().chain(brief) {
            let local = &scan.locals[index];
            let ty = graph.type_of(local.ty);
            if index >= parameters.len() && graph[zero].ty != ty {
                zero = graph.constant(ty, 0);
            }
            locals.homes[index] = Home::Value(locals.values.len() as u32);
            locals.values.push(parameters.get(index).copied().unwrap_or(zero));
            if local.live_until != 0 {
                locals
                    .tracked
                    .push(Tracked { live_until: local.live_until, next_write: local.first_write });
            }
        }
        // The prologue zeroes the frame areas, so only a function's own locals can live there.
        for &index in &crossing[limit..] {
            let ty = graph.type_of(scan.locals[index].ty);
            let area = if ty == Type::Ref {
                &mut graph.frame_root_bytes
            } else {
                &mut graph.frame_local_bytes
            };
            locals.homes[index] = Home::Frame(ty, *area);
            *area += ty.bytes();
            graph.locals_in_frame += 1;
            if let Some(&parameter) = parameters.get(index) {
                locals.set(graph, index as u32, parameter);
            }
        }
        locals
    }

    #[inline(always)]
    pub fn get(&self, graph: &mut Graph<'_>, index: u32) -> Value {
        match self.homes[index as usize] {
            Home::Value(slot) => self.values[slot as usize],
            Home::Frame(ty, offset) => {
                graph.load(Access::new(Region::Raw, ty.bytes()), ty, frame_area(ty), offset as i32)
            }
        }
    }

    #[inline(always)]
    pub fn set(&mut self, graph: &mut Graph<'_>, index: u32, value: Value) {
        match self.homes[index as usize] {
            Home::Value(slot) => self.set_slot(slot as usize, value),
            Home::Frame(ty, offset) => {
                graph.store(
                    Access::new(Region::Raw, ty.bytes()),
                    frame_area(ty),
                    offset as i32,
                    value,
                );
            }
        }
    }

    /// The tracked locals are slots 0 up to this.
    pub fn slots(&self) -> usize {
        self.tracked.len()
    }

    pub fn slot(&self, slot: usize) -> Value {
        self.values[slot]
    }

    #[inline(always)]
    pub fn set_slot(&mut self, slot: usize, value: Value) {
        self.values[slot] = value;
        if slot < self.tracked.len() {
            self.unchanged_since = None;
        }
    }

    pub fn is_live_at(&self, slot: usize, position: u32) -> bool {
        self.tracked[slot].live_until >= position
    }

    /// Whether a loop writes `slot`. Loops must be asked about in order of start.
    pub fn is_written_in(
        &mut self,
        scan: &Scan<'_>,
        slot: usize,
        (start, end): (u32, u32),
    ) -> bool {
        let next = &mut self.tracked[slot].next_write;
        while *next != NO_WRITE && scan.writes[*next as usize].position < start {
            *next = scan.writes[*next as usize].next;
        }
        *next != NO_WRITE && scan.writes[*next as usize].position < end
    }

    pub fn save(&mut self) -> Row {
        *self.unchanged_since.get_or_insert_with(|| {
            let row = Row(self.rows.len() as u32);
            self.rows.push_all(&self.values[..self.tracked.len()]);
            row
        })
    }

    pub fn restore(&mut self, row: Row) {
        if self.unchanged_since != Some(row) {
            let count = self.tracked.len();
            self.values[..count].copy_from_slice(&self.rows[row.0 as usize..][..count]);
            self.unchanged_since = Some(row);
        }
    }

    #[inline]
    pub fn row(&self, row: Row) -> &[Value] {
        &self.rows[row.0 as usize..][..self.tracked.len()]
    }
}

fn frame_area(ty: Type) -> [Value; 2] {
    [if ty == Type::Ref { Value::FRAME_ROOTS } else { Value::FRAME_LOCALS }, Value::NONE]
}
