//! The machine IR as text, for `--dump`.

use std::fmt::{self, Display, Formatter};

use super::{Location, Machine, Move, Operand, Policy, Role};

impl Display for Machine<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut moves = self.moves.iter().peekable();
        for block in self.blocks.keys() {
            let data = &self.blocks[block];
            writeln!(
                f,
                "{block:?}: from {:?}, frequency {:.3}",
                self.predecessors(block),
                data.frequency
            )?;
            for phi in self.phis(block) {
                writeln!(
                    f,
                    "  {} = Phi {:?}",
                    self.operand(&phi.output),
                    &self.phi_inputs[phi.inputs.range()]
                )?;
            }
            for position in data.instructions.range() {
                let on_edge = if position + 1 == data.instructions.end as usize {
                    data.edge_moves.range()
                } else {
                    0..0
                };
                let in_block =
                    std::iter::from_fn(|| moves.next_if(|step| step.before as usize == position));
                for &Move { from, to, swaps, .. } in in_block.chain(&self.edge_moves[on_edge]) {
                    writeln!(
                        f,
                        "    {} {} {}",
                        self.location(to),
                        if swaps { "<->" } else { "<-" },
                        self.location(from)
                    )?;
                }
                writeln!(f, "  {}", self.describe(position))?;
            }
            if !data.successors.is_empty() {
                writeln!(f, "  to {:?}", self.successors(block))?;
            }
        }
        Ok(())
    }
}

impl Machine<'_> {
    pub fn describe(&self, position: usize) -> impl Display {
        fmt::from_fn(move |f| {
            let (inst, operands) = (&self.instructions[position], self.operands_at(position));
            for result in operands.iter().filter(|operand| operand.role == Role::Result) {
                write!(f, "{} = ", self.operand(result))?;
            }
            write!(f, "{:?}{}", inst.opcode, if inst.wide { ".wide" } else { "" })?;
            for operand in operands.iter().filter(|operand| operand.role.is_use()) {
                write!(f, " {}", self.operand(operand))?;
            }
            if let Some(address) = inst.address {
                let index =
                    address.index.map(|shift| format!("+index*{}", 1 << shift)).unwrap_or_default();
                write!(f, " [{:?}{index}{:+}]", address.base, address.displacement)?;
            }
            if let Some(immediate) = inst.immediate {
                write!(f, " #{immediate}")?;
            }
            let mut references = self.pointer_map_at(position).iter();
            references.try_for_each(|&(vreg, location)| {
                write!(f, " ; {vreg:?} in {}", self.location(location))
            })
        })
    }

    fn operand(&self, operand: &Operand) -> impl Display {
        fmt::from_fn(move |f| {
            match self.is_constant(operand.vreg) {
                true => self.location(Location::Constant(operand.vreg)).fmt(f),
                false => write!(f, "{:?}", operand.vreg),
            }?;
            match (operand.location, operand.policy) {
                (Location::None, Policy::Fixed(register)) => write!(f, "({register:?})"),
                (Location::None | Location::Constant(_), _) => Ok(()),
                (location, _) => write!(f, ":{}", self.location(location)),
            }
        })
    }

    pub fn location(&self, location: Location) -> impl Display {
        fmt::from_fn(move |f| match location {
            Location::None => f.write_str("nowhere"),
            Location::Register(register) => write!(f, "{register:?}"),
            Location::Slot(vreg) => write!(f, "slot{}", vreg.0),
            Location::Frame { offset, .. } => write!(f, "[rsp+{offset}]"),
            Location::Constant(vreg) => write!(f, "{:#x}", self.constant_bits(vreg)),
        })
    }
}
