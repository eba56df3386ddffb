//! Running the targets in `xtask/fuzz` under libFuzzer.

use std::{fs, process::Command};

use crate::{Outcome, workspace_root};

/// An input that takes more time or memory than this is a finding too.
const LIMITS: [&str; 3] = ["-max_len=4096", "-timeout=10", "-rss_limit_mb=1024"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The targets to run [default: all]
    targets: Vec<String>,
    /// How long each one runs
    #[arg(long, default_value_t = 60)]
    seconds: u32,
    /// Options for libFuzzer, such as -max_len=64
    #[arg(last = true)]
    options: Vec<String>,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        let root = workspace_root();
        let build = Command::new(env!("CARGO"))
            .args(["build", "--workspace", "--bin=fuzzer", "--features=latigo-fuzz/libfuzzer", "--target-dir=target"])
            .env("RUSTC_WORKSPACE_WRAPPER", root.join("xtask/fuzz/instrument.sh"))
            .current_dir(root)
            .status()?;
        if !build.success() {
            return Err("the fuzzer did not build".into());
        }
        let fuzzer = root.join("target/debug/fuzzer");
        let listed = String::from_utf8(Command::new(&fuzzer).output()?.stdout)?;
        if let Some(unknown) = self.targets.iter().find(|name| !listed.lines().any(|known| known == *name)) {
            return Err(format!("there is no target `{unknown}`; the targets are:\n{listed}").into());
        }

        let mut failed = Vec::new();
        for name in listed.lines().filter(|name| self.targets.is_empty() || self.targets.iter().any(|it| it == name)) {
            // What earlier runs reached is kept here, and findings beside it.
            let corpus = root.join("target/fuzz").join(name);
            fs::create_dir_all(&corpus)?;
            eprintln!("== {name}");
            let run = Command::new(&fuzzer)
                .args(LIMITS)
                .args(["-verbosity=0", "-print_funcs=0", "-print_final_stats=1"])
                .args([format!("-max_total_time={}", self.seconds), format!("-artifact_prefix={}-", corpus.display())])
                .args(&self.options)
                .arg(&corpus)
                .env("FUZZ_TARGET", name)
                .status()?;
            failed.extend((!run.success()).then_some(name));
        }
        if failed.is_empty() {
            return Ok(());
        }
        let replay = "FUZZ_TARGET=NAME target/debug/fuzzer target/fuzz/NAME-crash-…";
        Err(format!("failed: {}; run a finding again with `{replay}`", failed.join(", ")).into())
    }
}
