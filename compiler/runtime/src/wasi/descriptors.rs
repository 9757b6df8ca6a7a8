//! The program's open files.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;

use cap_std::fs::Dir;

use super::{Errno, Result};
use crate::Error;

pub enum Open {
    /// A standard stream. The program may not change its position, size or flags, which it shares
    /// with other processes.
    Stream(File),
    File(File),
    Folder(Folder),
}

pub struct Folder {
    pub dir: Dir,
    /// The name that it was given under, if it was open from the start.
    pub preopened_as: Option<String>,
    /// The encoded entries, as they were when listing last began.
    pub listing: Vec<Vec<u8>>,
}

impl Open {
    pub fn folder(dir: Dir, preopened_as: Option<String>) -> Self {
        Self::Folder(Folder { dir, preopened_as, listing: Vec::new() })
    }
}

impl AsFd for Open {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Stream(file) | Self::File(file) => file.as_fd(),
            Self::Folder(folder) => folder.dir.as_fd(),
        }
    }
}

pub struct Descriptors(Vec<Option<Open>>);

impl Descriptors {
    pub fn new(folders: &[(PathBuf, String)]) -> std::result::Result<Self, Error> {
        let stream = |fd: BorrowedFd<'_>| Some(Open::Stream(fd.try_clone_to_owned().ok()?.into()));
        let mut open = Vec::from(
            [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()].map(stream),
        );
        for (path, name) in folders {
            let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority())
                .map_err(Error::system(&format!("open the folder {}", path.display())))?;
            open.push(Some(Open::folder(dir, Some(name.clone()))));
        }
        Ok(Self(open))
    }

    pub fn get(&self, fd: u32) -> Result<&Open> {
        self.0.get(fd as usize).and_then(Option::as_ref).ok_or(Errno::BADF)
    }

    pub fn get_mut(&mut self, fd: u32) -> Result<&mut Open> {
        self.0.get_mut(fd as usize).and_then(Option::as_mut).ok_or(Errno::BADF)
    }

    /// What can be read or written.
    pub fn stream(&self, fd: u32) -> Result<&File> {
        match self.get(fd)? {
            Open::Stream(file) | Open::File(file) => Ok(file),
            Open::Folder(_) => Err(Errno::BADF),
        }
    }

    /// What has a position and a size.
    pub fn file(&self, fd: u32) -> Result<&File> {
        match self.get(fd)? {
            Open::File(file) => Ok(file),
            Open::Stream(_) => Err(Errno::SPIPE),
            Open::Folder(_) => Err(Errno::BADF),
        }
    }

    pub fn dir(&self, fd: u32) -> Result<&Dir> {
        match self.get(fd)? {
            Open::Folder(folder) => Ok(&folder.dir),
            _ => Err(Errno::NOTDIR),
        }
    }

    /// Gives `open` the lowest free number.
    pub fn insert(&mut self, open: Open) -> usize {
        let fd = self.0.iter().position(Option::is_none).unwrap_or(self.0.len());
        self.0.resize_with(self.0.len().max(fd + 1), || None);
        self.0[fd] = Some(open);
        fd
    }

    pub fn remove(&mut self, fd: u32) -> Result<Open> {
        self.0.get_mut(fd as usize).and_then(Option::take).ok_or(Errno::BADF)
    }
}
