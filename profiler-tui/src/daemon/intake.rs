//! Accepts clients and reads them in turn, within fixed limits.

use std::io;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use zonetop_layer::format::Block;

use super::connection::{Connection, State};
use super::socket::Listener;
use crate::text;

const MAX_CONNECTIONS: u64 = 8192;
/// Descriptors for trace files, viewers and signals.
const SPARE_DESCRIPTORS: u64 = 96;
/// For the unfinished blocks of all clients together. It holds one block of the greatest size.
const MAX_BUFFERED_BYTES: usize = 80 << 20;

pub(super) struct Intake {
    listener: Listener,
    connections: Vec<Connection>,
    max_connections: usize,
    buffered_bytes: usize,
}

pub(super) enum Arrival {
    Block(Block),
    /// A connection that asks to watch. Its first byte has been read.
    Viewer(UnixStream),
    /// Why a client was disconnected.
    Refused(String),
}

impl Intake {
    /// Raises this process's limit on open files, so start any child first.
    pub(super) fn new(listener: Listener) -> Self {
        let (wanted, limit) = (MAX_CONNECTIONS + SPARE_DESCRIPTORS, getrlimit(Resource::Nofile));
        let current = Some(limit.maximum.map_or(wanted, |maximum| maximum.min(wanted)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
        let allowed = getrlimit(Resource::Nofile).current.map_or(wanted, |now| now.min(wanted));
        let max_connections = allowed.saturating_sub(SPARE_DESCRIPTORS).max(1) as usize;
        Self { listener, connections: Vec::new(), max_connections, buffered_bytes: 0 }
    }

    pub(super) fn connections(&self) -> usize {
        self.connections.len()
    }

    /// Waits until a client or `wake` is readable, or for `timeout`, and gives each client a turn.
    pub(super) fn turn(
        &mut self,
        timeout: Duration,
        wake: &impl AsFd,
        receive: &mut impl FnMut(Arrival),
    ) -> io::Result<()> {
        let clients = self.connections.iter().map(|connection| connection.stream().as_fd());
        let ready = wait(clients.chain([self.listener.socket.as_fd(), wake.as_fd()]), timeout)?;
        // Going backwards, a removal moves only a connection that has had its turn.
        for index in (0..self.connections.len()).rev() {
            if !ready[index].is_empty() {
                self.read(index, receive);
            } else if self.connections[index].is_mute() {
                self.remove(index, State::Refused("it said nothing".into()), receive);
            }
        }
        self.accept(receive);
        Ok(())
    }

    /// Takes all that has been sent, and nothing more: clients count the rest as lost.
    pub(super) fn close(mut self, receive: &mut impl FnMut(Arrival)) {
        self.listener.unlink();
        while self.accept(receive) {}
        for mut connection in self.connections {
            let events = wait([connection.stream().as_fd()], Duration::ZERO);
            let gone = events.is_ok_and(|events| events[0].contains(PollFlags::HUP));
            if gone || connection.stream().shutdown(Shutdown::Read).is_ok() {
                while let State::Open = connection.read(|block| receive(Arrival::Block(block))) {}
            }
            // One that is still running was not killed.
            connection
                .farewells()
                .filter(|_| gone)
                .for_each(|block| receive(Arrival::Block(block)));
        }
    }

    /// Says whether more may be waiting.
    fn accept(&mut self, receive: &mut impl FnMut(Arrival)) -> bool {
        (0..64).all(|_| {
            let Ok((stream, _)) = self.listener.socket.accept() else { return false };
            if self.connections.len() < self.max_connections {
                self.connections.extend(Connection::new(stream));
            } else {
                receive(Arrival::Refused(format!("{} are connected", self.max_connections)));
            }
            true
        })
    }

    fn read(&mut self, index: usize, receive: &mut impl FnMut(Arrival)) {
        let connection = &mut self.connections[index];
        self.buffered_bytes -= connection.buffered_bytes();
        let state = connection.read(|block| receive(Arrival::Block(block)));
        self.buffered_bytes += connection.buffered_bytes();
        if !matches!(state, State::Open) {
            self.remove(index, state, receive);
        } else if self.buffered_bytes > MAX_BUFFERED_BYTES {
            self.refuse_largest(receive);
        }
    }

    /// The culprit may be a stalled client, and not the one that passed the limit.
    fn refuse_largest(&mut self, receive: &mut impl FnMut(Arrival)) {
        let largest = self.connections.iter_mut().max_by_key(|client| client.buffered_bytes());
        let Some(largest) = largest else { return };
        self.buffered_bytes -= largest.buffered_bytes();
        largest.abandon();
        let limit = text::bytes(MAX_BUFFERED_BYTES as u64);
        receive(Arrival::Refused(format!("unfinished blocks passed {limit}, and its was largest")));
    }

    fn remove(&mut self, index: usize, state: State, receive: &mut impl FnMut(Arrival)) {
        let connection = self.connections.swap_remove(index);
        self.buffered_bytes -= connection.buffered_bytes();
        connection.farewells().for_each(|block| receive(Arrival::Block(block)));
        match state {
            State::Viewer => receive(Arrival::Viewer(connection.into_stream())),
            State::Refused(reason) => receive(Arrival::Refused(reason)),
            State::Open | State::Closed => {}
        }
    }
}

/// What happened to each descriptor. A signal ends the wait early.
pub(super) fn wait<'fd>(
    descriptors: impl IntoIterator<Item = std::os::fd::BorrowedFd<'fd>>,
    timeout: Duration,
) -> io::Result<Vec<PollFlags>> {
    let watch = |descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN);
    let mut watched: Vec<_> = descriptors.into_iter().map(watch).collect();
    match poll(&mut watched, Timespec::try_from(timeout).ok().as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => Ok(watched.iter().map(PollFd::revents).collect()),
        Err(error) => Err(error.into()),
    }
}
