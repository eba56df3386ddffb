//! The `apply_patch` command. It runs inside the sandbox of the script that calls it, which is what confines it.

use std::{env, error::Error, io, process::ExitCode};

use latigo_tools::patch::Plan;

pub(crate) fn run() -> Result<ExitCode, Box<dyn Error>> {
    let patch = match env::args_os().nth(1) {
        Some(argument) => argument.into_string().map_err(|_| "the patch is not UTF-8")?,
        None => io::read_to_string(io::stdin())?,
    };
    let plan = Plan::new(&patch, &env::current_dir()?, None)?;
    plan.commit()?;
    print!("{}", plan.success_message());
    Ok(ExitCode::SUCCESS)
}
