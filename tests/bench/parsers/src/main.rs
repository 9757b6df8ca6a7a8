//! Feeds libFuzzer's inputs to the parser that `PARSER` names. Any panic, hang or great use of
//! memory is a find. `parsers/run` builds and starts it.

#![no_main]

mod pieces;

use std::hint::black_box;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, thread};

use anyhow::Result;
use tempfile::TempDir;
use zonetop::compare::budget::{self, Budget};
use zonetop::compare::{Catalog, Costs, diff};
use zonetop::formats::export;
use zonetop::history::{self, History};
use zonetop::profile::FunctionOrder;
use zonetop::report::{self, Format};
use zonetop::ui::{Dashboard, Look, Offscreen, Source};

use pieces::{assemble, take_apart};

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("PARSER").expect("PARSER is set"));
static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().expect("a folder can be made"));

libfuzzer_sys::fuzz_target!(init: prepare_seeds().expect("the seeds are sound"), |input: &[u8]| {
    // An error is the right answer to most inputs.
    let _ = match PARSER.as_str() {
        "trace" => use_trace(&assemble(input)),
        "import" => use_trace(input),
        "socket" => send(&assemble(input)),
        "budget" => check(input),
        other => panic!("there is no parser `{other}`"),
    };
});

/// Turns the traces in the corpus, which is the first argument, into pieces.
fn prepare_seeds() -> Result<()> {
    let corpus = PathBuf::from(std::env::args_os().nth(1).unwrap_or_default());
    for entry in corpus.read_dir().into_iter().flatten() {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "ztrace") {
            fs::write(path.with_extension("pieces"), take_apart(&fs::read(&path)?)?)?;
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

/// Reports the trace, and then does one more of the things that commands do.
fn use_trace(bytes: &[u8]) -> Result<()> {
    let files = [FOLDER.path().join("input")];
    fs::write(&files[0], bytes)?;
    let profile = history::load(&files)?;
    for format in [Format::Text, Format::Json, Format::Csv, Format::TurboStats] {
        report::write(
            &profile,
            &report::Options { format, ..Default::default() },
            &mut io::sink(),
        )?;
    }
    match bytes.len() % 16 {
        0..5 => {
            let format = &export::FORMATS[bytes.len() % 16];
            export::write(&files, format, &export::Options::default(), &mut io::sink()).map(drop)
        }
        5 | 6 => compare(&files),
        7 => browse(&files[0]),
        _ => seek(&files),
    }
}

fn compare(files: &[PathBuf]) -> Result<()> {
    let mut catalog = Catalog::default();
    let (old, new) = (Costs::load(&fixture(), &mut catalog)?, Costs::load(files, &mut catalog)?);
    black_box(budget::draft(&new, &catalog, 5.0));
    Ok(diff::write(
        &diff::Diff::new(&[old], &[new], catalog, 10),
        diff::Format::Text,
        &mut io::sink(),
    )?)
}

fn browse(path: &Path) -> Result<()> {
    let dashboard = Dashboard::new("", Source::Files(vec![path.to_owned()]), Look::default());
    Offscreen::new(dashboard, 80, 24)?.press("2vv3\n4p5+6[").map(drop)
}

fn seek(files: &[PathBuf]) -> Result<()> {
    let mut history = History::open(files, false)?;
    history.read_to_end()?;
    let (start_ns, third_ns) = (history.whole().start_ns(), history.whole().wall_ns() / 3);
    let (from_ns, to_ns) = (start_ns + third_ns, start_ns + 2 * third_ns);
    for profile in [history.at(to_ns), history.between(from_ns, to_ns)] {
        report::write(&profile, &report::Options::default(), &mut io::sink())?;
    }
    black_box(history.timeline(from_ns, to_ns, 80));
    for row in history.whole().search_functions(FunctionOrder::Time, 2, "") {
        black_box(history.function(&row));
    }
    Ok(())
}

/// Sends the bytes to a daemon in this process, and waits until it has hung up.
fn send(bytes: &[u8]) -> Result<()> {
    static SOCKET: LazyLock<PathBuf> = LazyLock::new(|| {
        let socket = || FOLDER.path().join("daemon.sock");
        thread::spawn(move || {
            zonetop::daemon::serve(&socket(), FOLDER.path(), 1 << 20).expect("the daemon goes on");
        });
        while UnixStream::connect(socket()).is_err() {
            thread::yield_now();
        }
        socket()
    });
    let mut stream = UnixStream::connect(&*SOCKET).expect("the daemon still listens");
    // Now and then the preamble is left out, so that the input decides what kind of client this is.
    stream.write_all(&bytes[if bytes.len().is_multiple_of(8) { 12 } else { 0 }..])?;
    stream.shutdown(Shutdown::Write)?;
    io::copy(&mut stream, &mut io::sink())?;
    Ok(())
}

fn check(text: &[u8]) -> Result<()> {
    let mut catalog = Catalog::default();
    let budget = Budget::parse(str::from_utf8(text)?, &mut catalog)?;
    let run = Costs::load(&fixture(), &mut catalog)?;
    black_box([None, Some(&run)].map(|baseline| budget.check(&run, baseline, &catalog)));
    Ok(())
}

fn fixture() -> [PathBuf; 1] {
    [Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../fixtures/traces/version-1.ztrace")]
}
