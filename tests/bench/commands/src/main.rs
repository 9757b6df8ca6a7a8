//! Times every command without a dashboard, on each module and on its trace.

use std::io::{BufRead, BufReader};
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bench_harness::{Table, Usage};
use clap::Parser;
use tempfile::TempDir;

/// A row's title and its arguments. Later ones read what earlier ones wrote.
const COMMANDS: [(&str, &str); 18] = [
    ("compile", "compile module --no-profile"),
    ("compile to an object", "compile module --no-profile -o module.o"),
    ("compile and record", "compile module --headless --record run.ztrace --force"),
    ("record a compile", "record -o outer.ztrace --force -- ./zonetop compile module"),
    ("watch a compile", "watch --headless -- ./zonetop compile module"),
    ("run", "run module -- --help"),
    ("replay, headless", "replay run.ztrace"),
    ("report", "report run.ztrace"),
    ("report all as JSON", "report run.ztrace --format json --top all"),
    ("diff", "diff run.ztrace run.ztrace"),
    ("check --init", "check run.ztrace --budget budgets.toml --init --force"),
    ("check", "check run.ztrace --budget budgets.toml"),
    ("export perfetto", "export run.ztrace --format perfetto -o run.pftrace"),
    ("export pprof", "export run.ztrace --format pprof -o run.pb.gz"),
    ("export folded", "export run.ztrace --format folded -o run.folded"),
    ("export parquet", "export run.ztrace --format parquet -o run.parquet"),
    ("export chrome", "export run.ztrace --format chrome -o run.json"),
    ("report of that JSON", "report run.json"),
];

#[derive(Parser)]
struct Args {
    /// WASI programs that succeed with `--help`
    #[arg(required = true)]
    modules: Vec<PathBuf>,
    /// A release build of the command
    #[arg(long, default_value = "../../target/release/zonetop")]
    zonetop: PathBuf,
    /// The fastest of this many runs counts
    #[arg(long, default_value_t = 3)]
    rounds: usize,
}

/// A folder with a module and a link to the command.
struct Folder(TempDir);

fn main() -> Result<()> {
    let args = Args::parse();
    let folders = args.modules.iter().map(|module| Folder::new(module, &args.zonetop));
    let folders = folders.collect::<Result<Vec<_>>>()?;
    let heading =
        |module: &PathBuf| format!("{} ms", module.file_stem().unwrap_or_default().display());
    let headings: Vec<_> = args.modules.iter().map(heading).collect();
    let columns: Vec<_> =
        headings.iter().flat_map(|heading| [(&**heading, 0), ("MB", 0)]).collect();
    let mut table = Table::start("command", &columns);
    let mut row = |title: &str, measure: &dyn Fn(&Folder) -> Result<Usage>| {
        let mut cells = Vec::new();
        for folder in &folders {
            let runs = (0..args.rounds).map(|_| measure(folder).context(title.to_owned()));
            let runs = runs.collect::<Result<Vec<_>>>()?.into_iter();
            let best = runs.min_by(|a, b| a.wall_seconds.total_cmp(&b.wall_seconds));
            cells.extend([
                best.map(|run| run.wall_seconds * 1e3),
                best.map(|run| run.peak_megabytes),
            ]);
        }
        table.row(title, &cells);
        anyhow::Ok(())
    };
    for (title, line) in COMMANDS {
        row(title, &|folder| Usage::of(&mut folder.command(line)))?;
    }
    row("index", &Folder::index)?;
    row("compile to a daemon", &|folder| Ok(folder.through_daemon()?[0]))?;
    row("attach to that, and report", &|folder| Ok(folder.through_daemon()?[1]))
}

impl Folder {
    fn new(module: &Path, zonetop: &Path) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        std::fs::copy(module, folder.path().join("module"))?;
        std::os::unix::fs::symlink(path::absolute(zonetop)?, folder.path().join("zonetop"))?;
        Ok(Self(folder))
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(self.0.path().join("zonetop"));
        command.args(line.split(' ')).current_dir(&self.0);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn index(&self) -> Result<Usage> {
        Usage::of(self.command("compile module").env("ZONETOP", "plain.ztrace"))?;
        let usage = Usage::of(&mut self.command("index plain.ztrace"))?;
        std::fs::remove_file(self.0.path().join("plain.ztrace"))?;
        Ok(usage)
    }

    /// A compile that streams to a daemon, and then a viewer, which ends when the daemon does.
    fn through_daemon(&self) -> Result<[Usage; 2]> {
        let mut daemon = self.command("daemon --socket daemon.sock --dir traces").spawn()?;
        while !self.0.path().join("daemon.sock").exists() {
            ensure!(daemon.try_wait()?.is_none(), "the daemon did not start");
            std::thread::sleep(Duration::from_millis(1));
        }
        let compile = Usage::of(self.command("compile module").env("ZONETOP", "daemon.sock"));
        let start = Instant::now();
        let viewer = self.attach();
        // SAFETY: the daemon is our child, and has not been waited for.
        unsafe { libc::kill(daemon.id() as libc::pid_t, libc::SIGTERM) };
        let viewer = Usage::wait_for(viewer?, start);
        daemon.wait()?;
        Ok([compile?, viewer?])
    }

    fn attach(&self) -> Result<Child> {
        let mut viewer =
            self.command("attach --socket daemon.sock").stderr(Stdio::piped()).spawn()?;
        let notes = viewer.stderr.as_mut().context("no pipe")?;
        BufReader::new(notes).read_line(&mut String::new())?;
        Ok(viewer)
    }
}
