//! Modules from `wasm-smith`.

use anyhow::Result;
use arbitrary::Unstructured;
use fastrand::Rng;
use wasm_smith::{Config, InstructionKind, InstructionKinds, MemoryOffsetChoices};

use crate::generate::FUEL;

/// The text of a module with no exports and without its last parenthesis, and its fuel global.
pub fn module(random: &mut Rng) -> Result<(String, u32)> {
    let config = config(random);
    let mut entropy = vec![0; 1 << random.u32(12..17)];
    random.fill(&mut entropy);
    let mut module = wasm_smith::Module::new(config, &mut Unstructured::new(&entropy))?;
    let fuel = module.ensure_termination(FUEL)?;
    let printed = wasmprinter::print_bytes(module.to_bytes())?;
    let mut text: String =
        printed.split_inclusive('\n').filter(|line| !line.starts_with("  (export ")).collect();
    // A wait with its timeout replaced by 0 cannot hang.
    text = text.replace("memory.atomic.wait", "drop i64.const 0 memory.atomic.wait");
    text.truncate(text.rfind(')').unwrap_or_default());
    Ok((text, fuel))
}

/// Each seed has its own mix of features, so that no feature is always crowded out by the others.
fn config(random: &mut Rng) -> Config {
    use InstructionKind::*;
    let optional = [Aggregate, Memory, Numeric, Parametric, Reference, Table, Vector];
    let mut kinds: Vec<_> = optional.into_iter().filter(|_| random.u8(..4) != 0).collect();
    kinds.extend([Control, Variable, NumericInt]);
    let (gc_enabled, disallow_traps) = (random.bool(), random.u8(..3) == 0);
    Config {
        allowed_instructions: InstructionKinds::new(&kinds),
        canonicalize_nans: true,
        disallow_traps,
        gc_enabled,
        exceptions_enabled: random.bool(),
        simd_enabled: random.bool(),
        memory64_enabled: random.u8(..4) == 0,
        threads_enabled: random.u8(..4) == 0,
        tail_call_enabled: random.bool(),
        relaxed_simd_enabled: random.bool(),
        wide_arithmetic_enabled: false,
        compact_imports_enabled: false,
        allow_start_export: random.u8(..16) == 0,
        limit_arrays_in_const_exprs: true,
        max_imports: 0,
        max_exports: 0,
        min_types: 4,
        max_types: 16,
        min_funcs: 3,
        max_funcs: 10,
        min_globals: 2,
        max_globals: 12,
        max_tags: 4,
        max_instructions: 1 << random.u32(5..11),
        min_memories: random.u32(..2),
        max_memories: random.usize(1..4),
        memory_max_size_required: true,
        max_memory32_bytes: 3 << 16,
        max_memory64_bytes: 3 << 16,
        memory_offset_choices: MemoryOffsetChoices(96, 3, 1),
        max_tables: 3,
        table_max_size_required: true,
        max_table_elements: 100,
        max_data_segments: 3,
        max_element_segments: 3,
        max_elements: 12,
        ..Config::default()
    }
}
