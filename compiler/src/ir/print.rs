//! The IR as text, for `--dump` and for tests.

use std::fmt::{self, Display, Formatter};

use super::{Block, Callee, Exit, Graph, Op, Type, Value};
use crate::printable;

impl Display for Graph<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for block in self.blocks.keys() {
            write!(f, "{block:?}:")?;
            if block != Block::ENTRY {
                write!(f, " from {:?}", self.predecessors(block))?;
            }
            writeln!(f)?;
            for &value in self.body(block) {
                writeln!(f, "  {}", self.describe(value))?;
            }
            let (operand, successors) = (self.operand(self[block].operand), self.successors(block));
            match self[block].exit {
                Exit::End => {}
                Exit::Jump => writeln!(f, "  Jump {:?}", successors[0])?,
                Exit::Branch => writeln!(f, "  Branch {operand} {successors:?}")?,
                Exit::MayThrow => {
                    writeln!(f, "  Jump {:?} or catch in {:?}", successors[0], successors[1])?
                }
                Exit::Switch(cases) => {
                    let targets =
                        self.cases[cases.range()].iter().map(|&case| successors[case as usize]);
                    writeln!(f, "  Switch {operand} {:?}", targets.collect::<Vec<_>>())?;
                }
            }
        }
        Ok(())
    }
}

impl Graph<'_> {
    pub(super) fn describe(&self, value: Value) -> impl Display {
        fmt::from_fn(move |f| {
            let node = &self[value];
            if node.ty != Type::Void {
                write!(f, "{value:?}: {:?} = ", node.ty)?;
            }
            let function = |index| self.module.function_name(index);
            match node.op {
                Op::Unary(op) => write!(f, "{op:?}"),
                Op::Binary(op) => write!(f, "{op:?}"),
                Op::Native(instruction, false) => write!(f, "{instruction:?}"),
                Op::Native(instruction, true) => write!(f, "{instruction:?}({:#x})", node.imm),
                Op::Load(access) | Op::Store(access) | Op::MarkCard(access) => {
                    let name = match node.op {
                        Op::Load(_) => "Load",
                        Op::Store(_) => "Store",
                        _ => "MarkCard",
                    };
                    let sign = if access.is_signed() { "s" } else { "" };
                    write!(
                        f,
                        "{name}{}{sign}({:?}{:+}",
                        access.bytes * 8,
                        access.region,
                        node.imm as i32
                    )?;
                    f.write_str(if access.traps() { ", traps)" } else { ")" })
                }
                Op::Call(Callee::Direct) => write!(f, "Call({})", printable(&function(node.imm))),
                Op::TailCall(Callee::Direct) => {
                    write!(f, "TailCall({})", printable(&function(node.imm)))
                }
                Op::Call(Callee::Builtin(builtin)) => write!(f, "Call({builtin:?})"),
                Op::TypeTest(test) => write!(
                    f,
                    "TypeTest({} {})",
                    if test.by_kind { "kind" } else { "shape" },
                    node.imm
                ),
                Op::New | Op::NewArray | Op::SetHeader => {
                    write!(f, "{:?}(shape {})", node.op, node.imm)
                }
                Op::FunctionRef | Op::Reserve | Op::ObjectAt => {
                    write!(f, "{:?}({})", node.op, node.imm)
                }
                op => write!(f, "{op:?}"),
            }?;
            let mut inputs = self.inputs(value).iter().filter(|&&input| input != Value::NONE);
            inputs.try_for_each(|&input| write!(f, " {}", self.operand(input)))
        })
    }

    fn operand(&self, value: Value) -> impl Display {
        fmt::from_fn(move |f| {
            let node = &self[value];
            match (value, node.integer(), node.ty) {
                (Value::CONTEXT, ..) => f.write_str("context"),
                (Value::FRAME_LOCALS, ..) => f.write_str("locals"),
                (Value::FRAME_ROOTS, ..) => f.write_str("roots"),
                (_, None, _) => write!(f, "{value:?}"),
                (_, _, Type::Ref) => f.write_str("null"),
                (_, _, Type::F32) => write!(f, "{:?}", f32::from_bits(node.imm)),
                (_, _, Type::F64) => write!(f, "{:?}", f64::from_bits(node.bits() as u64)),
                (_, _, Type::V128) => write!(f, "{:#034x}", node.bits()),
                (_, Some(integer), _) => write!(f, "{integer}"),
            }
        })
    }
}
