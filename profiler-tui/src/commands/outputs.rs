//! Guards the user's files against a slip on the command line.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use tempfile::NamedTempFile;
use zonetop_layer::format::MAGIC;

use crate::formats::files;

/// For work whose status or files matter more than its text: a closed pipe does not stop it.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        printed => printed.context("cannot write to standard output"),
    }
}

/// Reads the name of a file to write, for an option that cannot write to standard output.
pub fn file_name() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match path == Path::new("-") {
        true => Err("this cannot be standard output; a file of that name is ./-"),
        false => Ok(path),
    })
}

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

/// Fails now if [`write_object`] would later.
pub fn check_object(path: &Path) -> Result<()> {
    check_replaceable(path, b"\x7fELF", "an object file")?;
    check_place(path)
}

/// Fails if writing `path` would cost an input or a recording.
pub fn check_output(path: &Path, inputs: &[PathBuf]) -> Result<()> {
    ensure!(!inputs.iter().any(|input| is_same_file(input, path)), "it is also an input");
    ensure!(start_of(path, MAGIC.len())? != MAGIC, "it is a recording, so it is left alone");
    check_place(path)
}

/// Fails if `path` holds a module or another tool's trace, and so is more likely a slip.
pub fn check_not_source(path: &Path) -> Result<()> {
    let start = start_of(path, 4096)?;
    let is_own_export = memchr::memmem::find(&start, br#""cat":"zonetop""#).is_some();
    let is_text_module = path.extension().is_some_and(|extension| extension == "wat");
    let is_source = start.starts_with(b"\0asm")
        || (!start.is_empty() && (is_text_module || files::is_recognized(path)?));
    ensure!(is_own_export || !is_source, "it holds a trace or a module; --force replaces it");
    Ok(())
}

pub fn write_object(path: &Path, bytes: &[u8]) -> Result<()> {
    write_whole(path, |output| Ok(output.write_all(bytes)?))
}

/// Writes the whole file or, on any failure, leaves what was there.
pub fn write_whole<T>(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>,
) -> Result<T> {
    if fs::metadata(path).is_ok_and(|file| !file.is_file()) {
        return write(&mut File::create(path)?);
    }
    let target = path.canonicalize().unwrap_or_else(|_| PathBuf::from(path));
    // The long part is written to a file with no name, which a kill cannot leave behind.
    let mut draft = tempfile::tempfile_in(folder(&target))?;
    let value = write(&mut draft)?;
    let mut builder = tempfile::Builder::new();
    let mut file: NamedTempFile =
        builder.permissions(Permissions::from_mode(0o666)).tempfile_in(folder(&target))?;
    draft.rewind()?;
    io::copy(&mut draft, file.as_file_mut())?;
    file.persist(target)?;
    Ok(value)
}

fn check_place(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "it is a folder");
    let lock = path.is_file().then(|| File::open(path).map(|file| file.try_lock_shared()));
    ensure!(!matches!(lock, Some(Ok(Err(TryLockError::WouldBlock)))), "a recording is writing it");
    ensure!(folder(path).is_dir(), "its folder does not exist");
    Ok(())
}

fn check_replaceable(path: &Path, magic: &[u8], kind: &str) -> Result<()> {
    let start = start_of(path, magic.len())?;
    ensure!(magic.starts_with(&start), "it exists and is not {kind}, so it is left alone");
    Ok(())
}

/// Empty unless the path leads to a regular file.
fn start_of(path: &Path, len: usize) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path)?.take(len as u64).read_to_end(&mut start)?;
    }
    Ok(start)
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
