//! A listening socket that only its owner can open.

use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::Mode;
use rustix::process::{getuid, umask};

/// Removes its socket when dropped.
pub(super) struct Listener {
    pub(super) socket: UnixListener,
    path: PathBuf,
    inode: u64,
}

/// `zonetop.sock` in `$XDG_RUNTIME_DIR`, or else in a private folder under `/tmp`.
pub fn default_socket() -> Result<PathBuf> {
    let runtime = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    let folder = runtime.filter(|folder| folder.is_absolute() && folder.is_dir());
    Ok(folder.map_or_else(private_folder, Ok)?.join("zonetop.sock"))
}

fn private_folder() -> Result<PathBuf> {
    let user = getuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/zonetop-{user}"));
    create_private(&folder)?;
    let found = fs::symlink_metadata(&folder)?;
    let private = found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0;
    ensure!(private, "{} is not private to you; give --socket", folder.display());
    Ok(folder)
}

/// Makes a folder, and those above it, for this user alone. One that exists is left as it is.
pub(super) fn create_private(folder: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("cannot create {}", folder.display()))
}

impl Listener {
    /// Takes the place of a socket that nobody listens on, and of nothing else.
    pub(super) fn bind(path: &Path) -> Result<Self> {
        Self::try_bind(path).with_context(|| format!("cannot listen on {}", path.display()))
    }

    fn try_bind(path: &Path) -> Result<Self> {
        let folder = std::path::absolute(path)?.with_file_name("");
        create_private(&folder)?;
        // Two daemons that start at once must not both find the socket stale.
        let folder = File::open(folder);
        if let Ok(found) = fs::symlink_metadata(path) {
            ensure!(found.file_type().is_socket(), "it exists and is not a socket");
            let contended =
                |folder: &File| matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock));
            ensure!(!folder.as_ref().is_ok_and(contended), "another daemon is starting there");
            match UnixStream::connect(path) {
                Ok(_) => bail!("a daemon is running there already"),
                Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                    fs::remove_file(path)?
                }
                Err(error) => return Err(error.into()),
            }
        }
        // The socket is private from its first moment, which changing its mode would not give.
        let mask = umask(Mode::from_raw_mode(0o177));
        let socket = UnixListener::bind(path);
        umask(mask);
        let socket = socket?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, path: path.to_owned(), inode: fs::symlink_metadata(path)?.ino() })
    }

    /// Lets no one else connect. Those who have can still be accepted.
    pub(super) fn unlink(&self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|found| found.ino() == self.inode) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.unlink();
    }
}
