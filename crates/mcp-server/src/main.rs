fn main() -> std::process::ExitCode {
    latigo_launch::main(latigo_mcp_server::Args::run)
}
