//! Addressing modes, and loads as memory operands.

use super::Selector;
use crate::ir::{Access, Binary, Node, Op, Type, Value};
use crate::machine::{Address, Base, Role};

/// `base + (index << shift) + displacement`. The index may be `Value::NONE`.
#[derive(Clone, Copy, PartialEq)]
pub struct Sum {
    pub base: Value,
    pub index: Value,
    pub shift: u8,
    pub displacement: i32,
}

impl Sum {
    pub fn at(base: Value, displacement: i32) -> Self {
        Self { base, index: Value::NONE, shift: 0, displacement }
    }
}

impl Selector<'_, '_, '_, '_> {
    pub(super) fn sum(&mut self, sum: Sum, role: Role) -> &mut Self {
        let base = match sum.base {
            Value::CONTEXT => Base::Context,
            Value::FRAME_LOCALS => Base::Locals,
            Value::FRAME_ROOTS => Base::Roots,
            base => {
                self.register(base, role);
                Base::Operand
            }
        };
        let index = (sum.index != Value::NONE).then(|| {
            self.register(sum.index, role);
            sum.shift
        });
        self.inst.address = Some(Address { base, index, displacement: sum.displacement });
        self
    }

    /// The address of a load or a store.
    pub(super) fn address(&mut self, node: &Node, access: Access, role: Role) -> &mut Self {
        let [base, index, _] = node.inputs;
        let mut sum = Sum { base, index, shift: access.shift, displacement: node.imm as i32 };
        if let (_, Value::NONE, offset) = self.graph.address_of(node, access)
            && let Ok(offset) = offset.try_into()
        {
            sum = Sum::at(base, offset);
        } else if access.shift == 0 && self.graph[index].ty == Type::I32 {
            sum = self.absorb_bounded_index(sum);
        }
        self.sum(sum, role)
    }

    /// An index is computed in 32 bits and an address in 64, so the address can take over only
    /// arithmetic that is known not to wrap: a lookup in a small table, typically.
    #[inline]
    fn absorb_bounded_index(&self, sum: Sum) -> Sum {
        let absorb =
            |op, value| self.absorbable(value).and_then(|_| self.graph.with_constant(op, value));
        let (scaled, added) = absorb(Binary::Add, sum.index).unwrap_or((sum.index, 0));
        let (index, shift) = absorb(Binary::ShiftLeft, scaled)
            .filter(|(_, shift)| (1..=3).contains(shift))
            .unwrap_or((scaled, 0));
        if index == sum.index || added < 0 {
            return sum;
        }
        let cannot_wrap =
            (self.graph.upper_bound(index) << shift) + added as u64 <= u32::MAX.into();
        match sum.displacement.checked_add(added as i32) {
            Some(displacement) if cannot_wrap => {
                Sum { index, shift: shift as u8, displacement, ..sum }
            }
            _ => sum,
        }
    }

    /// The access of `value`, if it is a load that can be made by the instruction being selected.
    #[inline(always)]
    pub(super) fn absorbable_load(&self, value: Value) -> Option<Access> {
        match self.absorbable(value)?.op {
            Op::Load(access) if self.usage[value].epoch == self.epoch => Some(access),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn is_load_of(&self, value: Value, bytes: u32) -> bool {
        self.absorbable_load(value).is_some_and(|access| u32::from(access.bytes) == bytes)
    }

    /// An operand from which `bytes` are read: the memory that `value` is loaded from if possible.
    /// `address_role` is for the registers of that address.
    #[inline]
    pub(super) fn source(
        &mut self,
        value: Value,
        bytes: u32,
        role: Role,
        address_role: Role,
    ) -> &mut Self {
        match self.absorbable_load(value) {
            Some(access) if u32::from(access.bytes) == bytes => {
                self.usage[value].is_absorbed = true;
                self.address(&self.graph[value], access, address_role)
            }
            _ => self.anywhere(self.low_half(value), role, bytes),
        }
    }

    /// `a + b` as an address, if that takes in a shift or a second addition.
    pub(super) fn as_sum(&self, a: Value, b: Value) -> Option<Sum> {
        let scaled = |value| {
            self.absorbable(value)?;
            self.graph
                .with_constant(Binary::ShiftLeft, value)
                .filter(|(_, shift)| (1..=3).contains(shift))
        };
        let pair = |a, b, displacement| {
            let (base, (index, shift)) = match (scaled(b), scaled(a)) {
                (Some(index), _) => (a, index),
                (_, Some(index)) => (b, index),
                _ => (a, (b, 0)),
            };
            Sum {
                base: self.low_half(base),
                index: self.low_half(index),
                shift: shift as u8,
                displacement,
            }
        };
        let Some(displacement) = self.as_immediate(b) else {
            return Some(pair(a, b, 0)).filter(|sum| sum.shift > 0);
        };
        match self.absorbable(a)? {
            Node { op: Op::Binary(Binary::Add), inputs: [a, b, _], .. }
                if self.absorbable_load(a).is_none() && self.absorbable_load(b).is_none() =>
            {
                Some(pair(a, b, displacement))
            }
            _ => None,
        }
    }
}
