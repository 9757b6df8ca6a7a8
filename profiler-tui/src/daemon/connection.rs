//! One client's stream of blocks.

use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use zonetop_layer::format::{Block, BlockKind, BlockReader, PREAMBLE_BYTES, ReadError};

use super::viewer;

/// What a client may send before the others get their turn.
const TURN_BYTES: usize = 64 << 10;
/// A compiler is one process. A relayed trace may hold many.
const MAX_PROCESSES: usize = 1024;
const GREETING_TIME: Duration = Duration::from_secs(10);

pub(super) struct Connection {
    reader: BlockReader<Rationed>,
    accepted: Instant,
    abandoned: bool,
    /// The end of each live process's latest block.
    processes: HashMap<u64, u64>,
}

pub(super) enum State {
    /// Has sent nothing more for now, or has had its turn.
    Open,
    Closed,
    /// Is no compiler, but wants to watch.
    Viewer,
    Refused(String),
}

/// Reads a socket, but only so much in a turn.
struct Rationed {
    stream: UnixStream,
    left: usize,
    received: u64,
    is_viewer: bool,
}

impl Connection {
    pub(super) fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        let source = Rationed { stream, left: 0, received: 0, is_viewer: false };
        let (reader, processes) = (BlockReader::new(source), HashMap::default());
        Ok(Self { reader, accepted: Instant::now(), abandoned: false, processes })
    }

    /// Passes on the whole blocks that have arrived.
    pub(super) fn read(&mut self, mut receive: impl FnMut(Block)) -> State {
        if self.abandoned {
            return State::Closed;
        }
        self.reader.get_mut().left = TURN_BYTES;
        loop {
            let next = self.reader.next_block();
            // Sockets do not damage what they carry, so the sender is at fault.
            if self.reader.damaged_bytes() > 0 {
                return State::Refused("it sent a damaged block".into());
            }
            match next {
                Ok(Some(block)) => {
                    let header = *block.header();
                    match header.kind {
                        BlockKind::EVENTS => {
                            _ = self.processes.insert(header.process, header.end_ns)
                        }
                        BlockKind::VANISHED => _ = self.processes.remove(&header.process),
                        BlockKind::LOST => {}
                        // A summary would speak for blocks that are not its own.
                        _ => continue,
                    }
                    receive(block);
                    if self.processes.len() > MAX_PROCESSES {
                        return State::Refused(format!("it sent over {MAX_PROCESSES} processes"));
                    }
                }
                Err(_) if self.reader.get_ref().is_viewer => return State::Viewer,
                Err(ReadError::Io(error)) if error.kind() == ErrorKind::WouldBlock => {
                    if !self.reader.is_cut() {
                        self.reader.discard_buffer();
                    }
                    return State::Open;
                }
                Ok(None) | Err(ReadError::Io(_)) => return State::Closed,
                Err(error) => return State::Refused(error.to_string()),
            }
        }
    }

    pub(super) fn stream(&self) -> &UnixStream {
        &self.reader.get_ref().stream
    }

    pub(super) fn into_stream(self) -> UnixStream {
        self.reader.into_inner().stream
    }

    /// Gives up the unfinished block. The next turn finds the connection closed.
    pub(super) fn abandon(&mut self) {
        let _ = self.stream().shutdown(Shutdown::Both);
        self.reader.discard_buffer();
        self.abandoned = true;
    }

    /// The memory that an unfinished block holds.
    pub(super) fn buffered_bytes(&self) -> usize {
        self.reader.buffer_bytes()
    }

    /// Whether it has had time to say what it is, and has not.
    pub(super) fn is_mute(&self) -> bool {
        self.reader.offset() < PREAMBLE_BYTES as u64 && self.accepted.elapsed() > GREETING_TIME
    }

    /// Word that the client's processes are gone.
    pub(super) fn farewells(&self) -> impl Iterator<Item = Block> {
        self.processes.iter().map(|(&process, &end_ns)| Block::vanished(process, end_ns))
    }
}

impl Read for Rationed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        // The first byte comes alone, so that the rest of a viewer's request stays in the socket.
        let most = if self.received == 0 { 1 } else { self.left.min(buffer.len()) };
        let read = self.stream.read(&mut buffer[..most])?;
        self.is_viewer |= self.received == 0 && buffer[..read] == viewer::GREETING[..1];
        self.left -= read;
        self.received += read as u64;
        if self.is_viewer { Err(ErrorKind::InvalidData.into()) } else { Ok(read) }
    }
}
