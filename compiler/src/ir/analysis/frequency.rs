//! A static guess at how often each block runs.

use zonetop_layer::Arena;

use super::{Loop, Loops};
use crate::collections::Table;
use crate::ir::{Block, Exit, Graph, Op};

const ITERATIONS: f32 = 8.0;
const COLD_WEIGHT: f32 = 1.0 / 1024.0;
/// Keeps long chains of branches and deep nests of loops inside what an `f32` can hold.
const LIMITS: (f32, f32) = (1e-6, 1e12);

pub struct Frequencies<'z> {
    /// Runs for each call of the function.
    pub of_block: Table<'z, Block, f32>,
    /// For the successor of a branch, the chance that the branch goes there. Otherwise 1.
    pub chance: Table<'z, Block, f32>,
    /// Blocks that only lead to a trap or a throw, or that only an exception reaches.
    pub is_cold: Table<'z, Block, bool>,
}

impl<'z> Frequencies<'z> {
    pub fn of(graph: &Graph<'_>, loops: &Loops<'_>, zone: &'z Arena) -> Self {
        let count = graph.blocks.len();
        let mut this = Self {
            of_block: Table::filled(count, 1.0, zone),
            chance: Table::filled(count, 1.0, zone),
            is_cold: Table::filled(count, false, zone),
        };
        let mut exits = Table::<Loop, f32>::filled(loops.loops.len(), 0.0, zone);
        for block in graph.blocks.keys().rev() {
            let successors = graph.successors(block);
            this.is_cold[block] = match graph[block].exit {
                Exit::End => {
                    matches!(graph[graph.body(block)[graph[block].body.len() - 1]].op, Op::Trap(_))
                }
                _ => successors.iter().all(|&next| next > block && this.is_cold[next]),
            };
            let id = loops.around[block];
            if id != Loop::ROOT {
                let leaves = |&&next: &&Block| !this.is_cold[next] && !loops.contains(id, next);
                exits[id] += successors.iter().filter(leaves).count() as f32;
            }
        }
        if this.is_cold[Block::ENTRY] {
            // Nothing is colder than the rest of a function that never returns.
            this.is_cold.items_mut().fill(false);
        }
        for block in graph.blocks.keys() {
            this.enter(graph, block);
            if graph[block].successors.len() > 1 {
                this.share_out(graph, block, |next| {
                    let id = loops.around[block];
                    if loops.contains(id, next) {
                        1.0
                    } else {
                        1.0 / (ITERATIONS * exits[id].clamp(1.0, 4.0))
                    }
                });
            }
        }
        this
    }

    fn enter(&mut self, graph: &Graph<'_>, block: Block) {
        if block == Block::ENTRY {
            return;
        }
        let (mut frequency, mut only_from_cold) = (0.0, true);
        for &from in graph.predecessors(block).iter().take_while(|&&from| from < block) {
            frequency += self.of_block[from];
            only_from_cold &= self.is_cold[from];
        }
        if graph.is_loop_header(block) {
            frequency *= ITERATIONS;
        }
        self.is_cold[block] |= only_from_cold;
        self.of_block[block] = if self.chance[block] < 1.0 {
            (frequency * self.chance[block]).max(LIMITS.0 * COLD_WEIGHT)
        } else {
            frequency.clamp(if self.is_cold[block] { 0.0 } else { LIMITS.0 }, LIMITS.1)
        };
    }

    fn share_out(&mut self, graph: &Graph<'_>, block: Block, weight_of: impl Fn(Block) -> f32) {
        let successors = graph.successors(block);
        if graph[block].exit == Exit::MayThrow {
            self.is_cold[successors[1]] = true;
        }
        let mut total = 0.0;
        for &next in successors {
            self.chance[next] = if self.is_cold[next] { COLD_WEIGHT } else { weight_of(next) };
            total += self.chance[next];
        }
        successors.iter().for_each(|&next| self.chance[next] /= total);
    }
}
