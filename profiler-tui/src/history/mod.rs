//! A trace that can be looked at from any time: live or saved, ours or foreign.
//!
//! Blocks are folded once, in chapters, and kept or left in their files. Every other state is put
//! together from the chapters and a short fold of the blocks again. Whatever is asked for comes back
//! as a plain [`Profile`].

mod files;
mod function;
mod retention;
mod seeking;
mod source;
mod summary;
mod timeline;

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use crossbeam_channel::Receiver;
use serde::{Deserialize, Serialize};
use zonetop_layer::format::{Block, BlockKind};

use crate::formats::{self, BlockSource, Traces};
use crate::profile::{Archive, Profile, Stored};
use files::Files;
pub use function::FunctionDetail;
pub use retention::Retention;
use seeking::Memo;
use source::Source;
pub use source::Status;
pub use summary::{Sealer, seal, seal_with};

/// What an empty block costs to fold, counted in events.
const BLOCK_OVERHEAD_EVENTS: u64 = 100;

pub struct History {
    whole: Profile,
    index: Index,
    archive: Option<Arc<dyn Archive>>,
    source: Source,
    retention: Retention,
    /// The events in the chapter being folded.
    chapter_events: u64,
    held_bytes: usize,
    behind: bool,
    memo: Memo,
}

#[derive(Default, Serialize, Deserialize)]
struct Index {
    /// The number of the first entry; older blocks have been dropped.
    first_block: u64,
    entries: Vec<Entry>,
    chapters: Vec<Chapter>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    block: Stored,
    start_ns: u64,
    end_ns: u64,
    events: u32,
    /// How far the fold went once it had this block.
    reach_ns: u64,
}

#[derive(Serialize, Deserialize)]
struct Chapter {
    /// How far the fold had come when it began.
    start_ns: u64,
    first_block: u64,
    /// The first block that its opening needs.
    oldest_block: u64,
    /// How many volumes of functions come before it.
    volumes: usize,
    opening: Stored,
    /// Its digest and its tracks, once it is closed.
    closing: Option<[Stored; 2]>,
}

/// The profile of whole files: from the closing summary if there is one and the file is sound.
pub fn load(paths: &[impl AsRef<Path>]) -> Result<Profile> {
    let mut traces = Traces::open(paths)?;
    if let Some(history) = summary::read(&traces) {
        while traces.next_block()?.is_some() {}
        if traces.damaged_bytes() == 0 {
            return Ok(history.whole);
        }
        traces = Traces::open(paths)?;
    }
    formats::fold(traces, &mut ())
}

impl Default for History {
    fn default() -> Self {
        Self::keeping(Retention::LIVE)
    }
}

/// Feeding.
impl History {
    /// A history to [`push`](Self::push) blocks into, in bounded memory.
    pub fn new() -> Self {
        Self::default()
    }

    pub fn keeping(retention: Retention) -> Self {
        let mut history = Self {
            whole: Profile::in_chapters(),
            index: Index::default(),
            archive: None,
            source: Source::Pushed,
            retention,
            chapter_events: 0,
            held_bytes: 0,
            behind: false,
            memo: Memo::default(),
        };
        history.open_chapter(0);
        history
    }

    /// Follows a channel, in bounded memory, until its senders are gone.
    pub fn live(blocks: Receiver<Block>) -> Self {
        Self { source: Source::Channel(blocks), ..Self::new() }
    }

    pub fn from_blocks(blocks: impl IntoIterator<Item = Block>) -> Self {
        let mut history = Self::keeping(Retention::ALL);
        blocks.into_iter().for_each(|block| history.push(&block));
        history.finish();
        history
    }

    /// Opens files for [`poll`](Self::poll) to read. With a closing summary, all is there at once.
    pub fn open(paths: &[impl AsRef<Path>], follow: bool) -> Result<Self> {
        let traces = if follow { Traces::growing(paths) } else { Traces::open(paths) }?;
        Ok(match summary::read(&traces) {
            Some(history) => Self { source: Source::Unchecked(traces), behind: true, ..history },
            None => Self::reading(traces, follow, Retention::ALL),
        })
    }

