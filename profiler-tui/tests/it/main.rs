//! Tests of the library and of the binary.

mod compile;
mod daemon;
mod figures;
mod killed_runs;
mod record_command;
mod recording;
mod report;
mod support;
mod terminal;

#[global_allocator]
static HEAP: zonetop_layer::Heap = zonetop_layer::Heap::system();
