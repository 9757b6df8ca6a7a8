//! Checks the shape of the machine IR. What its operands hold is for the allocation checker.

use super::{Machine, Opcode};
use crate::ir::Exit;

impl Machine<'_> {
    pub fn verify(&self) -> Result<(), String> {
        let mut laid_out = self.layout.to_vec();
        laid_out.sort_unstable();
        if !laid_out.into_iter().eq(self.blocks.keys()) {
            return Err("the layout does not list each block once".into());
        }
        if !self.moves.is_sorted_by_key(|step| step.before)
            || !self.pointer_maps.is_sorted_by_key(|map| map.position)
        {
            return Err("the moves or the pointer maps are out of order".into());
        }
        let mut position = 0;
        for block in self.blocks.keys().filter(|_| !self.instructions.is_empty()) {
            let data = &self.blocks[block];
            let exit_of = |opcode| match opcode {
                Opcode::Jump if data.exit == Exit::MayThrow => Some(Exit::MayThrow),
                Opcode::Jump => Some(Exit::Jump),
                Opcode::Branch(_) => Some(Exit::Branch),
                Opcode::Switch => Some(data.exit).filter(|exit| matches!(exit, Exit::Switch(_))),
                Opcode::TailCall(_) | Opcode::Return | Opcode::Trap(_) => Some(Exit::End),
                _ => None,
            };
            let mut exits = self.instructions[data.instructions.range()]
                .iter()
                .rev()
                .map(|inst| exit_of(inst.opcode));
            if data.instructions.start != position
                || exits.next() != Some(Some(data.exit))
                || exits.any(|exit| exit.is_some())
            {
                return Err(format!(
                    "{block:?} does not follow the block before it, or does not end in its exit"
                ));
            }
            position = data.instructions.end;
        }
        Ok(())
    }
}
