//! Writes Chrome JSON files in the manner of three tools, and times `zonetop report` on each.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use bench_harness::Usage;
use clap::Parser;

const PASSES: [&str; 6] = [
    "SROAPass",
    "InstCombinePass",
    "SimplifyCFGPass",
    "DominatorTreeAnalysis",
    "GVNPass",
    "LICMPass",
];

#[derive(Parser)]
struct Args {
    /// The release binary
    zonetop: PathBuf,
    /// The size of each file
    #[arg(long, default_value_t = 1000)]
    megabytes: usize,
}

/// One function's compilation. Its passes run back to back between these times, in microseconds.
struct Function {
    name: String,
    thread: u32,
    edges: Vec<u64>,
}

/// Gives a function's events, and how many spans zonetop should make of them.
type Style = fn(&Function) -> (String, usize);

const STYLES: [(&str, Style); 3] =
    [("clang", clang), ("tracing-chrome", tracing_chrome), ("V8", v8)];

fn main() -> Result<()> {
    let (args, folder) = (Args::parse(), tempfile::tempdir()?);
    let (trace, report) = (folder.path().join("trace.json"), folder.path().join("report.json"));
    println!("| style | million spans | wall s | CPU s | MB/s of wall | MB/s of CPU | peak MB |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for (name, style) in STYLES {
        let spans = write_trace(&trace, style, args.megabytes * 1_000_000)?;
        let mut command = Command::new(&args.zonetop);
        command.arg("report").arg(&trace).args(["--format", "json"]).stdout(File::create(&report)?);
        let Usage { wall_seconds: wall, cpu_seconds: cpu, peak_megabytes: peak } =
            Usage::of(&mut command)?;
        let report: serde_json::Value = serde_json::from_slice(&std::fs::read(&report)?)?;
        ensure!(
            report["spans"] == spans && report["complete"] == true,
            "{name}: the report is wrong"
        );
        let (megabytes, spans) = (trace.metadata()?.len() as f64 / 1e6, spans as f64 / 1e6);
        let [wall_rate, cpu_rate] = [wall, cpu].map(|seconds| megabytes / seconds);
        println!(
            "| {name} | {spans:.1} | {wall:.2} | {cpu:.2} | {wall_rate:.0} | {cpu_rate:.0} | {peak:.0} |"
        );
    }
    Ok(())
}

fn write_trace(path: &Path, style: Style, bytes: usize) -> Result<usize> {
    let (mut file, mut random) = (BufWriter::new(File::create(path)?), fastrand::Rng::with_seed(1));
    let (mut written, mut spans, mut clocks) = (0, 0, [1_000_000u64; 4]);
    file.write_all(b"{\"traceEvents\":[")?;
    while written < bytes {
        let thread = random.usize(..clocks.len());
        let mut tick = |_| {
            clocks[thread] += random.u64(1..200);
            clocks[thread]
        };
        let edges = (0..=8 + spans % 41).map(&mut tick).collect();
        let name = format!("_ZN4llvm12DenseMapBase{:x}E4growEj", random.u32(..));
        let (events, count) = style(&Function { name, thread: thread as u32 + 1, edges });
        file.write_all(events.as_bytes())?;
        (written, spans) = (written + events.len(), spans + count);
    }
    file.write_all(br#"{"ph":"M","pid":1,"name":"process_name","args":{"name":"cc"}}]}"#)?;
    file.flush()?;
    Ok(spans)
}

impl Function {
    fn passes(&self) -> impl Iterator<Item = (&str, u64, u64)> {
        self.edges
            .windows(2)
            .zip(PASSES.iter().cycle())
            .map(|(edges, name)| (*name, edges[0], edges[1]))
    }

    fn whole(&self, name: &'static str) -> (&str, u64, u64) {
        (name, self.edges[0], self.edges[self.edges.len() - 1])
    }

    /// Puts the marks of the passes between those of the whole.
    fn nested(
        &self,
        whole: &'static str,
        marks: impl Fn((&str, u64, u64), bool) -> [String; 2],
    ) -> String {
        let [begin, end] = marks(self.whole(whole), true);
        begin + &self.passes().flat_map(|pass| marks(pass, false)).collect::<String>() + &end
    }
}

fn clang(function: &Function) -> (String, usize) {
    let Function { name: detail, thread, .. } = function;
    let events = function.passes().chain([function.whole("OptFunction")]).map(|(name, start, end)| {
        let dur = end - start;
        format!(r#"{{"pid":1,"tid":{thread},"ts":{start},"ph":"X","dur":{dur},"name":"{name}","args":{{"detail":"{detail}"}}}},"#)
    });
    (events.collect(), function.edges.len())
}

fn tracing_chrome(function: &Function) -> (String, usize) {
    let events = function.nested("compile", |(name, start, end), is_whole| {
        let args = if is_whole { format!(r#""args":{{"function":"\"{}\""}},"#, function.name) } else { String::new() };
        [("B", start), ("E", end)].map(|(ph, ts)| {
            let tid = function.thread;
            format!(r#"{{".file":"src/passes.rs",".line":88,{args}"cat":"cc::passes","name":"{name}","ph":"{ph}","pid":1,"tid":{tid},"ts":{ts}.125}},"#) + "\n"
        })
    });
    (events, function.edges.len())
}

fn v8(function: &Function) -> (String, usize) {
    let events = function.nested("V8.TFInitializing", |(name, start, end), _| {
        let (bytes, function_name) = ((end - start) * 64, &function.name);
        let stats = format!(
            r#","stats":"{{\"function_name\":\"{function_name}\",\"total_allocated_bytes\":{bytes},\"max_allocated_bytes\":{bytes},\"absolute_max_allocated_bytes\":{bytes}}}""#
        );
        [("B", start, ""), ("E", end, &stats)].map(|(ph, ts, stats)| {
            let tid = function.thread;
            format!(r#"{{"pid":1,"tid":{tid},"ts":{ts},"tts":{ts},"ph":"{ph}","cat":"disabled-by-default-v8.turbofan,disabled-by-default-v8.wasm.turbofan","name":"{name}","dur":0,"tdur":0,"args":{{"kind":"TURBOFAN"{stats}}}}},"#)
        })
    });
    (events, function.edges.len() + 1)
}
