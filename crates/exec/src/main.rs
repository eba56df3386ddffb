fn main() -> std::process::ExitCode {
    latigo_launch::main(latigo_exec::Args::run)
}
