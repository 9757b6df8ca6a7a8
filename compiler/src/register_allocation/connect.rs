//! Turns the splits inside blocks into moves, and adds the stores made at definitions.

use zonetop_layer::Arena;

use super::parallel_moves::ParallelMoves;
use super::{Allocation, Split};
use crate::collections::ZoneVec;
use crate::machine::{Location, Machine, Move};
use crate::x64::Class;

pub fn connect_ranges(machine: &mut Machine<'_>, allocation: &Allocation<'_>, scratch: &Arena) {
    let mut stores = ZoneVec::with_capacity_in(allocation.spilled.len(), scratch);
    for range in allocation.spilled.iter().map(|&vreg| &allocation.ranges[vreg]) {
        if let Some(register) = range.born_in.filter(|_| range.is_stored_at_definition()) {
            stores.push(Move {
                before: range.born_before,
                from: Location::Register(register),
                to: Location::Slot(range.slot),
                swaps: false,
            });
        }
    }
    stores.sort_unstable_by_key(|store| store.before);
    let mut stores = &stores[..];
    let mut splits = allocation
        .scans
        .each_ref()
        .map(|scan| scan.as_ref().map_or(&[][..], |scan| &scan.splits[..]));
    machine.moves.reserve(stores.len() + splits[0].len() + splits[1].len());
    let mut parallel = ParallelMoves::new(scratch);
    loop {
        let heads = splits.iter().filter_map(|splits| Some(splits.first()?.before));
        let Some(position) = heads.chain(stores.first().map(|store| store.before)).min() else {
            break;
        };
        while let Some((store, rest)) =
            stores.split_first().filter(|(store, _)| store.before == position)
        {
            machine.moves.push(*store);
            stores = rest;
        }
        for (splits, class) in splits.iter_mut().zip([Class::General, Class::Double]) {
            while let Some((split, rest)) =
                splits.split_first().filter(|(split, _)| split.before == position)
            {
                let Split { before, vreg, from, to, is_parallel } = *split;
                if is_parallel {
                    parallel.add(from, to);
                } else if !(matches!(to, Location::Slot(_))
                    && allocation.ranges[vreg].is_stored_at_definition())
                {
                    machine.moves.push(Move { before, from, to, swaps: false });
                }
                *splits = rest;
            }
            parallel.flush(machine, class, position, |machine, step| machine.moves.push(step));
        }
    }
}
