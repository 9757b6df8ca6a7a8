fn main() -> std::process::ExitCode {
    zonetop::commands::main()
}
