//! Both ends of `attach`. A viewer sends a greeting and how many bytes of history it wants, and gets
//! a trace until the daemon stops. It is fed from the files, so a slow one costs the daemon no memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use crossbeam_channel::{Receiver, bounded};
use zonetop_layer::format::{Block, BlockKind, BlockReader, BlockWriter, MAGIC, PREAMBLE_BYTES};

use super::store::Catalog;
use super::{intake, note};

pub(super) const GREETING: [u8; 8] = *b"ATTACH1\n";
const MAX_VIEWERS: usize = 32;
const REPLY_TIME: Duration = Duration::from_secs(10);
/// How long a daemon that stops waits for its viewers to read the rest.
const PARTING_TIME: Duration = Duration::from_secs(3);

/// Gives the daemon's recent blocks, and then new ones until it stops. If none was left
/// out then, the last is a [`BlockKind::CLOSED`].
pub fn attach(socket: &Path, history_bytes: u64) -> Result<Receiver<Block>> {
    let mut stream = UnixStream::connect(socket).with_context(|| {
        format!("no daemon answers at {}; `zonetop daemon` starts one", socket.display())
    })?;
    let mut preamble = [0; PREAMBLE_BYTES];
    stream.set_read_timeout(Some(REPLY_TIME))?;
    let replied = (stream.write_all(&[GREETING, history_bytes.to_le_bytes()].concat()))
        .and_then(|()| stream.read_exact(&mut preamble));
    if replied.is_err() || !preamble.starts_with(&MAGIC) {
        let path = socket.display();
        return Err(anyhow!(
            "{path} is not a zonetop daemon, or has {MAX_VIEWERS} viewers already"
        ));
    }
    BlockReader::new(&preamble[..]).next_block().with_context(|| socket.display().to_string())?;
    stream.set_read_timeout(None)?;

    let (sender, blocks) = bounded(64);
    let mut reader = BlockReader::resume(stream, PREAMBLE_BYTES as u64);
    thread::Builder::new().name("attach".into()).spawn(move || {
        while reader.next_block().ok().flatten().is_some_and(|block| sender.send(block).is_ok()) {}
    })?;
    Ok(blocks)
}

/// Feeds a viewer, whose first byte has been read, on a thread of its own.
pub(super) fn serve(stream: UnixStream, catalog: &Arc<Catalog>) {
    // The store holds one reference, and each viewer another.
    if Arc::strong_count(catalog) > MAX_VIEWERS {
        return note(format_args!("dropped a viewer: {MAX_VIEWERS} are attached"));
    }
    let catalog = catalog.clone();
    let _ = thread::Builder::new().name("viewer".into()).spawn(move || feed(stream, &catalog));
}

pub(super) fn await_all(catalog: &Arc<Catalog>) {
    let start = Instant::now();
    while Arc::strong_count(catalog) > 1 && start.elapsed() < PARTING_TIME {
        thread::sleep(Duration::from_millis(1));
    }
}

/// Returns when the viewer leaves, or has all that a stopping daemon wrote.
fn feed(mut stream: UnixStream, catalog: &Catalog) -> io::Result<()> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(REPLY_TIME))?;
    let (mut greeting, mut history_bytes) = (GREETING, [0; 8]);
    stream.read_exact(&mut greeting[1..])?;
    if greeting != GREETING {
        return Ok(());
    }
    stream.read_exact(&mut history_bytes)?;
    let mut sent = catalog.start_of_history(u64::from_le_bytes(history_bytes));
    BlockWriter::new(&stream)?;

    // A viewer has no more to say, so a readable socket is a closed one.
    while intake::wait([stream.as_fd()], Duration::ZERO)?[0].is_empty() {
        let was_closed = catalog.is_closed();
        let next = match catalog.next_after(sent, Duration::from_millis(250)) {
            Some(next) => next,
            None if was_closed => {
                return stream.write_all(Block::mark(BlockKind::CLOSED, 0).bytes());
            }
            None => continue,
        };
        // If the file is gone, the viewer sees the gap in its processes' sequence numbers.
        if let Ok(mut file) = File::open(catalog.path(next.number)) {
            let from = if next.number == sent.number { sent.len } else { 0 };
            file.seek(SeekFrom::Start(from))?;
            io::copy(&mut file.take(next.len - from), &mut stream)?;
        }
        sent = next;
    }
    Ok(())
}
