fn main() -> std::process::ExitCode {
    latigo_launch::main(latigo_app_server::Args::run)
}
