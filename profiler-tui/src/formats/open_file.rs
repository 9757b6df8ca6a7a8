//! One file of a trace, read a block ahead.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::Result;
use zonetop_layer::format::{Block, BlockKind, BlockReader, MAGIC};

use super::progress::Counted;
use super::{BlockSource, Damage, files};

pub(super) struct OpenFile {
    pub path: PathBuf,
    /// With its offset, if it can be read again from there.
    pub next: Option<(Block, Option<u64>)>,
    pub damage: Damage,
    /// How much later it is read than it says. This is settled when its first block is taken.
    pub moved_ns: Option<i64>,
    source: Source,
    len: u64,
}

enum Source {
    /// A `.ztrace` that lies on disk as it is.
    Plain {
        offset: u64,
        reader: Option<BlockReader<Counted<File>>>,
    },
    Other(Box<dyn BlockSource>),
}

impl OpenFile {
    pub fn open(path: &Path, may_be_empty: bool) -> Result<Self> {
        let (metadata, mut start) = (path.metadata()?, [0; MAGIC.len()]);
        let is_plain = metadata.is_file()
            && (may_be_empty && metadata.len() == 0
                || File::open(path)?.read_exact(&mut start).is_ok() && start == MAGIC);
        let source = if is_plain {
            Source::Plain { offset: 0, reader: None }
        } else {
            Source::Other(files::open(path)?)
        };
        let (path, len) = (path.to_owned(), metadata.len());
        Ok(Self { path, source, next: None, len, damage: Damage::default(), moved_ns: None })
    }

    /// The bytes read so far, and in all.
    pub fn progress(&self) -> (u64, u64) {
        match self.source {
            Source::Plain { offset, .. } => (offset, self.len.max(offset)),
            Source::Other(_) => (if self.next.is_none() { self.len } else { 0 }, self.len),
        }
    }

    /// Whether it had run out, and has been appended to since.
    pub fn has_grown(&self) -> bool {
        let grew = |offset| self.path.metadata().is_ok_and(|now| now.len() > offset);
        self.next.is_none() && matches!(self.source, Source::Plain { offset, .. } if grew(offset))
    }

    /// Whether it waits to be put behind all other files, since its clock is its own.
    pub fn is_adrift(&self) -> bool {
        self.moved_ns.is_none()
            && matches!(&self.source, Source::Other(source) if source.has_own_clock())
    }

    pub fn is_open(&self) -> bool {
        matches!(self.source, Source::Plain { reader: Some(_), .. })
    }

    pub fn read_ahead(&mut self, may_stay_open: bool) -> Result<()> {
        while {
            self.next = self.read(may_stay_open)?;
            self.next.as_ref().is_some_and(|(block, _)| block.header().kind == BlockKind::SUMMARY)
        } {}
        Ok(())
    }

    fn read(&mut self, may_stay_open: bool) -> Result<Option<(Block, Option<u64>)>> {
        match &mut self.source {
            Source::Other(source) => {
                let block = source.next_block()?;
                self.damage = source.damage();
                Ok(block.map(|block| (block, None)))
            }
            Source::Plain { offset, reader: kept } => {
                let mut reader = match kept.take() {
                    Some(reader) => reader,
                    None => {
                        let mut file = File::open(&self.path)?;
                        file.seek(SeekFrom::Start(*offset))?;
                        BlockReader::resume(Counted(file), *offset)
                    }
                };
                let damaged_bytes = reader.damaged_bytes();
                let block = reader.next_block()?;
                *offset = reader.offset();
                self.damage.bytes += reader.damaged_bytes() - damaged_bytes;
                self.damage.cut = block.is_none() && reader.is_cut();
                *kept = (may_stay_open && block.is_some()).then_some(reader);
                Ok(block.map(|block| {
                    let start = *offset - block.bytes().len() as u64;
                    (block, Some(start))
                }))
            }
        }
    }
}
