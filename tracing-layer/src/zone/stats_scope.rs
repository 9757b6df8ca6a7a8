//! A pool's statistics over a stretch of time.

use super::pool::{ArenaOut, PoolState, ZonePool};

/// Measures what a [`ZonePool`] allocates from now until the scope is dropped.
///
/// ```
/// use zonetop_layer::{StatsScope, ZonePool};
///
/// let pool = ZonePool::new();
/// let scope = StatsScope::new(&pool);
/// pool.zone("scratch").alloc([0u64; 100]);
/// assert_eq!((scope.current_bytes(), scope.max_bytes(), scope.total_bytes()), (0, 800, 800));
/// ```
#[derive(Debug)]
pub struct StatsScope<'pool> {
    pool: &'pool ZonePool,
    index: usize,
    total_at_start: usize,
}

/// The part of a scope that the pool updates when a zone is returned.
pub(super) struct Tally {
    /// The size at the scope's start of each older zone that is still out.
    baselines: Vec<(ArenaOut, usize)>,
    max: usize,
}

impl<'pool> StatsScope<'pool> {
    /// Opens a scope.
    pub fn new(pool: &'pool ZonePool) -> Self {
        let mut state = pool.state();
        let baselines = state.out.iter().map(|&arena| (arena, arena.size())).collect();
        state.scopes.push(Some(Tally { baselines, max: 0 }));
        Self { pool, index: state.scopes.len() - 1, total_at_start: state.total() }
    }

    /// How much the zones now out have grown since the scope opened.
    pub fn current_bytes(&self) -> usize {
        let state = self.pool.state();
        self.tally(&state).current(state.current())
    }

    /// The highest that [`current_bytes`](Self::current_bytes) has been.
    pub fn max_bytes(&self) -> usize {
        let state = self.pool.state();
        let tally = self.tally(&state);
        tally.max.max(tally.current(state.current()))
    }

    /// All bytes allocated since the scope opened, zones since returned included.
    pub fn total_bytes(&self) -> usize {
        self.pool.total_bytes() - self.total_at_start
    }

    fn tally<'state>(&self, state: &'state PoolState) -> &'state Tally {
        state.scopes[self.index].as_ref().expect("an open scope has a tally")
    }
}

impl Drop for StatsScope<'_> {
    fn drop(&mut self) {
        let mut state = self.pool.state();
        state.scopes[self.index] = None;
        while state.scopes.pop_if(|scope| scope.is_none()).is_some() {}
    }
}

impl Tally {
    fn current(&self, pool_current: usize) -> usize {
        pool_current - self.baselines.iter().map(|(_, size)| size).sum::<usize>()
    }

    pub(super) fn before_return(&mut self, pool_current: usize, returned: ArenaOut) {
        self.max = self.max.max(self.current(pool_current));
        // A recycled arena must start from 0.
        self.baselines.retain(|&(arena, _)| arena != returned);
    }
}
