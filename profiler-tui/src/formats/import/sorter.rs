//! Sorts items by time in bounded memory: sorted runs go to a temporary file, and are merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

const RUN_ITEMS: usize = 1 << 17;
/// The merge holds one page of each run.
const PAGE_ITEMS: usize = 1 << 10;
const QUEUED_PAGES: usize = 64;

pub trait Timed: Serialize + DeserializeOwned + Send + 'static {
    /// Its time, and its place in the file.
    fn place(&self) -> (i64, u64);
}

pub struct Sorter<T> {
    items: Vec<T>,
    /// The thread that sorts and writes the previous run, while the next is being read.
    spilling: Option<JoinHandle<Result<Spill<T>>>>,
}

struct Spill<T> {
    file: File,
    bytes: usize,
    runs: Vec<Run<T>>,
    /// Empty. Fresh memory for each run would cost a page fault for every few items.
    spare_items: Vec<T>,
    spare_bytes: Vec<u8>,
}

/// Both lists have the next at their end.
struct Run<T> {
    items: Vec<T>,
    pages: Vec<Range<usize>>,
}

fn key(item: &impl Timed) -> Reverse<(i64, u64)> {
    Reverse(item.place())
}

pub(super) fn join<T>(thread: JoinHandle<Result<T>>) -> Result<T> {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        Self { items: Vec::new(), spilling: None }
    }
}

impl<T: Timed> Sorter<T> {
    #[inline]
    pub fn push(&mut self, item: T) -> Result<()> {
        self.items.push(item);
        if self.items.len() == RUN_ITEMS { self.spill_run() } else { Ok(()) }
    }

    /// Whether some items have gone to the file.
    pub fn is_long(&self) -> bool {
        self.spilling.is_some()
    }

    #[cold]
    fn spill_run(&mut self) -> Result<()> {
        let mut spill = self.spilled()?;
        let spare = spill.as_mut().map(|spill| std::mem::take(&mut spill.spare_items));
        let items = std::mem::replace(&mut self.items, spare.unwrap_or_default());
        self.spilling = Some(thread::Builder::new().spawn(|| Spill::add_run(spill, items))?);
        Ok(())
    }

    fn spilled(&mut self) -> Result<Option<Spill<T>>> {
        let spill: Result<_> = self.spilling.take().map(join).transpose();
        spill.with_context(|| format!("cannot sort events in {}", std::env::temp_dir().display()))
    }

    /// Shows every item, by time and then by place in the file.
    pub fn drain(self, mut show: impl FnMut(T) -> Result<()>) -> Result<()> {
        if !self.is_long() {
            return self.merge(show);
        }
        // Merging is as much work as what is done with the items, so it gets a thread.
        let (sender, pages) = crossbeam_channel::bounded(QUEUED_PAGES);
        let merging = thread::Builder::new().spawn(move || {
            let mut page = Vec::new();
            self.merge(|item| {
                if page.len() == PAGE_ITEMS {
                    let full = std::mem::replace(&mut page, Vec::with_capacity(PAGE_ITEMS));
                    sender.send(full).ok().context("the reader has stopped")?;
                }
                page.push(item);
                Ok(())
            })?;
            Ok(page)
        })?;
        pages.into_iter().flatten().try_for_each(&mut show)?;
        join(merging)?.into_iter().try_for_each(show)
    }

    fn merge(mut self, mut show: impl FnMut(T) -> Result<()>) -> Result<()> {
        let (spill, runs) = self.spilled()?.map(|spill| (spill.file, spill.runs)).unzip();
        let (mut items, mut runs) = (self.items, runs.unwrap_or_default());
        items.sort_by_key(key);
        runs.push(Run { items, pages: Vec::new() });
        let mut heads = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            heads.extend(run.peek(spill.as_ref())?.map(|item| (key(item), index)));
        }
        while let Some(mut head) = heads.peek_mut() {
            let run = &mut runs[head.1];
            run.items.pop().map_or(Ok(()), &mut show)?;
            match run.peek(spill.as_ref())? {
                Some(item) => head.0 = key(item),
                None => drop(PeekMut::pop(head)),
            }
        }
        Ok(())
    }
}

impl<T: Timed> Spill<T> {
    fn add_run(spill: Option<Self>, mut items: Vec<T>) -> Result<Self> {
        let mut spill = match spill {
            Some(spill) => spill,
            None => Self {
                file: tempfile::tempfile()?,
                bytes: 0,
                runs: Vec::new(),
                spare_items: Vec::new(),
                spare_bytes: Vec::new(),
            },
        };
        items.sort_by_cached_key(key);
        let (mut pages, mut bytes) = (Vec::new(), std::mem::take(&mut spill.spare_bytes));
        for page in items.chunks(PAGE_ITEMS) {
            let start = spill.bytes + bytes.len();
            bytes = postcard::to_extend(page, bytes)?;
            pages.push(start..spill.bytes + bytes.len());
        }
        spill.file.write_all(&bytes)?;
        spill.bytes += bytes.len();
        spill.runs.push(Run { items: Vec::new(), pages });
        items.clear();
        bytes.clear();
        (spill.spare_items, spill.spare_bytes) = (items, bytes);
        Ok(spill)
    }
}

impl<T: Timed> Run<T> {
    fn peek(&mut self, spill: Option<&File>) -> Result<Option<&T>> {
        if self.items.is_empty()
            && let Some((page, spill)) = self.pages.pop().zip(spill)
        {
            let mut bytes = vec![0; page.len()];
            spill.read_exact_at(&mut bytes, page.start as u64)?;
            self.items = postcard::from_bytes(&bytes)?;
        }
        Ok(self.items.last())
    }
}
