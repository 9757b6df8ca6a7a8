//! Builds the first iteration of a small loop over objects on its own, before the loop.
//!
//! The casts, null checks and field loads that are the same each time round are then dominated by
//! their first run, so value numbering removes them from the loop. And a variable that the loop keeps
//! setting to a new object holds only new objects at the header, so escape analysis can remove them.

use wasmparser::{BlockType, Operator, OperatorsReader};

use super::Builder;
use super::control::Kind;
use super::edges::Label;
use crate::Error;

const MAX_LOOP_BYTES: u32 = 300;

impl Builder<'_, '_, '_> {
    /// Where the loop that starts here ends, if it is to be peeled.
    pub(super) fn end_of_peelable_loop(&self, ty: BlockType) -> Option<u32> {
        if !self.scan.holds_objects || self.arities(ty).0 > 0 {
            return None;
        }
        let index = self.scan.loops.partition_point(|&(start, _)| start < self.position);
        let (start, end) = self.scan.loops[index];
        let is_innermost = self.scan.loops.get(index + 1).is_none_or(|&(next, _)| next > end);
        (is_innermost && end - start <= MAX_LOOP_BYTES).then_some(end)
    }

    /// `reader` is just past the `loop`, and is left just past its `end`.
    pub(super) fn peel_loop(
        &mut self,
        reader: &mut OperatorsReader<'_>,
        ty: BlockType,
        end: u32,
    ) -> Result<(), Error> {
        let (mut again, start, height) = (reader.clone(), self.position, self.stack.len());
        // In the first iteration, a branch to the loop's label is a branch forward, to the loop.
        self.begin(Kind::Block, BlockType::Empty);
        self.translate_until(reader, end)?;
        reader.read()?;
        let mut exit = self.with_jump(Label::new(self.arities(ty).1));
        self.stack.truncate(height);
        self.position = start;
        self.end();
        if self.is_reachable() {
            self.control_operator(&Operator::Loop { blockty: ty });
            self.translate_until(&mut again, end + 1)?;
            exit = self.with_jump(exit);
            self.stack.truncate(height);
        }
        self.position = end;
        self.bind(exit);
        Ok(())
    }
}
