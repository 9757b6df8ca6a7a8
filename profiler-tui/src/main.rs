#[global_allocator]
static HEAP: zonetop_layer::Heap = zonetop_layer::Heap::system();

fn main() -> std::process::ExitCode {
    zonetop::commands::main()
}
