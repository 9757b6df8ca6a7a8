//! Reads single blocks back from the files that they were first read from.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use zonetop_layer::format::{Block, BlockHeader};

use crate::profile::{Archive, Place};

/// Most pages of functions are shorter, and so take one read.
const FIRST_READ_BYTES: usize = 4096;

pub(super) struct Files {
    paths: Vec<PathBuf>,
    /// The file read last. A trace that is one file can so be looked at after it has been deleted.
    open: Mutex<Option<(u32, Arc<File>)>>,
}

impl Files {
    pub(super) fn new<'path>(paths: impl Iterator<Item = &'path Path>) -> Self {
        let files = Self { paths: paths.map(Path::to_owned).collect(), open: Mutex::default() };
        files.file(0);
        files
    }

    fn file(&self, number: u32) -> Option<Arc<File>> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if open.as_ref().is_none_or(|(known, _)| *known != number) {
            // Opening a pipe again could wait for ever.
            let path = self.paths.get(number as usize).filter(|path| path.is_file())?;
            *open = Some((number, Arc::new(File::open(path).ok()?)));
        }
        open.as_ref().map(|(_, file)| file.clone())
    }
}

impl Archive for Files {
    fn read(&self, place: Place) -> Option<Block> {
        let file = self.file(place.file)?;
        let mut bytes = vec![0; FIRST_READ_BYTES];
        let read = file.read_at(&mut bytes, place.offset).ok()?;
        let (_, len) = BlockHeader::parse(&bytes[..read])?;
        bytes.resize(len, 0);
        let rest = bytes.get_mut(read..).unwrap_or_default();
        file.read_exact_at(rest, place.offset + read as u64).ok()?;
        Block::parse(&bytes)
    }
}
