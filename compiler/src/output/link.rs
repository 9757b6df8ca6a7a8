//! Puts the workers' functions in order of index, so that the result does not depend on who
//! compiled what, and resolves the calls between them.

use super::{Code, DATA_ALIGNMENT, FunctionCode, Relocation, Safepoint, Target};
use crate::abi::context::SWITCH;
use crate::abi::object::FUNCTION_CONTEXT;
use crate::{Error, Module};

const FUNCTION_ALIGNMENT: usize = 16;
const INT3: u8 = 0xCC;
/// `jmp [r15 + SWITCH]`, at the start of the text.
const SWITCH_THUNK: [u8; 4] = [0x41, 0xFF, 0x67, SWITCH as u8];
/// `cmp r15, [rax + FUNCTION_CONTEXT]` and `jne`, to which the distance to the thunk is added.
const CHECKED_ENTRY: [u8; 6] = [0x4C, 0x3B, 0x78, FUNCTION_CONTEXT as u8, 0x0F, 0x85];
/// Calls and data references reach 2 GiB.
const MAX_IMAGE_BYTES: usize = 2_000_000_000;

/// A worker starts on new [`Fragments`] at this size, so that no function pays for moving the code
/// of all those before it to a larger buffer.
const FRAGMENTS_BYTES: usize = 1 << 20;

/// Some functions that one worker has assembled. Offsets count from the start of their function.
#[derive(Default)]
pub struct Fragments {
    pub functions: Vec<Fragment>,
    pub text: Vec<u8>,
    pub data: Vec<u8>,
    /// Where each direct call's distance goes, and its callee.
    pub calls: Vec<(u32, u32)>,
    pub relocations: Vec<Relocation>,
    pub safepoints: Vec<Safepoint>,
    pub reference_slots: Vec<u32>,
}

pub struct Fragment {
    pub function: u32,
    pub frame: FunctionCode,
    pub start: Lengths,
    pub end: Lengths,
}

/// A position in each list of [`Fragments`].
#[derive(Clone, Copy)]
pub struct Lengths {
    text: usize,
    data: usize,
    calls: usize,
    relocations: usize,
    safepoints: usize,
    reference_slots: usize,
}

impl Fragments {
    pub fn with_room() -> Self {
        Self { text: Vec::with_capacity(FRAGMENTS_BYTES + FRAGMENTS_BYTES / 4), ..Self::default() }
    }

    pub fn is_full(&self) -> bool {
        self.text.len() >= FRAGMENTS_BYTES
    }

    pub fn lengths(&self) -> Lengths {
        Lengths {
            text: self.text.len(),
            data: self.data.len(),
            calls: self.calls.len(),
            relocations: self.relocations.len(),
            safepoints: self.safepoints.len(),
            reference_slots: self.reference_slots.len(),
        }
    }
}

pub fn link(module: &Module, parts: &[Fragments]) -> Result<Code, Error> {
    let mut ordered: Vec<_> = parts
        .iter()
        .flat_map(|part| part.functions.iter().map(move |fragment| (part, fragment)))
        .collect();
    ordered.sort_unstable_by_key(|(_, fragment)| fragment.function);
    let mut code = Code::default();
    let entry_bytes = CHECKED_ENTRY.len() + 4;
    let mut end = SWITCH_THUNK.len();
    for (_, fragment) in &ordered {
        let start = (end + entry_bytes).next_multiple_of(FUNCTION_ALIGNMENT);
        end = start + fragment.end.text - fragment.start.text;
        let (checked_entry, range) = ((start - entry_bytes) as u32, start as u32..end as u32);
        code.functions.push(FunctionCode { checked_entry, code: range, ..fragment.frame.clone() });
    }
    if end + parts.iter().map(|part| part.data.len()).sum::<usize>() > MAX_IMAGE_BYTES {
        return Err(Error::new(format!(
            "the machine code exceeds the limit of {MAX_IMAGE_BYTES} bytes"
        )));
    }
    code.text.reserve_exact(end);
    code.text.extend(SWITCH_THUNK);
    for (position, &(part, Fragment { start, end, .. })) in ordered.iter().enumerate() {
        let (text, data, slots) = (
            code.functions[position].code.start,
            code.data.len() as u32,
            code.reference_slots.len() as u32,
        );
        code.text.resize(text as usize - entry_bytes, INT3);
        code.text.extend(CHECKED_ENTRY);
        code.text.extend(text.wrapping_neg().to_le_bytes());
        code.text.extend_from_slice(&part.text[start.text..end.text]);
        code.data.extend_from_slice(&part.data[start.data..end.data]);
        for &(offset, callee) in &part.calls[start.calls..end.calls] {
            let (at, target) = (
                text + offset,
                code.functions[(callee - module.imported_functions) as usize].code.start,
            );
            code.text[at as usize..][..4]
                .copy_from_slice(&target.wrapping_sub(at + 4).to_le_bytes());
        }
        let relocations = part.relocations[start.relocations..end.relocations].iter();
        code.relocations.extend(relocations.map(|&Relocation { offset, target }| match target {
            Target::Symbol(_) => Relocation { offset: text + offset, target },
            Target::Data(to) => {
                Relocation { offset: text + offset, target: Target::Data(data as i32 + to) }
            }
            Target::Text(to) => {
                Relocation { offset: data + offset, target: Target::Text(text as i32 + to) }
            }
        }));
        code.reference_slots
            .extend_from_slice(&part.reference_slots[start.reference_slots..end.reference_slots]);
        code.safepoints.extend(part.safepoints[start.safepoints..end.safepoints].iter().map(
            |safepoint| Safepoint {
                return_offset: text + safepoint.return_offset,
                handler: safepoint.handler.map(|handler| text + handler),
                registers: safepoint.registers,
                slots: slots + safepoint.slots.start..slots + safepoint.slots.end,
            },
        ));
    }
    // A vector instruction may read a whole vector where the last constant is a scalar.
    code.data.resize(code.data.len() + DATA_ALIGNMENT, 0);
    Ok(code)
}
