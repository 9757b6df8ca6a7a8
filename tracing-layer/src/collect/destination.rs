//! What `ZONETOP=PATH` means.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::Sink;
use crate::{ENVIRONMENT_VARIABLE, warn};

impl Sink {
    /// The sink that `ZONETOP` asks for, if it is set. A problem is reported on standard error.
    pub fn from_environment() -> Option<Self> {
        let path =
            PathBuf::from(std::env::var_os(ENVIRONMENT_VARIABLE).filter(|path| !path.is_empty())?);
        let fail =
            |error: &io::Error| warn(format_args!("cannot record to {}: {error}", path.display()));
        Self::at(&path).inspect_err(fail).ok()
    }

    /// The sink that `ZONETOP=PATH` asks for. A socket is connected to, as is a missing path that
    /// ends in `.sock`, and a folder gets a file named after the process. A file that holds anything
    /// is never overwritten: the trace goes beside it, as `NAME.PID.ztrace`.
    pub fn at(path: &Path) -> io::Result<Self> {
        match fs::metadata(path).map(|metadata| metadata.file_type()) {
            Ok(kind) if kind.is_socket() => Self::socket(path),
            // A trace left in the place of a daemon that is down would keep it from starting.
            Err(_) if path.extension() == Some("sock".as_ref()) => Self::socket(path),
            Ok(kind) if kind.is_dir() => {
                let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
                let stem = program.file_stem().unwrap_or("trace".as_ref());
                let (file, path) =
                    create_numbered(&path.join(stem).with_added_extension("ztrace"))?;
                Self::file(file, &path)
            }
            Ok(kind) if !kind.is_file() => {
                // Opening a pipe waits for its reader, so the writer thread does it.
                let mut device = Some(path.to_owned());
                Self::with_writer(
                    path,
                    move || Some(File::options().write(true).open(device.take()?)),
                    |_, _| false,
                )
            }
            _ => match claim(path)? {
                Some(file) => Self::file(file, path),
                None => {
                    let (file, beside) = create_numbered(path)?;
                    warn(format_args!("{} is taken; writing {}", path.display(), beside.display()));
                    Self::file(file, &beside)
                }
            },
        }
    }
}

/// Opens the file if it is new or empty, and no other process has claimed it.
fn claim(path: &Path) -> io::Result<Option<File>> {
    match File::options().write(true).create(true).truncate(false).open(path) {
        Ok(file) => Ok((file.try_lock().is_ok() && file.metadata()?.len() == 0).then_some(file)),
        Err(_) if path.is_file() => Ok(None),
        Err(error) => Err(error),
    }
}

fn create_numbered(path: &Path) -> io::Result<(File, PathBuf)> {
    let pid = std::process::id();
    let mut numbered = path.with_extension(format!("{pid}.ztrace"));
    let mut attempt = 1;
    loop {
        match File::create_new(&numbered) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
            created => return Ok((created?, numbered)),
        }
        numbered = path.with_extension(format!("{pid}-{attempt}.ztrace"));
    }
}
