//! Finds trace files and opens them, gzipped or not.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use walkdir::WalkDir;

use super::import::json;
use super::progress::Counted;
use super::{BlockSource, FORMATS, Format, Input, chrome};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// How much of a file its format is judged by.
const START_BYTES: u64 = 32 << 10;
/// In a folder, only files with these extensions are looked at, perhaps followed by `.gz`.
const EXTENSIONS: [&str; 5] = ["ztrace", "json", "jsonl", "mm_profdata", "time-trace"];

/// Replaces each folder with the traces at any depth under it. Its other files, such as
/// `compile_commands.json`, are passed over.
pub fn expand(paths: &[impl AsRef<Path>]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        if !path.is_dir() {
            files.push(path.to_owned());
            continue;
        }
        let before = files.len();
        for entry in WalkDir::new(path).sort_by_file_name() {
            let file = entry?.into_path();
            if is_trace(&file).with_context(|| file.display().to_string())? {
                files.push(file);
            }
        }
        ensure!(files.len() > before, "{}: the folder holds no traces", path.display());
    }
    Ok(files)
}

pub(super) fn open(path: &Path) -> Result<Box<dyn BlockSource>> {
    let (start, input) = start_of(Counted(File::open(path)?))?;
    match (format_of(&start), &start[..]) {
        (_, []) => bail!("the file is empty"),
        (Some(format), _) => (format.open)(input),
        (None, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => {
            bail!("the file is UTF-16; save it as UTF-8")
        }
        (None, _) => bail!("not a trace that zonetop can read"),
    }
}

/// Whether a file starts as some kind of trace does.
pub fn is_recognized(path: &Path) -> Result<bool> {
    Ok(format_of(&start_of(File::open(path)?)?.0).is_some())
}

fn is_trace(path: &Path) -> Result<bool> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = name.trim_end_matches(".gz").rsplit_once('.').map(|(_, extension)| extension);
    if !extension.is_some_and(|extension| EXTENSIONS.contains(&extension)) || !path.is_file() {
        return Ok(false);
    }
    let (start, input) = start_of(File::open(path)?)?;
    Ok(match json::first_byte(&start) {
        None => false,
        Some(b'{' | b'[') if extension != Some("jsonl") => chrome::has_events(input),
        // A damaged trace is opened all the same, so that it is reported.
        Some(_) => {
            format_of(&start).is_some() || matches!(extension, Some("ztrace" | "mm_profdata"))
        }
    })
}

fn format_of(start: &[u8]) -> Option<&'static Format> {
    FORMATS.iter().find(|format| (format.recognizes)(start))
}

/// The first bytes of a file, and all of it, both unpacked.
fn start_of(file: impl Read + Send + 'static) -> Result<(Vec<u8>, Input)> {
    let mut file = BufReader::new(file);
    let mut input: Input = if file.fill_buf()?.starts_with(&GZIP_MAGIC) {
        Box::new(BufReader::new(UpToCut(MultiGzDecoder::new(file))))
    } else {
        Box::new(file)
    };
    let mut start = Vec::new();
    input.by_ref().take(START_BYTES).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(input))))
}

/// Reads a gzip file that was cut short as the trace, cut short, that it holds.
struct UpToCut<R>(R);

impl<R: Read> Read for UpToCut<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(0),
            outcome => outcome,
        }
    }
}
