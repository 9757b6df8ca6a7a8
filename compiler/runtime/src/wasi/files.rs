//! The functions on open descriptors.

use std::fs::File;
use std::io::{IoSlice, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;

use cap_std::fs::{Metadata, MetadataExt};
use rustix::fs::{FallocateFlags, FileType, OFlags, Timespec, Timestamps};

use super::descriptors::Open;
use super::{Call, Errno, Result};

const STDERR: u32 = 2;

pub const RIGHT_READ: u64 = 1 << 1;
pub const RIGHT_WRITE: u64 = 1 << 6;
const RIGHTS_SEEK_AND_TELL: u64 = 1 << 2 | 1 << 5;
const ALL_RIGHTS: u64 = (1 << 28) - 1;

pub const FLAG_APPEND: u32 = 1;
pub const FLAG_NONBLOCK: u32 = 4;

const TYPE_UNKNOWN: u64 = 0;
const TYPE_CHARACTER_DEVICE: u64 = 2;
pub const TYPE_DIRECTORY: u64 = 3;

impl Call<'_> {
    pub fn fd_read(&mut self, fd: u32, buffers: u32, count: u32, read: u32) -> Result {
        let mut file = self.wasi.descriptors.stream(fd)?;
        // Buffers may overlap, and a short read is always allowed, so only the first is filled.
        let buffer = self.guest.buffers(buffers, count)?.into_iter().next().unwrap_or_default();
        let bytes = file.read(&mut self.guest.0[buffer])?;
        self.guest.write_size(read, bytes)
    }

    pub fn fd_pread(
        &mut self,
        fd: u32,
        buffers: u32,
        count: u32,
        offset: u64,
        read: u32,
    ) -> Result {
        let file = self.wasi.descriptors.file(fd)?;
        let buffer = self.guest.buffers(buffers, count)?.into_iter().next().unwrap_or_default();
        let bytes = file.read_at(&mut self.guest.0[buffer], offset)?;
        self.guest.write_size(read, bytes)
    }

    pub fn fd_write(&mut self, fd: u32, buffers: u32, count: u32, written: u32) -> Result {
        let slices = self.slices(buffers, count)?;
        let bytes = self.wasi.descriptors.stream(fd)?.write_vectored(&slices)?;
        if let Some(last) = slices.last().filter(|_| fd == STDERR) {
            self.wasi.stderr_mid_line = !last.ends_with(b"\n");
        }
        self.guest.write_size(written, bytes)
    }

    pub fn fd_pwrite(
        &mut self,
        fd: u32,
        buffers: u32,
        count: u32,
        at: u64,
        written: u32,
    ) -> Result {
        let file = self.wasi.descriptors.file(fd)?;
        let bytes = rustix::io::pwritev(file, &self.slices(buffers, count)?, at)?;
        self.guest.write_size(written, bytes)
    }

    fn slices(&self, buffers: u32, count: u32) -> Result<Vec<IoSlice<'_>>> {
        let buffers = self.guest.buffers(buffers, count)?;
        Ok(buffers.into_iter().map(|buffer| IoSlice::new(&self.guest.0[buffer])).collect())
    }

    pub fn fd_seek(&mut self, fd: u32, offset: u64, whence: u32, position: u32) -> Result {
        let target = match whence {
            0 => SeekFrom::Start(offset),
            1 => SeekFrom::Current(offset as i64),
            2 => SeekFrom::End(offset as i64),
            _ => return Err(Errno::INVAL),
        };
        let reached = self.wasi.descriptors.file(fd)?.seek(target)?;
        self.guest.write_words(position, &[reached])
    }

    pub fn fd_tell(&mut self, fd: u32, position: u32) -> Result {
        self.fd_seek(fd, 0, 1, position)
    }

    pub fn fd_close(&mut self, fd: u32) -> Result {
        self.wasi.descriptors.remove(fd).map(drop)
    }

    pub fn fd_renumber(&mut self, from: u32, to: u32) -> Result {
        let descriptors = &mut self.wasi.descriptors;
        descriptors.get(to)?;
        if from != to {
            let moved = descriptors.remove(from)?;
            *descriptors.get_mut(to)? = moved;
        }
        Ok(())
    }

    pub fn fd_advise(&mut self, fd: u32, _offset: u64, _length: u64, _advice: u32) -> Result {
        self.wasi.descriptors.file(fd).map(drop)
    }

    pub fn fd_allocate(&mut self, fd: u32, offset: u64, length: u64) -> Result {
        let file = self.wasi.descriptors.file(fd)?;
        Ok(rustix::fs::fallocate(file, FallocateFlags::empty(), offset, length)?)
    }

    pub fn fd_sync(&mut self, fd: u32) -> Result {
        Ok(self.reopened(fd)?.sync_all()?)
    }

    pub fn fd_datasync(&mut self, fd: u32) -> Result {
        Ok(self.reopened(fd)?.sync_data()?)
    }

    /// A handle that takes any operation. A folder's own may serve only for paths.
    fn reopened(&self, fd: u32) -> Result<File> {
        Ok(match self.wasi.descriptors.get(fd)? {
            Open::Folder(folder) => folder.dir.open(".")?.into_std(),
            _ => self.wasi.descriptors.file(fd)?.try_clone()?,
        })
    }

    pub fn fd_fdstat_get(&mut self, fd: u32, status: u32) -> Result {
        let open = self.wasi.descriptors.get(fd)?;
        let mode = rustix::fs::fcntl_getfl(open)?;
        let access = match mode & OFlags::RWMODE {
            OFlags::RDONLY => ALL_RIGHTS & !RIGHT_WRITE,
            OFlags::WRONLY => ALL_RIGHTS & !RIGHT_READ,
            _ => ALL_RIGHTS,
        };
        let flag = |system, flag| if mode.contains(system) { u64::from(flag) } else { 0 };
        let flags = flag(OFlags::APPEND, FLAG_APPEND) | flag(OFlags::NONBLOCK, FLAG_NONBLOCK);
        let words = match open {
            Open::Stream(file) => [stream_type(file), access & !RIGHTS_SEEK_AND_TELL, 0],
            Open::File(file) => {
                [file_type(Metadata::from_file(file)?.mode()) | flags << 16, access, 0]
            }
            Open::Folder(_) => [TYPE_DIRECTORY, ALL_RIGHTS, ALL_RIGHTS],
        };
        self.guest.write_words(status, &words)
    }

    pub fn fd_fdstat_set_flags(&mut self, fd: u32, flags: u32) -> Result {
        let Open::File(file) = self.wasi.descriptors.get(fd)? else { return Err(Errno::BADF) };
        if flags & !(FLAG_APPEND | FLAG_NONBLOCK) != 0 {
            return Err(Errno::INVAL);
        }
        let mut mode = rustix::fs::fcntl_getfl(file)?;
        mode.set(OFlags::APPEND, flags & FLAG_APPEND != 0);
        mode.set(OFlags::NONBLOCK, flags & FLAG_NONBLOCK != 0);
        Ok(rustix::fs::fcntl_setfl(file, mode)?)
    }

    pub fn fd_filestat_get(&mut self, fd: u32, status: u32) -> Result {
        let words = match self.wasi.descriptors.get(fd)? {
            Open::Stream(file) => [0, 0, stream_type(file), 0, 0, 0, 0, 0],
            Open::File(file) => file_status(&Metadata::from_file(file)?),
            Open::Folder(folder) => file_status(&folder.dir.dir_metadata()?),
        };
        self.guest.write_words(status, &words)
    }

    pub fn fd_filestat_set_size(&mut self, fd: u32, size: u64) -> Result {
        Ok(self.wasi.descriptors.file(fd)?.set_len(size)?)
    }

    pub fn fd_filestat_set_times(
        &mut self,
        fd: u32,
        access: u64,
        change: u64,
        which: u32,
    ) -> Result {
        let time = |nanoseconds: u64, which: u32| -> Result<Timespec> {
            let special = |tv_nsec| Timespec { tv_sec: 0, tv_nsec };
            Ok(match NewTime::of(nanoseconds, which)? {
                NewTime::Unchanged => special(rustix::fs::UTIME_OMIT),
                NewTime::Now => special(rustix::fs::UTIME_NOW),
                NewTime::At(time) => time.try_into().map_err(|_| Errno::INVAL)?,
            })
        };
        let times = Timestamps {
            last_access: time(access, which)?,
            last_modification: time(change, which >> 2)?,
        };
        Ok(rustix::fs::futimens(self.reopened(fd)?.as_fd(), &times)?)
    }
}

