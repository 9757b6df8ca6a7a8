//! Facts about the x86-64 instruction set.

mod condition;
mod instruction;
mod register;

pub use condition::Condition;
pub use instruction::{Form, Instruction, Map, Prefix, Size};
pub use register::{Class, Register, RegisterSet};
