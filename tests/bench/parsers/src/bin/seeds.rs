//! `seeds FOLDER TRACE...`: saves traces as pieces, for the fuzzer to start from.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};
use zonetop_layer::format::BlockReader;

fn main() -> Result<()> {
    let mut paths = std::env::args_os().skip(1).map(PathBuf::from);
    let folder = paths.next().context("no folder is given")?;
    for path in paths {
        let mut reader = BlockReader::new(File::open(&path)?);
        let blocks: Vec<_> =
            std::iter::from_fn(|| reader.next_block().transpose()).collect::<Result<_, _>>()?;
        let pieces = (1..)
            .zip(&blocks)
            .flat_map(|(count, block)| fuzz_parsers::piece(block, count == blocks.len()));
        fs::write(
            folder.join(path.file_name().context("no file name")?),
            pieces.collect::<Vec<_>>(),
        )?;
    }
    Ok(())
}