    fn reading(traces: Traces, follow: bool, retention: Retention) -> Self {
        let archive: Option<Arc<dyn Archive>> = Some(Arc::new(Files::new(traces.paths())));
        let source = Source::Files { traces, follow, caught_up: false };
        Self { source, archive, behind: true, ..Self::keeping(retention) }
    }

    pub fn push(&mut self, block: &Block) {
        self.take_in(block, Stored::Held(block.clone()), None);
    }

    /// Folds all that is left, once no more blocks will come.
    pub fn finish(&mut self) {
        if !matches!(self.source, Source::Ended) {
            self.whole.finish();
            self.close_chapter();
            (self.source, self.behind) = (Source::Ended, false);
        }
    }

    fn take_in(&mut self, block: &Block, stored: Stored, next_start_ns: Option<u64>) {
        let header = block.header();
        if header.kind == BlockKind::SUMMARY || matches!(self.source, Source::Ended) {
            return;
        }
        self.whole.push(block);
        let reach_ns = self.whole.horizon_before(next_start_ns);
        self.whole.advance_to(reach_ns, &mut ());
        let (start_ns, end_ns, events) = (header.start_ns, header.end_ns, header.events);
        self.held_bytes += size_of::<Entry>() + stored.held_bytes();
        self.index.entries.push(Entry { block: stored, start_ns, end_ns, events, reach_ns });

        // A chapter costs in proportion to the phase tree, so a large tree gets longer ones.
        self.chapter_events += u64::from(events) + BLOCK_OVERHEAD_EVENTS;
        let trees = 1 + self.whole.tree_size() as u64 / 1000;
        if self.chapter_events >= self.retention.chapter_events.saturating_mul(trees) {
            let volumes = self.close_chapter();
            self.open_chapter(volumes);
            self.forget_old_chapters();
        }
    }

    fn open_chapter(&mut self, volumes: usize) {
        let (opening, oldest_block) = self.whole.opening();
        let chapter = Chapter {
            start_ns: self.whole.now_ns(),
            first_block: self.index.end_block(),
            oldest_block,
            volumes,
            opening: Stored::pack(&opening),
            closing: None,
        };
        self.held_bytes += chapter.opening.held_bytes();
        self.index.chapters.push(chapter);
        self.chapter_events = 0;
    }

    fn close_chapter(&mut self) -> usize {
        let (digest, tracks, volumes) = self.whole.close_chapter();
        let closing = [Stored::pack(&digest), Stored::pack(&tracks)];
        self.held_bytes += closing.iter().map(Stored::held_bytes).sum::<usize>();
        if let Some(chapter) = self.index.chapters.last_mut() {
            chapter.closing = Some(closing);
        }
        volumes
    }
}

/// Reading.
impl History {
    /// All that has been taken in.
    pub fn whole(&self) -> &Profile {
        &self.whole
    }

    /// The earliest time that can be looked at. It is after the start once old blocks are dropped.
    pub fn earliest_ns(&self) -> u64 {
        let kept_ns = self.index.chapters.first().map_or(0, |chapter| chapter.start_ns);
        kept_ns.max(self.whole.start_ns()).min(self.whole.now_ns())
    }

    fn block(&self, number: u64) -> Option<Block> {
        self.index.entry(number)?.block.block(self.archive.as_deref())
    }

    fn unpack<T: serde::de::DeserializeOwned>(&self, stored: &Stored) -> Option<T> {
        postcard::from_bytes(&stored.payload(self.archive.as_deref())?).ok()
    }
}

impl Index {
    fn end_block(&self) -> u64 {
        self.first_block.saturating_add(self.entries.len() as u64)
    }

    fn entry(&self, number: u64) -> Option<&Entry> {
        self.entries.get(usize::try_from(number.checked_sub(self.first_block)?).ok()?)
    }

    /// The last chapter that had begun by then, or else the first.
    fn chapter_at(&self, time_ns: u64) -> usize {
        self.chapters.partition_point(|chapter| chapter.start_ns <= time_ns).saturating_sub(1)
    }

    fn entries_within(&self, from_ns: u64, to_ns: u64) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.start_ns <= to_ns && entry.end_ns >= from_ns)
    }
}
