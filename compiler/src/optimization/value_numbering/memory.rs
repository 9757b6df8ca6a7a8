//! The history of each class of mutable state, as a chain of versions.
//!
//! A load looks back past the stores that cannot touch it. It ends either at a store to the same
//! place, or at a version that it shares with every load that gives the same value.

use zonetop_layer::Arena;

use crate::collections::{Table, ZoneVec};
use crate::ir::analysis::{Loop, Loops};
use crate::ir::{Access, Block, Graph, Node, Op, Region, Value};
use crate::optimization::effects::{CLASSES, Classes, class_of, written_by_loops};

/// How many stores a load looks past.
const LOOK_BACK: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Version(pub u32);

impl Version {
    /// For what no store changes.
    pub const ANY: Self = Self(0);
}

pub enum Found {
    Stored(Value),
    Version(Version),
}

type State = [Version; CLASSES];

enum Overlap {
    Disjoint,
    Exact,
    Possible,
}

pub struct Memory<'a, 'z> {
    /// The store that made each version and the version before it. `Value::NONE` if unknown.
    history: ZoneVec<'z, (Value, Version)>,
    current: State,
    /// The entry of `states` that `current` equals, if any.
    saved_as: Option<u32>,
    states: ZoneVec<'z, State>,
    at_exit: Table<'z, Block, u32>,
    loops: Option<(&'a Loops<'a>, Table<'z, Loop, Classes>)>,
}

impl<'a, 'z> Memory<'a, 'z> {
    pub fn new(graph: &Graph<'_>, loops: Option<&'a Loops<'a>>, zone: &'z Arena) -> Self {
        let mut history = ZoneVec::with_capacity_in(graph.schedule.len() / 4 + 4, zone);
        history.push((Value::NONE, Version::ANY));
        Self {
            history,
            current: [Version::ANY; CLASSES],
            saved_as: None,
            states: ZoneVec::with_capacity_in(graph.blocks.len() / 2 + 1, zone),
            at_exit: Table::filled(graph.blocks.len(), 0, zone),
            loops: loops.map(|loops| (loops, written_by_loops(graph, loops, zone))),
        }
    }

    pub fn enter(&mut self, graph: &Graph<'_>, block: Block, is_reached: &Table<'_, Block, bool>) {
        let mut reached =
            graph.predecessors(block).iter().filter(|&&from| from < block && is_reached[from]);
        let Some(first) = reached.next().map(|&from| self.at_exit[from]) else { return };
        if self.saved_as != Some(first) {
            (self.current, self.saved_as) = (self.states[first as usize], Some(first));
        }
        let mut changed = match &self.loops {
            Some((loops, written)) if graph.is_loop_header(block) => written[loops.around[block]],
            _ => 0,
        };
        for other in reached.map(|&from| self.at_exit[from]).filter(|&other| other != first) {
            for (class, version) in self.states[other as usize].iter().enumerate() {
                changed |= Classes::from(*version != self.current[class]) << class;
            }
        }
        if changed != 0 {
            let unknown = self.new_version(Value::NONE, Version::ANY);
            for (class, version) in self.current.iter_mut().enumerate() {
                *version = if changed & 1 << class != 0 { unknown } else { *version };
            }
        }
    }

    pub fn leave(&mut self, block: Block) {
        self.at_exit[block] = *self.saved_as.get_or_insert_with(|| {
            self.states.push(self.current);
            self.states.len() as u32 - 1
        });
    }

    /// Anything may have been written.
    pub fn forget(&mut self) {
        self.current = [self.new_version(Value::NONE, Version::ANY); CLASSES];
    }

    pub fn store(&mut self, graph: &Graph<'_>, store: Value, access: Access) {
        if let Some(class) = class_of(graph, &graph[store], access) {
            // A null read back from a table must still fault in the signature test.
            let store = if access.region == Region::Table { Value::NONE } else { store };
            self.current[class] = self.new_version(store, self.current[class]);
        }
    }

    /// `None` if the load must be left alone.
    pub fn load(&self, graph: &mut Graph<'_>, load: &Node, access: Access) -> Option<Found> {
        let mut version = self.current[class_of(graph, load, access)?];
        if access.is_immutable() {
            return Some(Found::Version(Version::ANY));
        }
        for _ in 0..LOOK_BACK {
            let (store, previous) = self.history[version.0 as usize];
            let store = graph[store];
            let Op::Store(written) = store.op else { break };
            match overlap(graph, (&store, written), (load, access)) {
                Overlap::Disjoint => version = previous,
                Overlap::Possible => break,
                Overlap::Exact => {
                    let stored = graph.reloaded(access, load.ty, store.inputs[2]);
                    return Some(stored.map_or(Found::Version(version), Found::Stored));
                }
            }
        }
        Some(Found::Version(version))
    }

    fn new_version(&mut self, store: Value, previous: Version) -> Version {
        self.saved_as = None;
        self.history.push((store, previous));
        Version(self.history.len() as u32 - 1)
    }
}

fn overlap(
    graph: &Graph<'_>,
    (a, a_access): (&Node, Access),
    (b, b_access): (&Node, Access),
) -> Overlap {
    let (a_base, a_index, a_start) = graph.address_of(a, a_access);
    let (b_base, b_index, b_start) = graph.address_of(b, b_access);
    let same_size = a_access.bytes == b_access.bytes;
    let is_apart = a_index == b_index
        && (a_start + i64::from(a_access.bytes) <= b_start
            || b_start + i64::from(b_access.bytes) <= a_start);
    if a_base == b_base && a_index == b_index && a_start == b_start && same_size {
        return Overlap::Exact;
    }
    let is_fresh = |base: Value| matches!(graph[base].op, Op::New | Op::NewArray);
    // Two objects are either the same or wholly apart.
    let is_disjoint = if a_access.is_on_heap() {
        is_apart || !same_size || (a_base != b_base && is_fresh(a_base) && is_fresh(b_base))
    } else {
        is_apart && a_base == b_base
    };
    if is_disjoint { Overlap::Disjoint } else { Overlap::Possible }
}
