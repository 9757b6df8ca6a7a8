//! Tests of the library and of the binary.

mod compile;
mod daemon;
mod dashboard;
mod figures;
mod findings;
mod formats;
mod history;
mod holders;
mod killed_runs;
mod limits;
mod moving_work;
mod record_command;
mod recording;
mod report;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod run;
mod support;
mod terminal;
mod trace_files;
mod watch;

#[global_allocator]
static HEAP: zonetop_layer::Heap = zonetop_layer::Heap::system();