/// What to do with one of a file's times.
pub enum NewTime {
    Unchanged,
    Now,
    /// This long after 1970.
    At(std::time::Duration),
}

impl NewTime {
    /// The low two bits of `which` choose.
    pub fn of(nanoseconds: u64, which: u32) -> Result<Self> {
        match which & 3 {
            0 => Ok(Self::Unchanged),
            1 => Ok(Self::At(std::time::Duration::from_nanos(nanoseconds))),
            2 => Ok(Self::Now),
            _ => Err(Errno::INVAL),
        }
    }
}

/// C libraries take a character device that cannot seek for a terminal.
fn stream_type(file: &File) -> u64 {
    if file.is_terminal() { TYPE_CHARACTER_DEVICE } else { TYPE_UNKNOWN }
}

pub fn file_type(mode: u32) -> u64 {
    match FileType::from_raw_mode(mode) {
        FileType::BlockDevice => 1,
        FileType::CharacterDevice => TYPE_CHARACTER_DEVICE,
        FileType::Directory => TYPE_DIRECTORY,
        FileType::RegularFile => 4,
        FileType::Socket => 6,
        FileType::Symlink => 7,
        FileType::Fifo | FileType::Unknown => TYPE_UNKNOWN,
    }
}

/// A `filestat` record.
pub fn file_status(metadata: &Metadata) -> [u64; 8] {
    let time = |seconds: i64, nanoseconds: i64| {
        (seconds.max(0) as u64).saturating_mul(1_000_000_000).saturating_add(nanoseconds as u64)
    };
    [
        metadata.dev(),
        metadata.ino(),
        file_type(metadata.mode()),
        metadata.nlink(),
        metadata.size(),
        time(metadata.atime(), metadata.atime_nsec()),
        time(metadata.mtime(), metadata.mtime_nsec()),
        time(metadata.ctime(), metadata.ctime_nsec()),
    ]
}
