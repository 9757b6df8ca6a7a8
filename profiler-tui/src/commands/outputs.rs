//! Guards the user's files against a slip on the command line.

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;
use zonetop_layer::format::MAGIC;

/// Whether two paths lead to one file, which need not exist yet.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    match (identity(one), identity(other)) {
        (None, None) => {
            one.file_name() == other.file_name() && identity(folder(one)) == identity(folder(other))
        }
        (one, other) => one == other,
    }
}

/// Starts a trace, in place of an older trace but of nothing else.
pub fn create_trace(path: &Path) -> Result<File> {
    check_replaceable(path, &MAGIC, "a trace")?;
    Ok(File::create(path)?)
}

/// Fails now if [`write_object`] would later.
pub fn check_object(path: &Path) -> Result<()> {
    check_replaceable(path, b"\x7fELF", "an object file")?;
    ensure!(!path.is_dir(), "it is a folder");
    ensure!(folder(path).is_dir(), "its folder does not exist");
    Ok(())
}

/// Writes the whole file or, on any failure, leaves what was there.
pub fn write_object(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::metadata(path).is_ok_and(|file| !file.is_file()) {
        return Ok(fs::write(path, bytes)?);
    }
    let target = path.canonicalize().unwrap_or_else(|_| PathBuf::from(path));
    let mut builder = tempfile::Builder::new();
    let mut file: NamedTempFile =
        builder.permissions(Permissions::from_mode(0o666)).tempfile_in(folder(&target))?;
    file.write_all(bytes)?;
    file.persist(target)?;
    Ok(())
}

fn check_replaceable(path: &Path, magic: &[u8], kind: &str) -> Result<()> {
    if path.is_file() {
        let mut start = Vec::new();
        File::open(path)?.take(magic.len() as u64).read_to_end(&mut start)?;
        ensure!(magic.starts_with(&start), "it exists and is not {kind}, so it is left alone");
    }
    Ok(())
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
