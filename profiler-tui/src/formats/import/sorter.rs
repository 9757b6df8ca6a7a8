//! Sorts items by time in bounded memory: sorted runs go to a temporary file, and are merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

const RUN_ITEMS: usize = 1 << 17;
/// The merge holds one page of each run.
const PAGE_ITEMS: usize = 1 << 10;

pub trait Timed: Serialize + DeserializeOwned + Send {
    /// Its time, and its place in the file.
    fn place(&self) -> (i64, u64);
}

pub struct Sorter<T> {
    items: Vec<T>,
    spill: Option<File>,
    spilled_bytes: usize,
    runs: Vec<Run<T>>,
}

/// Both lists have the next at their end.
struct Run<T> {
    items: Vec<T>,
    pages: Vec<Range<usize>>,
}

fn key(item: &impl Timed) -> Reverse<(i64, u64)> {
    Reverse(item.place())
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        Self { items: Vec::new(), spill: None, spilled_bytes: 0, runs: Vec::new() }
    }
}

impl<T: Timed> Sorter<T> {
    pub fn push(&mut self, item: T) -> Result<()> {
        self.items.push(item);
        if self.items.len() == RUN_ITEMS {
            let folder = std::env::temp_dir();
            self.spill_run()
                .with_context(|| format!("cannot sort events in {}", folder.display()))?;
        }
        Ok(())
    }

    #[cold]
    fn spill_run(&mut self) -> Result<()> {
        let file = match &mut self.spill {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        self.items.sort_by_key(key);
        let (mut run, mut bytes) = (Run { items: Vec::new(), pages: Vec::new() }, Vec::new());
        for page in self.items.chunks(PAGE_ITEMS) {
            let start = self.spilled_bytes + bytes.len();
            bytes = postcard::to_extend(page, bytes)?;
            run.pages.push(start..self.spilled_bytes + bytes.len());
        }
        file.write_all(&bytes)?;
        self.spilled_bytes += bytes.len();
        self.runs.push(run);
        self.items.clear();
        Ok(())
    }

    /// Shows every item, by time and then by place in the file.
    pub fn drain(self, mut show: impl FnMut(T) -> Result<()>) -> Result<()> {
        let Self { mut items, spill, mut runs, .. } = self;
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
