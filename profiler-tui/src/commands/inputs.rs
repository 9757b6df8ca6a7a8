//! Reads the files that must be in memory whole.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use zonetop_compiler::Module;

/// That of web engines.
const MAX_MODULE_BYTES: u64 = 1 << 30;

pub fn read_module(path: &Path) -> Result<Module> {
    let module = read(path, MAX_MODULE_BYTES, "module").and_then(|bytes| Ok(Module::parse(bytes)?));
    module.with_context(|| path.display().to_string())
}

pub fn read_text(path: &Path, max_bytes: u64, kind: &str) -> Result<String> {
    let text = String::from_utf8(read(path, max_bytes, kind)?);
    text.ok().context("the file is not UTF-8 text; save it as UTF-8")
}

/// A pipe or a device has no length, so it is read until it passes the limit.
fn read(path: &Path, max_bytes: u64, kind: &str) -> Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    let mut len = file.metadata()?.len();
    if len <= max_bytes {
        bytes.try_reserve_exact(len as usize)?;
        len = file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64;
    }
    ensure!(len <= max_bytes, "a {kind} may have at most {} MiB", max_bytes >> 20);
    Ok(bytes)
}
