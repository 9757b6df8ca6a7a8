//! The functions on folders, and on paths within them.

#![allow(clippy::too_many_arguments, reason = "the interface sets the parameters")]

use std::os::unix::ffi::OsStrExt;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsMaybeDirExt};
use cap_fs_ext::{OpenOptionsSyncExt, SystemTimeSpec};
use cap_std::fs::{Dir, MetadataExt, OpenOptions, OpenOptionsExt};

use super::descriptors::{Folder, Open};
use super::files::{self, FLAG_APPEND, FLAG_NONBLOCK, NewTime, RIGHT_READ, RIGHT_WRITE};
use super::guest::word_bytes;
use super::{Call, Errno, Result};

const FOLLOW_LINKS: u32 = 1;

const OPEN_CREATE: u32 = 1;
const OPEN_DIRECTORY: u32 = 2;
const OPEN_EXCLUSIVE: u32 = 4;
const OPEN_TRUNCATE: u32 = 8;

const FLAG_DSYNC: u32 = 2;
const FLAG_RSYNC: u32 = 8;
const FLAG_SYNC: u32 = 16;

impl Call<'_> {
    fn path(&self, fd: u32, path: u32, length: u32) -> Result<(&Dir, &str)> {
        Ok((self.wasi.descriptors.dir(fd)?, self.guest.text(path, length)?))
    }

    fn preopened_name(&self, fd: u32) -> Result<String> {
        match self.wasi.descriptors.get(fd)? {
            Open::Folder(Folder { preopened_as: Some(name), .. }) => Ok(name.clone()),
            _ => Err(Errno::BADF),
        }
    }

    pub fn fd_prestat_get(&mut self, fd: u32, status: u32) -> Result {
        let length = self.preopened_name(fd)?.len() as u64;
        self.guest.write_words(status, &[length << 32])
    }

    pub fn fd_prestat_dir_name(&mut self, fd: u32, buffer: u32, capacity: u32) -> Result {
        let name = self.preopened_name(fd)?;
        if name.len() > capacity as usize {
            return Err(Errno::NAMETOOLONG);
        }
        self.guest.write(buffer, name.as_bytes())
    }

    pub fn fd_readdir(
        &mut self,
        fd: u32,
        buffer: u32,
        capacity: u32,
        next: u64,
        used: u32,
    ) -> Result {
        let Open::Folder(folder) = self.wasi.descriptors.get_mut(fd)? else {
            return Err(Errno::NOTDIR);
        };
        if next == 0 || folder.listing.is_empty() {
            folder.listing = list(&folder.dir)?;
        }
        let entries = folder.listing.get(next as usize..).unwrap_or_default();
        let bytes: Vec<u8> = entries.iter().flatten().take(capacity as usize).copied().collect();
        self.guest.write_cut(buffer, capacity, &bytes, used)
    }

    pub fn path_open(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        how: u32,
        rights: u64,
        _inherited_rights: u64,
        flags: u32,
        opened: u32,
    ) -> Result {
        self.guest.range(opened, 4)?;
        let (dir, path) = self.path(fd, path, length)?;
        let (create, truncate) = (how & OPEN_CREATE != 0, how & OPEN_TRUNCATE != 0);
        let wants_folder = how & OPEN_DIRECTORY != 0;
        if wants_folder && (create || truncate) {
            return Err(Errno::INVAL);
        }
        let write = !wants_folder && (rights & RIGHT_WRITE != 0 || create || truncate);
        let custom = |wanted: bool, flag: i32| if wanted { flag } else { 0 };
        let mut options = OpenOptions::new();
        options
            .read(rights & RIGHT_READ != 0 || !write)
            .write(write)
            .create(create)
            .create_new(create && how & OPEN_EXCLUSIVE != 0)
            .truncate(truncate)
            // The standard `append` cannot be combined with truncation.
            .custom_flags(
                custom(flags & FLAG_APPEND != 0, libc::O_APPEND)
                    | custom(wants_folder, libc::O_DIRECTORY),
            )
            .follow(if lookup & FOLLOW_LINKS != 0 {
                FollowSymlinks::Yes
            } else {
                FollowSymlinks::No
            })
            .maybe_dir(true)
            .nonblock(flags & FLAG_NONBLOCK != 0)
            .dsync(flags & FLAG_DSYNC != 0)
            .sync(flags & (FLAG_SYNC | FLAG_RSYNC) != 0);
        let file = dir.open_with(path, &options)?.into_std();
        let open = if file.metadata()?.is_dir() {
            Open::folder(Dir::from_std_file(file), None)
        } else {
            Open::File(file)
        };
        self.guest.write_size(opened, self.wasi.descriptors.insert(open))
    }

    pub fn path_create_directory(&mut self, fd: u32, path: u32, length: u32) -> Result {
        let (dir, path) = self.path(fd, path, length)?;
        Ok(dir.create_dir(path)?)
    }

    pub fn path_remove_directory(&mut self, fd: u32, path: u32, length: u32) -> Result {
        let (dir, path) = self.path(fd, path, length)?;
        Ok(dir.remove_dir(path)?)
    }

    pub fn path_unlink_file(&mut self, fd: u32, path: u32, length: u32) -> Result {
        let (dir, path) = self.path(fd, path, length)?;
        Ok(dir.remove_file(path)?)
    }

    pub fn path_filestat_get(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        status: u32,
    ) -> Result {
        let (dir, path) = self.path(fd, path, length)?;
        let follow = lookup & FOLLOW_LINKS != 0;
        let metadata = if follow { dir.metadata(path) } else { dir.symlink_metadata(path) }?;
        self.guest.write_words(status, &files::file_status(&metadata))
    }

    pub fn path_filestat_set_times(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        access: u64,
        change: u64,
        which: u32,
    ) -> Result {
        let time = |nanoseconds, which| {
            NewTime::of(nanoseconds, which).map(|time| match time {
                NewTime::Unchanged => None,
                NewTime::Now => Some(SystemTimeSpec::SymbolicNow),
                NewTime::At(time) => {
                    Some(SystemTimeSpec::Absolute(cap_std::time::SystemClock::UNIX_EPOCH + time))
                }
            })
        };
        let (dir, path) = self.path(fd, path, length)?;
        let (access, change) = (time(access, which)?, time(change, which >> 2)?);
        if lookup & FOLLOW_LINKS != 0 {
            Ok(dir.set_times(path, access, change)?)
        } else {
            Ok(dir.set_symlink_times(path, access, change)?)
        }
    }

    pub fn path_link(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        length: u32,
        new_fd: u32,
        new_path: u32,
        new_length: u32,
    ) -> Result {
        if lookup & FOLLOW_LINKS != 0 {
            return Err(Errno::INVAL);
        }
        let (dir, path) = self.path(fd, path, length)?;
        let (new_dir, new_path) = self.path(new_fd, new_path, new_length)?;
        Ok(dir.hard_link(path, new_dir, new_path)?)
    }

    pub fn path_rename(
        &mut self,
        fd: u32,
        path: u32,
        length: u32,
        new_fd: u32,
        new_path: u32,
        new_length: u32,
    ) -> Result {
        let (dir, path) = self.path(fd, path, length)?;
        let (new_dir, new_path) = self.path(new_fd, new_path, new_length)?;
        Ok(dir.rename(path, new_dir, new_path)?)
    }

    pub fn path_symlink(
        &mut self,
        target: u32,
        target_length: u32,
        fd: u32,
        path: u32,
        length: u32,
    ) -> Result {
        let (dir, path) = self.path(fd, path, length)?;
        Ok(dir.symlink(self.guest.text(target, target_length)?, path)?)
    }

    pub fn path_readlink(
        &mut self,
        fd: u32,
        path: u32,
        length: u32,
        buffer: u32,
        capacity: u32,
        used: u32,
    ) -> Result {
        let (dir, path) = self.path(fd, path, length)?;
        let target = dir.read_link(path)?;
        self.guest.write_cut(buffer, capacity, target.as_os_str().as_bytes(), used)
    }
}

/// A `dirent` record and a name for each entry.
fn list(dir: &Dir) -> Result<Vec<Vec<u8>>> {
    let mut listing = Vec::new();
    let mut add = |name: &[u8], inode: u64, file_type: u64| {
        let record = [listing.len() as u64 + 1, inode, name.len() as u64 | file_type << 32];
        listing.push([&word_bytes(&record), name].concat());
    };
    let own_inode = dir.dir_metadata()?.ino();
    add(b".", own_inode, files::TYPE_DIRECTORY);
    add(b"..", own_inode, files::TYPE_DIRECTORY);
    for entry in dir.entries()? {
        let entry = entry?;
        // An entry that another process has just removed is left out.
        match entry.metadata() {
            Ok(found) => {
                add(entry.file_name().as_bytes(), found.ino(), files::file_type(found.mode()))
            }
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(listing)
}
