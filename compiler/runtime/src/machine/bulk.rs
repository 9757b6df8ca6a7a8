//! The array builtins that run on the generated code's stack.

use crate::heap::cards;

/// # Safety
/// Both ranges must lie within arrays.
pub unsafe extern "C" fn move_references(to: *mut u8, from: *const u8, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { to.copy_from(from, bytes) };
    cards::mark_range(to as u32, bytes as u32);
}

/// # Safety
/// The range must lie within an array.
#[target_feature(enable = "avx2")]
pub unsafe extern "C" fn fill_array(
    array: *mut u8,
    offset: usize,
    bytes: usize,
    holds_references: u32,
    pattern_low: u64,
    pattern_high: u64,
) {
    let pattern = (u128::from(pattern_high) << 64 | u128::from(pattern_low)).to_le_bytes();
    // SAFETY: the caller's promise.
    let target = unsafe { std::slice::from_raw_parts_mut(array.add(offset), bytes) };
    let (vectors, rest) = target.as_chunks_mut();
    vectors.fill(pattern);
    rest.copy_from_slice(&pattern[..rest.len()]);
    if holds_references != 0 {
        cards::mark_range(target.as_ptr() as u32, bytes as u32);
    }
}
