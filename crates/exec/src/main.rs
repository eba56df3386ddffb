fn main() -> std::process::ExitCode {
    latigo_launch::main(async |args: latigo_exec::Args, host| Ok::<_, std::convert::Infallible>(args.run(host).await))
}
