//! `zonetop daemon`, with real clients: sound, dying, stalled and senseless.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal, setrlimit};
use serde_json::Value;
use tempfile::TempDir;
use tracing::info_span;
use zonetop::profile::Profile;
use zonetop_layer::format::{Block, BlockHeader, BlockWriter, Encoder, Event, Function, Process};

use crate::support::{Pty, Recording, in_child, json, pick, send_signal, zonetop};

struct Daemon {
    child: Child,
    socket: PathBuf,
    traces: PathBuf,
}

impl Daemon {
    fn command(folder: &Path) -> Command {
        let mut command = zonetop();
        command.args(["daemon", "--socket", "daemon.sock", "--dir", "traces"]).current_dir(folder);
        command
    }

    fn start(folder: &Path, configure: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let mut child =
            configure(&mut Self::command(folder)).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.contains("ZONETOP="), "{line}");
        Self { child, socket: folder.join("daemon.sock"), traces: folder.join("traces") }
    }

    fn connect(&self) -> UnixStream {
        UnixStream::connect(&self.socket).unwrap()
    }

    fn send(&self, blocks: impl IntoIterator<Item = Block>) -> UnixStream {
        let mut writer = BlockWriter::new(self.connect()).unwrap();
        blocks.into_iter().for_each(|block| writer.write(&block).unwrap());
        writer.into_inner()
    }

    /// Gives whether it succeeded, and its log.
    fn stop(&mut self) -> (bool, String) {
        send_signal(&self.child, Signal::TERM);
        let log = std::io::read_to_string(self.child.stderr.take().unwrap()).unwrap();
        assert!(!self.socket.exists());
        (self.child.wait().unwrap().success(), log)
    }

    fn files(&self) -> Vec<PathBuf> {
        let paths = self.traces.read_dir().unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> =
            paths.filter(|path| path.extension() == Some("ztrace".as_ref())).collect();
        files.sort();
        files
    }

    fn report(&self) -> Value {
        json(&zonetop::formats::load(&self.files()).unwrap())
    }

    /// Attaches, and folds until `done` holds.
    fn watch_until(&self, done: impl Fn(&Profile) -> bool) {
        let blocks = zonetop::daemon::attach(&self.socket, u64::MAX).unwrap();
        let mut profile = Profile::new();
        while !done(&profile) {
            profile.add(&blocks.recv_timeout(Duration::from_secs(30)).unwrap());
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// A process whose blocks each hold one function, with a name of about `bytes` that does not shrink.
fn blocks(process: u64, count: u64, bytes: usize) -> impl Iterator<Item = Block> {
    let mut encoder = Encoder::new(Process { id: process, ..Process::default() }, process);
    let (name, mut random) = (encoder.name("compile"), fastrand::Rng::with_seed(process));
    (1..=count).map(move |index| {
        let text: String = (0..bytes).map(|_| random.alphanumeric()).collect();
        let (function, end_ns) = (Function { name: &text, size: None }, process + 1000 * index);
        encoder
            .thread(1)
            .event(end_ns - 9, Event::EnterFunction { name, function, resumed: false });
        encoder.thread(1).event(end_ns, Event::Exit);
        if index == count { encoder.last_block(end_ns) } else { encoder.block(end_ns) }
    })
}

fn assert_disconnected(mut stream: UnixStream) {
    stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    let read = stream.read(&mut [0]).map_err(|error| error.kind());
    assert!(matches!(read, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{read:?}");
}

fn limited(command: &mut Command, resource: Resource, most: u64) -> &mut Command {
    let limit = Rlimit { current: Some(most), maximum: Some(most) };
    // SAFETY: the closure only makes a system call.
    unsafe { command.pre_exec(move || Ok(setrlimit(resource, limit)?)) }
}

#[test]
fn short_programs_lose_nothing() {
    let Recording { mut command, folder, .. } = in_child(|| {
        let _profiler = zonetop_layer::init();
        (0..10).for_each(|_| info_span!("work").in_scope(|| {}));
    });
    let mut daemon = Daemon::start(folder.path(), |command| command);
    assert_eq!(fs::metadata(&daemon.socket).unwrap().permissions().mode() & 0o777, 0o600);
    for _ in 0..10 {
        let children = [(); 20].map(|()| command.env("ZONETOP", &daemon.socket).spawn().unwrap());
        assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    }
    assert_eq!(daemon.stop(), (true, String::new()));
    let report = daemon.report();
    assert_eq!(pick(&report, ["spans", "lost_events"]), [2000, 0]);
    assert_eq!(report["complete"], true);
}

#[test]
fn a_compiler_outlives_one_daemon_is_seen_stuck_by_the_next_and_is_killed() {
    let Recording { mut command, folder, .. } = in_child(|| {
        let _profiler = zonetop_layer::init();
        let _function = info_span!("compile", function = "monster").entered();
        std::thread::sleep(Duration::from_secs(60));
    });
    let mut daemon = Daemon::start(folder.path(), |command| command);
    let mut child = command.env("ZONETOP", &daemon.socket).spawn().unwrap();
    daemon.watch_until(|profile| !profile.unfinished().is_empty());
    assert!(daemon.stop().0);
    let mut daemon = Daemon::start(folder.path(), |command| command);
    daemon.watch_until(|profile| !profile.unfinished().is_empty());
    child.kill().unwrap();
    child.wait().unwrap();
    daemon.watch_until(|profile| profile.health().killed_processes == 1);
    assert!(daemon.stop().0);
    assert_eq!(daemon.report()["unfinished"][0]["function"], "monster");
}

#[test]
fn bad_clients_do_not_disturb_good_ones() {
    let folder = TempDir::new().unwrap();
    let mut daemon = Daemon::start(folder.path(), |command| command);
    let (_mute, _deaf_viewer) = (daemon.connect(), zonetop::daemon::attach(&daemon.socket, 0));
    let sound = blocks(9, 1, 100).next().unwrap();
    let mut stalled = daemon.send([]);
    stalled.write_all(&sound.bytes()[..80]).unwrap();
    daemon.send([]).write_all(&sound.bytes()[..80]).unwrap();

    let mut random = fastrand::Rng::with_seed(1);
    let mut damaged = sound.bytes().to_vec();
    damaged[70] ^= 1;
    let noise: Vec<_> = (0..5000).map(|_| random.u8(..)).collect();
    for (mut client, garbage) in [
        (daemon.connect(), &b"GET / HTTP/1.1\r\n\r\n"[..]),
        (daemon.connect(), b"\x89ZTRACE\n\x63\0\0\0"),
        (daemon.connect(), b"ATTACK at dawn, or later"),
        (daemon.send([]), &noise),
        (daemon.send([]), &damaged),
    ] {
        client.write_all(garbage).unwrap();
        assert_disconnected(client);
    }
    daemon.send(blocks(1, 2000, 1000));
    daemon.watch_until(|profile| profile.progress().spans == 2000);
    let (success, log) = daemon.stop();
    assert!(success && log.contains("not a zonetop trace") && log.contains("version 99"), "{log}");
    assert_eq!(pick(&daemon.report(), ["spans", "damaged_bytes"]), [2000, 0]);
}

#[test]
fn connections_and_unfinished_blocks_are_limited() {
    let folder = TempDir::new().unwrap();
    let mut daemon =
        Daemon::start(folder.path(), |command| limited(command, Resource::Nofile, 100));
    let mut clients = [(); 4].map(|()| daemon.send([]));
    assert_disconnected(daemon.connect());

    let mut payload = vec![0; 1 << 20];
    fastrand::Rng::with_seed(1).fill(&mut payload);
    let huge = Block::new(BlockHeader::default(), &payload.repeat(50)).unwrap();
    clients[0].write_all(&huge.bytes()[..45 << 20]).unwrap();
    clients[1].write_all(&huge.bytes()[..40 << 20]).unwrap();
    let [largest, _, mut sound, _] = clients;
    assert_disconnected(largest);
    blocks(1, 5, 10).for_each(|block| sound.write_all(block.bytes()).unwrap());
    let (success, log) = daemon.stop();
    assert!(success && log.contains("4 are connected") && log.contains("80.0 MiB"), "{log}");
    assert_eq!(daemon.report()["spans"], 5);
}

#[test]
fn rolled_files_read_back_whole() {
    let folder = TempDir::new().unwrap();
    let mut daemon = Daemon::start(folder.path(), |command| command.args(["--budget", "1MiB"]));
    // Turns of many blocks put a process's old blocks behind another's new ones.
    let mut processes = [1, 2, 3].map(|process| blocks(process, 100, 2000));
    let turns = (0..30).flat_map(|turn| processes[turn % 3].by_ref().take(10).collect::<Vec<_>>());
    daemon.send(turns);
    assert!(daemon.stop().0 && daemon.files().len() > 5);
    assert_eq!(pick(&daemon.report(), ["spans", "missing_blocks"]), [300, 0]);
    assert_eq!(daemon.report()["complete"], true);
}

#[test]
fn the_budget_holds_over_restarts_and_spares_other_files() {
    let folder = TempDir::new().unwrap();
    let others = ["00000000-000001.ztrace", "mine.ztrace"]
        .map(|name| folder.path().join("traces").join(name));
    fs::create_dir(folder.path().join("traces")).unwrap();
    others.iter().for_each(|path| fs::write(path, vec![7; 200_000]).unwrap());
    for process in [1, 2] {
        let mut daemon =
            Daemon::start(folder.path(), |command| command.args(["--budget", "100kB"]));
        daemon.send(blocks(process, 300, 1000));
        assert!(daemon.stop().0);
        let mut own = daemon.files();
        own.retain(|path| !others.contains(path));
        let bytes: u64 = own.iter().map(|path| path.metadata().unwrap().len()).sum();
        assert!((90_000..=100_000).contains(&bytes), "{bytes}");
        assert!(zonetop::formats::load(&own).unwrap().progress().spans > 70);
    }
    assert!(others.iter().all(|path| fs::read(path).unwrap() == [7; 200_000]));
}

#[test]
fn a_full_disk_loses_counted_events() {
    let folder = TempDir::new().unwrap();
    let mut daemon =
        Daemon::start(folder.path(), |command| limited(command, Resource::Fsize, 10_000));
    daemon.send(blocks(1, 3, 20_000).chain(blocks(2, 3, 10)));
    let (success, log) = daemon.stop();
    assert!(!success && log.contains("6 events lost"), "{log}");
    assert_eq!(pick(&daemon.report(), ["spans", "lost_events", "damaged_bytes"]), [3, 6, 0]);
}

#[test]
fn a_stale_socket_is_replaced_and_nothing_else_is() {
    let folder = TempDir::new().unwrap();
    let refusal = |command: &mut Command| {
        let output = command.output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    };
    drop(Daemon::start(folder.path(), |command| command));
    assert!(folder.path().join("daemon.sock").exists());
    let mut daemon = Daemon::start(folder.path(), |command| command);
    assert!(refusal(&mut Daemon::command(folder.path())).contains("running there already"));
    let mut same_folder = zonetop();
    same_folder.args(["daemon", "--socket", "other.sock", "--dir", "traces"]).current_dir(&folder);
    assert!(refusal(&mut same_folder).contains("another daemon is using it"));
    assert!(daemon.stop().0);

    fs::write(&daemon.socket, "notes").unwrap();
    assert!(refusal(&mut Daemon::command(folder.path())).contains("not a socket"));
    assert_eq!(fs::read(&daemon.socket).unwrap(), b"notes");
}

#[test]
fn a_daemon_that_stops_lets_its_viewers_catch_up() {
    let folder = TempDir::new().unwrap();
    let mut daemon = Daemon::start(folder.path(), |command| command);
    let viewer = zonetop::daemon::attach(&daemon.socket, u64::MAX).unwrap();
    daemon.send(blocks(1, 2000, 1000));
    daemon.watch_until(|profile| profile.progress().spans > 0);
    let mut record = zonetop();
    let refused = record.args(["record", "--force", "-o"]).arg(&daemon.files()[0]).arg("true");
    assert_eq!(refused.output().unwrap().status.code(), Some(1), "its file is in use");
    send_signal(&daemon.child, Signal::TERM);
    while daemon.socket.exists() {
        std::thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(viewer.iter().map(|block| block.header().events).sum::<u32>(), 4000);
    assert!(daemon.child.wait().unwrap().success());
}

#[test]
fn attach_shows_history_and_news_and_leaves_the_daemon_running() {
    let folder = TempDir::new().unwrap();
    let mut daemon = Daemon::start(folder.path(), |command| command);
    let attach = || {
        let mut command = zonetop();
        command.args(["attach", "--socket", "daemon.sock"]).current_dir(&folder);
        command
    };
    daemon.send(blocks(1, 1234, 10));
    let mut pty = Pty::spawn(&mut attach());
    pty.wait_for("1,234");
    daemon.send(blocks(2_000_000, 1000, 10));
    assert!(pty.wait_for("2,234").send("q").exit().success() && pty.is_restored());

    daemon.send(blocks(4_000_000, 1, 10));
    assert!(daemon.stop().0);
    assert_eq!(daemon.report()["spans"], 2235);
    let output = attach().output().unwrap();
    assert!(str::from_utf8(&output.stderr).unwrap().contains("no daemon answers"), "{output:?}");
}
